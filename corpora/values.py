"""Parses one column of a table. A value that cannot be read is an error that names its place."""

import re
import warnings
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corpora.cells import Locate
from corpora.cleaning import clean_plot, clean_text, members, split_genres
from corpora.errors import InputError
from corpora.ids import as_id

MAX_PLOT_CHARACTERS = 100_000
_LARGEST_RATING = 1e8  # anything larger is a timestamp in the wrong column
_LATEST_SECONDS = 1e11  # the year 5138; anything later counts in a finer unit
_SPREADSHEET_DAYS = (20_000, 80_000)  # 1954 to 2119
_SPREADSHEET_1970 = 25_569
_DAY = 86_400
_LIST_AS_ID = "{} is a list, where one id belongs. Give each user and item a row of their own."
_LISTED_IDS = re.compile(r"""\[(["'{].*|\d+,[\d, ]+)\]""")
_EARLIEST_BARE_YEAR = 100  # 95 may be 1995


def refuse(bad: Any, values: pd.Series, locate: Locate, problem: str) -> None:
    """Raise for the first row that is marked bad. `{}` in `problem` stands for its value."""
    if np.any(bad):
        row = int(np.argmax(np.asarray(bad)))
        value = values.iloc[row]
        shown = "(empty or NaN)" if np.ndim(value) == 0 and (pd.isna(value) or value == "") else repr(as_id(value)[:40])
        raise InputError(f"{locate(row)}: {problem.replace('{}', shown)}")


def ids(values: pd.Series, locate: Locate) -> pd.Categorical:
    if values.dtype == object:
        refuse(values.map(lambda value: isinstance(value, list | dict | np.ndarray)), values, locate, _LIST_AS_ID)
    if values.dtype in (np.int32, np.int64) and len(values) and 0 <= values.min() <= values.max() < 4 * len(values):
        is_used = np.zeros(values.max() + 1, bool)  # a large log's plain numbers need no hashing
        is_used[values.to_numpy()] = True
        codes, names = (
            (np.cumsum(is_used, dtype=np.int32) - 1)[values.to_numpy()],
            list(map(str, np.flatnonzero(is_used).tolist())),
        )
        return pd.Categorical.from_codes(codes, pd.Index(names, dtype=object), validate=False)
    codes, distinct = pd.factorize(values)
    if lists := [name for name in distinct.tolist() if isinstance(name, str) and _LISTED_IDS.fullmatch(name)]:
        refuse(values.isin(lists), values, locate, _LIST_AS_ID)
    # The last name serves missing values, whose code is -1.
    merged, names = pd.factorize(np.array([*map(as_id, distinct), ""], dtype=object))
    codes = merged.astype(np.int32)[codes]
    refuse(codes == merged[-1], values, locate, f"the {values.name} id is empty. Fill it in, or remove the row.")
    return pd.Categorical.from_codes(codes, pd.Index(names[:-1], dtype=object))


def texts(values: pd.Series, locate: Locate) -> pd.Series:
    return _each(values, clean_text)


def plots(values: pd.Series, locate: Locate) -> pd.Series:
    values = values.astype(object).map(lambda value: " ".join(members(value)))
    too_long = _each(values, str).map(len) > MAX_PLOT_CHARACTERS
    refuse(too_long, values, locate, f"the plot is over the limit of {MAX_PLOT_CHARACTERS:,} characters. Shorten it.")
    return _each(values, clean_plot)


def genres(values: pd.Series, locate: Locate) -> pd.Series:
    return _each(
        values.astype(object).map(lambda value: "|".join(members(value))), lambda text: "|".join(split_genres(text))
    )


def attributes(values: pd.Series, locate: Locate) -> pd.Series:
    """Text, with bars between the members of a list."""
    return _each(values.astype(object).map(lambda value: "|".join(members(value))), clean_text)


def _each(values: pd.Series, clean: Callable[[str], str]) -> pd.Series:
    cleaned = ["" if gap else clean(as_id(value)) for value, gap in zip(values, values.isna(), strict=True)]
    return pd.Series(cleaned, index=values.index, dtype=object)


def years(values: pd.Series, locate: Locate) -> NDArray[np.float64]:
    text = _each(values, clean_plot)  # which also blanks "n/a" and "unknown"
    year = text.str.extract(r"(?<![\d.])(-?\d{4})(?!\d)", expand=False).astype(float).abs()
    bare = text.str.extract(r"^(-?\d{1,4})(?:\.0+)?$", expand=False).astype(float)
    year = bare.where((bare < 0) | (bare >= _EARLIEST_BARE_YEAR), year)
    # Whichever of 6/9/15's first parts is the day, its year is the latest that ends so and is not far in the future.
    short, latest = (
        text.str.extract(r"^\d\d?[-/. ]\w{1,9}[-/. ](\d\d)$", expand=False).astype(float),
        date.today().year + 5,
    )
    year = year.fillna(latest - (latest - short) % 100)
    is_blank = (text == "") | (bare == 0) | (bare.notna() & (year.count() > len(year) / 2))
    refuse(year.isna() & ~is_blank, values, locate, "{} is not a year. Write four digits, or nothing.")
    return year.to_numpy()


