"""Ratings that the warm-up does without. They show how far neighbours and content can be believed on this data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from corpora.events import Events
from corpora.shares import Shares
from plotrec.core.arrays import Floats, Mask, Positions, places_among
from plotrec.core.history import History
from plotrec.core.runtime import Runtime
from plotrec.models.default.neighbour_search import Directions, NeighbourSearch, SearchSettings
from plotrec.solvers.neighbour_weights import Weighting, fit_weighting
from plotrec.solvers.rows import Rows

_SHARE = 0.1  # of the ratings of the users who take part
_FIRST_STRENGTH = 0.5
_MOST_ITEMS = 2500
_RATED_NEIGHBOURS = 32
_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class HeldOut:
    users: Positions
    """Those who take part. In all that follows, a user is a position among these."""
    ratings: Events
    """Those that are held out, by user."""
    kept: Events
    """The same users' others."""

    @classmethod
    def draw(cls, ratings: Shares[Events], counts: Positions, most: int, rng: np.random.Generator) -> HeldOut:
        users = rng.permutation(len(counts))
        takes_part = np.zeros(len(users), bool)
        takes_part[users[_SHARE * (np.cumsum(counts[users]) - counts[users]) < most]] = True
        theirs = Events.joined(*ratings.each(lambda own: own.take(takes_part[own.users])))
        theirs = replace(theirs, users=places_among(takes_part).astype(np.int32)[theirs.users])
        is_held = rng.random(len(theirs)) < _SHARE
        is_held[:1] = False  # something is left to fit
        return cls(np.flatnonzero(takes_part), theirs.take(is_held), theirs.take(~is_held))

    @cached_property
    def rows(self) -> Rows:
        """Of the kept ratings."""
        return Rows.group(self.kept.users, self.kept.items, len(self.users))

    @property
    def pairs(self) -> NDArray[np.int64]:
        """Of the held-out ratings, as the log numbers them."""
        return self.users[self.ratings.users] << 32 | self.ratings.items

    def errors(self, users: Floats, items: Floats) -> Floats:
        """Under two matrices whose first columns are biases."""
        left, right = users[self.ratings.users], items[self.ratings.items]
        return self.ratings.values - left[:, 0] - right[:, 0] - np.vecdot(left[:, 1:], right[:, 1:])

    def weighting(
        self, directions: Directions, counts: Positions, first: SearchSettings, shrinkage: float, size: int,
        residuals: Floats, errors: Floats, is_tried: Mask, runtime: Runtime,
    ) -> Weighting:  # fmt: skip
        """Under which users' `residuals`, in the order of `rows`, best predict their `errors` on the items
        `is_tried`."""
        tried = np.unique(self.ratings.items[is_tried[self.ratings.items]])
        tried = np.sort(runtime.rng().permutation(tried)[:_MOST_ITEMS])
        if not (size and len(tried)):
            return first.start(shrinkage, 0)
        near, cosines = NeighbourSearch(directions, counts, first).cosines(tried, size, runtime.threads)
        order = np.argsort(-(cosines @ np.array([*first.weights.values()], np.float32)), axis=1)
        near, cosines = np.take_along_axis(near, order, axis=1), np.take_along_axis(cosines, order[..., None], axis=1)

        chosen = np.flatnonzero(np.isin(self.ratings.items, tried))
        rows = np.searchsorted(tried, self.ratings.items[chosen])
        found = self._residuals_on(self.ratings.users[chosen], near[rows], residuals, len(counts))
        best = np.argsort(found == 0, axis=1, kind="stable")[:, :_RATED_NEIGHBOURS]
        found = np.take_along_axis(found, best, axis=1)
        return fit_weighting(
            first.start(shrinkage, _FIRST_STRENGTH), cosines[rows[:, None], best], (found != 0).astype(np.float32),
            found[..., None], errors[chosen, None], np.ones(len(chosen), np.float32),
        )  # fmt: skip

    def _residuals_on(self, users: Positions, items: Positions, residuals: Floats, catalogue_size: int) -> Floats:
        """Each user's on a row of items, and 0 for one that they did not rate."""
        history, found = History(self.rows.starts, self.rows.partners), np.empty(items.shape, np.float32)
        distinct, places = np.unique(users, return_inverse=True)
        for start in range(0, len(distinct), step := _CELLS_AT_ONCE // catalogue_size + 1):
            owners, entries = history.entries(distinct[start : start + step])
            table = np.zeros((min(step, len(distinct)), catalogue_size), np.float32)
            table[owners, history.items[entries]] = residuals[entries]
            pairs = slice(*np.searchsorted(places, [start, start + step]))
            found[pairs] = table[places[pairs, None] - start, items[pairs]]
        return found
