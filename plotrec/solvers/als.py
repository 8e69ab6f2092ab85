"""Biased matrix factorisation by alternating least squares, with an optional prior mean for the items."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plotrec.core.arrays import Floats
from plotrec.solvers.rows import Rows, regress_rows

ItemPrior = Callable[[Floats, NDArray[np.int64]], Floats]
"""Given the items' present factors and their numbers of ratings, the mean to pull each item toward."""

_BIAS_PENALTY = 3.0
# The rest of the pull is toward zero. Without it the text's part of the factors escapes the penalty, and overfits.
_TEXT_SHARE = 0.5
_PENALTIES = 2.0 ** np.arange(1.5, -3, -0.25)
_ROUNDS_A_PENALTY = 2
_HELD_OUT_SHARE = 0.05


@dataclass
class Als:
    """Minimises squared error + penalty * sqrt(count + 1) * |factors - prior mean|^2. Column 0 is the bias."""

    by_user: Rows
    by_item: Rows
    targets: tuple[Floats, Floats]
    users: Floats
    items: Floats
    item_means: Floats
    threads: int

    @classmethod
    def start(
        cls,
        users: NDArray[np.int32],
        items: NDArray[np.int32],
        ratings: Floats,
        shape: tuple[int, int],
        factors: int,
        rng: np.random.Generator,
        threads: int,
    ) -> Als:
        by_user, by_item = Rows.group(users, items, shape[0]), Rows.group(items, users, shape[1])
        left, right = (0.1 * rng.standard_normal((size, 1 + factors), np.float32) for size in shape)
        targets = ratings[by_user.order], ratings[by_item.order]
        return cls(by_user, by_item, targets, left, right, np.zeros_like(right), threads)

    def run(self, rounds: Iterable[int], penalty: float, item_prior: ItemPrior | None = None) -> list[float]:
        """Returns the training RMSE after each round."""
        errors = []
        for _ in rounds:
            self._solve(self.by_user, self.targets[0], self.items, self.users, np.zeros_like(self.users), penalty)
            means = np.column_stack([self.item_means[:, 0], _TEXT_SHARE * self.item_means[:, 1:]])
            errors.append(self._solve(self.by_item, self.targets[1], self.users, self.items, means, penalty))
            if item_prior:
                self.item_means = item_prior(self.items, self.by_item.counts)
        unrated = self.by_item.counts == 0
        self.items[unrated] = self.item_means[unrated]
        # The prior is fitted to items, but a rating's item is better than the average one.
        self.items[unrated, 0] += np.average(self.items[:, 0] - self.item_means[:, 0], weights=self.by_item.counts)
        return errors

    def _solve(
        self, rows: Rows, targets: Floats, partners: Floats, own: Floats, means: Floats, penalty: float
    ) -> float:
        pull = penalties(rows.counts, penalty, own.shape[1])
        left = regress_rows(rows, targets, partners, own, prior_mean=means, prior_precision=pull, threads=self.threads)
        return float(np.sqrt(left @ left / len(left)))


def penalties(counts: NDArray[np.integer], penalty: float, width: int) -> Floats:
    pull = np.repeat((penalty * np.sqrt(counts + 1)).astype(np.float32)[:, None], width, axis=1)
    pull[:, 0] = _BIAS_PENALTY
    return pull


def best_penalty(
    users: NDArray[np.int32],
    items: NDArray[np.int32],
    ratings: Floats,
    shape: tuple[int, int],
    factors: int,
    rng: np.random.Generator,
    threads: int,
) -> float:
    """Lower the penalty step by step until a slice of the given ratings says that it has gone too far."""
    held = rng.random(len(ratings)) < _HELD_OUT_SHARE
    if not held.any() or held.all():
        return float(_PENALTIES[0])
    als = Als.start(users[~held], items[~held], ratings[~held], shape, factors, rng, threads)
    errors: list[float] = []
    for penalty in _PENALTIES:
        # A strong penalty drives factors to zero, where they would stay.
        als.items += 0.01 * rng.standard_normal(als.items.shape, np.float32)
        als.run(range(_ROUNDS_A_PENALTY), penalty)
        left, right = als.users[users[held]], als.items[items[held]]
        predictions = left[:, 0] + right[:, 0] + np.einsum("nf,nf->n", left[:, 1:], right[:, 1:])
        errors.append(float(np.square(predictions - ratings[held]).mean()))
        if errors[-1] > 1.005 * min(errors):
            break
    return float(_PENALTIES[np.argmin(errors)])