def ratings(values: pd.Series, locate: Locate) -> NDArray[np.float32]:
    """NaN for an empty cell: an event without a rating."""
    if not pd.api.types.is_numeric_dtype(values):
        values = values.astype("string").str.strip().replace("", None)
        if (grouped := values.str.fullmatch(r"[1-9]\d{0,2},\d{3}").fillna(False)).sum() == values.str.count(",").sum():
            refuse(grouped, values, locate, "the comma in {} may mark decimals or thousands. Use a decimal point.")
    numbers = values.to_numpy() if values.dtype == np.float32 else as_numbers(values)
    problem = "the rating {} is not a number. Correct it, or leave the cell empty."
    refuse(~np.isfinite(numbers) & values.notna().to_numpy(), values, locate, problem)
    refuse(
        np.abs(numbers) > _LARGEST_RATING,
        values,
        locate,
        "{} is too large for a rating. If it is a timestamp, name the columns in a header row.",
    )
    return numbers.astype(np.float32, copy=False)


def weights(values: pd.Series, locate: Locate) -> NDArray[np.float32]:
    """An empty cell counts as 1."""
    is_empty = values.isna() if pd.api.types.is_numeric_dtype(values) else _each(values, str) == ""
    numbers = np.where(is_empty, 1, as_numbers(values))
    is_usable = (numbers >= 0) & (numbers <= np.finfo(np.float32).max)
    refuse(~is_usable, values, locate, "the weight {} is not a number from 0 up. Correct it, or remove the row.")
    return numbers.astype(np.float32)


def as_numbers(values: pd.Series) -> NDArray[np.float64]:
    if not pd.api.types.is_numeric_dtype(values):
        values = pd.to_numeric(values.astype("string").str.strip().str.replace(",", "."), errors="coerce")
    return values.to_numpy(dtype=float, na_value=np.nan)


def timestamps(values: pd.Series, locate: Locate, extent: Sequence[float] = ()) -> NDArray[np.float64]:
    """Seconds since 1970 in UTC, and NaN where the time is not given.

    The least and the greatest number show their unit. `extent` has those of the whole log, if this is only a part.
    """
    if pd.api.types.is_datetime64_any_dtype(values):
        return _seconds(pd.to_datetime(values, utc=True))
    if not pd.api.types.is_numeric_dtype(values):
        values = values.astype("string").str.strip().replace("", None)
    numbers = as_numbers(values)
    if np.isnan(numbers).sum() > values.isna().sum() and np.isnan(numbers).all():
        return _dates(values, locate)
    refuse(~np.isfinite(numbers) & values.notna(), values, locate, "{} is not a time like the others. Correct it.")
    given = numbers[~np.isnan(numbers)] if values.hasnans else numbers
    if not len(given):
        return numbers
    earliest, latest = extent or (given.min(), given.max())
    if _SPREADSHEET_DAYS[0] < earliest and latest < _SPREADSHEET_DAYS[1]:
        return (numbers - _SPREADSHEET_1970) * _DAY
    if earliest >= 1900_01_01 and latest <= 2099_12_31:
        days = pd.to_datetime(pd.Series(numbers).astype("Int64").astype("string"), format="%Y%m%d", errors="coerce")
        if days.count() == len(given):
            return _seconds(days.dt.tz_localize("UTC"))
    unit = 1.0
    while latest / unit > _LATEST_SECONDS:
        unit *= 1000
    return numbers / unit if unit > 1 else numbers


def _dates(text: pd.Series, locate: Locate) -> NDArray[np.float64]:
    if re.match(r"\d{4}\D", text.dropna().iloc[0]):
        # pandas 2 would give a time without an offset that of the row before it.
        spelt = text.str.replace(r" ?(UTC|GMT)$", "Z", regex=True)
        has_offset = spelt.str.contains(r":\d\d[.\d]* ?(?:Z|[-+]\d\d(?::?\d\d)?)$").fillna(False)
        aware, naive = (
            pd.to_datetime(spelt.where(kept), format="ISO8601", utc=True, errors="coerce")
            for kept in (has_offset, ~has_offset)
        )
        readings = [aware.dt.as_unit("us").fillna(naive.dt.as_unit("us"))]
    else:
        # pandas goes by the first date, and May does not show whether months are cut short.
        led = pd.concat([text[~text.str.contains("may", case=False, na=True)].head(1), text], ignore_index=True)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # pandas comments on each guess
            guesses = [pd.to_datetime(led, dayfirst=first, utc=True, errors="coerce") for first in (True, False)]
        readings = [guess.tail(len(text)).set_axis(text.index) for guess in guesses]
    best, *others = sorted(readings, key=lambda reading: -reading.count())
    refuse(best.isna() & text.notna(), text, locate, "{} is not a date like the others. Write dates as 2024-01-31.")
    for other in others:
        if other.count() == best.count():
            differs = (other != best) & text.notna()
            refuse(differs, text, locate, "{} may have the day or the month first. Write dates as 2024-01-31.")
    return _seconds(best)


def _seconds(moments: pd.Series) -> NDArray[np.float64]:
    return (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(dtype=float)
