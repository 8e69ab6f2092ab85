"""Kernel ridge regression on a learned convex combination of linear kernels.

The kernel `sum of weight[r] * <block_r(x), block_r(z)>` is ridge regression on the blocks side by side, with
a penalty of `1 / weight[r]` on block r. So no items-by-items matrix is ever built.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize

from plotrec.core.arrays import Arrays, Floats, Mask, Positions, Reals
from plotrec.core.linalg import LinearMap
from plotrec.core.runtime import pool

_FOLDS = 4
_ITEMS_FITTED, _ITEMS_STUDIED = 60_000, 20_000
_LOG_PENALTY_RANGE = (-2.0, 12.0)
_FIRST_LOG_PENALTY = 3.0
_LONE_PENALTIES = (3.0, 30.0, 300.0)


@dataclass(frozen=True)
class KernelRidge:
    names: list[str]
    weights: Reals
    """Each kernel's share of the combination, with all kernels scaled to the same mean diagonal."""
    linear: LinearMap
    """From the blocks side by side, in the order of `names`."""
    gains: Reals
    """For each kernel, the share of held-out targets' variance that it explains alone, and that is lost without it."""

    def predict(self, blocks: Mapping[str, Reals]) -> Reals:
        return self.linear.of_blocks([blocks[name] for name in self.names])

    def to_arrays(self) -> Arrays:
        return {"kernels": self.names, "weights": self.weights, "linear": self.linear.to_arrays(), "gains": self.gains}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> KernelRidge:
        return cls(saved["kernels"], saved["weights"], LinearMap.from_arrays(saved["linear"]), saved["gains"])


def importance_of(counts: Positions) -> Reals:
    """How much each item's factors should count: more with more ratings, but a hit does not drown the rest."""
    return counts / (counts + 2 * counts[counts > 0].mean())


@dataclass(frozen=True)
class _Fold:
    """X'X and X'y, of the items that are fitted and of those that are held out."""

    gram: Reals
    moment: Reals
    held_gram: Reals
    held_moment: Reals
    recoded: Reals | None
    """The held-out items' X, if it is not as in the whole."""


