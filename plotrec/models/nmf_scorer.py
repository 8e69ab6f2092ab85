"""The fitted default model. It needs numpy alone until it is given a new plot."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from plotrec.arrays import Arrays
from plotrec.history import History, replacing
from plotrec.models.base import Floats, Positions, Scorer, Times
from plotrec.models.factors import Factors
from plotrec.models.neighbours import Neighbours
from plotrec.models.newcomers import UserPrior
from plotrec.models.time_offsets import TimeOffsets

if TYPE_CHECKING:
    from plotrec.models.nmf_reading import ItemReader

_NEWCOMER_DOUBT = 2.0  # a user with this many ratings has a third more variance than one with very many


@dataclass(frozen=True)
class Part:
    """Factors, corrected by the user's residuals on the item's neighbours."""

    factors: Factors
    neighbours: Neighbours
    residuals: NDArray[np.float16]
    """In the order of the history, and in units of the ratings' spread."""
    user_variance: Floats


@dataclass(frozen=True)
class NmfScorer(Scorer):
    rated: Part
    """The non-negative factorisation, for items that had ratings in training."""
    head: Part
    """Content alone, with weights of its own for each user, for the other items."""
    is_rated: NDArray[np.bool_]
    history: History
    spread: float
    item_variance: Floats
    time_offsets: TimeOffsets | None
    kernel_names: list[str]
    kernel_shares: Floats
    content: Arrays
    """A flattened `ContentModel`, left so because unpacking it imports scipy."""

    @cached_property
    def rows(self) -> Positions:
        """Each item's position among the rated items, or among the unrated ones."""
        return np.where(self.is_rated, np.cumsum(self.is_rated), np.cumsum(~self.is_rated)) - 1

    def part_for(self, item: int) -> Part:
        return self.rated if self.is_rated[item] else self.head

    def predict(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        scores, is_rated = np.empty(len(users), np.float32), self.is_rated[items]
        for part, chosen in ((self.rated, is_rated), (self.head, ~is_rated)):
            if chosen.any():
                who, what = users[chosen], items[chosen]
                fix = part.neighbours.corrections(self.history, part.residuals, who, self.rows[what], len(self.rows))
                scores[chosen] = part.factors.predict(who, what) + np.float32(self.spread) * fix
        if self.time_offsets and times is not None:
            scores += self.time_offsets.at(users, items, times)
        return scores

    def score_all(self, users: Positions) -> Floats:
        rated, head = (part.factors.score_all(users) for part in (self.rated, self.head))
        scores = np.where(self.is_rated, rated, head)
        for part, items in ((self.rated, np.flatnonzero(self.is_rated)), (self.head, np.flatnonzero(~self.is_rated))):
            for row, user in zip(scores, users, strict=True):
                span = self.history.span(user)
                row[items] += self.spread * part.neighbours.all_corrections(
                    self.history.items[span], part.residuals[span]
                )
        return scores

    def std(self, users: Positions, items: Positions) -> Floats:
        rated = self.rated.user_variance[users] + self.item_variance[items]
        return np.sqrt(np.where(self.is_rated[items], rated, self.head.user_variance[users]))

    def kernel_weights(self) -> dict[str, float]:
        return dict(zip(self.kernel_names, self.kernel_shares.tolist(), strict=True))

    def vectors(self) -> tuple[Floats, Floats]:
        return self.rated.factors.vectors()

    def nearest(self, items: Positions) -> tuple[Positions, Floats]:
        found = np.zeros((len(items), self.rated.neighbours.items.shape[1]), np.int32)
        weights = np.zeros(found.shape, np.float32)
        for part, chosen in ((self.rated, self.is_rated[items]), (self.head, ~self.is_rated[items])):
            rows = self.rows[items[chosen]]
            found[chosen], weights[chosen] = part.neighbours.items[rows], part.neighbours.weights[rows]
        return found, weights

    def reader(self, plots: list[str]) -> "ItemReader":
        from plotrec.models.nmf_reading import ItemReader

        return ItemReader(self, plots)

    def fold_in(self, known: History, known_stars: Floats) -> "NmfFoldIn":
        return NmfFoldIn(self, known, known_stars)

    def with_items_of(self, theirs: "NmfScorer") -> "NmfScorer":
        rated, head = (
            replace(ours, factors=replace(ours.factors, items=new.factors.items))
            for ours, new in ((self.rated, theirs.rated), (self.head, theirs.head))
        )
        return replace(self, rated=rated, head=head)

    def replacing_users(self, users: Positions, theirs: "NmfScorer") -> "NmfScorer":
        history, entries = self.history.replacing(users, theirs.history)

        def merged(ours: Part, new: Part) -> Part:
            factors = replace(ours.factors, users=ours.factors.users.replacing(users, new.factors.users))
            residuals = np.append(ours.residuals, new.residuals)[entries]
            return Part(factors, ours.neighbours, residuals, replacing(ours.user_variance, users, new.user_variance))

        return replace(
            self, history=history, rated=merged(self.rated, theirs.rated), head=merged(self.head, theirs.head)
        )


class NmfFoldIn:
    """Fits both parts' weights for new users, and tells how each of a user's ratings bears on a prediction."""

    def __init__(self, scorer: NmfScorer, known: History, stars: Floats) -> None:
        self._scorer, usable = scorer, scorer.is_rated[known.items]
        self._rated = UserPrior(scorer.rated.factors, known.where(usable), stars[usable])
        self._head = UserPrior(scorer.head.factors, known, stars)
        self._variances = [np.median(part.user_variance[known.counts > 0]) for part in (scorer.rated, scorer.head)]

    def __call__(self, history: History, stars: Floats) -> NmfScorer:
        scorer, usable = self._scorer, self._scorer.is_rated[history.items]
        owners = np.repeat(np.arange(len(history)), history.counts)
        found = self._rated.users(history.where(usable), stars[usable]), self._head.users(history, stars)
        parts = []
        for part, users, variance in zip((scorer.rated, scorer.head), found, self._variances, strict=True):
            factors = replace(part.factors, users=users)
            residuals = (stars - factors.predict(owners, history.items)) / scorer.spread
            widened = variance * (1 + _NEWCOMER_DOUBT / (history.counts + 2 * _NEWCOMER_DOUBT))
            parts.append(Part(factors, part.neighbours, residuals.astype(np.float16), widened.astype(np.float32)))
        return replace(scorer, rated=parts[0], head=parts[1], history=history, time_offsets=None)

    def influences(self, theirs: NmfScorer, user: int, stars: Floats, item: int) -> tuple[Floats, Floats]:
        """For each rating of `user`: its estimated pull through the factors, and its exact pull as a neighbour."""
        span, part = theirs.history.span(user), theirs.part_for(item)
        items, by_factors = theirs.history.items[span], np.zeros(len(stars), np.float32)
        usable = theirs.is_rated[items] | ~theirs.is_rated[item]
        prior = self._rated if theirs.is_rated[item] else self._head
        by_factors[usable] = prior.influences(items[usable], stars[usable], item)
        row, everywhere = theirs.rows[[item]], np.zeros(len(theirs.rows), np.float32)
        everywhere[items] = part.residuals[span]
        found = everywhere[part.neighbours.items[row]]
        everywhere[:] = 0
        everywhere[part.neighbours.items[row]] = theirs.spread * part.neighbours.shares(found, row) * found
        return by_factors, everywhere[items]
