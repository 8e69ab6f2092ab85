"""Events grouped by user, in the compact form that a model keeps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpora.events import BLOCK, Events
from corpora.ids import ABSENT
from corpora.scale import Scale
from plotrec.core.arrays import Arrays, Mask, Positions, compact, places_among, replacing

_TYPES: dict[str, tuple[type, ...]] = {  # the type to compute in, and then smaller ones to keep exact values in
    "ratings": (np.float32, np.uint8, np.float16),
    "weights": (np.float32, np.uint8, np.uint16),
    "times": (np.float64, np.uint32),
}


@dataclass(frozen=True)
class History:
    """User `u` has the entries `starts[u]` to `starts[u + 1]`. In a log, they are oldest first."""

    starts: NDArray[np.int64]
    items: Positions
    ratings: NDArray[Any] | None = None
    """NaN for an event without one."""
    weights: NDArray[Any] | None = None
    times: NDArray[Any] | None = None

    @classmethod
    def of(cls, user_counts: Positions, items: Positions, **columns: NDArray[Any] | None) -> History:
        """From entries that are already sorted by user."""
        return cls(np.append(0, np.cumsum(user_counts)), compact(items), **columns)

    @classmethod
    def of_events(cls, events: Events, users: int) -> History:
        """From events that are already sorted by user."""
        counts = np.bincount(events.users, minlength=users)
        return cls.of(counts, events.items, ratings=events.ratings, weights=events.weights, times=events.times)

    @classmethod
    def in_order(cls, events: Events, users: int) -> History:
        """From events that are sorted by pair. Its columns are as small as in a file."""
        order, counts = events.time_order(), np.diff(events.users.searchsorted(np.arange(users + 1, dtype=np.int32)))
        return cls.of(
            counts,
            events.items[order],
            **{name: _narrowest(name, getattr(events, name))[order] for name in events.columns},
        )

    @staticmethod
    def joined(starts: NDArray[np.int64], parts: Sequence[History]) -> History:
        """The entries of `parts`, end to end. Of those that have no weights, each weighs 1."""
        if len(parts) == 1:
            return replace(parts[0], starts=starts)
        if any(part.weights is not None for part in parts):
            parts = [replace(p, weights=np.ones(len(p.items), np.uint8)) if p.weights is None else p for p in parts]
        names = ["items", *parts[0]._columns()]
        return History(starts, **{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})

    def blocks(self) -> Iterator[History]:
        """Runs of its rows, each numbered from 0. They are views."""
        if len(self.items) <= BLOCK:
            yield self
            return
        for first, end in pairwise(
            sorted({0, *self.starts.searchsorted(np.arange(BLOCK, len(self.items), BLOCK)), len(self)})
        ):
            span = slice(self.starts[first], self.starts[end])
            columns = {name: column[span] for name, column in self._columns().items()}
            yield History(self.starts[first : end + 1] - span.start, self.items[span], **columns)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> Positions:
        """Each entry's user."""
        return np.repeat(np.arange(len(self)), self.counts)

    @property
    def values(self) -> NDArray[np.float32]:
        """The ratings, or 1 for each event of a log that has none."""
        return (
            np.ones(len(self.items), np.float32)
            if self.ratings is None
            else self.ratings.astype(np.float32, copy=False)
        )

    def to_events(self) -> Events:
        """Their ratings alone."""
        return Events(
            np.repeat(np.arange(len(self), dtype=np.int32), self.counts), self.items.astype(np.int32), self.values
        )

    def span(self, user: int) -> slice:
        return slice(self.starts[user], self.starts[user + 1])

    def entries(self, users: Positions) -> tuple[Positions, Positions]:
        """For all the entries of `users`: which of them has it, and where it is stored. `ABSENT` has none."""
        firsts = self.starts[users]
        counts = np.maximum(self.starts[users + 1] - firsts, 0)
        owners = np.repeat(np.arange(len(users)), counts)
        return owners, np.arange(len(owners)) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)

    def select(self, users: Positions) -> History:
        """A row for each of `users`, in the types to compute in."""
        owners, entries = self.entries(users)
        columns = self._each(lambda name, column: column[entries].astype(_TYPES[name][0], copy=False))
        return History(np.searchsorted(owners, np.arange(len(users) + 1)), self.items[entries], **columns)

    def where(self, keep: Mask) -> History:
        kept = keep.nonzero()[0]
        return History(kept.searchsorted(self.starts), self.items[kept], **self._each(lambda _, column: column[kept]))

    def among(self, users: Mask, items: Mask) -> History:
        """The rows of these users, with their entries of these items, which are numbered afresh."""
        kept = self.where(items[self.items]).select(np.flatnonzero(users))
        return replace(kept, items=places_among(items)[kept.items])

    def find(self, theirs: History) -> Positions:
        """For each entry of `theirs`, where the same row has the same item here, or `ABSENT`."""
        ours, wanted = (side.owners << 32 | side.items for side in (self, theirs))
        order = np.append(np.argsort(ours, kind="stable"), ABSENT)
        found = order[np.searchsorted(ours, wanted, sorter=order[:-1])]
        return np.where(np.append(ours, ABSENT)[found] == wanted, found, ABSENT)

    def in_time(self) -> History:
        """Each row oldest first. An event without a time counts as earliest, and ties keep their order."""
        if self.times is None:
            return self
        order = np.lexsort((np.nan_to_num(self.times, nan=-np.inf), self.owners))
        return History(self.starts, self.items[order], **self._each(lambda _, column: column[order]))

    def latest_ratings(self) -> History:
        """The last rating of each pair. In a log without ratings, its last event."""
        rated = np.flatnonzero(~np.isnan(self.values))[::-1]
        keep = np.zeros(len(self.items), bool)
        keep[rated[np.unique((self.owners << 32 | self.items)[rated], return_index=True)[1]]] = True
        return self.where(keep)

    def distinct(self, among: Mask | None = None) -> History:
        """Who touched what: each pair where it last occurred, with its latest rating and the sum of its weights.

        With `among`, only those entries count.
        """
        if len(self.items) <= BLOCK:
            return (self if among is None else self.where(among))._distinct()
        # Pages that are never written to take no memory.
        columns = {name: np.empty_like(column) for name, column in ({"items": self.items} | self._columns()).items()}
        columns["weights"], counts, read, written = np.empty(len(self.items), np.float32), [np.zeros(1, int)], 0, 0
        for block in self.blocks():
            own = (block if among is None else block.where(among[read : read + len(block.items)]))._distinct()
            for name, column in columns.items():
                column[written : written + len(own.items)] = 1 if (cells := getattr(own, name)) is None else cells
            counts, read, written = [*counts, own.counts], read + len(block.items), written + len(own.items)
        if self.weights is None and columns["weights"][:written].max(initial=1) == 1:
            del columns["weights"]
        return History(np.cumsum(np.concatenate(counts)), **{name: cells[:written] for name, cells in columns.items()})

    def _distinct(self) -> History:
        keys = self.owners << 32 | self.items
        if ((ordered := np.sort(keys))[1:] != ordered[:-1]).all():
            return self
        _, reversed_first, pairs = np.unique(keys[::-1], return_index=True, return_inverse=True)
        pairs, is_last = pairs[::-1], np.zeros(len(keys), bool)
        is_last[len(keys) - 1 - reversed_first] = True
        merged = {"weights": np.bincount(pairs, self.weights).astype(np.float32)[pairs]}
        if self.ratings is not None:
            rated, latest = np.flatnonzero(~np.isnan(self.values)), np.full(len(reversed_first), -1)
            np.maximum.at(latest, pairs[rated], rated)
            merged["ratings"] = np.append(self.values, np.float32(np.nan))[latest[pairs]]
        return History(self.starts, self.items, **self._columns() | merged).where(is_last)

    @property
    def steps_back(self) -> Positions:
        """For each entry, how many of the same user's come after it."""
        return np.repeat(self.starts[1:] - 1, self.counts) - np.arange(len(self.items))

    def totals(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each user's sum of `values`, whose first axis has the entries."""
        if len(self) == 1:
            return values.sum(axis=0, keepdims=True)
        sums = np.zeros((len(self), *values.shape[1:]), values.dtype)
        sums[self.counts > 0] = np.add.reduceat(values, self.starts[:-1][self.counts > 0]) if len(values) else 0
        return sums

    def weighted_sums(self, weights: NDArray[Any], table: NDArray[Any], rows: Positions) -> NDArray[Any]:
        """(users, weightings, columns): each user's sum of `table[rows]`, under each row of `weights`."""
        spans = map(slice, self.starts[:-1].tolist(), self.starts[1:].tolist(), strict=True)
        return np.array([weights[:, span] @ table.take(rows[span], axis=0) for span in spans])

    def followed_by(self, theirs: History) -> History:
        """These users and then those. An event lacks a rating or a time, and weighs 1, where its log had none."""

        def joined(name: str) -> NDArray[Any]:
            blank = 1 if name == "weights" else np.nan
            parts = ((getattr(side, name), len(side.items)) for side in (self, theirs))
            return np.concatenate([np.full(n, blank) if c is None else c for c, n in parts], dtype=_TYPES[name][0])

        columns = {name: joined(name) for name in self._columns() | theirs._columns()}
        return History(
            np.append(self.starts, self.starts[-1] + theirs.starts[1:]), np.append(self.items, theirs.items), **columns
        )

    def replacing(self, users: Positions, theirs: History) -> tuple[History, Positions]:
        """Give `users`, old or new, the rows of `theirs`. Also says where each entry was, in ours and then theirs."""
        both, rows = self.followed_by(theirs), replacing(np.arange(len(self)), users, len(self) + np.arange(len(users)))
        return both.select(rows), both.entries(rows)[1]

    def extended(self, theirs: History) -> History:
        """Each user's entries, and then the same user's in `theirs`."""
        paired = self.followed_by(theirs).select(np.arange(2 * len(self)).reshape(2, -1).T.ravel())
        return History(paired.starts[::2], paired.items, **paired._columns())

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {name: column for name in _TYPES if (column := getattr(self, name)) is not None}

    def _each(self, change: Callable[[str, NDArray[Any]], NDArray[Any]]) -> dict[str, NDArray[Any]]:
        return {name: change(name, column) for name, column in self._columns().items()}

    def to_arrays(self) -> Arrays:
        return {"starts": self.starts, "items": compact(self.items), **self._each(_narrowest)}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> History:
        """The columns stay as small as they were saved. Compute with what `select` or `values` gives."""
        return cls(saved["starts"], saved["items"], saved.get("ratings"), saved.get("weights"), saved.get("times"))


def is_liked(history: History, scale: Scale | None) -> Mask:
    """An event without a rating is taken for a good sign, as a click is."""
    return ~(history.values < np.float32(scale.relevant)) if scale else np.ones(len(history.items), bool)


def _narrowest(name: str, column: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(invalid="ignore", over="ignore"):
        blocks = np.array_split(column, len(column) // BLOCK + 1)
        exact = (k for k in _TYPES[name][1:] if all(np.array_equal(b.astype(k), b, equal_nan=True) for b in blocks))
        return column.astype(next(exact, column.dtype), copy=False)
