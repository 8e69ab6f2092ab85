"""Models with no factors."""

from typing import TYPE_CHECKING

import numpy as np

from plotrec.models.base import Floats, Model
from plotrec.models.factors import Factors, Vectors
from plotrec.solvers.biases import fit_biases

if TYPE_CHECKING:
    from corpora.dataset import Dataset
    from plotrec.core.runtime import Runtime
    from plotrec.encoders.features import Features


class Mean(Model, frozen=True):
    """The mean of all ratings."""

    scorer = Factors
    scores_new_items = True

    def fit(self, train: Dataset, features: Features, runtime: Runtime) -> Factors:
        users, items = (np.zeros(size, np.float32) for size in train.shape)
        return _additive(float(train.ratings.values.mean(dtype=float)), users, items)


class UserMean(Model, frozen=True):
    """Each user's own mean rating: the baseline to beat on items that nobody has rated."""

    scorer = Factors
    scores_new_items = True

    def fit(self, train: Dataset, features: Features, runtime: Runtime) -> Factors:
        ratings, mean = train.ratings, float(train.ratings.values.mean(dtype=float))
        gaps = np.bincount(ratings.users, ratings.values - mean, train.shape[0]) / train.user_counts.clip(1)
        return _additive(mean, gaps.astype(np.float32), np.zeros(train.shape[1], np.float32))


class Bias(Model, frozen=True):
    """The mean, plus a shrunk bias for the user and for the item.

    prediction = mean + b_u + c_i. The data sets each side's shrinkage, by empirical Bayes.
    """

    scorer = Factors

    def fit(self, train: Dataset, features: Features, runtime: Runtime) -> Factors:
        biases = fit_biases(train.rating_shares, train.shape)
        return _additive(biases.mean, biases.users, biases.items)


def _additive(mean: float, users: Floats, items: Floats) -> Factors:
    return Factors(mean, Vectors.of(users[:, None], 1), Vectors.of(items[:, None], 1))
