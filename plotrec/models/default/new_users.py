"""Fits both parts' weights for new users, and tells how each of a user's ratings bears on a prediction."""

from dataclasses import replace

import numpy as np

from plotrec.core.arrays import Floats, Positions, Reals
from plotrec.core.history import History
from plotrec.models.default.factorisation import Factorisation, Part
from plotrec.models.protocols import Attribution


class NmfFoldIn:
    def __init__(self, scorer: Factorisation, known: History) -> None:
        self._scorer = scorer
        self._rated = scorer.rated.factors.user_prior(known.where(scorer.is_rated[known.items]))
        self._cold = scorer.cold.factors.user_prior(known)
        self._variances = [usual_user_variance(scorer, part) for part in (scorer.rated, scorer.cold)]

    def __call__(self, history: History, ratings: Floats) -> Factorisation:
        scorer, usable, owners = self._scorer, self._scorer.is_rated[history.items], history.owners
        found = (
            scorer.rated.factors.with_users(self._rated, history.where(usable), ratings[usable]),
            scorer.cold.factors.with_users(self._cold, history, ratings),
        )
        parts, widening = [], widening_for(scorer, history.counts)
        for part, factors, variance in zip((scorer.rated, scorer.cold), found, self._variances, strict=True):
            residuals = ((ratings - factors.predict(owners, history.items)) / scorer.spread).astype(np.float16)
            parts.append(Part(factors, part.neighbours, residuals, (variance * widening).astype(np.float32)))
        return replace(
            scorer, rated=parts[0], cold=parts[1], history=History(history.starts, history.items), time_offsets=None
        )

    def attribute(self, scorer: Factorisation, user: int, rated: History, item: int) -> Attribution:
        part, through_factors = scorer.part_for(item), np.zeros(len(rated.items), np.float32)
        usable = scorer.is_rated[rated.items] | ~scorer.is_rated[item]
        prior = self._rated if scorer.is_rated[item] else self._cold
        through_factors[usable] = prior.influences(rated.items[usable], rated.values[usable], item)

        span, row = scorer.history.span(user), scorer.rows[[item]]
        residuals, shares = np.zeros((2, len(scorer.rows)), np.float32)
        residuals[scorer.history.items[span]] = part.residuals[span]
        near = part.neighbours.items[row]
        shares[near] = part.neighbours.shares(residuals[near], row)
        factorised = float(part.factors.predict(np.array([user]), np.array([item]))[0])
        return Attribution(factorised, through_factors, (scorer.spread * shares * residuals)[rated.items])


def usual_user_variance(scorer: Factorisation, part: Part) -> float:
    return float(np.median(part.user_variance[scorer.history.counts > 0]))


def widening_for(scorer: Factorisation, counts: Positions) -> Reals:
    """Of the usual variance, for new users with so many ratings."""
    return 1 + scorer.new_user_shrinkage / (counts + 2 * scorer.new_user_shrinkage)
