"""What a user may tell the readers about their tables."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from corpora.errors import InputError, option

NAMEABLE = ("user", "item", "rating", "weight", "timestamp", "title", "genres", "year", "series", "plot")

ColumnNames = Mapping[str, str | Sequence[str]]
"""For each of our columns, its name in the user's header; or several names, if their tables differ."""
Bounds = str | Sequence[float]


@dataclass(frozen=True)
class Reading:
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    scale: tuple[float, float] | None = None
    unrated: float | None = None
    """A value in the rating column that means "seen, and not rated"."""
    encoding: str | None = None
    ignore_columns: tuple[str, ...] = ()
    """Of the items."""

    @classmethod
    def of(
        cls,
        columns: ColumnNames | None = None,
        scale: Bounds | None = None,
        unrated: float | None = None,
        encoding: str | None = None,
        ignore_columns: str | Iterable[str] | None = None,
    ) -> Reading:
        """Check what a user gave."""
        for column in set(columns or ()) - set(NAMEABLE):
            raise InputError(f"There is no column {column!r} to name. Choose from {', '.join(NAMEABLE)}.")
        named = {
            c: tuple(map(str, n)) if isinstance(n, list | tuple) else (str(n),) for c, n in (columns or {}).items()
        }
        ignored = ignore_columns.split(",") if isinstance(ignore_columns, str) else ignore_columns or ()
        try:
            marker = None if unrated is None else float(unrated)
        except (TypeError, ValueError) as error:
            raise InputError(f"{option('unrated')} takes a number, not {unrated!r}.") from error
        return cls(
            named, None if scale is None else _bounds(scale), marker, encoding and _codec(encoding), tuple(ignored)
        )


def _bounds(scale: Bounds) -> tuple[float, float]:
    try:
        low, high = map(float, scale.split(":") if isinstance(scale, str) else scale)
    except TypeError, ValueError:
        low = high = 0.0
    if not -np.inf < low < high < np.inf:
        raise InputError(f"Cannot read the scale {scale!r}. Give its lowest and highest rating, as in 1:5.")
    return low, high


def _codec(name: str) -> str:
    try:
        "".encode(name)
    except LookupError as error:
        raise InputError(f"There is no encoding {name!r}. Try one such as utf-8, cp1251, gbk or shift_jis.") from error
    return codecs.lookup(name).name
