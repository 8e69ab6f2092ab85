"""Reads a user's table, from a file or a data frame, into checked columns under our names."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from corpora import row_checks, values
from corpora.cells import Cells, Locate
from corpora.errors import InputError, column_option, option
from corpora.files import File, read_text
from corpora.formats import read_file
from corpora.reading import Reading
from corpora.schemas import ID_COLUMNS, ITEMS, ML_100K_GENRES, Schema, header_key, listing

log = logging.getLogger(__name__)

type Source = Any
"""A path; a pandas, polars or Arrow frame; or a scipy sparse matrix."""

_PARSERS: dict[str, Callable[[pd.Series, Locate], Any]] = {
    "user": values.ids,
    "item": values.ids,
    "rating": values.ratings,
    "weight": values.weights,
    "genres": values.genres,
    "year": values.years,
    "edition year": values.years,
    "plot": values.plots,
}


@dataclass(frozen=True)
class Table(Cells):
    """Cells whose values have been parsed."""

    name: str = ""

    def report(self, roles: Mapping[str, str | None]) -> dict[str, Any]:
        """Which columns were read as what, and which were not used. `roles` renames ours, or with None drops one."""
        names = [str(name) for name in self.header] or [
            f"column {n + 1}" for n in range(max(self.columns.values()) + 1)
        ]
        read = {
            names[n]: role
            for ours, n in sorted(self.columns.items(), key=lambda pair: pair[1])
            if (role := roles.get(ours, "genres" if ours in ML_100K_GENRES else ours))
        }
        return {"read": read, "unused": [name for name in names if name and name not in read]}


def name_of(source: Source, schema: Schema) -> str:
    return str(source) if isinstance(source, str | os.PathLike | File) else f"the {schema.name} frame"


def read_cells(source: Source, schema: Schema) -> Cells:
    if isinstance(source, str | os.PathLike | File):
        cells = read_file(source if isinstance(source, File) else Path(source).expanduser(), schema)
    else:
        from corpora.frames import read_frame

        cells = read_frame(source, name_of(source, schema), schema)
    return checked_rows(cells)


def checked_rows(cells: Cells) -> Cells:
    cells = row_checks.without_repeated_headers(cells)
    row_checks.refuse_broken_rows(cells)
    return cells


def open_table(source: Source, schema: Schema) -> Table:
    return table_of(read_cells(source, schema), name_of(source, schema), schema)


def table_of(cells: Cells, name: str, schema: Schema, time_extent: Sequence[float] = ()) -> Table:
    table = Table(_parse(cells, schema, time_extent), cells.header, cells.columns, cells.locate, name=name)
    if not schema.one_row_each:
        return table
    others = table.frame.columns.difference(list(schema.aliases)) if schema.name == ITEMS.name else ()
    return one_row_each(_without_disagreements(table, list(others)), schema.required[0])


def read_table(source: Source, schema: Schema) -> pd.DataFrame:
    return open_table(source, schema).frame


def check_named_columns(reading: Reading, tables: Iterable[Cells]) -> None:
    """Each name that the user gave must be in one of the tables, or a typing slip would pass in silence."""
    headers = list(dict.fromkeys(str(name) for table in tables for name in table.header))
    given = {name: column_option(column) for column, names in reading.columns.items() for name in names}
    for name, argument in (given | dict.fromkeys(reading.ignore_columns, option("ignore_columns"))).items():
        if header_key(name) not in map(header_key, headers):
            choices = f"Choose from: {listing(headers)}." if headers else "The files have no header. Add one."
            raise InputError(f"There is no column {name!r}, which {argument} names. {choices}")


def read_names(path: Path, encoding: str | None = None, of: Schema = ITEMS) -> list[str]:
    """Items or users: one on each line, or their column of a table that has a header."""
    (key,) = of.required
    schema = replace(of, aliases={key: of.aliases[key]}, keeps_others=False, reading=Reading(encoding=encoding))
    if not re.search(r"\.(parquet|xlsx?|ods|jsonl?|ndjson)(\.gz)?$", path.name, re.IGNORECASE):
        lines = [line.strip() for line in read_text(path, encoding).split("\n") if line.strip()]
        if not any(key in of.match(re.split(r"[,;\t]", line)) for line in lines[:5]):
            return [line.removeprefix('"').removesuffix('"') for line in lines]
    return list(read_table(path, schema)[key])


def _parse(cells: Cells, schema: Schema, time_extent: Sequence[float]) -> pd.DataFrame:
    frame = cells.frame
    if ML_100K_GENRES[0] in frame and "title" in frame:
        flags = frame[ML_100K_GENRES] == "1"
        frame = frame[["item", "title"]].assign(genres=[flags.columns[row] for row in flags.to_numpy()])
    for column in frame.columns.difference(["title", "series", "plot"]) if cells.header else ():
        if schema.name == ITEMS.name and str(cells.header[cells.columns.get(column, 0)]).endswith("token_seq"):
            names = frame[column].str.replace(r"^([^,|]*)$", lambda names: "|".join(names[1].split()), regex=True)
            frame = frame.assign(**{column: names})
    optional_ids = set(ID_COLUMNS) - set(schema.required)
    known = _PARSERS | {"timestamp": lambda cells, locate: values.timestamps(cells, locate, time_extent)}
    parsers = {column: known.get(column, values.texts) for column in schema.aliases.keys() - optional_ids}
    other = values.attributes if schema.name == ITEMS.name else values.texts
    parsed = {column: parsers.get(column, other)(frame[column], cells.locate) for column in frame}
    if "rating" in parsed.keys() & schema.aliases.keys():
        if cells.widths is not None:
            is_cut = cells.widths <= cells.columns["rating"]
            values.refuse(
                is_cut, frame["rating"], cells.locate, "the row ends before its rating. Mend it, or remove it."
            )
        if schema.reading.unrated is not None:
            parsed["rating"] = np.where(
                parsed["rating"] == np.float32(schema.reading.unrated), np.nan, parsed["rating"]
            )
    return pd.DataFrame(parsed, copy=False)


def _without_disagreements(table: Table, columns: list[str]) -> Table:
    """Rows of one item often differ in a count of votes or the like. That is no cause to refuse the file."""
    if not columns or table.frame["item"].is_unique:
        return table
    versions = table.frame.groupby("item", observed=True)[columns].transform("nunique")
    return replace(table, frame=table.frame.assign(**table.frame[columns].where(versions == 1, "")))


def one_row_each(table: Table, key: str) -> Table:
    """Keeping the first or the last of two rows that differ would make the order of rows matter."""
    if (is_total := row_checks.totals(table.frame[key])).any():
        log.warning("%s is a total or a rule, and is left out.", table.locate(int(is_total.argmax())))
    table = table.without(is_total)
    is_repeat = table.frame.duplicated(key).to_numpy()
    if is_repeat.any():
        clash = is_repeat & ~table.frame.duplicated()
        values.refuse(
            clash, table.frame[key], table.locate, f"{key} {{}} has an earlier row that differs. Keep one of them."
        )
        log.warning(
            "%s: rows that repeat an earlier %s, in all that is read of it, are left out: %d.",
            table.name,
            key,
            is_repeat.sum(),
        )
    return table.without(is_repeat)
