"""Collaborative topic regression."""

import numpy as np
from numpy.typing import NDArray

from plotrec.core.arrays import Reals
from plotrec.core.runtime import Runtime
from plotrec.encoders.features import Features
from plotrec.models.base import Floats, Positive, Size
from plotrec.models.baselines.pmf import Pmf
from plotrec.solvers.als import ItemPrior
from plotrec.solvers.kernel_ridge import fit_kernel_ridge, importance_of

_TOPIC_SMOOTHING = 0.1
_WORD_SMOOTHING = 0.01


class Ctr(Pmf, frozen=True):
    """Collaborative topic regression: topics and factors, fitted jointly.

    (c_i, V_i) ~ Normal(topics_i W). Each round, an EM step moves the topic mixtures toward what explains both the
    words and the factors, and refits the topics. The source has W = I, for clicks; stars need factors of both signs,
    so W is learned. Wang and Blei, 2011.
    """

    needs = ("stars", "plots")
    scores_new_items = True

    topics: Size = 50
    factor_weight: Positive = 10.0
    """How much an item's factors count against its words, in choosing its topics."""

    def item_prior(self, features: Features, runtime: Runtime) -> ItemPrior:
        words = features.plots().counts.tocoo()
        mixtures = features.topics(self.topics).copy()
        has_plot = ~np.isnan(mixtures[:, 0])
        topics = _normalised(words.T @ np.nan_to_num(mixtures) + _WORD_SMOOTHING, axis=0)

        def prior(factors: Floats, counts: NDArray[np.int64]) -> Floats:
            importance = importance_of(counts)
            ridge, _ = fit_kernel_ridge({"topics": mixtures}, factors, importance)
            pull = (factors - ridge.predict({"topics": mixtures})) @ ridge.linear.coefficients.T * importance[:, None]
            shares, ratios = np.nan_to_num(mixtures), words.copy()
            ratios.data = words.data / np.vecdot(shares[words.row], topics[words.col])
            assigned = shares * (ratios @ topics) + _TOPIC_SMOOTHING
            topics[:] = _normalised(topics * (ratios.T @ shares) + _WORD_SMOOTHING, axis=0)
            tilt = np.exp((self.factor_weight * pull / assigned.sum(axis=1, keepdims=True)).clip(-1, 1))
            mixtures[has_plot] = _normalised(assigned * tilt, axis=1)[has_plot]
            return ridge.predict({"topics": mixtures}).astype(np.float32)

        return prior


def _normalised(table: Reals, axis: int) -> Reals:
    return table / table.sum(axis=axis, keepdims=True)
