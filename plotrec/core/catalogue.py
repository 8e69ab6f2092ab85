"""What a saved model remembers of its users and its items."""

import json
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from corpora.ids import Ids
from plotrec.core.arrays import Arrays, Floats, Mask, Positions, Reals, replacing
from plotrec.core.history import History

if TYPE_CHECKING:
    import pandas as pd

    from corpora.title_index import TitleIndex

YEAR = 365.25 * 86_400


@dataclass(frozen=True)
class Users:
    names: list[str]
    log: History
    counts: Positions
    """How many items each has rated; without ratings, how many each has touched."""

    @classmethod
    def of(cls, names: list[str], log: History) -> Users:
        return cls(names, log, log.latest_ratings().counts)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def ids(self) -> Ids:
        return Ids(self.names)

    @cached_property
    def rated(self) -> History:
        """Every user's latest rating of each item."""
        return self.log if self.counts.sum() == len(self.log.items) else self.log.latest_ratings()

    def ratings_of(self, user: int) -> History:
        return self.log.select(np.array([user])).latest_ratings()

    def to_arrays(self) -> Arrays:
        return {"ids": self.names, "log": self.log.to_arrays(), "counts": self.counts}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Users:
        return cls(saved["ids"], History.from_arrays(saved["log"]), saved["counts"])


