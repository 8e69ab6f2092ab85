"""Reads a table that is already in memory: a pandas, polars or Arrow frame, or a scipy sparse matrix."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from corpora.cells import Cells
from corpora.errors import InputError
from corpora.schemas import ID_COLUMNS, Schema


def read_frame(source: Any, name: str, schema: Schema) -> Cells:
    if hasattr(source, "tocoo"):
        source = _entries(source)
    if isinstance(source, pd.DataFrame):
        labels, frame = (
            source.index,
            source.reset_index(drop=any(n is None or n in source.columns for n in source.index.names)),
        )
        header, columns = list(frame.columns), schema.select(list(frame.columns), name)
        cells = frame.iloc[:, list(columns.values())].set_axis(list(columns), axis="columns")
        return Cells(cells, header, columns, lambda row: f"{name}, row {labels[row]}")
    frame = nw.from_native(source, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise InputError(
            f"Give the {schema.name} as a data frame, a sparse matrix or a path, not a {type(source).__name__}."
        )
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    columns = schema.select(frame.columns, name)
    cells = pd.DataFrame({ours: _values(frame[frame.columns[n]]) for ours, n in columns.items()}, copy=False)
    return Cells(cells, frame.columns, columns, lambda row: f"{name}, row {row}")


def _values(column: Any) -> Any:
    """Without pyarrow, which narwhals' own conversion to pandas would need."""
    is_plain = (
        column.dtype.is_temporal() or column.dtype.is_float() or (column.dtype.is_integer() and not column.null_count())
    )
    return column.to_numpy() if is_plain else pd.Series(column.to_list(), dtype=object)


def _entries(matrix: Any) -> pd.DataFrame:
    """A row for each user and a column for each item, whose numbers are their ids. A matrix of ones is a log of
    clicks."""
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    table = pd.DataFrame({"user": entries.row, "item": entries.col})
    return table if np.all(entries.data == 1) else table.assign(rating=entries.data)


def like_frame(result: pd.DataFrame, source: Any, cells: Cells) -> Any:
    """`result`, which has a row for each of `source`, as a frame of its kind, with its index and its own ids."""
    names: dict[str, Any] = {ours: cells.header[cells.columns[ours]] for ours in ID_COLUMNS if cells.header}
    if isinstance(source, pd.DataFrame):
        ids = {
            ours: (source[n] if n in source else source.index.get_level_values(n)).array for ours, n in names.items()
        }
        return result.assign(**ids).set_axis(source.index)
    frame = nw.from_native(source, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return result
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    added = (
        nw.new_series(name, result[name].tolist(), backend=frame.implementation) for name in result if name not in names
    )
    return frame.select(**{ours: nw.col(name) for ours, name in names.items()}).with_columns(*added).to_native()
