"""Offsets that ratings given close together in time share."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plotrec.models.base import Floats, Positions

_DAY = 86_400
_SPANS = (("user", _DAY), ("user", 600), ("item", 120 * _DAY))
_LAST_SLOT = 2**32 - 1


@dataclass(frozen=True)
class TimeOffsets:
    """For each span, the sorted keys that occurred in training and their offsets."""

    keys: list[NDArray[np.int64]]
    offsets: list[Floats]

    def at(self, users: Positions, items: Positions, times: NDArray[np.float64]) -> Floats:
        total = np.zeros(len(users), np.float32)
        for wanted, keys, offsets in zip(time_keys(users, items, times), self.keys, self.offsets, strict=True):
            nearest = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            total += np.where(keys[nearest] == wanted, offsets[nearest], 0)
        return total


def time_keys(users: Positions, items: Positions, times: NDArray[np.float64]) -> list[NDArray[np.int64]]:
    owners = {"user": users, "item": items}
    slots = (np.nan_to_num(times // span, nan=_LAST_SLOT).clip(0, _LAST_SLOT).astype(np.int64) for _, span in _SPANS)
    return [owners[side].astype(np.int64) << 32 | slot for (side, _), slot in zip(_SPANS, slots, strict=True)]
