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


def places_in_rows(held: Positions, wanted: Positions) -> Positions:
    """For each of `wanted`, its column in the same row of `held`, or `ABSENT`."""
    shifts, held, wanted = np.arange(len(held))[:, None] << 32, held.astype(int), wanted.astype(int)
    keys, asked = np.sort((held + 1 + shifts) * held.shape[1] + np.arange(held.shape[1])).ravel(), wanted + 1 + shifts
    found, columns = np.divmod(keys.take(keys.searchsorted(asked * held.shape[1]), mode="clip"), held.shape[1])
    return np.where(found == asked, columns, ABSENT)


def largest_columns(scores: NDArray[Any], count: int) -> Positions:
    """Each row's, in no order. They lie in the `count` groups of columns whose best are best, which saves sorting."""
    (rows, columns), width = scores.shape, int((scores.shape[1] / max(count, 1)) ** 0.5)
    if not count or width < 3 or rows < 4:
        # They are copied, as a view would keep a table of the size of `scores` alive.
        return (
            np.argpartition(scores, -count, axis=1)[:, columns - count :].copy() if count else np.zeros((rows, 0), int)
        )
    groups = columns // width
    tops = scores[:, : width * groups].reshape(rows, width, groups).max(axis=1)
    places = np.empty((rows, width * count + columns % width), np.intp)
    members = np.argpartition(tops, -count, axis=1)[:, None, -count:] + groups * np.arange(width)[:, None]
    places[:, : width * count], places[:, width * count :] = (
        members.reshape(rows, -1),
        np.arange(width * groups, columns),
    )
    found = scores.ravel().take(places + columns * np.arange(rows)[:, None])
    return np.take_along_axis(places, np.argpartition(found, -count, axis=1)[:, -count:], axis=1)
