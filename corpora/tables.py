"""Reads a user's table, from a file or a data frame, into checked columns under our names."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from corpora import values
from corpora.atomic import PathLike
from corpora.errors import InputError
from corpora.files import File, open_table, read_text
from corpora.schemas import ID_COLUMNS, ITEMS, ML_100K_GENRES, Schema
from corpora.values import Locate

Source: TypeAlias = pd.DataFrame | PathLike | File

_PARSERS: dict[str, Callable[[pd.Series, Locate], Any]] = {
    "user": values.ids,
    "item": values.ids,
    "rating": values.ratings,
    "weight": values.weights,
    "timestamp": values.timestamps,
    "genres": values.genres,
    "year": values.years,
    "plot": values.plots,
}


def name_of(source: Source, schema: Schema) -> str:
    return f"the {schema.name} frame" if isinstance(source, pd.DataFrame) else str(source)


def read_table(source: Source, schema: Schema) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        name = name_of(source, schema)
        frame = source.reset_index(drop=any(n is None or n in source.columns for n in source.index.names))
        columns = schema.select(list(frame.columns), name)
        cells = frame.iloc[:, list(columns.values())].set_axis(list(columns), axis="columns")
        return _parse(cells, schema, lambda row: f"{name}, row {source.index[row]}")
    if not isinstance(source, str | os.PathLike | File):
        raise InputError(f"Give the {schema.name} as a pandas data frame or a path, not a {type(source).__name__}.")
    with open_table(source if isinstance(source, File) else Path(source), schema) as (cells, locate):
        return _parse(cells, schema, locate)


def read_names(path: Path) -> list[str]:
    """Items by id or by title: one on each line, or the item column of a table that has a header."""
    lines = [line.strip() for line in read_text(path).split("\n") if line.strip()]
    if not any("item" in ITEMS.match(re.split(r"[,;\t]", line)) for line in lines[:5]):
        return [line.removeprefix('"').removesuffix('"') for line in lines]
    return list(read_table(path, replace(ITEMS, aliases={"item": ITEMS.aliases["item"]}))["item"])


def _parse(cells: pd.DataFrame, schema: Schema, locate: Locate) -> pd.DataFrame:
    if ML_100K_GENRES[0] in cells and "title" in cells:
        flags = cells[ML_100K_GENRES] == "1"
        cells = cells[["item", "title"]].assign(genres=[flags.columns[row] for row in flags.to_numpy()])
    optional_ids = set(ID_COLUMNS) - set(schema.required)
    parsers = {column: _PARSERS.get(column, values.texts) for column in schema.aliases.keys() - optional_ids}
    table = pd.DataFrame(
        {column: parsers.get(column, values.texts)(cells[column], locate) for column in cells}, copy=False
    )
    if not schema.one_row_each:
        return table
    key = schema.required[0]
    # One row to an id: keeping the first or the last of two would make the order of rows matter.
    clash = table.duplicated(key) & ~table.duplicated()
    values.refuse(clash, table[key], locate, f"{key} {{}} has an earlier row that differs. Keep one of them.")
    return table.drop_duplicates(key)
