"""Scores items from content alone: their factors come from the combined kernel, and each user gets weights on those."""

import numpy as np

from plotrec.core.arrays import Floats, Positions, Reals
from plotrec.core.linalg import principal_axes
from plotrec.models.default.corrections import Trial
from plotrec.models.default.held_out import HeldOut
from plotrec.solvers.rows import Rows, regress_rows

_TASTE_RANK = 32
# How firmly a user's weights on bias, quality, tastes and raw content are held to what their factors imply, in ratings
# of unit spread. Held-out ratings move each by some steps.
_FIRST_PULLS, _STEP, _MOST_STEPS = np.array([5.0, 8.0, 1.5, 50.0]), 2.5, 4
_PASSES = 4


def taste_space(users: Floats, items: Floats, user_counts: Positions, item_counts: Positions) -> tuple[Floats, Floats]:
    """Rewrite factors as a bias and a few tastes, so that a unit of error in an item's costs a unit in its ratings."""
    user_centre = np.average(users[:, 1:], axis=0, weights=user_counts)
    item_centre = np.average(items[:, 1:], axis=0, weights=item_counts)
    left, right = users[:, 1:] - user_centre, items[:, 1:] - item_centre
    powers, axes = np.linalg.eigh(left.T @ (left * (user_counts / user_counts.sum())[:, None]))
    roots = np.sqrt(powers.clip(1e-8))
    appeal = right @ (axes * roots)
    leading = principal_axes(appeal * np.sqrt(item_counts)[:, None], _TASTE_RANK)
    tastes = np.column_stack([users[:, 0] + left @ item_centre, left @ (axes / roots @ leading)])
    qualities = np.column_stack([items[:, 0] + items[:, 1:] @ user_centre, appeal @ leading])
    return tastes.astype(np.float32), qualities.astype(np.float32)


def fit_cold_users(
    by_user: Rows, values: Floats, items: Floats, tastes: Floats, held: HeldOut, threads: int
) -> tuple[Floats, Floats, Trial]:
    """Each user's weights on the items' rows of content, their residuals, and the same fit without the held-out
    ratings."""
    rank = tastes.shape[1] - 1
    prior = np.zeros((len(tastes), items.shape[1]), np.float32)
    prior[:, 0], prior[:, 2 : 2 + rank] = tastes[:, 0], tastes[:, 1:]

    def solve(rows: Rows, steps: Reals) -> tuple[Floats, Floats]:
        users, pulls = prior.copy(), np.repeat(_FIRST_PULLS * _STEP**steps, [1, 1, rank, items.shape[1] - rank - 2])
        return users, regress_rows(
            rows,
            values[rows.order],
            items,
            users,
            prior_mean=prior,
            prior_precision=pulls,
            passes=_PASSES,
            threads=threads,
        )

    def cost(steps: Reals) -> float:
        """With a normal prior around the first pulls, which stand where there is little to learn from."""
        errors = held.errors(solve(held.rows, steps)[0], items)
        return float(len(errors) * np.log(np.square(errors).sum(dtype=float) + 1e-9) + steps @ steps)

    best = np.zeros(len(_FIRST_PULLS))
    if len(held.ratings):
        least = cost(best)
        for direction in (sign * axis for axis in np.eye(len(best)) for sign in (1, -1)):
            is_new = best @ direction >= 0  # or it has just come from there
            while (
                is_new and np.abs(best + direction).max() <= _MOST_STEPS and (tried := cost(best + direction)) < least
            ):
                best, least = best + direction, tried
    users, residuals = solve(held.rows, best)
    return *solve(by_user, best), Trial(items[:, 2:], residuals, held.errors(users, items))
