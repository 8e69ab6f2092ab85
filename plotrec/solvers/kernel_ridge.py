"""Kernel ridge regression on a learned convex combination of linear kernels.

The kernel `sum of weight[r] * <block_r(x), block_r(z)>` is ridge regression on the blocks side by side, with
a penalty of `1 / weight[r]` on block r. So no items-by-items matrix is ever built.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize

from plotrec.core.arrays import Arrays, Floats, Positions, Reals
from plotrec.core.linalg import LinearMap

_FOLDS = 4
_LOG_PENALTY_RANGE = (-2.0, 12.0)
_FIRST_LOG_PENALTY = 3.0


@dataclass(frozen=True)
class KernelRidge:
    names: list[str]
    weights: Reals
    """Each kernel's share of the combination, with all kernels scaled to the same mean diagonal."""
    linear: LinearMap
    """From the blocks side by side, in the order of `names`."""

    def predict(self, blocks: Mapping[str, Reals]) -> Reals:
        return self.linear(np.hstack([blocks[name] for name in self.names]))

    def to_arrays(self) -> Arrays:
        return {"kernels": self.names, "weights": self.weights, "linear": self.linear.to_arrays()}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> "KernelRidge":
        return cls(saved["kernels"], saved["weights"], LinearMap.from_arrays(saved["linear"]))


def importance_of(counts: Positions) -> Reals:
    """How much each item's factors should count: more with more ratings, but a hit does not drown the rest."""
    return counts / (counts + 2 * counts[counts > 0].mean())


def fit_kernel_ridge(
    blocks: Mapping[str, Reals], targets: Reals, importance: Reals, tied: Mapping[str, float] | None = None
) -> tuple[KernelRidge, Floats]:
    """Fit on the items of positive `importance`. Also return each item's prediction without its own target.

    A block has a row for each item, of NaN for one that lacks it. The kernel weights and the ridge penalty minimise
    the cross-validated error. The kernels in `tied` keep those ratios among themselves.
    """
    used = np.flatnonzero(importance)
    root = np.sqrt(importance[used] / importance[used].mean())[:, None]
    centres, scales = zip(*(_moments(block[used], importance[used]) for block in blocks.values()), strict=True)
    owner = np.repeat(np.arange(len(blocks)), [len(centre) for centre in centres])
    centre, scale = np.concatenate(centres), np.array(scales)[owner]
    intercept = np.average(targets[used], axis=0, weights=importance[used])
    features = np.nan_to_num(np.hstack([block[used] for block in blocks.values()]) - centre) * scale * root
    centred = (targets[used] - intercept) * root

    parts = [(features[fold::_FOLDS], centred[fold::_FOLDS]) for fold in range(_FOLDS)]
    grams, moments = [x.T @ x for x, _ in parts], [x.T @ y for x, y in parts]
    ties = tied or {}
    _, unknown = np.unique(["" if name in ties else name for name in blocks], return_inverse=True)
    relative = np.array([1 / ties.get(name, 1) for name in blocks])
    penalties = _best_penalties(grams, moments, unknown[owner], relative[owner], unknown.max() + 1)[unknown] * relative

    factor = linalg.cholesky(sum(grams) + np.diag(penalties[owner]), lower=True)
    coefficients = linalg.cho_solve((factor, True), sum(moments))
    weights = np.sign(scales) / penalties
    linear = LinearMap(*(part.astype(np.float32) for part in (centre, coefficients * scale[:, None], intercept)))
    ridge = KernelRidge(list(blocks), weights / (weights.sum() or 1), linear)
    predictions = ridge.predict(blocks)
    leverage = np.square(linalg.solve_triangular(factor, features.T, lower=True)).sum(axis=0)[:, None]
    predictions[used] = (predictions[used] - leverage * targets[used]) / (1 - leverage)
    return ridge, predictions.astype(np.float32)


def _moments(block: Reals, importance: Reals) -> tuple[Reals, float]:
    """The centre of a block, and the factor that gives its rows unit length on average (0 if they are all alike)."""
    present = ~np.isnan(block).any(axis=1)
    if not present.any():
        return np.zeros(block.shape[1]), 0.0
    centre = np.average(block[present], axis=0, weights=importance[present])
    spread = np.sqrt(np.average(np.square(block[present] - centre).sum(axis=1), weights=importance[present]))
    return centre, 1 / spread if spread > 1e-6 else 0.0


def _best_penalties(
    grams: list[Reals], moments: list[Reals], unknown: NDArray[np.intp], relative: Reals, unknowns: int
) -> Reals:
    """Each feature's penalty is `relative` times one of the unknowns, which this finds."""
    gram, moment = np.sum(grams, axis=0), np.sum(moments, axis=0)

    def error(logs: Reals) -> tuple[float, Reals]:
        """The held-out squared error, less a constant, and its gradient."""
        penalties = np.exp(logs)[unknown] * relative
        total, slope = 0.0, np.zeros(len(unknown))
        for held_gram, held_moment in zip(grams, moments, strict=True):
            factor = linalg.cho_factor(gram - held_gram + np.diag(penalties), check_finite=False)
            coefficients = linalg.cho_solve(factor, moment - held_moment, check_finite=False)
            gap = held_gram @ coefficients - held_moment
            total += np.vdot(coefficients, gap - held_moment)
            slope -= 2 * penalties * (linalg.cho_solve(factor, gap, check_finite=False) * coefficients).sum(axis=1)
        return total, np.bincount(unknown, slope, unknowns).astype(float)

    start = np.full(unknowns, _FIRST_LOG_PENALTY)
    bounds = [_LOG_PENALTY_RANGE] * len(start)
    best = optimize.minimize(error, start, jac=True, bounds=bounds, options={"maxfun": 25, "ftol": 1e-4})
    return np.exp(best.x)
