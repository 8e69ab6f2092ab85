"""Non-negative factorisation of the observed ratings by Lee and Seung's multiplicative updates."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from plotrec.core.arrays import Floats
from plotrec.solvers.compiling import vectorised
from plotrec.solvers.rows import Rows, over_rows

_FLOOR = np.float32(1e-12)  # keeps factors out of the slow, subnormal range


def multiplicative_nmf(
    by_user: Rows,
    by_item: Rows,
    ratings: Floats,
    users: Floats,
    items: Floats,
    penalty: float,
    rounds: Iterable[int],
    tolerance: float,
    threads: int,
) -> None:
    """Lower squared error + penalty * sum of count * |row|^2 in place. Rows without ratings keep their start."""
    sides = [(by_user, ratings[by_user.order], items, users), (by_item, ratings[by_item.order], users, items)]
    previous = np.inf
    for _ in rounds:
        error = [update_side(*side, penalty, threads) for side in sides][-1]
        objective = error + penalty * sum(rows.counts @ np.vecdot(own, own) for rows, _, _, own in sides)
        if abs(previous - objective) < tolerance * objective:
            break
        previous = objective


def update_side(rows: Rows, ratings: Floats, partners: Floats, own: Floats, penalty: float, threads: int) -> float:
    """One update of `own`. Returns the squared error before it."""
    errors = np.zeros(len(own))
    shared = (rows.starts, rows.partners, ratings, partners, own, np.float32(penalty), errors)
    over_rows(rows, lambda first, last: _update_rows(first, last, *shared), threads)
    return float(errors.sum())


@vectorised
def _update_rows(
    first: int,
    last: int,
    starts: NDArray[np.int64],
    partner_of: NDArray[np.int32],
    ratings: Floats,
    partners: Floats,
    own: Floats,
    penalty: np.float32,
    errors: NDArray[np.float64],
) -> None:
    width = own.shape[1]
    wanted, given = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(first, last):
        count = starts[row + 1] - starts[row]
        if not count:
            continue
        for column in range(width):
            wanted[column], given[column] = 0, penalty * count * own[row, column] + _FLOOR
        for entry in range(starts[row], starts[row + 1]):
            partner, rating, prediction = partner_of[entry], ratings[entry], np.float32(0)
            for column in range(width):
                prediction += own[row, column] * partners[partner, column]
            for column in range(width):
                wanted[column] += rating * partners[partner, column]
                given[column] += prediction * partners[partner, column]
            errors[row] += (rating - prediction) ** 2
        for column in range(width):
            own[row, column] = max(own[row, column] * wanted[column] / given[column], _FLOOR)
