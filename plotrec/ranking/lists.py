"""Finished lists, and the merging of two."""

from dataclasses import dataclass

import numpy as np

from corpora.ids import ABSENT
from plotrec.core.arrays import Floats, Mask, Positions


@dataclass(frozen=True)
class Lists:
    """A row for each user, best first. A list that runs short ends in `ABSENT`."""

    items: Positions
    scores: Floats

    @classmethod
    def empty(cls, users: int, n: int) -> Lists:
        return cls(np.full((users, n), ABSENT), np.full((users, n), np.nan, np.float32))

    def where(self, is_kept: Mask, n: int) -> Lists:
        """The first `n` of each row that are kept."""
        lists, is_kept = Lists.empty(len(self.items), n), is_kept & (self.items != ABSENT)
        places = np.cumsum(is_kept, axis=1) - 1
        chosen = rows, _ = np.nonzero(is_kept & (places < n))
        lists.items[rows, places[chosen]], lists.scores[rows, places[chosen]] = self.items[chosen], self.scores[chosen]
        return lists

    def followed_by(self, more: Lists, n: int) -> Lists:
        both = Lists(np.hstack([self.items, more.items]), np.hstack([self.scores, more.scores]))
        return both.where(both.items != ABSENT, n)


def reserving(lists: Lists, new: Lists, is_new: Mask, share: float) -> Lists:
    """Every start of a list has `share` of its places, to the nearest one, filled from `new` or with others as new."""
    size, rows = lists.items.shape[1], np.arange(len(lists.items))[:, None]
    was_new = is_new[lists.items] & (lists.items != ABSENT)
    # The k-th new item goes in at the place that is kept for it, or at an earlier one that a new item had earned.
    kept = np.ceil((np.arange(size) + 0.5) / max(share, 1e-9) - 1e-9) - 1
    earned = np.sort(np.where(was_new, np.arange(size), np.inf), axis=1)
    others_before = np.minimum(kept, earned) - np.arange(size)
    order = np.argsort(np.hstack([others_before, np.cumsum(~was_new, axis=1) - 1]), axis=1, kind="stable")
    both = Lists(np.hstack([new.items, np.where(was_new, ABSENT, lists.items)]), np.hstack([new.scores, lists.scores]))
    return Lists(both.items[rows, order], both.scores[rows, order]).where(both.items[rows, order] != ABSENT, size)
