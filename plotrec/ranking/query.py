"""Who is asking, and which items may answer."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from plotrec.core.arrays import Mask, Positions
from plotrec.core.history import History
from plotrec.models.predictor import Predictor


@dataclass(frozen=True)
class Query:
    """A batch of users. A visitor is one like any other, in a copy of the model that has folded them in."""

    model: Predictor
    users: Positions
    history: History
    """A row of events for each of `users`, oldest first."""
    allowed: Mask
    """Over the catalogue."""
    barred: History
    """For each user, the items that cannot be candidates: those seen, and those of the list's earlier pages."""
    computed: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Predictor, users: Positions, allowed: Mask | None = None) -> Query:
        history = model.users.log.select(users)
        allowed = model.items.is_listed if allowed is None else allowed
        return cls(model, users, history, allowed, History(history.starts, history.items))

    def __len__(self) -> int:
        return len(self.users)

    def once[T](self, key: str, compute: Callable[[], T]) -> T:
        """For what several stages need."""
        if key not in self.computed:
            self.computed[key] = compute()
        result: T = self.computed[key]
        return result

    @property
    def is_plain(self) -> bool:
        """Whether it has no filter, and bars just what was seen."""
        return self.allowed is self.model.items.is_listed and self.barred.items is self.history.items

    def allowing_seen(self) -> Query:
        return replace(self, barred=History(np.zeros_like(self.history.starts), self.history.items[:0]))

    def barring(self, items: History) -> Query:
        return replace(self, barred=self.barred.extended(items))
