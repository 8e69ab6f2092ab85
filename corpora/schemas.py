"""The tables that plotrec reads, and the names that their columns go by."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from corpora.errors import InputError

ID_COLUMNS = ("user", "item")
NUMBER_COLUMNS = ("rating", "weight", "timestamp")

_USER = "user userid uid customerid customer memberid reviewerid username"
_ITEM = (
    "item itemid movieid iid filmid animeid bookid productid gameid showid articleid movie film book product isbn asin"
)
_RATING = "rating ratings score stars bookrating userrating overall rate"
_WEIGHT = "weight plays playcount count quantity minutes"
_TIME = "timestamp time datetime date ratedat createdat unixreviewtime ts"
_TITLE = "title name movietitle booktitle"
_PLOT = "plot description overview synopsis summary plotsummary text"
NAMEABLE = ("user", "item", "rating", "weight", "timestamp", "plot")


def header_key(name: object) -> str:
    """`User-ID`, `user_id` and `userId` are one name."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


@dataclass(frozen=True)
class Schema:
    name: str
    aliases: Mapping[str, str]
    """Our name for each column, and the header keys that stand for it, best first."""
    required: tuple[str, ...]
    layouts: tuple[tuple[str, ...], ...]
    """The column orders of files without a header, told apart by their width."""
    keeps_others: bool = False
    one_row_each: bool = True
    """Whether the first column is a key."""
    chosen: Mapping[str, str] = field(default_factory=dict)

    def naming(self, columns: Mapping[str, str] | None) -> "Schema":
        """This schema, with the user's own header names ahead of the usual ones."""
        for column in set(columns or ()) - set(NAMEABLE):
            raise InputError(f"There is no column {column!r} to name. Choose from {', '.join(NAMEABLE)}.")
        return replace(self, chosen={c: name for c, name in (columns or {}).items() if c in self.aliases})

    def match(self, header: Sequence[object]) -> dict[str, int]:
        """The position of each of our columns that the header has."""
        keys = [header_key(name) for name in header]
        chosen = {c: keys.index(header_key(n)) for c, n in self.chosen.items() if header_key(n) in keys}
        found = dict(chosen)
        for column, aliases in self.aliases.items():
            for position in (keys.index(alias) for alias in aliases.split() if alias in keys):
                if position not in found.values():
                    found.setdefault(column, position)
        return found

    def select(self, header: Sequence[object], where: str) -> dict[str, int]:
        """Like `match`, with any other columns that the table keeps. A missing column is an error."""
        found, keys = self.match(header), [header_key(name) for name in header]
        listed = ", ".join(str(name)[:30] for name in header[:12])
        for column in self.required:
            if column not in found:
                raise InputError(
                    f"{where}: found no {column} column among: {listed}. "
                    f"Call it {column!r} in the header{f', or name it with --{column}-column' * (column in NAMEABLE)}."
                )
        for column, name in self.chosen.items():
            if column in NUMBER_COLUMNS and header_key(name) not in keys:
                raise InputError(f"{where}: there is no column {name!r}. Choose from: {listed}.")
        for position in found.values():
            if keys.count(keys[position]) > 1:
                raise InputError(f"{where}: two columns are called {header[position]!r}. Rename one.")
        if self.keeps_others:
            others = {key: n for n, key in enumerate(keys) if key and n not in found.values()}
            return others | found
        return found


_EVENT = ("user", "item", "rating", "timestamp")
ML_100K_GENRES = """unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir
    Horror Musical Mystery Romance Sci-Fi Thriller War Western""".split()

RATINGS = Schema(
    "ratings",
    {"user": _USER, "item": f"{_ITEM} title", "rating": _RATING, "weight": _WEIGHT, "timestamp": _TIME},
    required=("user", "item"),
    layouts=(_EVENT[:2], _EVENT[:3], _EVENT),
    one_row_each=False,
)
PAIRS = Schema(
    "pairs",
    {"user": _USER, "item": f"{_ITEM} title", "timestamp": _TIME},
    required=("user", "item"),
    layouts=(("user", "item"), ("user", "item", "timestamp"), ("user", "item", "", "timestamp")),
    one_row_each=False,
)
OWN_RATINGS = Schema(
    "ratings",
    {"item": f"{_ITEM} id", "title": _TITLE, "rating": f"{_RATING} yourrating myrating", "user": _USER},
    required=("rating",),
    layouts=(("item", "rating"),),
    one_row_each=False,
)
ITEMS = Schema(
    "items",
    {
        "item": f"{_ITEM} id title",
        "title": _TITLE,
        "genres": "genres genre categories category",
        "year": "year releaseyear yearofpublication releasedate",
        "series": "series franchise",
        "plot": _PLOT,
    },
    required=("item",),
    layouts=(("item", "title", "genres"), ("item", "title", "", "", "", *ML_100K_GENRES)),
)
USERS = Schema(
    "users",
    {"user": f"{_USER} id"},
    required=("user",),
    layouts=(("user", "gender", "age", "occupation", "zip"),),
    keeps_others=True,
)
LINKS = Schema(
    "links",
    {"item": f"{_ITEM} id", "imdb": "imdb imdbid tconst"},
    required=("item", "imdb"),
    layouts=(("item", "imdb"), ("item", "imdb", "")),
)
CORRECTIONS = replace(LINKS, name="corrections", aliases={"item": f"{_ITEM} id", "imdb": "imdb imdbtitle imdbid"})
PLOTS = Schema(
    "plots", {"item": f"{_ITEM} id title", "plot": _PLOT}, required=("item", "plot"), layouts=(("item", "plot"),)
)
