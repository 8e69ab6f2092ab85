"""Scores predicted ratings. Every test rating counts once; nothing is averaged by user."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plotrec.core.arrays import Reals


@dataclass(frozen=True)
class Thresholds:
    relevant: float
    """A true rating of this or more is relevant."""
    recommended: float
    """A prediction of this or more is a recommendation."""


def rating_metrics(
    truth: Reals, predictions: Reals, thresholds: Thresholds
) -> tuple[dict[str, float], dict[str, Reals]]:
    """The metrics, and each row's influence on some of them: how much a second copy of it would move the metric.

    A metric that the rows leave undefined, such as precision with nothing recommended, is NaN.
    """
    errors = predictions.astype(float) - truth
    is_relevant, is_recommended = truth >= thresholds.relevant, predictions >= thresholds.recommended
    hits, rmse, mae = np.count_nonzero(is_relevant & is_recommended), np.sqrt(np.mean(errors**2)), np.abs(errors).mean()
    area, pulls = auc(is_relevant, predictions)
    metrics = {
        "rmse": float(rmse),
        "mae": float(mae),
        "precision": _ratio(hits, np.count_nonzero(is_recommended)),
        "recall": _ratio(hits, np.count_nonzero(is_relevant)),
        "accuracy": float(np.mean(is_relevant == is_recommended)),
        "auc": area,
    }
    influences = {
        "rmse": (errors**2 - rmse**2) / (2 * (rmse or 1) * len(errors)),
        "mae": (np.abs(errors) - mae) / len(errors),
    }
    return metrics, influences | {"auc": pulls}


def auc(is_relevant: NDArray[np.bool_], scores: Reals) -> tuple[float, Reals]:
    """The chance that a relevant row outscores another one, with ties as half; and each row's influence on it."""
    if is_relevant.all() or not is_relevant.any():
        return float("nan"), np.zeros(len(scores))
    _, levels = np.unique(scores, return_inverse=True)
    relevant, others = np.bincount(levels, is_relevant), np.bincount(levels, ~is_relevant)
    beaten = (np.cumsum(others) - others / 2) / others.sum()
    beating = 1 - (np.cumsum(relevant) - relevant / 2) / relevant.sum()
    area = float((relevant * beaten).sum() / relevant.sum())
    return area, np.where(
        is_relevant, ((beaten - area) / relevant.sum())[levels], ((beating - area) / others.sum())[levels]
    )


def _ratio(part: int | np.integer, whole: int | np.integer) -> float:
    return float(part / whole) if whole else float("nan")
