"""All that the default's candidates and signals are drawn from. It is fitted on the events before some cut."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from corpora.scale import Scale
from plotrec.core.arrays import Arrays, Floats, Halves, Mask, Positions, compact
from plotrec.core.catalogue import Items
from plotrec.core.history import History
from plotrec.core.linalg import unit_rows
from plotrec.models.protocols import ItemReader
from plotrec.ranking.settings import ListSettings
from plotrec.ranking.tastes import Tastes
from plotrec.ranking.trends import ItemCounts
from plotrec.solvers.item_neighbours import ItemNeighbours
from plotrec.solvers.item_weights import ItemWeights

_MOST_GENRES = 32
_STAND_INS = 4


@dataclass(frozen=True)
class Sources:
    settings: ListSettings
    scale: Scale | None
    """None for clicks."""
    head: Positions
    """The items of the dense tables, most used first."""
    tables: dict[str, ItemWeights]
    """Among the first items of the head. `source_fitting` says what each is."""
    neighbours: dict[str, ItemNeighbours]
    """By `use`; by `content`, if the items have any; and for the next item, what `directly` follows."""
    is_unused: Mask
    """The items that had no events when the tables were fitted."""
    stand_ins: ItemNeighbours
    """A row for each of those: the used items that take its place in a history, each about as one event."""
    counts: ItemCounts
    genres: Halves
    """A row of unit length for each item."""
    tastes: Tastes | None

    @cached_property
    def row_of(self) -> Positions:
        """Each item's place in the head, or -1."""
        rows = np.full(len(self.genres), -1, np.int32)
        rows[self.head] = np.arange(len(self.head))
        return rows

    @cached_property
    def traits(self) -> tuple[list[str], Floats]:
        """The counts in which a candidate is compared with a history, and for each item those and then its genres."""
        names: list[str] = [
            name for name in ("count", "age", "time on offer", "liked share") if name in self.counts.columns
        ]
        return names, np.column_stack([*(self.counts.columns[name] for name in names), self.wide_genres])

    @cached_property
    def trends(self) -> Floats:
        """The log of how far fixed weights raise each item for being used more of late than it used to be."""
        columns = self.counts.columns
        if self.settings.goal != "future" or "season" not in columns:
            return np.zeros(len(self.genres), np.float32)
        rise = (columns["month"] + columns["season"]) / np.float32(2) - columns["count"]
        return np.float32(self.settings.trend_power) * rise * ~self.is_unused

    @cached_property
    def head_trends(self) -> Floats:
        """Candidates follow the trends twice as far, since the second stage can undo that but cannot add a
        candidate."""
        return np.exp(self.trends[self.head] * np.float32(2))

    @cached_property
    def wide_genres(self) -> Floats:
        return self.genres.astype(np.float32)

    def with_stand_ins(self, reader: ItemReader, threads: int) -> Sources:
        counts = self.counts.users * ~self.is_unused
        near, weights = reader.stand_ins(np.flatnonzero(self.is_unused), counts, _STAND_INS, threads, of_any_year=True)
        shares = weights / weights.mean(axis=1, keepdims=True).clip(1e-9)
        return replace(self, stand_ins=ItemNeighbours(compact(near), shares.astype(np.float16)))

    def to_arrays(self) -> Arrays:
        return {
            "settings": asdict(self.settings),
            "scale": self.scale and self.scale.to_arrays(),
            "head": self.head,
            "tables": {name: table.to_arrays() for name, table in self.tables.items()},
            "neighbours": {name: table.to_arrays() for name, table in self.neighbours.items()},
            "is_unused": self.is_unused,
            "stand_ins": self.stand_ins.to_arrays(),
            "counts": self.counts.to_arrays(),
            "genres": self.genres,
            "tastes": self.tastes and self.tastes.to_arrays(),
        }

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Sources:
        return cls(
            ListSettings(**saved["settings"]),
            saved["scale"] and Scale(**saved["scale"]),
            saved["head"],
            {name: ItemWeights.from_arrays(table) for name, table in saved["tables"].items()},
            {name: ItemNeighbours.from_arrays(table) for name, table in saved["neighbours"].items()},
            saved["is_unused"],
            ItemNeighbours.from_arrays(saved["stand_ins"]),
            ItemCounts.from_arrays(saved["counts"]),
            saved["genres"],
            saved["tastes"] and Tastes.from_arrays(saved["tastes"]),
        )


def engagement(history: History, settings: ListSettings) -> Floats:
    """What each event counts for: 1 at the usual weight, and more with the log of plays and repeats."""
    if history.weights is None:
        return np.ones(len(history.items), np.float32)
    return np.log2(1 + history.weights.astype(np.float32) / np.float32(settings.weight_unit)).clip(
        max=settings.heaviest
    )


def genre_rows(items: Items) -> Halves:
    commonest = sorted(items.genre_members.values(), key=len, reverse=True)[:_MOST_GENRES]
    rows = np.zeros((len(items), len(commonest)), np.float32)
    for column, members in enumerate(commonest):
        rows[members, column] = 1
    return unit_rows(rows).astype(np.float16)
