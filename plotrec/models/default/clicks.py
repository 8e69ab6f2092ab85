"""Factors from clicks, and their scores. They need numpy alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Halves, Mask, Positions, Times, replacing
from plotrec.core.history import History
from plotrec.models.base import Scorer
from plotrec.models.default.saved_content import SavedContent
from plotrec.models.protocols import FoldIn


@dataclass(frozen=True)
class ClickFactors(Scorer):
    """score = user's vector . item's vector, where a user's is the sum of their items' vectors over their counts."""

    users: Halves
    items: Halves
    counts: Positions
    """Each item's users in training. One that had none has its vector from its content."""
    content: SavedContent

    @property
    def ranks_only(self) -> bool:
        return True

    @cached_property
    def _wide(self) -> tuple[Floats, Floats]:
        return self.users.astype(np.float32), self.items.astype(np.float32)

    def vectors(self) -> tuple[Floats, Floats]:
        return self._wide

    def predict(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        return np.vecdot(self._wide[0][users], self._wide[1][items])

    def score_all(self, users: Positions) -> Floats:
        return self._wide[0][users] @ self._wide[1].T

    @property
    def is_cold(self) -> Mask:
        return self.counts == 0

    def with_users(self, history: History) -> Self:
        rows, starts = (
            self._wide[1] / np.maximum(self.counts, 1, dtype=np.float32)[:, None],
            range(0, len(history), 4096),
        )
        parts = (history.select(np.arange(start, min(start + 4096, len(history)))) for start in starts)
        return replace(self, users=np.vstack([part.totals(rows[part.items]) for part in parts]).astype(np.float16))

    def fold_in(self, known: History, known_ratings: Floats) -> FoldIn:
        return lambda history, ratings: self.with_users(history)

    def moved_by(self, users: Positions, items: Positions, ratings: Floats, earlier_counts: Positions) -> Self:
        return self

    def merged(self, users: Positions, theirs: Self) -> Self:
        return replace(self, users=replacing(self.users, users, theirs.users))

    def to_arrays(self) -> Arrays:
        return {"users": self.users, "items": self.items, "counts": self.counts, "content": self.content.to_arrays()}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Self:
        return cls(saved["users"], saved["items"], saved["counts"], SavedContent(**saved["content"]))
