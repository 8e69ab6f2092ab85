"""What a saved model remembers of its users and its items."""

import json
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from corpora.ids import Ids
from plotrec.core.arrays import Arrays, Floats, Mask, Positions, Reals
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
    trained: int = 0
    """How many of the users were there in training. The rest came later."""

    @classmethod
    def of(cls, names: list[str], log: History, trained: int = 0) -> "Users":
        return cls(names, log, log.latest_ratings().counts, trained)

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
        return {"ids": self.names, "log": self.log.to_arrays(), "counts": self.counts, "trained": self.trained}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> "Users":
        return cls(saved["ids"], History.from_arrays(saved["log"]), saved["counts"], saved["trained"])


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
    was_stale: Mask
    """Whether, in training, it was an old item that nobody had wanted."""

    @classmethod
    def of(
        cls,
        table: "pd.DataFrame",
        counts: Positions,
        likes: Positions,
        packed_plots: NDArray[np.uint8],
        was_stale: Mask,
    ) -> "Items":
        text = (table[column].tolist() for column in ("title", "genres", "series"))
        years, has_title = table["year"].to_numpy(np.float32), (table["title"] != "").to_numpy()
        is_listed = has_title | (counts > 0) | (not has_title.any())
        return cls(
            table.index.tolist(),
            next(text),
            next(text),
            next(text),
            years,
            packed_plots,
            counts,
            likes,
            is_listed,
            was_stale,
        )

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def ids(self) -> Ids:
        return Ids(self.names)

    @cached_property
    def plots(self) -> list[str]:
        return json.loads(zlib.decompress(self.packed_plots.data))

    def table(self, items: Positions) -> "pd.DataFrame":
        """Some of the items, as a `Dataset` has its own."""
        import pandas as pd

        columns = {"title": self.titles, "genres": self.genres, "series": self.series, "plot": self.plots}
        chosen = {name: [column[item] for item in items] for name, column in columns.items()}
        return pd.DataFrame(chosen, self.ids.at(items), dtype=object).assign(year=self.years[items])

    def extended(self, table: "pd.DataFrame", keep_plots: bool = True) -> "Items":
        """With the rows of `table` after these, as items that nobody has rated."""
        nothing = np.zeros(len(table), int)
        new = Items.of(table, nothing, nothing, self.packed_plots, nothing > 0)
        return Items(
            self.names + new.names, self.titles + new.titles, self.genres + new.genres, self.series + new.series,
            np.append(self.years, new.years),
            pack_plots(self.plots + table["plot"].tolist()) if keep_plots else self.packed_plots,
            np.append(self.counts, nothing), np.append(self.likes, nothing), np.append(self.is_listed, nothing == 0),
            np.append(self.was_stale, new.was_stale),
        )  # fmt: skip

    @cached_property
    def is_stale(self) -> Mask:
        return self.was_stale & (self.counts == 0)

    @cached_property
    def title_array(self) -> NDArray[np.object_]:
        return np.array(self.titles, dtype=object)

    @cached_property
    def by_popularity(self) -> Positions:
        return np.argsort(-self.counts, kind="stable")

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
    def index(self) -> "TitleIndex":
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
            "was_stale": self.was_stale,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> "Items":
        return cls(
            saved["ids"], saved["titles"], saved["genres"], saved["series"], saved["years"],
            saved["plots"], saved["counts"], saved["likes"], saved["is_listed"], saved["was_stale"],
        )  # fmt: skip


def are_stale(years: Reals, counts: Positions, now: float | None) -> Mask:
    """Which items are from before last year, so that one without events is no new release.

    Without a date for `now`, this year is the latest that a used item has.
    """
    latest = np.nanmax(years[counts > 0], initial=-np.inf)
    return years < (latest if now is None or now < 10 * YEAR else 1970 + now // YEAR) - 1


def pack_plots(plots: list[str]) -> NDArray[np.uint8]:
    return np.frombuffer(zlib.compress(json.dumps(plots).encode()), np.uint8)
