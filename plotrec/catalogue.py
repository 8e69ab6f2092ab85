"""What a saved model remembers of its users and its items."""

import json
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from corpora.ids import Ids
from plotrec.history import History, Positions

if TYPE_CHECKING:
    import pandas as pd

    from plotrec.titles import TitleIndex


@dataclass(frozen=True)
class Users:
    names: list[str]
    history: History
    levels: NDArray[np.float32]
    """The distinct ratings."""
    codes: Positions
    """Each rating of the history, as a position among `levels`."""
    trained: int
    """How many of the users were there in training. The rest came later."""

    @classmethod
    def of(cls, names: list[str], history: History, stars: NDArray[np.float32], trained: int = 0) -> "Users":
        levels = np.unique(stars)
        return cls(
            names, history, levels, np.searchsorted(levels, stars).astype(np.min_scalar_type(len(levels))), trained
        )

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def ids(self) -> Ids:
        return Ids(self.names)

    @cached_property
    def counts(self) -> Positions:
        return self.history.counts

    def stars(self, entries: Positions | slice = slice(None)) -> NDArray[np.float32]:
        return self.levels[self.codes[entries]]


@dataclass(frozen=True)
class Items:
    names: list[str]
    titles: list[str]
    genres: list[str]
    series: list[str]
    years: NDArray[np.float32]
    packed_plots: NDArray[np.uint8]
    counts: Positions
    likes: Positions
    """How many relevant ratings each item has."""
    is_listed: NDArray[np.bool_]
    """False for an item with no title and no ratings, among titled ones. A list shows it only when asked to."""

    @classmethod
    def of(cls, table: "pd.DataFrame", counts: Positions, likes: Positions, packed_plots: NDArray[np.uint8]) -> "Items":
        text = (table[column].tolist() for column in ("title", "genres", "series"))
        years, has_title = table["year"].to_numpy(np.float32), (table["title"] != "").to_numpy()
        is_listed = has_title | (counts > 0) | (not has_title.any())
        return cls(
            table.index.tolist(), next(text), next(text), next(text), years, packed_plots, counts, likes, is_listed
        )

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def ids(self) -> Ids:
        return Ids(self.names)

    @cached_property
    def plots(self) -> list[str]:
        return json.loads(zlib.decompress(self.packed_plots.data))

    @cached_property
    def title_array(self) -> NDArray[np.object_]:
        return np.array(self.titles, dtype=object)

    @cached_property
    def by_popularity(self) -> Positions:
        return np.argsort(-self.counts, kind="stable")

    @cached_property
    def genre_members(self) -> dict[str, Positions]:
        """The items of each genre, under the first spelling that the catalogue has for it."""
        spellings, members = dict[str, str](), dict[str, list[int]]()
        for item, genres in enumerate(self.genres):
            for genre in filter(None, genres.split("|")):
                members.setdefault(spellings.setdefault(genre.casefold(), genre), []).append(item)
        return {genre: np.array(items) for genre, items in sorted(members.items())}

    @cached_property
    def index(self) -> "TitleIndex":
        from plotrec.titles import TitleIndex

        return TitleIndex(self.ids, self.titles, self.years, self.counts)

    @cached_property
    def series_codes(self) -> Positions:
        from plotrec.titles import series_codes

        return series_codes(self.titles, self.series)


def pack_plots(plots: list[str]) -> NDArray[np.uint8]:
    return np.frombuffer(zlib.compress(json.dumps(plots).encode()), np.uint8)
