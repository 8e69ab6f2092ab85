"""Turns a text table or a Parquet file into a data frame, with nothing guessed about its values."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from corpora.errors import InputError
from corpora.layout import END_MARK, MAX_LINE_BYTES, Layout, find_layout, rows
from corpora.schemas import ID_COLUMNS, NUMBER_COLUMNS, Schema
from corpora.values import Locate

MAX_UNPACKED_BYTES = 2 * 2**30
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]
_SPARE_COLUMNS = 2  # room for separators that trail a row

File = Path | zipfile.Path


@contextmanager
def open_table(file: File, schema: Schema) -> Iterator[tuple[pd.DataFrame, Locate]]:
    """The schema's columns under our names, and the means to point at a row."""
    with TemporaryDirectory() as folder, duckdb.connect(config={"temp_directory": folder}) as database:
        database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        # DuckDB reads a copy: it knows neither zips nor other encodings, and takes * in a name as a pattern.
        copy = Path(folder, "table")
        content = _content(file)
        if content.startswith(b"PAR1"):
            copy.write_bytes(content)
            del content
            columns = _load_parquet(database, copy, schema, str(file))
            yield _fetch(database, columns), lambda row: f"{file}, row {row + 1}"
            return
        if file.name.upper().startswith("BX-"):  # Book-Crossing's own files escape a quote with a backslash
            content = re.sub(rb'\\"(?![;\r\n])', b'""', content)
        with copy.open("w", encoding="utf-8", newline="") as stream:
            stream.writelines([_text(content, file), f"\n{END_MARK}\n"])
        is_quoted = b'"' in content
        del content
        layout = find_layout(copy, schema, str(file))

        def locate(row: int) -> str:
            line, _ = next(islice(rows(copy, layout.separator, layout.first_line), row, None))
            return f"{file}, line {line}"

        _load_text(database, copy, layout, is_quoted, str(file))
        yield _fetch(database, layout.columns), locate


def read_text(file: File) -> str:
    return _text(_content(file), file)


def _content(file: File) -> bytes:
    try:
        with file.open("rb") as stream:
            size = file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size
            unpacked = gzip.GzipFile(fileobj=stream) if file.name.lower().endswith(".gz") else stream
            content = unpacked.read(MAX_UNPACKED_BYTES + 1 if size <= MAX_UNPACKED_BYTES else 0)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {file}: {cause}. Check the path, and that the file is whole.") from error
    if max(size, len(content)) > MAX_UNPACKED_BYTES:
        raise InputError(f"{file} holds over {MAX_UNPACKED_BYTES:,} bytes, which is the limit. Save it as Parquet.")
    return content


