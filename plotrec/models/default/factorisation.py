"""The fitted default model's two factorisations, and their predictions. They need numpy alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Halves, Mask, Positions, Times
from plotrec.core.history import History
from plotrec.models.base import Scorer
from plotrec.models.default.saved_content import SavedContent
from plotrec.models.default.time_offsets import TimeOffsets
from plotrec.models.factors import Factors
from plotrec.models.neighbours import Neighbours


@dataclass(frozen=True)
class Part:
    """Factors, corrected by the user's residuals on the item's neighbours."""

    factors: Factors
    neighbours: Neighbours
    residuals: Halves
    """In the order of the history, and in units of the ratings' spread."""
    user_variance: Floats

    def to_arrays(self) -> Arrays:
        tables = {"factors": self.factors.to_arrays(), "neighbours": self.neighbours.to_arrays()}
        return tables | {"residuals": self.residuals, "user_variance": self.user_variance}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Part:
        factors, neighbours = Factors.from_arrays(saved["factors"]), Neighbours.from_arrays(saved["neighbours"])
        return cls(factors, neighbours, saved["residuals"], saved["user_variance"])


@dataclass(frozen=True)
class Factorisation(Scorer):
    rated: Part
    """The non-negative factorisation, for items that have ratings."""
    cold: Part
    """Content alone, with weights of its own for each user, for the other items."""
    is_rated: Mask
    history: History
    spread: float
    item_variance: Floats
    time_offsets: TimeOffsets | None
    content: SavedContent
    rated_search: Arrays
    cold_search: Arrays
    """The `SearchSettings` that find each part's neighbours."""
    is_described: Mask
    """The users who had no ratings in training, but attributes."""
    selection: Floats
    """What is added to each item's prediction for them: whoever rates an item has chosen it. Empty without such
    users."""
    new_user_shrinkage: float = 2.0
    """A new user with this many ratings has a third more variance than one with very many."""
    bias_shrinkage: float = 5.0
    """In ratings, for moving an item's bias toward ratings that are added later."""

    @cached_property
    def rows(self) -> Positions:
        """Each item's position among the rated items, or among the unrated ones."""
        return np.where(self.is_rated, np.cumsum(self.is_rated), np.cumsum(~self.is_rated)) - 1

    def part_for(self, item: int) -> Part:
        return self.rated if self.is_rated[item] else self.cold

    def predict(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        scores, is_rated = np.empty(len(users), np.float32), self.is_rated[items]
        for part, chosen in ((self.rated, is_rated), (self.cold, ~is_rated)):
            if chosen.any():
                who, what = users[chosen], items[chosen]
                fix = part.neighbours.corrections(self.history, part.residuals, who, self.rows[what], len(self.rows))
                scores[chosen] = part.factors.predict(who, what) + np.float32(self.spread) * fix
        if self.time_offsets and times is not None:
            scores += self.time_offsets.at(users, items, times)
        return scores

    def score_all(self, users: Positions) -> Floats:
        rated, cold = (part.factors.score_all(users) for part in (self.rated, self.cold))
        scores = np.where(self.is_rated, rated, cold)
        for part, items in ((self.rated, np.flatnonzero(self.is_rated)), (self.cold, np.flatnonzero(~self.is_rated))):
            for row, user in zip(scores, users, strict=True):
                span = self.history.span(user)
                row[items] += self.spread * part.neighbours.all_corrections(
                    self.history.items[span], part.residuals[span]
                )
        return scores

    def std(self, users: Positions, items: Positions) -> Floats:
        rated = self.rated.user_variance[users] + self.item_variance[items]
        return np.sqrt(np.where(self.is_rated[items], rated, self.cold.user_variance[users]))

    def vectors(self) -> tuple[Floats, Floats]:
        return self.rated.factors.vectors()
