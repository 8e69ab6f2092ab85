"""Scores items from content alone: their factors come from the combined kernel, and each user gets weights on those."""

from typing import Any

import numpy as np

from plotrec.core.arrays import Floats, Positions, Reals
from plotrec.core.linalg import principal_axes
from plotrec.models.default.corrections import Trial
from plotrec.models.default.held_out import HeldOut
from plotrec.solvers.rows import regress_rows
from plotrec.solvers.shared_rows import SharedRatings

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
    by_user: SharedRatings, items: Floats, tastes: Floats, held: HeldOut, threads: int
) -> tuple[Floats, Trial]:
    """Each user's weights on the items' rows of content, and the same fit without the held-out ratings."""
    rank = tastes.shape[1] - 1
    prior = np.zeros((len(tastes), items.shape[1]), np.float32)
    prior[:, 0], prior[:, 2 : 2 + rank] = tastes[:, 0], tastes[:, 1:]

    def options(steps: Reals) -> dict[str, Any]:
        pulls = np.repeat(_FIRST_PULLS * _STEP**steps, [1, 1, rank, items.shape[1] - rank - 2])
        return {"prior_precision": pulls, "passes": _PASSES}

    def trial(steps: Reals) -> Trial:
        users, means = prior[held.users], prior[held.users]
        left = regress_rows(
            held.rows, held.kept.values, items, users, prior_mean=means, threads=threads, **options(steps)
        )
        return Trial(items[:, 2:], left, held.errors(users, items))

    def cost(steps: Reals) -> float:
        """With a normal prior around the first pulls, which stand where there is little to learn from."""
        errors = trial(steps).errors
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
    by_user.regress(items, users := prior.copy(), prior, **options(best))
    return users, trial(best)