def fit_kernel_ridge(
    blocks: Mapping[str, Reals],
    targets: Reals,
    importance: Reals,
    tied: Mapping[str, float] | None = None,
    threads: int = 1,
    recode: Callable[[Reals], Mapping[str, Reals]] = lambda _: {},
) -> tuple[KernelRidge, Floats]:
    """Fit on the items of positive `importance`, or on an even sample of very many. Also return each item's prediction
    without its own target.

    A block has a row for each item, of NaN for one that lacks it. The kernel weights and the ridge penalty minimise
    the cross-validated error. The kernels in `tied` keep those ratios among themselves.

    `recode` makes again, under another importance, those blocks that are means of other items' targets. Each fold needs
    its own. Or the regression could subtract a group's mean without an item from its mean with it, read off the item's
    target, and seem right.
    """
    used = np.flatnonzero(importance)[:: np.count_nonzero(importance) // _ITEMS_FITTED + 1]
    root = np.sqrt(importance[used] / importance[used].mean())[:, None]
    centres, scales = zip(*(_moments(block[used], importance[used]) for block in blocks.values()), strict=True)
    owner = np.repeat(np.arange(len(blocks)), [len(centre) for centre in centres])
    centre, scale = np.concatenate(centres), np.array(scales)[owner]
    intercept = np.average(targets[used], axis=0, weights=importance[used])
    features = np.nan_to_num(np.hstack([block[used] for block in blocks.values()]) - centre) * scale * root
    centred = (targets[used] - intercept) * root

    def fold(number: int) -> _Fold:
        is_held, x, kept = np.arange(len(used)) % _FOLDS == number, features.copy(), importance.copy()
        kept[used[is_held]] = 0
        recoded = recode(kept) if kept.any() else {}
        for name, block in recoded.items():
            own = owner == list(blocks).index(name)
            x[:, own] = (block[used] - centre[own]) * scale[own] * root
        fitted, held = x[~is_held], x[is_held]
        return _Fold(
            fitted.T @ fitted,
            fitted.T @ centred[~is_held],
            held.T @ held,
            held.T @ centred[is_held],
            held if recoded else None,
        )

    folds, ties = list(pool(threads).map(fold, range(_FOLDS))), tied or {}
    _, unknown = np.unique(["" if name in ties else name for name in blocks], return_inverse=True)
    relative = np.array([1 / ties.get(name, 1) for name in blocks])
    unknowns = int(unknown.max()) + 1
    penalties = _best_penalties(folds, unknown[owner], relative[owner], unknowns, threads)[unknown] * relative

    factor = linalg.cholesky(features.T @ features + np.diag(penalties[owner]), lower=True)
    coefficients = linalg.cho_solve((factor, True), features.T @ centred)
    gains = _gains(folds, penalties[owner], owner, len(blocks)) / (np.vdot(centred, centred) + 1e-12)
    weights = np.sign(scales) / penalties
    linear = LinearMap(*(part.astype(np.float32) for part in (centre, coefficients * scale[:, None], intercept)))
    ridge = KernelRidge(list(blocks), weights / (weights.sum() or 1), linear, gains)
    predictions = ridge.predict(blocks)
    leverage = np.square(linalg.solve_triangular(factor, features.T, lower=True)).sum(axis=0)[:, None]
    predictions[used] = (predictions[used] - leverage * targets[used]) / (1 - leverage)
    for number, own in enumerate(folds):
        if own.recoded is not None:  # leaving one row out is not enough, as other rows' features hold its target
            found = own.recoded @ np.linalg.solve(own.gram + np.diag(penalties[owner]), own.moment)
            predictions[used[number::_FOLDS]] = intercept + found / root[number::_FOLDS]
    return ridge, predictions.astype(np.float32, copy=False)


def whitening(blocks: Mapping[str, Reals], is_used: Mask, rank: int) -> LinearMap:
    """Maps the blocks side by side to rows W, such that `W[new] @ W[used].T @ y[used]` is a kernel ridge regression of
    any centred y, under the sum of the kernels cut to its `rank` leading directions."""
    some = np.flatnonzero(is_used)[:: np.count_nonzero(is_used) // _ITEMS_STUDIED + 1]
    centres, scales = zip(*(_moments(block[some], np.ones(len(some))) for block in blocks.values()), strict=True)
    centre, scale = np.concatenate(centres), np.repeat(scales, list(map(len, centres)))
    features = (np.nan_to_num(np.hstack([block[some] for block in blocks.values()]) - centre) * scale).astype(
        np.float32
    )
    powers, axes = np.linalg.eigh((features.T @ features).astype(float) * (np.count_nonzero(is_used) / len(some)))
    powers, axes = powers[::-1][:rank].clip(0), axes[:, ::-1][:, :rank]
    coefficients = scale[:, None] * axes / np.sqrt(powers + (powers.mean() if len(powers) else 0) / 2 + 1)
    return LinearMap(centre.astype(np.float32), coefficients.astype(np.float32), np.zeros(len(powers), np.float32))


def _moments(block: Reals, importance: Reals) -> tuple[Reals, float]:
    """The centre of a block, and the factor that gives its rows unit length on average (0 if they are all alike)."""
    present = ~np.isnan(block).any(axis=1)
    if not present.any():
        return np.zeros(block.shape[1]), 0.0
    centre = np.average(block[present], axis=0, weights=importance[present])
    spread = np.sqrt(np.average(np.square(block[present] - centre).sum(axis=1), weights=importance[present]))
    return centre, 1 / spread if spread > 1e-6 else 0.0


def _best_penalties(
    folds: list[_Fold], unknown: NDArray[np.intp], relative: Reals, unknowns: int, threads: int
) -> Reals:
    """Each feature's penalty is `relative` times one of the unknowns, which this finds."""

    def error(logs: Reals) -> tuple[float, Reals]:
        """The held-out squared error, less a constant, and its gradient."""
        penalties = np.exp(logs)[unknown] * relative

        def on(fold: _Fold) -> tuple[float, Reals]:
            factor = np.linalg.cholesky(fold.gram + np.diag(penalties)).T, False
            coefficients = linalg.cho_solve(factor, fold.moment, check_finite=False)
            gap = fold.held_gram @ coefficients - fold.held_moment
            pulls = np.vecdot(linalg.cho_solve(factor, gap, check_finite=False), coefficients)
            return float(np.vdot(coefficients, gap - fold.held_moment)), -2 * penalties * pulls

        totals, slopes = zip(*pool(threads).map(on, folds), strict=True)
        return sum(totals), np.bincount(unknown, sum(slopes), unknowns).astype(float)

    start = np.full(unknowns, _FIRST_LOG_PENALTY)
    bounds = [_LOG_PENALTY_RANGE] * len(start)
    best = optimize.minimize(error, start, jac=True, bounds=bounds, options={"maxfun": 25, "ftol": 1e-4})
    return np.exp(best.x)


def _gains(folds: list[_Fold], penalties: Reals, owner: NDArray[np.intp], kernels: int) -> Reals:
    """How far the held-out squared error falls with each kernel alone, at its best penalty, and rises without it."""
    alone, added = np.zeros((kernels, len(_LONE_PENALTIES))), np.zeros(kernels)
    for fold in folds:
        inverse = np.linalg.inv(fold.gram + np.diag(penalties))
        whole = inverse @ fold.moment
        gap = fold.held_gram @ whole - fold.held_moment
        for kernel in np.unique(owner):
            own = slice(*np.searchsorted(owner, [kernel, kernel + 1]))
            change = inverse[:, own] @ np.linalg.solve(inverse[own, own], whole[own])
            added[kernel] += np.vdot(change, fold.held_gram @ change - 2 * gap)
            for n, penalty in enumerate(_LONE_PENALTIES):
                lone = np.linalg.solve(fold.gram[own, own] + penalty * np.eye(own.stop - own.start), fold.moment[own])
                alone[kernel, n] += np.vdot(lone, 2 * fold.held_moment[own] - fold.held_gram[own, own] @ lone)
    return np.column_stack([alone.max(axis=1).clip(0), added])
