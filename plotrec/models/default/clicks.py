"""Factors from clicks, and their scores. They need numpy alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Halves, Mask, Positions, Times
from plotrec.core.history import History
from plotrec.models.base import Scorer
from plotrec.models.default.saved_content import SavedContent
from plotrec.models.protocols import Change, FoldIn


@dataclass(frozen=True)
class ClickFactors(Scorer):
    """score = user's vector . item's vector, where a user's is the sum of their items' vectors over their counts."""

    studies_known_users = False

    users: Halves
    items: Halves
    counts: Positions
    """Each item's users. One that has none has its vector from its content."""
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

    def item_shares(self) -> Floats:
        """What each item adds to the vector of a user who has it."""
        return np.divide(self.items, np.maximum(self.counts, 1)[:, None], dtype=np.float32)

    def with_users(self, history: History) -> Self:
        rows, starts = self.item_shares(), range(0, len(history), 4096)
        parts = (history.select(np.arange(start, min(start + 4096, len(history)))) for start in starts)
        return replace(self, users=np.vstack([part.totals(rows[part.items]) for part in parts]).astype(np.float16))

    def fold_in(self, known: History, known_ratings: Floats) -> FoldIn:
        return lambda history, ratings: self.with_users(history)

    def learning(self, change: Change) -> Self:
        """An item's vector is in turn the sum of its users' over their counts, by the squared singular values."""
        from scipy.sparse import csr_matrix

        rated, counts = change.rated, change.catalogue.counts
        shares = np.repeat(1 / np.maximum(rated.counts, 1, dtype=np.float32), rated.counts)
        by_item = csr_matrix((shares, rated.items, rated.starts), (len(rated), len(counts))).T
        # An item without users has only a guess for a vector, which would come back to it through them.
        sums = by_item @ self.with_users(rated.where(~self.is_cold[rated.items])).vectors()[0]
        known = self._wide[1] * ~self.is_cold[:, None]
        squares = (np.vecdot(sums.T, known.T) + 1e-9) / (np.vecdot(known.T, known.T) + 1e-9)
        is_fitted = change.due & sums.any(axis=1)
        items = np.where(is_fitted[:, None], sums / np.maximum(squares, 1e-6), self.items).astype(np.float16)
        return replace(self, items=items, counts=counts).with_users(rated)

    def to_arrays(self) -> Arrays:
        return {"users": self.users, "items": self.items, "counts": self.counts, "content": self.content.to_arrays()}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Self:
        return cls(saved["users"], saved["items"], saved["counts"], SavedContent(**saved["content"]))
