"""The hierarchical prior of one side's factors: a regression on what is known of each user or item."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from plotrec.core.arrays import Floats, Positions
from plotrec.solvers.products import means_spread_back
from plotrec.solvers.shared_rows import SharedRows

_FIRST_PRECISION = 10.0
_PASSES, _SPARE_DIRECTIONS = 4, 10
_SHAPE, _RATE = 1.0, 0.1  # the Gamma prior of every precision, on ratings of unit spread


def sample_precision(rng: np.random.Generator, count: object, squares: object) -> NDArray[np.float64]:
    """Draw the precision of `count` centred normal values, given the sum of their squares."""
    return np.asarray(rng.gamma(_SHAPE + np.asarray(count) / 2, 1 / (_RATE + np.asarray(squares, float) / 2)))


class RegressionPrior:
    """factors[n] ~ Normal(features[n] @ weights, 1 / precision), with one sampled penalty for each block of features.

    Only rows with ratings inform the weights, so a large unrated catalogue does not slow the chain.
    """

    def __init__(self, blocks: Sequence[NDArray[np.floating]], is_rated: NDArray[np.bool_], width: int) -> None:
        self._is_rated = is_rated
        self._features = np.ones((len(is_rated), 1), np.float32)
        self._block = np.zeros(1, int)
        self._penalties = np.ones(1)
        self.mean: Floats = np.zeros((len(is_rated), width), np.float32)
        self.precision = np.full(width, _FIRST_PRECISION)
        self.add(blocks)

    def add(self, blocks: Sequence[NDArray[np.floating]]) -> None:
        """Take more features into the regression. A row of NaN stands for one that lacks them."""
        for block in blocks:
            present = block[self._is_rated & ~np.isnan(block).any(axis=1)]
            spread = np.sqrt(present.var(axis=0).sum()) if len(present) else 0
            if spread > 1e-5:
                scaled = np.nan_to_num(block - present.mean(axis=0)) / spread
                self._features = np.hstack([self._features, scaled], dtype=np.float32)
                self._block = np.append(self._block, np.full(block.shape[1], len(self._penalties)))
                self._penalties = np.append(self._penalties, 1.0)
        self._rated_features = self._features[self._is_rated]
        rated = self._rated_features.astype(float)
        self._gram = rated.T @ rated

    def resample(self, factors: Floats, rng: np.random.Generator) -> None:
        penalties = self._penalties[self._block]
        root = linalg.cholesky(self._gram + np.diag(penalties), lower=True, check_finite=False)
        rated = factors[self._is_rated]
        moments = self._rated_features.T @ rated
        whitened = linalg.solve_triangular(root, moments, lower=True, check_finite=False)
        whitened += rng.standard_normal(whitened.shape) / np.sqrt(self.precision)
        weights = linalg.solve_triangular(root, whitened, lower=True, trans="T", check_finite=False)
        self.mean = self._features @ weights.astype(np.float32)

        gaps = np.subtract(rated, self.mean[self._is_rated], out=rated)
        squares = np.einsum("nf,nf->f", gaps, gaps) + penalties @ weights**2
        self.precision = sample_precision(rng, len(rated) + len(weights), squares)
        sizes = np.bincount(self._block) * factors.shape[1]
        self._penalties = sample_precision(rng, sizes, np.bincount(self._block, weights**2 @ self.precision))


def who_rated_what(
    by_user: SharedRows, item_counts: Positions, rank: int, seed: int
) -> tuple[list[Floats], list[Floats]]:
    """Features of users and of items that need no ratings' values: singular vectors of who rated what, and activity."""
    right = singular_vectors(by_user, item_counts, rank, seed)
    left = by_user.sums(right * _inverse_root(item_counts)[:, None] / np.linalg.norm(right, axis=0).clip(1e-6))
    return _implicit_features(left, by_user.counts), _implicit_features(right, item_counts)


def singular_vectors(by_user: SharedRows, item_counts: Positions, rank: int, seed: int) -> Floats:
    """The items', of who has what divided by the roots of both counts, and scaled by the singular values.

    By subspace iteration and a Nystrom step (Halko, Martinsson and Tropp, 2011). Each pass is a sum over users.
    """
    rank, scales = min(rank, len(by_user.counts), len(item_counts)), _inverse_root(item_counts)[:, None]
    basis = image = np.random.default_rng(seed).standard_normal(
        (len(item_counts), min(rank + _SPARE_DIRECTIONS, len(item_counts))), np.float32
    )
    for step in range(_PASSES):
        basis = linalg.qr(image, mode="economic", overwrite_a=True, check_finite=False)[0] if step else image
        image = by_user.shares.total(means_spread_back, basis * scales, by_user.threads)
        image *= scales
    powers, axes = np.linalg.eigh((basis.T @ image).astype(float))
    roots = image @ (axes * (powers > 1e-5) / np.sqrt(powers.clip(1e-5))).astype(np.float32)
    vectors = roots @ np.linalg.eigh((roots.T @ roots).astype(float))[1][:, ::-1][:, :rank].astype(np.float32)
    vectors *= np.where(vectors.max(axis=0) < -vectors.min(axis=0), -1, 1)  # or rounding could decide their signs
    return vectors


def _inverse_root(counts: Positions) -> Floats:
    return (np.maximum(counts, 1) ** -0.5).astype(np.float32)


def _implicit_features(vectors: Floats, counts: Positions) -> list[Floats]:
    directions = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    activity = np.log1p(counts).astype(np.float32)
    activity -= activity[counts > 0].mean()
    return [directions, np.column_stack([activity, activity**2 / 2])]
