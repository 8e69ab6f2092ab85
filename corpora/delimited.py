"""Reads a text table, with nothing guessed about its values."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import duckdb

from corpora.cells import Cells, Locate, any_row, fetch_cells
from corpora.errors import InputError
from corpora.files import File, decoded, readable_path, scratch_database
from corpora.layout import MAX_LINE_BYTES, Layout, find_layout
from corpora.schemas import ID_COLUMNS, NUMBER_COLUMNS, Schema

_END_MARK = "\x03"  # on a last line of its own: DuckDB lets an open quote swallow the rest of a file, and this with it
_SPARE_COLUMNS = 2  # room for separators that trail a row
_HEAD_BYTES = 2**16
_READ = """read_csv($path, auto_detect = false, header = false, columns = $columns, delim = $separator, skip = $skip,
    quote = $quote, escape = $quote"""


def read_delimited(content: bytes, file: File, schema: Schema) -> Cells:
    if len(content) > _HEAD_BYTES and (cells := _read_numbers(content, file, schema)):
        return cells
    if file.name.upper().startswith("BX-"):  # Book-Crossing's own files escape a quote with a backslash
        content = re.sub(rb'\\"(?![;\r\n])', b'""', content)
    return read_text_table(decoded(content, file, schema.reading.encoding), str(file), schema)


def read_text_table(text: str, name: str, schema: Schema) -> Cells:
    layout = find_layout(text, schema, name)
    with scratch_database() as (database, copy):
        with copy.open("w", encoding="utf-8", newline="") as stream:
            stream.writelines([text, f"\n{_END_MARK}\n"])
        try:
            _load(database, str(copy), text, layout, name)
        except InputError as error:
            if layout.separator != "\t" or not layout.is_quoted or "a quote is not closed" not in str(error):
                raise
            _load(database, str(copy), text, layout := replace(layout, is_quoted=False), name)
        widths, last = None, f"c{layout.width - 1}"
        if any_row(database, f"{last} IS NULL"):
            count = " + ".join(f"(c{n} IS NOT NULL)::INT" for n in range(layout.width))
            widths = database.execute(f"SELECT {count} FROM cells").df().iloc[:, 0].to_numpy()
        frame = fetch_cells(database, layout.columns)
    return Cells(frame, layout.header, layout.columns, _locator(lambda: text, layout, name), widths)


def _locator(text: Callable[[], str], layout: Layout, name: str) -> Locate:
    return lambda row: f"{name}, line {next(islice(layout.rows(text()), row, None))[0]}"


def _read_numbers(content: bytes, file: File, schema: Schema) -> Cells | None:
    """A log of plain numbers, as the large ones are, is read in one pass and never decoded. None for any other."""
    head = content[:_HEAD_BYTES]
    body = head.partition(b"\n")[2]
    if not head.isascii() or re.search(rb"[^\d.,:;|\t\r\n]", body):
        return None
    layout = find_layout(head.decode().replace("\r\n", "\n").rpartition("\n")[0], schema, str(file))
    plain = b"0123456789.\r\n" + layout.separator.encode()
    is_plain = content.translate(None, plain) == head[: len(head) - len(body)].translate(None, plain)
    if not is_plain or set(layout.columns) - {*ID_COLUMNS, *NUMBER_COLUMNS}:
        return None
    # 007 and 7.0 are not the id 7.
    whole = "if(starts_with({0}, '0') AND {0} <> '0' OR contains({0}, '.') OR {0} IS NULL, error('text'), {0}::INT)"
    selected = [
        (whole if name in ID_COLUMNS else "{0}").format(f"c{n}") + f" AS {name}_" for name, n in layout.columns.items()
    ]
    numeric = {
        n: "DOUBLE" if name == "timestamp" else "FLOAT" for name, n in layout.columns.items() if name in NUMBER_COLUMNS
    }
    kinds = {f"c{n}": numeric.get(n, "VARCHAR") for n in range(layout.width)}
    with scratch_database() as (database, copy):
        arguments = {"columns": kinds, "separator": layout.separator, "skip": layout.first_line - 1, "quote": ""}
        try:
            found = database.execute(
                f"SELECT {', '.join(selected)} FROM {_READ})", arguments | {"path": readable_path(file, content, copy)}
            )
            frame = found.df().set_axis(list(layout.columns), axis="columns")
        except duckdb.Error:
            return None
    return Cells(frame, layout.header, layout.columns, _locator(lambda: decoded(content, file), layout, str(file)))


def _load(database: duckdb.DuckDBPyConnection, path: str, text: str, layout: Layout, name: str) -> None:
    cells = [f"c{n}" for n in range(layout.width + _SPARE_COLUMNS)]
    # Testing the first cell alone settles nearly every row.
    filled = f"c0 >= '!' OR trim(concat({', '.join(cells)}), ' \t\xa0') <> ''"
    has_quotes, selected = '"' in text, "*"
    if has_quotes and layout.separator == "\t" and not layout.is_quoted:  # a cell may still be quoted as a whole
        unquoted = """if(regexp_full_match({0}, '"([^"]|"")*"'), replace({0}[2:-2], '""', '"'), {0}) AS {0}"""
        selected = ", ".join(map(unquoted.format, cells))
    try:
        database.execute(
            f"""CREATE OR REPLACE TABLE cells AS SELECT {selected} FROM {_READ}, null_padding = true, nullstr = $never,
                parallel = $parallel, max_line_size = $longest) WHERE {filled}""",
            {
                "path": path,
                "columns": dict.fromkeys(cells, "VARCHAR"),
                "separator": layout.separator,
                "quote": '"' * layout.is_quoted,
                "skip": layout.first_line - 1,
                "parallel": not (layout.is_quoted and has_quotes),  # a quoted cell may hold line breaks
                "never": _END_MARK * 2,  # so that only a cell that is not there at all is null
                "longest": MAX_LINE_BYTES,
            },
        )
    except duckdb.Error as error:
        raise _parse_error(str(error), text, layout, name) from error
    if database.execute("DELETE FROM cells WHERE c0 = ?", [_END_MARK]).fetchall() != [(1,)]:
        *_, (line, _) = layout.rows(text)
        raise _parse_error(f"Line: {line}", text, layout, name)
    faults = [f"trim({cell}) <> ''" for cell in cells[layout.width :]] + ["c1 IS NULL"] * (layout.width > 1)
    if any_row(database, " OR ".join(faults)):
        raise _parse_error("", text, layout, name)


def _parse_error(report: str, text: str, layout: Layout, name: str) -> InputError:
    """DuckDB counts rows where it says lines, so find the place ourselves where we can."""
    for line, cells in layout.rows(text):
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
