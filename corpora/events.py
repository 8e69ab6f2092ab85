"""The log of what users did, and the views of it that models learn from."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK = 2**21
"""About how many events are worked on at once, so that what is made on the way stays small."""
_BLANKS = {"ratings": np.float32(np.nan), "weights": np.float32(1), "times": np.float64(np.nan)}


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

    @staticmethod
    def joined(*parts: Events) -> Events:
        """End to end, and in that order as their file. An event of a part that lacks a column is blank in it."""
        names = {name for part in parts for name in part.columns}
        filled = [part.with_columns(names) for part in parts]
        return Events(**{n: np.concatenate([getattr(part, n) for part in filled]) for n in ("users", "items", *names)})

    def with_columns(self, names: set[str]) -> Events:
        missing: dict[str, Any] = {n: np.full(len(self), _BLANKS[n]) for n in names if getattr(self, n) is None}
        return replace(self, **missing)

    @property
    def columns(self) -> set[str]:
        """Those of ratings, weights and times that it has."""
        return {name for name in _BLANKS if getattr(self, name) is not None}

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

    def take(self, chosen: NDArray[Any] | slice) -> Events:
        """By a mask, by positions or by a slice."""
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return Events(**{name: column[chosen] for name, column in columns.items() if column is not None})

    def by_pair(self) -> Events:
        """Sorted by user, then by item, then in time."""
        order = _stable_order(self.users.astype(np.int64) * (int(self.items.max(initial=0)) + 1) + self.items)
        ordered = self.take(order)
        ordered = replace(ordered, rows=order.astype(np.int32)) if self.rows is None else ordered
        is_last = ordered.is_last_of_pair
        if not is_last.all():
            repeats = np.flatnonzero(~is_last | np.roll(~is_last, 1))
            theirs, ends = ordered.take(repeats), is_last[repeats]
            for name, column in vars(theirs.take(theirs._in_time_within(np.cumsum(ends) - ends))).items():
                if column is not None:
                    getattr(ordered, name)[repeats] = column
        return ordered

    def by_time(self) -> Events:
        """Each user's events in order."""
        return self.take(self.time_order())

    def time_order(self) -> NDArray[np.intp]:
        """The positions that sort the events by user and then in time."""
        if not (self.users[1:] >= self.users[:-1]).all():
            return self._in_time_within(self.users)
        order = np.empty(len(self), np.intp)
        for span in self.blocks():
            block = self.take(span)
            order[span] = span.start + block._in_time_within(block.users)
        return order

    def blocks(self) -> Iterator[slice]:
        """Of whole users."""
        edges = np.unique([0, *self.users.searchsorted(self.users[::BLOCK]), len(self)])
        return (slice(*span) for span in pairwise(edges.tolist()))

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

    def distinct(self) -> Events:
        """Who touched what: the last event of each pair."""
        is_last = self.is_last_of_pair
        return self if is_last.all() else self.take(is_last)

    @property
    def is_latest_rating(self) -> NDArray[np.bool_]:
        """Of its pair. In a log without ratings, whether it is the pair's last event."""
        if self.ratings is None or not np.isnan(self.ratings).any():
            return self.is_last_of_pair
        is_latest = ~np.isnan(self.ratings)
        is_latest[is_latest] = Events(self.users[is_latest], self.items[is_latest]).is_last_of_pair
        return is_latest

    def latest_ratings(self) -> Events:
        is_latest = self.is_latest_rating
        return self if is_latest.all() else self.take(is_latest)

    def divided(self, edges: NDArray[np.integer]) -> list[Events]:
        """Into the users from each edge up to the next."""
        return [self.take((first <= self.users) & (self.users < end)) for first, end in pairwise(edges)]


def even_edges(counts: NDArray[np.integer], parts: int) -> NDArray[np.intp]:
    """Of ranges that hold about equal sums of `counts`."""
    return np.array([0, *np.cumsum(counts).searchsorted(counts.sum() * np.arange(1, parts) / parts), len(counts)])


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
