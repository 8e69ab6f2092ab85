"""A table as a reader hands it over, before its values are parsed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from corpora.schemas import ID_COLUMNS, NUMBER_COLUMNS

Locate = Callable[[int], str]
"""Names the place of a row, given its position, for an error message."""


@dataclass(frozen=True)
class Cells:
    frame: pd.DataFrame
    """The schema's columns, under our names."""
    header: Sequence[object]
    """Empty if the file has none."""
    columns: dict[str, int]
    """Where each of ours stands among the table's own."""
    locate: Locate
    widths: NDArray[np.integer] | None = None
    """How many cells each row has, if some have fewer than the table's columns."""

    def without(self, dropped: Any) -> Self:
        if not np.any(dropped):
            return self
        kept, locate = np.flatnonzero(~np.asarray(dropped)), self.locate
        widths = None if self.widths is None else self.widths[kept]
        frame = self.frame.iloc[kept].reset_index(drop=True)
        return replace(self, frame=frame, locate=lambda row: locate(int(kept[row])), widths=widths)


def fetch_cells(database: DuckDBPyConnection, columns: dict[str, int]) -> pd.DataFrame:
    """From the table `cells`, whose columns are c0, c1 and so on.

    Ids come as categories and plain numbers as numbers, so that no Python string is made for each event.
    """
    kinds = {name: kind for name, kind, *_ in database.execute("DESCRIBE cells").fetchall()}
    selected = []
    for column, position in columns.items():
        cell = f"c{position}"
        if kinds[cell] == "VARCHAR" and column in ID_COLUMNS:
            levels = f"SELECT DISTINCT {cell} FROM cells WHERE {cell} IS NOT NULL UNION SELECT ''"
            database.execute(f"CREATE TYPE {cell}_ids AS ENUM ({levels})")
            cell = f"{cell}::{cell}_ids"
        elif kinds[cell] == "VARCHAR" and column in NUMBER_COLUMNS:
            has_words = any_row(database, f"{cell} <> '' AND NOT coalesce(isfinite(TRY_CAST({cell} AS DOUBLE)), false)")
            cell = cell if has_words else f"TRY_CAST({cell} AS DOUBLE)"
        selected.append(cell)
    return database.execute(f"SELECT {', '.join(selected)} FROM cells").df().set_axis(list(columns), axis="columns")


def any_row(database: DuckDBPyConnection, condition: str) -> bool:
    return bool(database.execute(f"SELECT 1 FROM cells WHERE {condition} LIMIT 1").fetchall())
