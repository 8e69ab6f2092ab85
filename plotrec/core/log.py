"""Every user's history, as a fit sees it: in shares, which only sums and samples leave."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpora.shares import Shares
from plotrec.core.arrays import Mask, Positions, Reals
from plotrec.core.history import History


@dataclass(frozen=True)
class Log:
    shares: Shares[History]
    """Each has a row for every user, which is empty for those of the others. Its own come after those of the last."""

    @classmethod
    def of(cls, whole: History) -> Log:
        return cls(Shares.of(whole))

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        return self.shares.total(lambda share: share.counts)

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def last_times(self) -> Reals:
        """Each user's, or minus infinity."""

        def last(share: History) -> Reals:
            assert share.times is not None
            times = np.full(len(share), -np.inf)
            times[share.counts > 0] = share.times[share.starts[1:][share.counts > 0] - 1]
            return times

        return reduce(np.fmax, self.shares.each(last), np.full(len(self.counts), -np.inf))

    def threads(self, own: int) -> int:
        """For work on a share, by a process that has `own`."""
        return self.shares.workers.threads or own

    def map(self, change: Callable[..., History], *arguments: Any) -> Log:
        return Log(self.shares.map(change, *arguments))

    def total(self, count: Callable[[History], Any], combine: Callable[[Any, Any], Any] = np.add) -> Any:
        """Over blocks of users, whose numbers `count` must have no use for."""
        return reduce(combine, self.shares.each(lambda share: reduce(combine, map(count, share.blocks()))))

    def item_counts(self, catalogue_size: int) -> Positions:
        return self.total(lambda block: np.bincount(block.items, minlength=catalogue_size))

    def of_users(self, is_kept: Mask) -> Log:
        """The others' rows are emptied."""
        if is_kept[self.counts > 0].all():
            return self
        return self.map(lambda share: share.where(np.repeat(is_kept, share.counts)))

    def select(self, users: Positions) -> History:
        """A row for each of `users`, who are in order."""
        parts = list(self.shares.each(History.select, users))
        return History.joined(np.append(0, np.cumsum(self.counts[users])), parts)

    def sample(self, most_events: int) -> tuple[Positions, History]:
        """Evenly spaced users who have about so many events at most, and their rows."""
        users = np.flatnonzero(self.counts)[:: self.size // most_events + 1]
        return users, self.select(users)

    def whole(self) -> History:
        """For the finished model."""
        return History.joined(np.append(0, np.cumsum(self.counts)), list(self.shares.each(lambda share: share)))