def _text(content: bytes, file: File) -> str:
    # The first that decodes, not the library's favourite: that can be Windows-1252 for UTF-8 with a rare symbol.
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=np.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda found: _ENCODINGS.index(found.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{file} is neither text nor Parquet, or has NUL bytes in it. Save it as CSV, in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _load_parquet(database: duckdb.DuckDBPyConnection, path: Path, schema: Schema, name: str) -> dict[str, int]:
    try:
        source = database.read_parquet(str(path))
        columns = schema.select(source.columns, name)
        source.project(", ".join(f"#{n + 1} AS c{n}" for n in columns.values())).create("cells")
    except duckdb.Error as error:
        raise InputError(f"{name} is not a readable Parquet file. Export it again.") from error
    return columns


def _load_text(database: duckdb.DuckDBPyConnection, path: Path, layout: Layout, is_quoted: bool, name: str) -> None:
    cells = [f"c{n}" for n in range(layout.width + _SPARE_COLUMNS)]
    quote = "" if layout.separator == "::" else '"'
    # Testing the first cell alone settles nearly every row.
    filled = f"c0 >= '!' OR trim(concat({', '.join(cells)}), ' \t\xa0') <> ''"
    try:
        database.execute(
            f"""CREATE TABLE cells AS FROM read_csv($path, auto_detect = false, header = false, columns = $columns,
                delim = $separator, quote = $quote, escape = $quote, skip = $skip, null_padding = true,
                nullstr = $never, parallel = $parallel, max_line_size = $longest) WHERE {filled}""",
            {
                "path": str(path),
                "columns": dict.fromkeys(cells, "VARCHAR"),
                "separator": layout.separator,
                "quote": quote,
                "skip": layout.first_line - 1,
                "parallel": not (quote and is_quoted),  # a quoted cell may hold line breaks
                "never": END_MARK * 2,  # so that only a cell that is not there at all is null
                "longest": MAX_LINE_BYTES,
            },
        )
    except duckdb.Error as error:
        raise _parse_error(str(error), path, layout, name) from error
    if database.execute("DELETE FROM cells WHERE c0 = ?", [END_MARK]).fetchall() != [(1,)]:
        *_, (line, _) = rows(path, layout.separator, layout.first_line)
        raise _parse_error(f"Line: {line}", path, layout, name)
    faults = [f"trim({cell}) <> ''" for cell in cells[layout.width :]] + ["c1 IS NULL"] * (layout.width > 1)
    if _any(database, " OR ".join(faults)):
        raise _parse_error("", path, layout, name)


def _any(database: duckdb.DuckDBPyConnection, condition: str) -> bool:
    return bool(database.execute(f"SELECT 1 FROM cells WHERE {condition} LIMIT 1").fetchall())


def _parse_error(report: str, path: Path, layout: Layout, name: str) -> InputError:
    """DuckDB counts rows where it says lines, so find the place ourselves where we can."""
    for line, cells in rows(path, layout.separator, layout.first_line):
        if sum(len(cell.encode()) for cell in cells) >= MAX_LINE_BYTES - len(cells) * 4:
            return InputError(
                f"{name}, line {line}: the row is over the limit of {MAX_LINE_BYTES:,} bytes. "
                "Shorten it, or close its quote."
            )
        if len(cells) == 1 < layout.width:
            return InputError(
                f"{name}, line {line}: {cells[0][:40]!r} stands alone, but the table has {layout.width} columns. "
                "Remove the line, or if it goes on from the one above, put quotes around the whole cell."
            )
        if any(cells[layout.width :]) or len(cells) > layout.width + _SPARE_COLUMNS + 1:
            return InputError(
                f"{name}, line {line}: {len(cells)} cells, but the table has {layout.width} columns. "
                f"Put quotes around any cell that holds {layout.separator!r}."
            )
    place = re.search(r"Line: (\d+)", report)
    return InputError(
        f"{name}{f', near line {place[1]}' if place else ''}: a quote is not closed where its cell ends. "
        'Put quotes around the whole cell, and write any quote inside it as "".'
    )


def _fetch(database: duckdb.DuckDBPyConnection, columns: dict[str, int]) -> pd.DataFrame:
    """Ids come as categories and plain numbers as numbers, so that no Python string is made per rating."""
    kinds = {name: kind for name, kind, *_ in database.execute("DESCRIBE cells").fetchall()}
    selected = []
    for column, position in columns.items():
        cell = f"c{position}"
        if kinds[cell] == "VARCHAR" and column in ID_COLUMNS:
            levels = f"SELECT DISTINCT {cell} FROM cells WHERE {cell} IS NOT NULL UNION SELECT ''"
            database.execute(f"CREATE TYPE {cell}_ids AS ENUM ({levels})")
            cell = f"{cell}::{cell}_ids"
        elif kinds[cell] == "VARCHAR" and column in NUMBER_COLUMNS:
            has_words = _any(database, f"{cell} IS NOT NULL AND TRY_CAST({cell} AS DOUBLE) IS NULL")
            cell = cell if has_words else f"{cell}::DOUBLE"
        selected.append(cell)
    return database.execute(f"SELECT {', '.join(selected)} FROM cells").df().set_axis(list(columns), axis="columns")
