"""What users with an attribute like more than others do: all there is to go by for a user without events."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corpora.ids import ABSENT
from corpora.scale import Scale
from plotrec.core.arrays import Arrays, Floats, Halves, Mask, Positions, compact
from plotrec.core.history import History, is_liked
from plotrec.core.log import Log


@dataclass(frozen=True)
class Audiences:
    levels: Positions
    """A row for each user of training, and for each attribute a row of `lifts`. Row 0 is for a missing one."""
    lifts: Halves
    """For each item of the head, the log of its likes at this level over those that its popularity would give."""

    @classmethod
    def fit(cls, attributes: Sequence[Positions], log: Log, scale: Scale | None, row_of: Positions) -> Audiences:
        size = int(row_of.max()) + 1

        def likes(share: History, codes: Positions) -> Positions:
            liked = share.where(is_liked(share, scale) & (row_of[share.items] >= 0))
            return np.bincount(codes[liked.owners] * size + row_of[liked.items], minlength=(codes.max() + 1) * size)

        levels, lifts = [], [np.zeros((1, size))]
        for codes in attributes:
            counts = log.shares.total(likes, codes).reshape(-1, size)[1:]
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / np.maximum(counts.sum(), 1)
            # The counts' spread beyond chance says how far to believe them.
            shrinkage = np.square(expected).sum() / max((np.square(counts - expected) - expected).sum(), 1e-6) + 1
            levels.append(np.where(codes > 0, codes - 1 + sum(map(len, lifts)), 0))
            lifts.append(np.log((counts + shrinkage) / (expected + shrinkage)))
        return cls(compact(np.column_stack(levels)), np.vstack(lifts).astype(np.float16))

    def attributes(self, kept_users: Mask | None, users: int) -> list[Positions]:
        """What `fit` was given, for the users who are kept, and then for those who came since, who have none."""
        levels = self.levels if kept_users is None else self.levels[kept_users[: len(self.levels)]]
        columns = np.pad(levels, ((1, users - len(levels)), (0, 0))).T
        return [np.unique(column, return_inverse=True)[1][1:] for column in columns]

    def levels_of(self, users: Positions) -> Positions:
        is_known = (users != ABSENT) & (users < len(self.levels))
        return self.levels[users * is_known] * is_known[:, None]

    def of(self, users: Positions) -> Floats:
        """(users, head)"""
        return self.lifts[self.levels_of(users)].sum(axis=1, dtype=np.float32)

    def to_arrays(self) -> Arrays:
        return {"levels": self.levels, "lifts": self.lifts}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Audiences:
        return cls(saved["levels"], saved["lifts"])
