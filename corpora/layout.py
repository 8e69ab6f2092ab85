"""Finds the separator and the header of a text table, by the column names that we know."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from corpora.errors import InputError
from corpora.schemas import USERS, VECTORS, Schema

MAX_LINE_BYTES = 2_000_000
_SEPARATORS = ("::", "\t", ",", ";", "|", " ")
_ROWS_SEARCHED = 30
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_SMALLEST_TIME = 10_000

Row = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""


@dataclass(frozen=True)
class Layout:
    separator: str
    first_line: int
    """Where the data starts, counting from 1."""
    width: int
    header: list[str]
    columns: dict[str, int]
    is_quoted: bool = True
    """Whether a quote can hold a separator or a line break inside a cell."""

    def rows(self, text: str) -> Iterator[Row]:
        return _rows(text, self.separator, self.first_line, self.is_quoted)


def _rows(text: str, separator: str, first_line: int = 1, is_quoted: bool = True) -> Iterator[Row]:
    """Each row that is not blank. Slow: for a file's first rows, and for naming the line of a fault."""
    lines = islice((line[0][:MAX_LINE_BYTES] for line in _LINE.finditer(text)), first_line - 1, None)
    if is_quoted and separator != "::":
        numbered = _quoted_rows(lines, separator, first_line)
    else:
        numbered = enumerate((line.split(separator) for line in lines), first_line)
    for number, cells in numbered:
        if any(stripped := [cell.strip() for cell in cells]):
            yield number, stripped


def _quoted_rows(lines: Iterator[str], separator: str, first_line: int) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = first_line
    for cells in reader:
        yield start, cells
        start = first_line + reader.line_num


def find_layout(text: str, schema: Schema, name: str) -> Layout:
    layout = _layout(text, schema, name)
    if layout.separator == "\t" and '"' in text:
        # Most writers of tabs never quote. If each line with a quote is a whole row, none needed to.
        lines = islice(_LINE.finditer(text), layout.first_line - 1, None)
        return replace(
            layout, is_quoted=any(line[0].count("\t") != layout.width - 1 for line in lines if '"' in line[0])
        )
    return replace(layout, is_quoted=layout.separator != "::")  # GroupLens has titles that start with a quote


def _layout(text: str, schema: Schema, name: str) -> Layout:
    heads = {separator: list(islice(_rows(text, separator), _ROWS_SEARCHED)) for separator in _SEPARATORS}
    if not heads[","]:
        raise InputError(f"{name} is empty. It should hold {schema.name}, one to a row.")
    # A title such as "User ratings by item" would pass for a header split at spaces.
    if any(_is_split(head) for separator, head in heads.items() if separator != " "):
        del heads[" "]
    candidates = [(separator, row) for separator, head in heads.items() for row in head]
    separator, (line, header) = max(candidates, key=lambda found: _fit(found[1], heads[found[0]], schema))
    if not _is_complete(header, schema):
        if layout := _without_header(heads, schema, name):
            return layout
        is_table = any(all(len(cells) > 1 for _, cells in head) for sep, head in heads.items() if sep != " ")
        if ("item",) in schema.layouts and not is_table:  # a name on each line
            return Layout("::", 1, 1, [], {"item": 0})
        if sum(bool(_NUMBER.fullmatch(cell)) for cell in header) > 1:
            raise _needs_header(name, schema, f"it has {len(header)} columns")
    columns = schema.select(header, f"{name}, line {line}")
    below = [number for number, _ in heads[separator] if number > line]
    return Layout(separator, below[0] if below else line + 1, len(header), header, columns)


def _is_split(head: list[Row]) -> bool:
    return bool(head) and len(head[-1][1]) > 1


def _is_complete(header: list[str], schema: Schema) -> bool:
    found = schema.match(header)
    return bool(found) and all(column in found for column in schema.required)


def _fit(row: Row, head: list[Row], schema: Schema) -> tuple[bool, int, bool, int]:
    """How well a row would serve as the header. Higher is better."""
    line, cells = row
    return _is_complete(cells, schema), len(schema.match(cells)), len(cells) == len(head[-1][1]) > 1, -line


def _without_header(heads: dict[str, list[Row]], schema: Schema, name: str) -> Layout | None:
    for separator, head in heads.items():
        if separator == " " and ("item",) in schema.layouts and not all(cells[0].isdigit() for _, cells in head):
            continue  # Apollo 13 is a title, and no rating of Apollo
        data = [row for row in head if len(row[1]) > 1]
        if len(data) * 2 <= len(head) or len({len(cells) for _, cells in data[:2]}) > 1:
            continue
        line, first = data[0]
        width = len(first) - (len(first) > 2 and not any(cells[-1] for _, cells in data))
        for names in [("item", *map(str, range(width - 1)))] if schema.name == VECTORS.name else schema.layouts:
            if len(names) == width and _is_data(dict(zip(names, first, strict=False))):
                if names[:2] == ("user", "item") and width > 2 and _starts_with_row_numbers(data, names):
                    raise _needs_header(name, schema, "its first column looks like row numbers")
                if schema.name == USERS.name and separator == "|":  # ml-100k puts age first
                    names = (names[0], names[2], names[1], *names[3:])
                return Layout(separator, line, width, [], {name: n for n, name in enumerate(names) if name})
    return None


def _is_data(cells: dict[str, str]) -> bool:
    """Tell a first row of data from a header whose names we do not know."""
    if "rating" in cells:
        return bool(_NUMBER.fullmatch(cells["rating"]))
    return any(re.search(r"\d", cells.get(column, "")) for column in ("user", "item"))


def _starts_with_row_numbers(data: list[Row], names: tuple[str, ...]) -> bool:
    """As a data frame's index does. A few users with one event each count up too, so a short file needs a second
    sign."""
    firsts = [cells[0] for _, cells in data]
    counts_up = len(data) > 1 and any(firsts == [str(start + n) for n in range(len(data))] for start in (0, 1))
    lacks_times = names[-1] == "timestamp" and all(
        _NUMBER.fullmatch(cells[-1]) and float(cells[-1].replace(",", ".")) < _SMALLEST_TIME for _, cells in data
    )
    return counts_up and (lacks_times or (len(data) == _ROWS_SEARCHED and names[-1] != "timestamp"))


def _needs_header(name: str, schema: Schema, why: str) -> InputError:
    return InputError(
        f"{name} seems to have no header, and {why}, so we cannot tell which is which. "
        f"Add a first row that names them, with any of {', '.join(schema.aliases)}."
    )
