"""Scores predicted ratings. Every test rating counts once; nothing is averaged by user."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]


@dataclass(frozen=True)
class Thresholds:
    relevant: float
    """A true rating of this or more is relevant."""
    recommended: float
    """A prediction of this or more is a recommendation."""


def rating_metrics(truth: Array, predictions: Array, thresholds: Thresholds) -> dict[str, float]:
    """A metric that the rows leave undefined, such as precision with nothing recommended, is NaN."""
    errors = predictions.astype(float) - truth
    is_relevant, is_recommended = truth >= thresholds.relevant, predictions >= thresholds.recommended
    hits = np.count_nonzero(is_relevant & is_recommended)
    return {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mae": float(np.mean(np.abs(errors))),
        "precision": _ratio(hits, np.count_nonzero(is_recommended)),
        "recall": _ratio(hits, np.count_nonzero(is_relevant)),
        "accuracy": float(np.mean(is_relevant == is_recommended)),
        "auc": auc(is_relevant, predictions),
    }


def auc(is_relevant: NDArray[np.bool_], scores: Array) -> float:
    """The chance that a relevant row outscores another one, with ties as half."""
    relevant, others = np.sort(scores[is_relevant]), np.sort(scores[~is_relevant])
    wins = np.searchsorted(others, relevant, "left").sum() + np.searchsorted(others, relevant, "right").sum()
    return _ratio(wins, 2 * len(relevant) * len(others))


def _ratio(part: int | np.integer, whole: int | np.integer) -> float:
    return float(part / whole) if whole else float("nan")
