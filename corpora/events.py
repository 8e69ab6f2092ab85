"""The log of what users did, and the views of it that models learn from."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LONGEST_HISTORY = 1e7


@dataclass(frozen=True)
class Events:
    """Parallel arrays, an entry for each event. Users and items are positions among their ids.

    Repeats stay. Take a view only after a split: before it, a later event would hide an earlier one from training.
    The views need the order that `by_pair` gives, which is that of a `Dataset`'s events.
    """

    users: NDArray[np.int32]
    items: NDArray[np.int32]
    ratings: NDArray[np.float32] | None = None
    """NaN for an event without one."""
    weights: NDArray[np.float32] | None = None
    """Plays, minutes or a quantity."""
    times: NDArray[np.float64] | None = None
    """Seconds since 1970. NaN, which counts as earliest, for an event without one."""
    rows: NDArray[np.int32] | None = None
    """Where each event stood in its file, which settles ties in time. None stands for the order of these arrays."""

    def __len__(self) -> int:
        return len(self.users)

    @property
    def values(self) -> NDArray[np.float32]:
        """The ratings, or 1 for each event of a log that has none."""
        return np.ones(len(self), np.float32) if self.ratings is None else self.ratings

    @property
    def pairs(self) -> NDArray[np.int64]:
        """One number for each user and item together."""
        return self.users.astype(np.int64) << 32 | self.items

    @property
    def has_dates(self) -> bool:
        """Whether the times lie on one clock. If most users start at the same one, they are only places in a
        history."""
        if self.times is None or not np.nanmin(self.times, initial=np.inf) < np.nanmax(self.times, initial=-np.inf):
            return False
        starters = np.unique(self.users[self.times == np.nanmin(self.times)])
        return bool(
            np.nanmax(self.times) > _LONGEST_HISTORY or 2 * len(starters) <= np.count_nonzero(np.bincount(self.users))
        )

    def take(self, chosen: NDArray[Any]) -> "Events":
        """By a mask, or by positions."""
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return Events(**{name: column[chosen] for name, column in columns.items() if column is not None})

    def by_pair(self) -> "Events":
        """Sorted by user, then by item, then in time."""
        order = _stable_order(self.users.astype(np.int64) * (int(self.items.max(initial=0)) + 1) + self.items)
        ordered = self.take(order)
        ordered = replace(ordered, rows=order.astype(np.int32)) if self.rows is None else ordered
        is_last = ordered.is_last_of_pair
        return ordered if is_last.all() else ordered.take(ordered._in_time_within(np.cumsum(is_last) - is_last))

    def by_time(self) -> "Events":
        """Each user's events in order."""
        return self.take(self.time_order())

    def time_order(self) -> NDArray[np.intp]:
        """The positions that sort the events by user and then in time."""
        return self._in_time_within(self.users)

    def _in_time_within(self, groups: NDArray[np.integer]) -> NDArray[np.intp]:
        order = np.arange(len(self)) if self.rows is None else _stable_order(self.rows)
        if self.times is not None:
            times = np.nan_to_num(self.times[order], nan=np.nanmin(self.times, initial=0) - 1)
            is_whole = np.ptp(times) < 2**62 and (times == np.rint(times)).all() if len(times) else False
            order = order[
                _stable_order((times - times.min()).astype(np.int64)) if is_whole else np.argsort(times, kind="stable")
            ]
        return order[_stable_order(groups[order])]

    @property
    def is_last_of_pair(self) -> NDArray[np.bool_]:
        is_last = np.ones(len(self), bool)
        is_last[:-1] = (self.users[1:] != self.users[:-1]) | (self.items[1:] != self.items[:-1])
        return is_last

    def distinct(self) -> "Events":
        """Who touched what: the last event of each pair."""
        is_last = self.is_last_of_pair
        return self if is_last.all() else self.take(is_last)

    def latest_ratings(self) -> "Events":
        """The latest rating of each pair. In a log without ratings, its last event."""
        if self.ratings is None or not np.isnan(self.ratings).any():
            return self.distinct()
        return self.take(~np.isnan(self.ratings)).distinct()


def _stable_order(keys: NDArray[np.integer]) -> NDArray[np.intp]:
    """`np.argsort` of keys from 0 up. A plain sort, with each position in its key's low bits, is several times as
    fast."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    packed = np.left_shift(keys, bits, dtype=np.int64)
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    packed &= (1 << bits) - 1
    return packed
