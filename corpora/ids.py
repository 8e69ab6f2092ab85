"""Ids are text. This is the one place that spells them and finds their positions."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from corpora.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

ABSENT = -1


def as_id(value: object) -> str:
    """Spell 7, 7.0 and "7" alike: pandas turns whole numbers into floats beside a missing value."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value).strip()


class Ids:
    """Distinct ids in a fixed order."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)

    @classmethod
    def union(cls, *groups: Iterable[str]) -> Ids:
        """Order ids so that 2 comes before 10, whatever order they came in."""
        return cls(sorted(sorted(set().union(*groups)), key=len))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _array(self) -> NDArray[np.object_]:
        return np.array(self.names, dtype=object)

    def find(self, names: Iterable[str]) -> NDArray[np.int32]:
        """The position of each name, or `ABSENT`.

        "7.0", as a data frame's file has it, finds "7", and the other way round, unless either side has both.
        """
        lookup, names = self._positions.get, list(names)
        found = np.fromiter((lookup(name, ABSENT) for name in names), np.int32, len(names))
        if len(missing := np.flatnonzero(found == ABSENT)):
            asked = set(names)
            for n in missing.tolist():
                whole = names[n].removesuffix(".0")
                other = f"{whole}.0" if whole == names[n] else whole
                if whole.isdigit() and other not in asked:
                    found[n] = lookup(other, ABSENT)
        return found

    def respelt(self, names: Iterable[str]) -> list[str]:
        """`names`, with those that we have as we spell them."""
        names = list(names)
        return [
            name if at == ABSENT else self.names[at] for name, at in zip(names, self.find(names).tolist(), strict=True)
        ]

    def find_column(self, column: pd.Series) -> NDArray[np.int32]:
        """`find` for a categorical column, with one look-up for each distinct id."""
        return self.find(column.cat.categories)[column.cat.codes.to_numpy()]

    def resolve(self, given: Any) -> tuple[NDArray[np.object_], NDArray[np.int32]]:
        """One id or many, of any type, as text and as positions."""
        if isinstance(given, str | int):
            return np.array([as_id(given)], dtype=object), self.find([as_id(given)])
        import pandas as pd

        many = given if pd.api.types.is_list_like(given) else [given]
        if not hasattr(many, "dtype"):
            many = np.fromiter(many, object)
        codes, distinct = pd.factorize(many)
        if (codes < 0).any():
            raise InputError(f"The id at position {np.argmin(codes)} is missing.")
        names = np.array([as_id(name) for name in distinct], dtype=object)
        return names[codes], self.find(names)[codes]

    def at(self, positions: NDArray[np.integer]) -> NDArray[np.object_]:
        return self._array[positions]
