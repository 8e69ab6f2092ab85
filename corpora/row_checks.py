"""Keeps rows that are not data from becoming users or items: a repeated header, a total, half of a broken row."""

import re

import numpy as np
import pandas as pd

from corpora.cells import Cells
from corpora.schemas import ID_COLUMNS, header_key
from corpora.values import refuse

_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?|summe|gesamt|average:?|mean:?|-+", re.IGNORECASE)
_BROKEN = "looks like part of a row that a line break has split. Put quotes around the cell that holds the break."


def without_repeated_headers(cells: Cells) -> Cells:
    """Files that were joined end to end have them."""
    is_header = np.full(len(cells.frame), bool(cells.header))
    for column, position in list(cells.columns.items())[:3] if cells.header else ():
        values, key = cells.frame[column], header_key(cells.header[position])
        if pd.api.types.is_numeric_dtype(values) or not is_header.any():
            return cells
        texts = (
            text
            for text in pd.unique(values.dropna().map(str) if values.dtype == object else values.dropna())
            if len(str(text)) < 99
        )
        is_header &= values.isin([text for text in texts if header_key(text) == key]).to_numpy()
    return cells.without(is_header)


def refuse_broken_rows(cells: Cells) -> None:
    """A short row may only have left out its empty cells. But two that make one whole row are halves of it."""
    if cells.widths is None or not (keys := [column for column in ID_COLUMNS if column in cells.frame]):
        return
    widths, key = cells.widths, cells.frame[keys[0]].astype(object).fillna("")
    width = len(cells.header) or widths.max()
    is_short = widths < width
    is_number = key.str.fullmatch(r"\s*\d+\s*").to_numpy(bool)
    is_odd = ~is_number if is_number[~is_short].all() else key.str.contains(r"\w\W* \w|[.!?]$").to_numpy(bool)
    if is_odd[~is_short].any() or is_short.all():
        is_odd = np.zeros(len(key), bool)
    is_second_half = np.append(False, widths[:-1] + widths[1:] - 1 == width) & (is_short.mean() < 0.5) & (width > 3)
    refuse(is_short & (is_odd | (is_second_half & ~is_number)), key, cells.locate, f"{{}} {_BROKEN}")


def refuse_prose_ids(ids: pd.Series, is_known: np.ndarray, cells: Cells) -> None:
    """The second half of a row can have the full width. Its id is then words, where nearly all the others' are
    codes."""
    has_words = ids.astype(object).str.contains(" ").to_numpy(bool)
    if is_known.any() and not has_words[is_known].any() and has_words.mean() <= 1 / 3:
        refuse(has_words, ids, cells.locate, f"{{}} {_BROKEN}")


def totals(ids: pd.Series) -> np.ndarray:
    """A row called "Total", or ruled off with dashes, is one if it comes last and only then, or if every other id is a
    number."""
    names = ids.cat.categories
    found = [name for name in names if not name[0].isdigit() and _TOTAL.fullmatch(name)]
    is_total = ids.isin(found).to_numpy() if found else np.zeros(len(ids), bool)
    is_footer = not is_total[: len(ids) - is_total.sum()].any() and is_total.sum() == len(found)
    return is_total & (is_footer or sum(name.isdigit() for name in names) == len(names) - len(found)) & ~is_total.all()
