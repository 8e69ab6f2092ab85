"""Steck's EASE: item-to-item weights in closed form, with the penalty chosen on held-out users."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import lapack

from corpora.errors import InputError
from plotrec.core.arrays import Floats, Reals
from plotrec.core.runtime import pool

_PENALTIES = 500 * 2.0 ** np.arange(-7.0, 8)
_HELD_OUT_USERS = 1500
_HELD_OUT_SHARE = 0.15
_LIST_LENGTH = 10
_USERS_AT_ONCE = 1024
_PIVOT_MARGIN = 100
_DENSE_SPEED_UP = 150  # how many dense multiply-adds cost as much as a sparse one


def gram(matrix: sparse.csr_matrix, threads: int) -> Floats:
    """How many users each two items share."""
    users, items = matrix.shape
    if _DENSE_SPEED_UP * np.square(np.diff(matrix.indptr), dtype=float).sum() < users * items**2:
        return (matrix.T @ matrix).toarray()

    def add_up(first: int) -> Floats:
        total = np.zeros((items, items), np.float32)
        for start in range(first * _USERS_AT_ONCE, users, threads * _USERS_AT_ONCE):
            block = matrix[start : start + _USERS_AT_ONCE].toarray()
            total += block.T @ block
        return total

    return np.sum(list(pool(threads).map(add_up, range(threads))), axis=0)


def ease_weights(shared: Floats, penalty: float) -> Floats:
    """Ridge regression of each item on all the others."""
    inverse = ridge_inverse(shared, penalty)
    inverse *= -1 / inverse.diagonal()
    np.fill_diagonal(inverse, 0)
    return inverse


def ridge_inverse(shared: Floats, penalty: float) -> Floats:
    """The inverse of `shared + penalty * I`. Where a small penalty is lost in single precision, double is tried."""
    for kind in (np.float32, np.float64):
        matrix: Reals = shared.astype(kind)
        matrix[np.diag_indices_from(matrix)] += penalty
        factorise, invert = lapack.get_lapack_funcs(("potrf", "potri"), (matrix,))
        root, failure = factorise(matrix.T, overwrite_a=True)
        # A pivot near the rounding error passes, but gives an inverse that is noise.
        if not failure and root.diagonal().min() ** 2 > _PIVOT_MARGIN * np.finfo(kind).eps * shared.diagonal().max():
            half, _ = invert(root, overwrite_c=True)
            inverse = (half + half.T).astype(np.float32, copy=False)
            np.fill_diagonal(inverse, half.diagonal())
            return inverse
    raise InputError(f"The penalty {penalty:g} is too small: some items have exactly the same users. Raise it.")


def best_penalties(
    matrix: sparse.csr_matrix,
    shared: Floats,
    lengths: Sequence[int | None],
    rng: np.random.Generator,
) -> list[float]:
    """For each of `lengths`, the penalty whose lists best hold what held-out users chose, given that many of their
    items. None stands for four fifths of each history."""
    held = rng.permutation(matrix.shape[0])[: min(_HELD_OUT_USERS, int(_HELD_OUT_SHARE * matrix.shape[0]))]
    theirs = matrix[held].toarray()
    others = shared - theirs.T @ theirs
    turn = np.where(theirs > 0, rng.random(theirs.shape, np.float32), 2)
    in_order = np.sort(turn, axis=1)
    givens = [turn < (0.8 if n is None else in_order[:, [min(n, turn.shape[1] - 1)]].clip(max=0.8)) for n in lengths]
    gains: dict[int, list[float]] = {}

    def gain(step: int, case: int) -> float:
        if step not in gains:
            weights = ease_weights(others, _PENALTIES[step])
            gains[step] = [_gain(given, weights, theirs > 0) for given in givens]
        return gains[step][case]

    def climb(case: int) -> float:
        step = len(_PENALTIES) // 2
        for direction in (1, -1):
            while 0 <= step + direction < len(_PENALTIES) and gain(step + direction, case) > gain(step, case):
                step += direction
        return float(_PENALTIES[step])

    return [climb(case) for case in range(len(lengths))]


def _gain(given: NDArray[np.bool_], weights: Floats, wanted: NDArray[np.bool_]) -> float:
    """The discounted hits of each user's top ten, each user's over the most that they could have."""
    scores = np.where(given, -np.inf, sparse.csr_matrix(given, dtype=np.float32) @ weights)
    size, unseen = min(_LIST_LENGTH, scores.shape[1]), wanted & ~given
    top = np.argpartition(-scores, size - 1, axis=1)[:, :size]
    top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, axis=1), axis=1), axis=1)
    discounts = 1 / np.log2(np.arange(size) + 2)
    best = np.cumsum(discounts)[unseen.sum(axis=1).astype(int).clip(1, size) - 1]
    return float((np.take_along_axis(unseen, top, axis=1) @ discounts / best).sum())
