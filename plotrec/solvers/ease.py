"""Steck's EASE: item-to-item weights in closed form, with the penalty chosen on held-out users."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from corpora.errors import InputError
from plotrec.core.arrays import Floats, Mask, Positions, Reals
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


def users_to_hold_out(users: Positions, rng: np.random.Generator) -> Positions:
    return np.sort(rng.permutation(users)[: min(_HELD_OUT_USERS, int(_HELD_OUT_SHARE * len(users)))])


class HeldOutUsers:
    """Judges a penalty by how well the lists of some users, whom the fit does without, hold the rest of their items.

    Args:
        matrix: their rows of the matrix whose Gram matrix is `shared`.
        lengths: the cases to judge: how many of a user's items are given. None stands for four fifths.
        seen, wanted: all that the users have, and which of those are hits, if not just what `matrix` holds.
    """

    def __init__(
        self, matrix: sparse.csr_matrix, shared: Floats, lengths: Sequence[int | None], rng: np.random.Generator,
        seen: sparse.csr_matrix | None = None, wanted: sparse.csr_matrix | None = None,
    ) -> None:  # fmt: skip
        self._theirs, had, hits = ((matrix if own is None else own).toarray() for own in (matrix, seen, wanted))
        self._others, self._wanted = shared - self._theirs.T @ self._theirs, hits > 0
        turn = np.where(had > 0, rng.random(had.shape, np.float32), 2)
        in_order, last = np.sort(turn, axis=1), turn.shape[1] - 1
        self._givens = [turn < (0.8 if n is None else in_order[:, [min(n, last)]].clip(max=0.8)) for n in lengths]
        self._gains = dict[float, list[float]]()

    def gains(self, penalty: float) -> list[float]:
        if penalty not in self._gains:
            weights = ease_weights(self._others, penalty)
            self._gains[penalty] = [list_gain(given, self._theirs > 0, weights, self._wanted) for given in self._givens]
        return self._gains[penalty]

    def best_penalties(self) -> list[float]:
        return [self._climb(case) for case in range(len(self._givens))]

    def _climb(self, case: int) -> float:
        """From about an item's count, which is what stands where the users are too few to tell penalties apart."""
        step = int(np.abs(np.log(_PENALTIES / max(self._others.diagonal().mean(), 1))).argmin())
        for direction in (1, -1):
            while 0 <= step + direction < len(_PENALTIES) and (
                self.gains(_PENALTIES[step + direction])[case] > self.gains(_PENALTIES[step])[case]
            ):
                step += direction
        return float(_PENALTIES[step])


def list_gain(given: Mask, strengths: Mask | Floats, weights: Floats, wanted: Mask) -> float:
    """The discounted hits of each user's top ten, each user's over the most that they could have."""
    scores = np.where(given, -np.inf, sparse.csr_matrix(given * strengths, dtype=np.float32) @ weights)
    size, unseen = min(_LIST_LENGTH, scores.shape[1]), wanted & ~given
    top = np.argpartition(-scores, size - 1, axis=1)[:, :size]
    top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, axis=1), axis=1), axis=1)
    discounts = 1 / np.log2(np.arange(size) + 2)
    best = np.cumsum(discounts)[unseen.sum(axis=1).astype(int).clip(1, size) - 1]
    return float((np.take_along_axis(unseen, top, axis=1) @ discounts / best).sum())
