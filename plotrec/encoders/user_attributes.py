"""Users' attributes as numbered levels."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_MOST_LEVELS = 30
_FEWEST_USERS_A_LEVEL = 10
_NUMBER_BINS = 8


def user_levels(users: pd.DataFrame) -> dict[str, NDArray[np.intp]]:
    """Each attribute as levels from 1, with 0 for missing and rare values. Numbers of many values are binned."""
    levels = {}
    for name, text in users.items():
        values = text.str.casefold()
        if values.str.contains(",").mean() > 0.5:  # of "town, region, country", few users share the town
            values = values.str.partition(",")[2]
        numbers = pd.to_numeric(values, errors="coerce")
        if name != "zip" and values.nunique() > _MOST_LEVELS and numbers.count() > 0.9 * (values != "").sum():
            values = pd.qcut(numbers.rank(), _NUMBER_BINS, labels=False, duplicates="drop").astype("string").fillna("")
        counts = values[values != ""].value_counts().sort_index().sort_values(ascending=False, kind="stable")
        common = counts[counts >= _FEWEST_USERS_A_LEVEL].index[:_MOST_LEVELS]
        codes = common.get_indexer(values) + 1
        if np.count_nonzero(codes) >= 0.2 * (values != "").sum() > 0:  # not names or postcodes, which few share
            levels[str(name)] = codes
    return levels
