"""Confidence intervals and paired tests, by resampling whole users or whole items.

Each metric is reduced to every unit's influence on it, so a resample is just a weighted sum.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

Reals = NDArray[np.floating]

_RESAMPLES = 1000
_AT_ONCE = 100
_LEVEL = 0.95


def resample(influences: Reals, rng: np.random.Generator) -> Reals:
    """How far each column's metric moves in each resample of the rows."""
    influences = influences[influences.any(axis=1)]
    units, moves = len(influences), []
    for _ in range(_RESAMPLES // _AT_ONCE):
        drawn = rng.integers(max(units, 1), size=(_AT_ONCE, units)) + units * np.arange(_AT_ONCE)[:, None]
        moves.append(
            (np.bincount(drawn.ravel(), minlength=_AT_ONCE * units).reshape(_AT_ONCE, units) - 1.0) @ influences
        )
    return np.vstack(moves)


def infer(
    metric: str, estimates: Mapping[str, float], influences: Mapping[str, Reals], seed: int
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """An interval for each model, and a test of each pair of models on the same resamples."""
    moves = dict(
        zip(influences, resample(np.column_stack([*influences.values()]), np.random.default_rng(seed)).T, strict=True)
    )

    def interval(estimate: float, moved: Reals) -> dict[str, float]:
        low, high = estimate + np.quantile(moved, [(1 - _LEVEL) / 2, (1 + _LEVEL) / 2])
        return {"low": float(low), "high": float(high)}

    intervals = [
        {"model": m, "metric": metric, "value": estimates[m], **interval(estimates[m], moves[m])} for m in moves
    ]
    pairs, chances = [], []
    for first, second in combinations(moves, 2):
        gap, moved = estimates[first] - estimates[second], moves[first] - moves[second]
        pairs.append({"first": first, "second": second, "metric": metric, "difference": gap, **interval(gap, moved)})
        chances.append(2 * ndtr(-abs(gap) / moved.std()) if moved.any() else 1.0)
    return intervals, [pair | {"p": float(p)} for pair, p in zip(pairs, holm(np.array(chances)), strict=True)]


def holm(chances: Reals) -> Reals:
    """p-values, corrected for how many there are."""
    order, corrected = np.argsort(chances), np.empty(len(chances))
    corrected[order] = np.maximum.accumulate(chances[order] * np.arange(len(chances), 0, -1)).clip(max=1)
    return corrected
