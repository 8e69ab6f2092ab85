"""The stages of a ranker, and the simplest one: a single signal, with no second stage."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from plotrec.core.arrays import Floats, Positions
from plotrec.ranking.candidates import top_candidates
from plotrec.ranking.query import Query
from plotrec.ranking.signals import popularity

Signals = dict[str, Floats]
"""By name, a row for each user and a column for each of their candidates."""


class Ranker(Protocol):
    @property
    def page_size(self) -> int:
        """How many candidates are scored together. It does not depend on how many are asked for."""

    def candidates(self, query: Query, count: int) -> Positions: ...

    def score(self, query: Query, candidates: Positions) -> Floats:
        """One for each candidate, from its signals."""

    def arrange(self, query: Query, ranked: Positions) -> Positions | None:
        """A constraint of the ranker's own on a page that is sorted by score: each row's new order, if it has one."""

    def without_history(self, query: Query) -> Floats:
        """A score for every item, for users who have no events."""


@dataclass(frozen=True)
class SingleSignal:
    signal: Callable[[Query], Floats]
    page_size: int = 16

    def _everything(self, query: Query) -> Floats:
        return query.once("signal", lambda: self.signal(query))

    def candidates(self, query: Query, count: int) -> Positions:
        return top_candidates(query, self._everything(query), count)

    def score(self, query: Query, candidates: Positions) -> Floats:
        return np.take_along_axis(self._everything(query), candidates, axis=1)

    def arrange(self, query: Query, ranked: Positions) -> None:
        return None

    def without_history(self, query: Query) -> Floats:
        return popularity(query)
