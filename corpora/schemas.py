"""The tables that plotrec reads, and the names that their columns go by."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from corpora.errors import InputError, column_option
from corpora.reading import NAMEABLE, Reading

ID_COLUMNS = ("user", "item")
NUMBER_COLUMNS = ("rating", "weight", "timestamp")

_USER = "user userid uid customerid customer memberid reviewerid username visitorid"
_ITEM = """item itemid movieid iid filmid animeid bookid productid gameid showid articleid movie film book product
    isbn asin parentasin businessid artistid trackid songid recipeid sku"""
_RATING = "rating ratings score stars bookrating userrating overall rate"
_WEIGHT = "weight plays playcount"
_TIME = "timestamp time datetime date ratedat createdat unixreviewtime ts"
_TITLE = "title name movietitle booktitle primarytitle productname originaltitle"
_GENRES = "genres genre categories category listedin class"
_YEAR = (
    "year releaseyear originalpublicationyear yearofpublication publicationyear startyear releasedate publicationdate"
)
_PLOT = "plot description overview synopsis summary plotsummary text"
_TYPE_SUFFIX = re.compile(r":\s*(token|float|int|integer|string|str|text|long|double|date)(_seq)?\s*$", re.IGNORECASE)


def header_key(name: object) -> str:
    """`User-ID`, `user_id`, `userId` and RecBole's `user_id:token` are one name."""
    return re.sub(r"[\W_]+", "", _TYPE_SUFFIX.sub("", str(name))).casefold()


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
    reading: Reading = field(default_factory=Reading)

    def with_reading(self, reading: Reading) -> Schema:
        return replace(self, reading=reading)

    def _keys(self, header: Sequence[object]) -> list[str]:
        ignored = set(map(header_key, self.reading.ignore_columns)) if self.name in ("items", "plots") else set()
        return ["" if key in ignored else key for key in map(header_key, header)]

    def match(self, header: Sequence[object]) -> dict[str, int]:
        """The position of each of our columns that the header has. The user's own names go ahead of the usual ones."""
        keys = self._keys(header)
        chosen = ((column, header_key(name)) for column, names in self.reading.columns.items() for name in names)
        usual = ((column, alias) for column, aliases in self.aliases.items() for alias in aliases.split())
        found: dict[str, int] = {}
        for column, key in (*chosen, *usual):
            if key and key in keys and column in self.aliases and keys.index(key) not in found.values():
                found.setdefault(column, keys.index(key))
        return found

    def select(self, header: Sequence[object], where: str) -> dict[str, int]:
        """Like `match`, with any other columns that the table keeps. A missing column is an error."""
        found, keys = self.match(header), self._keys(header)
        for column in self.required or [next(iter(self.aliases))] * (not found):
            if column not in found:
                cure = f", or name it with {column_option(column)}" * (column in NAMEABLE)
                raise InputError(
                    f"{where}: found no {column} column among: {listing(header)}. "
                    f"Call it {column!r} in the header{cure}."
                )
        for column, names in self.reading.columns.items():
            if column in NUMBER_COLUMNS and column in self.aliases and not set(map(header_key, names)) & set(keys):
                raise InputError(f"{where}: there is no column {names[0]!r}. Choose from: {listing(header)}.")
        for position in found.values():
            if keys.count(keys[position]) > 1:
                raise InputError(f"{where}: two columns are called {header[position]!r}. Rename one.")
        if self.keeps_others:
            others = {key: n for n, key in enumerate(keys) if key and n not in found.values()}
            return others | found
        return found


def listing(header: Sequence[object]) -> str:
    return ", ".join(str(name)[:30] for name in header[:30]) + ", ..." * (len(header) > 30)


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
    {
        "item": f"{_ITEM} const id",
        "title": _TITLE,
        "original title": "originaltitle",
        "year": f"{_YEAR} yearpublished",
        "edition year": "yearpublished",
        "rating": f"yourrating myrating {_RATING}",
        "weight": _WEIGHT,
        "timestamp": f"watcheddate daterated dateadded {_TIME}",
        "user": _USER,
        "shelf": "exclusiveshelf",
    },
    required=(),
    layouts=(("item", "rating"), ("item",)),
    one_row_each=False,
)
ITEMS = Schema(
    "items",
    {
        "item": f"{_ITEM} tconst id title",
        "title": _TITLE,
        "genres": _GENRES,
        "year": _YEAR,
        "series": "series franchise",
        "plot": _PLOT,
    },
    required=("item",),
    layouts=(("item", "title", "genres"), ("item", "title", "", "", "", *ML_100K_GENRES)),
)
CATALOGUE = replace(ITEMS, keeps_others=True)
VECTORS = Schema("item vectors", {"item": f"{_ITEM} tconst id"}, required=("item",), layouts=(), keeps_others=True)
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
CREDITS = ("directors", "writers", "cast", "certificate")
PLOTS = Schema(
    "plots",
    {"item": f"{_ITEM} id title", "plot": _PLOT} | {name: name for name in CREDITS},
    required=("item", "plot"),
    layouts=(("item", "plot"),),
)
