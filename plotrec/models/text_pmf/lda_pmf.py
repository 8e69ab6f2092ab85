"""LDA-PMF."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from plotrec.models.base import Floats, Size
from plotrec.models.baselines.pmf import Pmf

if TYPE_CHECKING:
    from plotrec.core.runtime import Runtime
    from plotrec.encoders.features import Features
    from plotrec.solvers.als import ItemPrior


class LdaPmf(Pmf, frozen=True):
    """PMF whose item factors are pulled toward a linear map of the plot's LDA topics.

    (c_i, V_i) ~ Normal(topics_i W), with W refitted by ridge regression each round. This is our reconstruction of
    a baseline that Huo, Zuo and Zhang describe in one line.
    """

    needs = ("stars", "plots")
    scores_new_items = True

    topics: Size = 50

    def item_prior(self, features: Features, runtime: Runtime) -> ItemPrior:
        return linear_prior(np.sqrt(features.topics(self.topics)))


def linear_prior(features: Floats) -> ItemPrior:
    from plotrec.solvers.kernel_ridge import fit_kernel_ridge, importance_of

    def prior(factors: Floats, counts: NDArray[np.int64]) -> Floats:
        ridge, _ = fit_kernel_ridge({"text": features}, factors, importance_of(counts))
        return ridge.predict({"text": features}).astype(np.float32)

    return prior