@dataclass(frozen=True)
class Items:
    names: list[str]
    titles: list[str]
    genres: list[str]
    series: list[str]
    years: Floats
    packed_plots: NDArray[np.uint8]
    counts: Positions
    likes: Positions
    """How many relevant ratings each item has."""
    is_listed: Mask
    """False for an item with no title and no ratings, among titled ones. A list shows it only when asked to."""
    was_old: Mask
    """Whether, in training, it was no new release."""
    packed_columns: dict[str, NDArray[np.uint8]]
    """The other columns that the model learned from. Like `vectors`, they are kept to read a corrected item again."""
    vectors: Floats
    unlearned: Positions
    """How many of each item's ratings have changed since its factors were fitted."""
    trained: int
    """How many of the items were there in training. The rest came later."""
    tie_order: Positions | None = None
    """Among equally popular items, in place of the catalogue's. It is not saved."""

    @classmethod
    def of(
        cls, table: pd.DataFrame, counts: Positions, likes: Positions, packed_plots: NDArray[np.uint8], was_old: Mask
    ) -> Items:
        from corpora.attributes import attribute_columns, given_vectors

        titles, genres, series = (table[column].tolist() for column in ("title", "genres", "series"))
        return cls(
            table.index.tolist(), titles, genres, series, table["year"].to_numpy(np.float32), packed_plots,
            counts, likes, _are_listed(titles, counts), was_old,
            {name: compress_texts(table[name].tolist()) for name in attribute_columns(table)}, given_vectors(table),
            np.zeros(len(table), np.int32), len(table),
        )  # fmt: skip

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def ids(self) -> Ids:
        return Ids(self.names)

    @cached_property
    def plots(self) -> list[str]:
        return _decompressed(self.packed_plots)

    @cached_property
    def _texts(self) -> dict[str, list[str]]:
        others = {name: _decompressed(packed) for name, packed in self.packed_columns.items()}
        return {"title": self.titles, "genres": self.genres, "series": self.series, "plot": self.plots, **others}

    def table(self, items: Positions) -> pd.DataFrame:
        """Some of the items, as a `Dataset` has its own."""
        import pandas as pd

        from corpora.attributes import VECTOR

        chosen = {name: [column[item] for item in items] for name, column in self._texts.items()}
        table = pd.DataFrame(chosen, self.ids.at(items), dtype=object)
        table.insert(4, "year", self.years[items])
        return table.join(pd.DataFrame(self.vectors[items], table.index).add_prefix(VECTOR))

    def with_rows(self, at: Positions, table: pd.DataFrame, for_good: bool = True) -> Items:
        """With the rows of `table` in the places `at`, old or new. Unless it is `for_good`, no long text is kept."""
        from corpora.attributes import given_vectors

        def placed(texts: list[str], cells: Any) -> list[str]:
            return replacing(np.array(texts, object), at, cells).tolist()

        def packed(name: str) -> NDArray[np.uint8]:
            return compress_texts(placed(self._texts[name], table.get(name, "")))

        added, vectors = (0, int(np.count_nonzero(at >= len(self)))), given_vectors(table)
        items = replace(
            self, names=placed(self.names, table.index), titles=placed(self.titles, table["title"]),
            genres=placed(self.genres, table["genres"]), series=placed(self.series, table["series"]),
            years=replacing(self.years, at, table["year"].to_numpy()), counts=np.pad(self.counts, added),
            likes=np.pad(self.likes, added), is_listed=np.pad(self.is_listed, added, constant_values=True),
            was_old=np.pad(self.was_old, added), unlearned=np.pad(self.unlearned, added),
        )  # fmt: skip
        if not for_good:
            return items
        items.is_listed[at] |= (table["title"] != "").to_numpy()
        return replace(
            items,
            packed_plots=packed("plot"),
            packed_columns={name: packed(name) for name in self.packed_columns},
            vectors=replacing(self.vectors, at, vectors if vectors.shape[1] == self.vectors.shape[1] else np.nan),
        )

    def where(self, is_kept: Mask) -> Items:
        kept = np.flatnonzero(is_kept)
        table, trained = self.table(kept), int(np.count_nonzero(is_kept[: self.trained]))
        items = Items.of(
            table, self.counts[kept], self.likes[kept], compress_texts(table["plot"].tolist()), self.was_old[kept]
        )
        return replace(items, is_listed=self.is_listed[kept], unlearned=self.unlearned[kept], trained=trained)

    def recounted(self, rated: History, relevant: float) -> Items:
        counts = np.bincount(rated.items, minlength=len(self))
        likes = np.bincount(rated.items[rated.values >= relevant], minlength=len(self))
        is_listed = _are_listed(self.titles, counts) | (np.arange(len(self)) >= self.trained)
        return replace(self, counts=counts, likes=likes, is_listed=is_listed)

    @cached_property
    def is_stale(self) -> Mask:
        """The old items that nobody has wanted."""
        return self.was_old & (self.counts == 0)

    @cached_property
    def title_array(self) -> NDArray[np.object_]:
        return np.array(self.titles, dtype=object)

    @cached_property
    def by_popularity(self) -> Positions:
        order = np.arange(len(self)) if self.tie_order is None else self.tie_order
        return order[np.argsort(-self.counts[order], kind="stable")]

    @cached_property
    def popularity_rank(self) -> Positions:
        return np.argsort(self.by_popularity)

    @cached_property
    def genre_members(self) -> dict[str, Positions]:
        """The items of each genre, under the first spelling that the catalogue has for it."""
        spellings, members = dict[str, str](), dict[str, list[int]]()
        for item, genres in enumerate(self.genres):
            for genre in filter(None, genres.split("|")):
                members.setdefault(spellings.setdefault(genre.casefold(), genre), []).append(item)
        return {genre: np.array(items) for genre, items in sorted(members.items())}

    @cached_property
    def genre_table(self) -> Mask:
        """A row for each item, and a column for each of `genre_members`."""
        table = np.zeros((len(self), len(self.genre_members)), bool)
        for genre, items in enumerate(self.genre_members.values()):
            table[items, genre] = True
        return table

    @cached_property
    def index(self) -> TitleIndex:
        from corpora.title_index import TitleIndex

        # A catalogue that was keyed by title has its titles as ids.
        is_keyed_by_title = not any(self.titles) and 2 * sum(" " in name for name in self.names) > len(self)
        return TitleIndex(self.ids, self.names if is_keyed_by_title else self.titles, self.years, self.counts)

    @cached_property
    def series_codes(self) -> Positions:
        from corpora.title_index import series_codes

        return series_codes(self.titles, self.series)

    def to_arrays(self) -> Arrays:
        return {
            "ids": self.names, "titles": self.titles, "genres": self.genres, "series": self.series, "years": self.years,
            "plots": self.packed_plots, "counts": self.counts, "likes": self.likes, "is_listed": self.is_listed,
            "was_old": self.was_old, "columns": self.packed_columns, "vectors": self.vectors,
            "unlearned": self.unlearned, "trained": self.trained,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Items:
        return cls(
            saved["ids"], saved["titles"], saved["genres"], saved["series"], saved["years"],
            saved["plots"], saved["counts"], saved["likes"], saved["is_listed"], saved["was_old"],
            saved["columns"], saved["vectors"], saved["unlearned"], saved["trained"],
        )  # fmt: skip


def are_old(years: Reals, counts: Positions, now: float | None) -> Mask:
    """Which items are from before last year, so that one without events is no new release.

    Without a date for `now`, this year is the latest that a used item has.
    """
    latest = np.nanmax(years[counts > 0], initial=-np.inf)
    return years < (latest if now is None or now < 10 * YEAR else 1970 + now // YEAR) - 1


def _are_listed(titles: list[str], counts: Positions) -> Mask:
    has_title = np.array([bool(title) for title in titles], bool)
    return has_title | (counts > 0) | (not has_title.any())


def compress_texts(texts: list[str]) -> NDArray[np.uint8]:
    return np.frombuffer(zlib.compress(json.dumps(texts).encode(), 4), np.uint8)


def _decompressed(packed: NDArray[np.uint8]) -> list[str]:
    return json.loads(zlib.decompress(packed.data))
