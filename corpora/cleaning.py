"""Cleans titles, plots and genres as catalogues really hold them."""

import ast
import html
import json
import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from corpora.ids import as_id

_TAG = re.compile(r"</?(?:a|b|br|div|em|i|li|p|span|strong|u|ul)\b[^<>]{0,500}>", re.IGNORECASE)
_CREDIT = re.compile(
    r"[(\[]\s?(?:sources?\s?:|(?:written|adapted|edited|taken) (?:by|from)\b)[^()\[\]]{0,200}[)\]]", re.IGNORECASE
)
_PLACEHOLDER = re.compile(
    r"\\N$|\W*(?:n/?a|nan|none|null|unknown|tb[ad]|add a plot)?\W*$"
    r"|no (?:synopsis|plot|description|overview|summary)(?: information)?(?: has been| is| yet)?"
    r"(?: added| available| found| yet|\W*$)",
    re.IGNORECASE,
)
_NO_GENRE = {"", "(no genres listed)", "unknown", "n/a", "nan", "none", "null", "\\n"}
_TITLE_YEAR = re.compile(r"\((\d{4})(?:[-\N{EN DASH}]\d{0,4})?\)\s*$")


def clean_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _unescape(text)).split())


def _unescape(text: str) -> str:
    # Only with the semicolon: html.unescape alone would read "Cut&copy" as an entity.
    return re.sub(r"&(?:amp;)*(#?\w{1,10};)", lambda entity: html.unescape(f"&{entity[1]}"), text)


def clean_plot(text: str) -> str:
    """The story alone, without markup or credits; "" if the text only says that there is none."""
    plot = " ".join(_CREDIT.sub(" ", _TAG.sub(" ", clean_text(text))).split())
    return "" if _PLACEHOLDER.match(plot) else plot


def as_spreadsheet_text(text: str) -> str:
    """A spreadsheet would run a cell that starts with one of these as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def members(value: Any) -> list[str]:
    """The texts in a cell, which may be one text, or lists of any depth, also as JSON or as Python writes them.

    A record such as `{"id": 18, "name": "Drama"}` stands for its name.
    """
    if isinstance(value, str):
        value = _literal(value) if value.startswith(("[", "{")) else value
    if isinstance(value, Mapping):
        texts = [text for text in value.values() if isinstance(text, str)]
        value = value.get("name") or texts or list(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [text for member in value for text in members(member)]
    is_missing = not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")
    return [] if is_missing else [as_id(value)]


def _literal(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            return parse(text)
    return text


def split_genres(text: str) -> list[str]:
    """Read `Drama|War`, `Drama, War` and `['Drama', 'War']` alike."""
    genres = (genre.strip(" []'\"") for genre in re.split(r"[|,;]", clean_text(text)))
    return sorted({genre for genre in genres if genre.casefold() not in _NO_GENRE})


def year_in_title(title: str) -> float:
    found = _TITLE_YEAR.search(title)
    return float(found[1]) if found else float("nan")
