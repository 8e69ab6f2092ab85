"""Probabilistic matrix factorisation, and the alternation that every text-guided variant shares."""

from typing import TYPE_CHECKING

from plotrec.models.base import Count, Model, Positive, Size, standardised
from plotrec.models.factors import Factors

if TYPE_CHECKING:
    from corpora.dataset import Dataset
    from plotrec.core.runtime import Runtime
    from plotrec.encoders.features import Features
    from plotrec.solvers.als import ItemPrior


class Pmf(Model, frozen=True):
    """Biased matrix factorisation by alternating least squares.

    prediction = mean + b_u + c_i + U_u . V_i, with a penalty on each row that grows with the root of its count.
    Unless `penalty` is set, a slice of the training ratings chooses it. Salakhutdinov and Mnih, 2007.
    """

    scorer = Factors

    factors: Size = 50
    rounds: Count = 12
    penalty: Positive | None = None

    def item_prior(self, features: Features, runtime: Runtime) -> ItemPrior | None:
        """A subclass returns what pulls the items' factors toward their text."""
        return None

    def fit(self, train: Dataset, features: Features, runtime: Runtime) -> Factors:
        from plotrec.solvers.als import Als, best_penalty

        values, mean, spread = standardised(train.ratings.values)
        problem = (train.ratings.users, train.ratings.items, values, train.shape, self.factors)
        penalty = self.penalty or best_penalty(*problem, runtime.rng(), runtime.threads)
        als = Als.start(*problem, runtime.rng(), runtime.threads)
        errors = als.run(runtime.steps("Least squares", self.rounds), penalty, self.item_prior(features, runtime))
        runtime.curves["training RMSE"] = [spread * error for error in errors]
        return Factors.from_standardised(als.users, als.items, mean, spread)
