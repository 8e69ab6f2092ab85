"""Offsets that ratings given close together in time share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from plotrec.core.arrays import Arrays, Floats, Mask, Positions, places_among
from plotrec.core.history import History

_DAY = 86_400
SPANS = (("user", _DAY), ("user", 600), ("item", 120 * _DAY))
_LAST_SLOT = 2**32 - 1

Spans = Sequence[tuple[str, int]]
"""Whose offset each is, and over how many seconds."""


@dataclass(frozen=True)
class TimeOffsets:
    """For each span, the sorted keys that occurred in training and their offsets."""

    keys: list[NDArray[np.int64]]
    offsets: list[Floats]
    spans: Spans = SPANS

    def at(self, users: Positions, items: Positions, times: NDArray[np.float64]) -> Floats:
        total = np.zeros(len(users), np.float32)
        for wanted, keys, offsets in zip(
            time_keys(users, items, times, self.spans), self.keys, self.offsets, strict=True
        ):
            if len(keys):
                nearest = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
                total += np.where(keys[nearest] == wanted, offsets[nearest], 0)
        return total

    def among(self, users: Mask, items: Mask) -> TimeOffsets:
        keys, offsets = [], []
        for (side, _), own_keys, own_offsets in zip(self.spans, self.keys, self.offsets, strict=True):
            is_kept, owners = users if side == "user" else items, own_keys >> 32
            keys.append((places_among(is_kept)[owners] << 32 | own_keys & _LAST_SLOT)[is_kept[owners]])
            offsets.append(own_offsets[is_kept[owners]])
        return replace(self, keys=keys, offsets=offsets)

    def within(self, log: History) -> TimeOffsets:
        """Without the slots in which `log` has no event."""
        times = np.full(len(log.items), np.nan) if log.times is None else log.times.astype(float)
        kept = list(map(np.isin, self.keys, time_keys(log.owners, log.items, times, self.spans), strict=True))
        return replace(
            self,
            keys=[keys[own] for keys, own in zip(self.keys, kept, strict=True)],
            offsets=[offsets[own] for offsets, own in zip(self.offsets, kept, strict=True)],
        )

    def to_arrays(self) -> Arrays:
        return {"keys": self.keys, "offsets": self.offsets, "spans": self.spans}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> TimeOffsets:
        return cls(saved["keys"], saved["offsets"], saved["spans"])


def time_keys(
    users: Positions, items: Positions, times: NDArray[np.float64], spans: Spans = SPANS
) -> list[NDArray[np.int64]]:
    owners = {"user": users, "item": items}
    slots = (np.nan_to_num(times // span, nan=_LAST_SLOT).clip(0, _LAST_SLOT).astype(np.int64) for _, span in spans)
    return [owners[side].astype(np.int64) << 32 | slot for (side, _), slot in zip(spans, slots, strict=True)]
