"""Fits the neighbours that correct each part's predictions."""

from dataclasses import dataclass

import numpy as np

from plotrec.core.arrays import Floats, Mask, Positions
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Similarity
from plotrec.models.default.content import directions_of
from plotrec.models.default.held_out import HeldOut
from plotrec.models.default.neighbour_search import NeighbourSearch, SearchSettings, factor_directions
from plotrec.models.neighbours import Neighbours


@dataclass(frozen=True)
class Start:
    """Where the search for a correction's settings begins."""

    content_weight: float
    """Against that of the factors."""
    exponent: float
    shrinkage: float
    """How many neighbours of average weight a user must have rated for half the correction."""


_FEWEST_ERRORS = 30
FOR_RATED, FOR_COLD = Start(0.7, 7.0, 9.0), Start(2.0, 4.5, 14.0)


@dataclass(frozen=True)
class Trial:
    """A fit that has not seen the held-out ratings."""

    item_vectors: Floats
    residuals: Floats
    """On the kept ratings of the users who have held-out ones."""
    errors: Floats
    """On the held-out ratings."""

    @property
    def optimism(self) -> np.float32:
        """The mean squared error on ratings that the fit has not seen, over that on those that it has."""
        if len(self.errors) < _FEWEST_ERRORS:
            return np.float32(1)
        return np.float32(np.square(self.errors).mean() / (np.square(self.residuals).mean() + np.float32(1e-6)))


@dataclass(frozen=True)
class CorrectionFit:
    held: HeldOut
    similarities: dict[str, Similarity]
    counts: Positions
    size: int
    runtime: Runtime

    def fit(
        self, start: Start, trial: Trial, vectors: Floats, items: Positions, is_trusted: Mask
    ) -> tuple[Neighbours, SearchSettings]:
        """Neighbours for `items`, by their `vectors` and their content, and the settings that found them."""
        content, counts = directions_of(self.similarities), self.counts
        weights = {n: start.content_weight * s.for_neighbours for n, s in self.similarities.items() if s.for_neighbours}
        first = SearchSettings({"factors": 1.0} | weights, start.exponent)
        learned = self.held.weighting(
            content | factor_directions(trial.item_vectors, counts), counts, first, start.shrinkage, self.size,
            trial.residuals, trial.errors, is_trusted & (counts > 0), self.runtime,
        )  # fmt: skip
        search = NeighbourSearch(content | factor_directions(vectors, counts), counts, first.following(learned))
        near, nearness = search.nearest_to_own(items, self.size, self.runtime.threads)
        return Neighbours.of(near, nearness, is_trusted[items], learned.shrinkage, learned.strength), first.following(
            learned
        )
