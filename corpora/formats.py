"""Reads a table from a file of any kind that we know, by its content, or from a folder of Parquet parts."""

import csv
import io
import os
import re
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import duckdb
from python_calamine import CalamineError, CalamineWorkbook

from corpora.cells import Cells, fetch_cells
from corpora.delimited import read_delimited, read_text_table
from corpora.errors import InputError
from corpora.files import File, check_size, decoded, literal_path, read_bytes, readable_path, scratch_database
from corpora.ids import as_id
from corpora.layout import MAX_LINE_BYTES, find_layout
from corpora.schemas import Schema, header_key

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb"""(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0\[]*\{[\s\0]*["']""")


def read_file(file: File, schema: Schema) -> Cells:
    if file.is_dir():
        if not (parts := parquet_parts(file)):
            raise InputError(f"{file} is a folder with no Parquet files in it. Give the file of {schema.name} itself.")
        return _read_parquet(parts, file, schema)
    if _is_plain_parquet(file):
        return _read_parquet([file], file, schema)
    content = read_bytes(file)
    if content.startswith(_PARQUET):
        return _read_parquet([file], file, schema, content)
    if content.startswith(_WORKBOOKS):
        return _read_workbook(content, file, schema)
    return _read_json(content, file, schema) if _JSON.match(content) else read_delimited(content, file, schema)


def read_part(part: File, folder: File, schema: Schema) -> Cells:
    return replace(_read_parquet([part], folder, schema), locate=lambda row: f"{part}, row {row + 1}")


def parquet_parts(folder: File) -> list[File]:
    """In the order of their numbers, and without what Spark and the like leave beside them."""
    entries: list[File] = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "_"))]
    entries.sort(key=lambda entry: re.sub(r"\d+", lambda digits: digits[0].zfill(20), entry.name))
    return [
        part
        for entry in entries
        for part in (parquet_parts(entry) if entry.is_dir() else [entry] * entry.name.lower().endswith(".parquet"))
    ]


def _is_plain_parquet(file: File) -> bool:
    """Such a file is read where it lies, so it has no limit."""
    if not (isinstance(file, Path) and file.is_file() and os.access(file, os.R_OK)):
        return False
    with file.open("rb") as stream:
        return stream.read(len(_PARQUET)) == _PARQUET


def _read_parquet(parts: list[File], file: File, schema: Schema, content: bytes | None = None) -> Cells:
    with scratch_database() as (database, copy):
        paths = [
            literal_path(part) if _is_plain_parquet(part) and isinstance(part, Path)
            else readable_path(part, content or read_bytes(part), copy.with_suffix(f".{n}"))
            for n, part in enumerate(parts)
        ]  # fmt: skip
        try:
            # A folder such as `user=007` is a column, but one above the table is not.
            is_partitioned = any("=" in str(part).removeprefix(str(file)) for part in parts)
            query = (
                "FROM read_parquet($paths, union_by_name = true, hive_partitioning = $hive, hive_types_autocast "
                "= false)"
            )
            named = {"paths": paths, "hive": is_partitioned}
            header = [name for name, *_ in database.execute(f"DESCRIBE {query}", named).fetchall()]
            columns = schema.select(header, str(file))
            database.execute(f"CREATE TABLE cells AS SELECT {_numbered(columns)} {query}", named)
        except duckdb.Error as error:
            culprit = parts[0] if len(parts) == 1 else file
            raise InputError(f"{culprit} is not a readable Parquet file. Export it again.") from error
        return Cells(fetch_cells(database, columns), header, columns, lambda row: f"{file}, row {row + 1}")


def _numbered(columns: dict[str, int]) -> str:
    return ", ".join(f"#{n + 1} AS c{n}" for n in columns.values())


def _read_json(content: bytes, file: File, schema: Schema) -> Cells:
    """An object on each line, or one array of them. Every value is read as text, and a list stays JSON."""
    text = decoded(content, file, schema.reading.encoding).strip()
    with scratch_database() as (database, copy):
        copy.write_text(text, encoding="utf-8", newline="")
        named = {"path": literal_path(copy), "format": "array" if text.startswith("[") else "unstructured"}
        source = f"($path, format = $format, maximum_object_size = {MAX_LINE_BYTES}"
        try:
            keys = f"SELECT unnest(json_keys(json)) AS key FROM read_json_objects{source})"
            header = [
                key for (key,) in database.execute(f"SELECT DISTINCT key FROM ({keys}) ORDER BY 1", named).fetchall()
            ]
            columns = schema.select(header, str(file))
            kinds = {header[n]: "VARCHAR" for n in columns.values()}
            names = ", ".join(f"c{n}" for n in columns.values())
            database.execute(
                f"CREATE TABLE cells ({names}) AS FROM read_json{source}, columns = $kinds)", named | {"kinds": kinds}
            )
        except duckdb.Error as error:
            place = re.search(r"record/value (\d+)", str(error))
            raise InputError(
                f"{file}{f', near record {place[1]}' if place else ''}: this is not valid JSON, or a record is over "
                f"{MAX_LINE_BYTES:,} bytes. Write one object on each line, with double quotes."
            ) from error
        return Cells(fetch_cells(database, columns), header, columns, lambda row: f"{file}, record {row + 1}")


def _read_workbook(content: bytes, file: File, schema: Schema) -> Cells:
    """The sheet that is named after the table, or else the only one that could be it."""
    try:
        if zipfile.is_zipfile(stream := io.BytesIO(content)):
            check_size(file, sum(member.file_size for member in zipfile.ZipFile(stream).infolist()))
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [name for name in book.sheet_names if header_key(name) == schema.name] or book.sheet_names
        read = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        sheets = {name: _as_csv(sheet.to_python(skip_empty_area=False)) for name, sheet in read.items()}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{file} is not a kind of table that we read, or is not whole. Save it as CSV or xlsx."
        ) from error
    fitting = [name for name, text in sheets.items() if _has_header(text, schema)] or names[:1]
    if len(fitting) > 1:
        raise InputError(
            f"{file} has the sheets {' and '.join(fitting)}, and any could hold the {schema.name}. "
            f"Call the right one {schema.name!r}."
        )
    return read_text_table(sheets[fitting[0]], f"{file}, sheet {fitting[0]}", schema)


def _as_csv(rows: Iterable[Iterable[object]]) -> str:
    """So that a title above the header, blank rows and the like are met as in any text table."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_id, row) for row in rows)
    return text.getvalue()


def _has_header(text: str, schema: Schema) -> bool:
    try:
        return bool(find_layout(text, schema, "").header)
    except InputError:
        return False
