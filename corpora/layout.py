"""Finds the separator and the header of a text table, by the column names that we know."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from corpora.errors import InputError
from corpora.schemas import USERS, Schema

MAX_LINE_BYTES = 2_000_000
END_MARK = "\x03"
"""Put on a last line of its own. DuckDB lets an open quote swallow the rest of a file, and this with it."""
_SEPARATORS = ("::", "\t", ",", ";", "|", " ")
_ROWS_SEARCHED = 30
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")

Row = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""


@dataclass(frozen=True)
class Layout:
    separator: str
    first_line: int
    """Where the data starts, counting from 1."""
    width: int
    columns: dict[str, int]


def rows(path: Path, separator: str, first_line: int = 1) -> Iterator[Row]:
    """Each row that is not blank. Slow: for a file's first rows, and for naming the line of a fault."""
    with path.open(encoding="utf-8") as file:
        lines = islice(iter(lambda: file.readline(MAX_LINE_BYTES), ""), first_line - 1, None)
        if separator == "::":  # GroupLens's files have no quoting, and titles that start with a quote
            numbered: Iterator[Row] = enumerate((line.split("::") for line in lines), first_line)
        else:
            numbered = _quoted_rows(lines, separator, first_line)
        for number, cells in numbered:
            if any(stripped := [cell.strip() for cell in cells]) and stripped != [END_MARK]:
                yield number, stripped


def _quoted_rows(lines: Iterator[str], separator: str, first_line: int) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = first_line
    for cells in reader:
        yield start, cells
        start = first_line + reader.line_num


def find_layout(path: Path, schema: Schema, name: str) -> Layout:
    heads = {separator: list(islice(rows(path, separator), _ROWS_SEARCHED)) for separator in _SEPARATORS}
    if not heads[","]:
        raise InputError(f"{name} is empty. It should hold {schema.name}, one to a row.")
    # A title such as "User ratings by item" would pass for a header split at spaces.
    candidates = [(sep, row) for sep, head in heads.items() for row in head if sep != " " or not _is_split(heads)]
    separator, (line, header) = max(candidates, key=lambda found: _fit(found[1], heads[found[0]], schema))
    if not set(schema.required) <= set(schema.match(header)) and (layout := _without_header(heads, schema)):
        return layout
    columns = schema.select(header, f"{name}, line {line}")
    below = [number for number, _ in heads[separator] if number > line]
    return Layout(separator, below[0] if below else line + 1, len(header), columns)


def _is_split(heads: dict[str, list[Row]]) -> bool:
    return any(head and len(head[-1][1]) > 1 for separator, head in heads.items() if separator != " ")


def _fit(row: Row, head: list[Row], schema: Schema) -> tuple[bool, int, bool, int]:
    """How well a row would serve as the header. Higher is better."""
    line, cells = row
    found = schema.match(cells)
    complete = all(column in found for column in schema.required)
    return complete, len(found), len(cells) == len(head[-1][1]) > 1, -line


def _without_header(heads: dict[str, list[Row]], schema: Schema) -> Layout | None:
    for separator, head in heads.items():
        data = [row for row in head if len(row[1]) > 1]
        if len(data) * 2 <= len(head) or len({len(cells) for _, cells in data[:2]}) > 1:
            continue
        line, first = data[0]
        width = len(first) - (len(first) > 2 and not any(cells[-1] for _, cells in data))
        for names in schema.layouts:
            if len(names) == width and _is_data(dict(zip(names, first, strict=False))):
                if schema.name == USERS.name and separator == "|":  # ml-100k puts age first
                    names = (names[0], names[2], names[1], *names[3:])
                return Layout(separator, line, width, {name: n for n, name in enumerate(names) if name})
    return None


def _is_data(cells: dict[str, str]) -> bool:
    """Tell a first row of data from a header whose names we do not know."""
    if "rating" in cells:
        return bool(_NUMBER.fullmatch(cells["rating"]))
    return any(re.search(r"\d", cells.get(column, "")) for column in ("user", "item"))
