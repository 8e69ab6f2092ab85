"""Item-based neighbours."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from plotrec.core.arrays import Arrays, Halves, largest_columns
from plotrec.core.history import History
from plotrec.models.base import Floats, Model, NonNegative, Positions, Scorer, Size, Times, standardised
from plotrec.models.baselines.means import Bias
from plotrec.models.factors import Factors
from plotrec.models.neighbours import Neighbours
from plotrec.solvers.item_weights import as_matrix, most_rated

if TYPE_CHECKING:
    from corpora.dataset import Dataset
    from plotrec.core.runtime import Runtime
    from plotrec.encoders.features import Features

_MOST_ITEMS = 8000
_WEIGHT_SHRINKAGE = 1.0  # in neighbours of average weight


@dataclass(frozen=True)
class KnnScorer(Scorer):
    biases: Factors
    neighbours: Neighbours
    history: History
    residuals: Halves
    spread: float

    def predict(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        votes = self.neighbours.corrections(self.history, self.residuals, users, items, len(self.neighbours.items))
        return self.biases.predict(users, items) + np.float32(self.spread) * votes

    def score_all(self, users: Positions) -> Floats:
        spans = map(self.history.span, users)
        votes = [self.neighbours.all_corrections(self.history.items[span], self.residuals[span]) for span in spans]
        return self.biases.score_all(users) + np.float32(self.spread) * np.array(votes)

    def to_arrays(self) -> Arrays:
        return {
            "biases": self.biases.to_arrays(), "neighbours": self.neighbours.to_arrays(),
            "history": self.history.to_arrays(), "residuals": self.residuals, "spread": self.spread,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> KnnScorer:
        biases, neighbours = Factors.from_arrays(saved["biases"]), Neighbours.from_arrays(saved["neighbours"])
        return cls(biases, neighbours, History.from_arrays(saved["history"]), saved["residuals"], saved["spread"])


class ItemKnn(Model, frozen=True):
    """Item-based neighbours with shrunk similarity, on what the biases leave.

    prediction = biases + a weighted mean of the user's residuals on the item's neighbours. The weight is the square of
    the residuals' correlation over shared users, shrunk by shared / (shared + shrinkage). After Koren, 2008.
    """

    scorer = KnnScorer

    neighbours: Size = 300
    shrinkage: NonNegative = 100.0

    def fit(self, train: Dataset, features: Features, runtime: Runtime) -> KnnScorer:
        from plotrec.solvers.ease import gram

        ratings, biases, spread = (
            train.ratings,
            Bias().fit(train, features, runtime),
            standardised(train.ratings.values)[2],
        )
        residuals = (ratings.values - biases.predict(ratings.users, ratings.items)) / np.float32(spread)
        history = History.of(train.user_counts, ratings.items)
        items, row_of = most_rated(history, train.shape[1], _MOST_ITEMS)
        rated = as_matrix(history, row_of)
        shared = gram(rated, runtime.threads)
        rated.data = residuals[row_of[ratings.items] >= 0]
        similarity = gram(rated, runtime.threads)
        spreads = np.sqrt(similarity.diagonal() / shared.diagonal()).clip(0.3)
        similarity /= (shared + np.float32(self.shrinkage + 1e-6)) * spreads * spreads[:, None]
        np.fill_diagonal(similarity, 0)

        size = min(self.neighbours, len(items))
        best = largest_columns(similarity, size)
        near, weights = np.zeros((train.shape[1], size), int), np.zeros((train.shape[1], size), np.float32)
        near[items], weights[items] = items[best], np.take_along_axis(similarity, best, axis=1).clip(0) ** 2
        shrinkage = _WEIGHT_SHRINKAGE * float(np.average(weights.mean(axis=1), weights=train.item_counts))
        neighbours = Neighbours.of(near, weights, row_of >= 0, shrinkage, strength=1.0)
        return KnnScorer(biases, neighbours, history, residuals.astype(np.float16), spread)
