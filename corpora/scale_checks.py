"""Refuses a value that is no rating. Left in, it would stretch the scale, and so change what counts as liked."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corpora.cells import Locate
from corpora.errors import column_option, worded
from corpora.values import refuse

_USUAL_TOPS = (1, 5, 10, 100)
_MOST_STRAY_LEVELS = 3
_RARE = 0.005
_ENOUGH_RATINGS = 30


def check_ratings(
    ratings: pd.Series, locate: Locate, bounds: tuple[float, float] | None, tally: pd.Series | None = None
) -> None:
    """With `bounds`, the user has said what the scale is, and nothing is guessed.

    `tally` counts each rating in the whole log, if these are only a part of it.
    """
    unrated = f'If it means "not rated", give {worded("--unrated VALUE", "unrated=")}.'
    if bounds:
        is_outside = (ratings < np.float32(bounds[0])) | (ratings > np.float32(bounds[1]))
        refuse(
            is_outside,
            ratings,
            locate,
            f"the rating {{}} is off the scale of {bounds[0]:g} to {bounds[1]:g}. Correct it. {unrated}",
        )
        return
    tally = (ratings.value_counts(sort=False) if tally is None else tally).sort_index()
    levels, counts = tally.index.to_numpy(float), tally.to_numpy()
    if len(levels) < 2:
        return
    scale = f"If it is a rating, give the whole scale as {worded('--scale LOW:HIGH', 'scale=(low, high)')}."
    if _are_counts(levels, counts):
        problem = (
            f"{{}} and the rest look like counts, not ratings. If so, name the column with {column_option('weight')}."
        )
        refuse(ratings == levels[-1], ratings, locate, f"{problem} {scale}")
    is_stray = _stray_above(levels, counts) | _stray_below(levels, counts)
    if is_stray.any():
        rest = levels[~is_stray]
        problem = (
            f"the rating {{}} is far from the rest, which run from {rest[0]:g} to {rest[-1]:g}. "
            "Correct it, or remove the row."
        )
        refuse(ratings.isin(tally.index[is_stray]), ratings, locate, f"{problem} {unrated} {scale}")


def _are_counts(levels: NDArray[np.float64], counts: NDArray[np.int64]) -> bool:
    """Many levels, and a long tail: on a scale, most ratings are not in its lowest tenth."""
    is_low = levels <= levels[-1] / 10
    has_tail = np.count_nonzero(levels > 10) > _MOST_STRAY_LEVELS
    return bool(
        levels[0] >= 0
        and has_tail
        and 100 not in levels[-_MOST_STRAY_LEVELS:]
        and counts[is_low].sum() > 0.75 * counts.sum()
    )


def _apart(levels: NDArray[np.float64], counts: NDArray[np.int64]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For the cut after each level but the last: whether few levels lie beyond a gap wider than all that comes before
    it; and whether those are rare."""
    spans, beyond = levels[:-1] - levels[0], np.arange(len(levels) - 1, 0, -1)
    is_rare = counts.sum() - np.cumsum(counts)[:-1] <= _RARE * counts.sum()
    is_few = is_rare | (beyond <= np.minimum(_MOST_STRAY_LEVELS, len(levels) - beyond))
    return (spans > 0) & (np.diff(levels) > spans) & is_few, is_rare


def _stray_above(levels: NDArray[np.float64], counts: NDArray[np.int64]) -> NDArray[np.bool_]:
    is_apart, is_rare = _apart(levels, counts)
    # A few ratings leave gaps in any scale: 1, 2, 9 may be out of ten, and 10, 20, 90 out of a hundred.
    fits_a_scale = (levels[-1] <= 10) | ((levels[-1] <= 100) & ((levels[:-1] > 10) | (levels[0] == -levels[-1])))
    # Past a usual top, even a near value is stray if it is rare where that top is common: a 6 among five stars.
    beyond = counts.sum() - np.cumsum(counts)[:-1]
    is_past_top = (
        np.isin(levels[:-1], _USUAL_TOPS) & (20 * beyond <= counts[:-1]) & (beyond <= max(2, _RARE * counts.sum()))
    )
    is_past_top &= (levels[:-1] > 1) | (levels[0] < 1)
    return np.append(False, np.cumsum((is_apart & (~fits_a_scale | (is_rare & (levels[-1] != 5)))) | is_past_top) > 0)


def _stray_below(levels: NDArray[np.float64], counts: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Low ratings may be rare and far from the rest on any scale, so only what is not positive is suspect."""
    is_apart = _apart(-levels[::-1], counts[::-1])[0][::-1]
    is_suspect = (levels[:-1] < -levels[-1]) & (levels[0] < -10) | (levels[:-1] <= 0) & (levels[1:] > 0) & (
        counts.sum() >= _ENOUGH_RATINGS
    ) & (levels[-1] > 5)
    is_stray = np.append(np.cumsum((is_apart & is_suspect)[::-1])[::-1] > 0, False)
    # A scale that goes below zero goes about as far below as above.
    is_stray[0] |= levels[0] in (-1, -9, -99) and levels[1] >= 0 and levels[-1] > 2 and levels[-1] != -levels[0]
    return is_stray
