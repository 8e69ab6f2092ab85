"""The array types, and small operations on arrays of positions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpora.ids import ABSENT

Floats = NDArray[np.float32]
Halves = NDArray[np.float16]
Reals = NDArray[np.floating]
"""Of any precision."""
Positions = NDArray[np.integer]
Mask = NDArray[np.bool_]
Times = NDArray[np.float64] | None
Arrays = dict[str, Any]
"""What a part saves, by name: arrays, numbers, text, None, and lists and dicts of those."""


def at(array: NDArray[Any], positions: Positions) -> NDArray[Any]:
    """Look up, with 0 for `ABSENT`."""
    return np.where(positions == ABSENT, 0, array[positions])


def compact(positions: Positions) -> Positions:
    return positions.astype(np.uint16 if positions.max(initial=0) < 2**16 else np.int32, copy=False)


def replacing(old: NDArray[Any], rows: Positions, new: Any) -> NDArray[Any]:
    """A copy of `old` with `rows` set to `new`, grown if they reach past its end."""
    result = np.zeros((max(len(old), rows.max(initial=-1) + 1), *old.shape[1:]), old.dtype)
    result[: len(old)] = old
    result[rows] = new
    return result


def places_among(is_kept: Mask) -> Positions:
    """Where each of those that are kept stands, once the others are gone."""
    return np.cumsum(is_kept) - 1


def largest_columns(scores: NDArray[Any], count: int) -> Positions:
    """Each row's, in no order. They are copied, as a view would keep a table of the size of `scores` alive."""
    first = scores.shape[1] - count
    return np.argpartition(scores, first, axis=1)[:, first:].copy() if count else np.zeros((len(scores), 0), int)
