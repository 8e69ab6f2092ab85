"""The items' other columns: which of them describe an item, and whether as names or as numbers."""

import re
from collections import Counter
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corpora.cleaning import split_genres

Kind = Literal["names", "number"]

CORE_COLUMNS = ("title", "genres", "series", "plot", "year")
VECTOR = "vector "
"""A given vector's columns are `vector 0`, `vector 1` and so on. No other column's key has a space."""

# These match a header's key, which has no capitals and no separators.
_ID = re.compile(r"(ids?|key|code|const|index|number|no|nr)$|^(unnamed|isbn|asin|sku|ean|upc|uuid|slug|[it]mdb$)")
_HINDSIGHT = re.compile(
    r"vote|rat(ing|ed|er|e$)|score|stars|popular|rank|review|member|favou?rite|likes|views|watch|click|plays|playcount"
    r"|download|install|sales|sold|orders|revenue|gross|boxoffice|follower|fans|tomato|metacritic|award|oscar|citation"
)
_INNATE = re.compile(r"runtime|duration|length|minutes|pages|episodes|price|budget|weight|size|(^|min)age")
_ADDRESS = re.compile(r"://|^www\.|^/\S+$|\.(?:jpe?g|png|gif|webp|html?)$", re.IGNORECASE)
_DATE = re.compile(r"^\d{4}-\d\d-\d\d|^\d\d?[-/.]\d\d?[-/.]\d{2,4}$|^\w+ \d\d?, \d{4}$|^\d\d?[ -]\w{3,9}[ -]\d{2,4}$")
_NUMBER = r"^[$€£¥]? ?([-+]?\d[\d.,]*(?:[eE][-+]?\d+)?) ?(?:%|/ ?\d+|[$€£¥]|[a-z]{2,8}\.?)?$"
_MOST_WORDS_A_NAME = 5
_FEWEST_TO_JUDGE = 20


def attribute_columns(items: pd.DataFrame) -> list[str]:
    return [name for name in items.columns if name not in CORE_COLUMNS and not name.startswith(VECTOR)]


def given_vectors(items: pd.DataFrame) -> NDArray[np.float32]:
    """A row for each item, of NaN for one that has none."""
    return items[[name for name in items.columns if name.startswith(VECTOR)]].to_numpy(np.float32)


def names_in(cell: str) -> list[str]:
    """In the order given, as a cast's is that of importance. Where bars part the names, a comma is part of one."""
    parts = (part.strip(" []'\"") for part in re.split(r"\|" if "|" in cell else "[,;]", cell))
    return list(dict.fromkeys(part.removesuffix(".0") for part in parts if split_genres(part) and part != "-"))


def numbers_in(cells: pd.Series) -> NDArray[np.float64]:
    """Reads `142 min`, `$1,200.50`, `7,5` and `8.3/10`. Anything else is NaN."""
    text = cells.astype(object).fillna("").astype(str).str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    digits = text.str.replace(r"(?<=\d)[ '](?=\d{3})", "", regex=True).str.extract(_NUMBER, expand=False).fillna("")
    if digits.str.contains(r"\.\d{3}[.,]").any():  # then points mark thousands in this column
        digits = digits.str.replace(".", "")
    is_grouped = digits.str.fullmatch(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
    with_points = digits.str.replace(",", ".")
    numbers = pd.to_numeric(digits.str.replace(",", "").where(is_grouped, with_points), errors="coerce")
    return numbers.where(np.isfinite(numbers)).to_numpy(float)


def is_innate(column: str) -> bool:
    """Whether its name says that an item has it from the start, however well it foretells the item's fate."""
    return bool(_INNATE.search(column))


def kind_of(column: str, cells: pd.Series) -> Kind | None:
    """None for ids, addresses, dates and prose, and for figures that by their name only the past can fill."""
    filled = cells[cells.map(lambda cell: bool(names_in(cell)))]
    if filled.nunique() < 1 + (len(filled) == len(cells)) or max(_share(filled, _ADDRESS), _share(filled, _DATE)) > 0.5:
        return None
    numbers = numbers_in(filled)
    if np.isfinite(numbers).mean() < 0.7 or _ID.search(column):
        return "names" if _are_shared_names(filled) and not re.search("award|oscar", column) else None
    if _HINDSIGHT.search(column) and not is_innate(column):
        return None
    is_serial = len(filled) >= _FEWEST_TO_JUDGE and filled.is_unique and not np.any(numbers % 1 > 0)
    return None if is_serial and not is_innate(column) else "number"


def _share(cells: pd.Series, pattern: re.Pattern[str]) -> float:
    return float(np.mean([bool(pattern.search(cell)) for cell in cells]))


def _are_shared_names(cells: pd.Series) -> bool:
    """A name says something only if several items have it."""
    lists = [[name.casefold() for name in names_in(cell)] for cell in cells]
    counts = Counter(name for names in lists for name in names)
    is_prose = np.median([len(name.split()) for name in counts]) > _MOST_WORDS_A_NAME
    return not is_prose and bool(np.mean([any(counts[name] > 1 for name in names) for names in lists]) >= 0.1)
