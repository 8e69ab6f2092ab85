"""Learns how to weigh neighbours, from how well they predict targets that they have not seen."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from plotrec.core.arrays import Floats, Reals

# Normal priors around the start, which is what stands where there is little to learn from.
_LOG_WEIGHT_SPREAD, _LOG_EXPONENT_SPREAD, _LOG_SHRINKAGE_SPREAD, _STRENGTH_SPREAD = 0.7, 0.3, 1.0, 0.4
_MOST_STRENGTH = 1.5


@dataclass(frozen=True)
class Weighting:
    """estimate = strength * sum of w * value / (sum of w + shrinkage), with w = mass * (cosines . weights) **
    exponent"""

    weights: Reals
    exponent: float
    shrinkage: float
    strength: float


def fit_weighting(
    start: Weighting, cosines: Floats, masses: Floats, values: Floats, targets: Floats, importance: Floats
) -> Weighting:
    """The weights that come back are scaled so that a typical neighbour's `w` is its mass.

    Args:
        start: with its shrinkage counted in such neighbours.
        cosines: (rows, neighbours, kinds of similarity).
        masses: (rows, neighbours). 0 pads a row.
        values: (rows, neighbours, dimensions).
        targets: (rows, dimensions).
        importance: of each row.
    """
    first = (cosines @ start.weights.astype(np.float32)).clip(0) ** start.exponent
    typical = (float(np.vdot(first, masses)) / (float(masses.sum()) + 1e-9)) ** (1 / start.exponent) or 1.0
    centre = np.append(np.log([*(start.weights / typical), start.exponent, start.shrinkage]), start.strength)
    spreads = np.array(
        [*[_LOG_WEIGHT_SPREAD] * len(start.weights), _LOG_EXPONENT_SPREAD, _LOG_SHRINKAGE_SPREAD, _STRENGTH_SPREAD]
    )

    def unpacked(steps: Reals) -> Weighting:
        *logs, strength = centre + spreads * steps
        return Weighting(np.exp(logs[:-2]), float(np.exp(logs[-2])), float(np.exp(logs[-1])), max(0.0, float(strength)))

    def cost(steps: Reals) -> tuple[float, Reals]:
        error, slopes = squared_error(unpacked(steps), cosines, masses, values, targets, importance)
        error += 1e-9
        return targets.size / 2 * np.log(error) + steps @ steps / 2, targets.size / 2 * slopes * spreads / error + steps

    bounds = [(-3.0, 3.0)] * (len(centre) - 1) + [tuple((np.array([0, _MOST_STRENGTH]) - centre[-1]) / spreads[-1])]
    options = {"maxfun": 20, "ftol": 1e-7}
    return unpacked(optimize.minimize(cost, np.zeros(len(centre)), jac=True, bounds=bounds, options=options).x)


def squared_error(
    weighting: Weighting, cosines: Floats, masses: Floats, values: Floats, targets: Floats, importance: Floats
) -> tuple[float, Reals]:
    """And its slopes: by the logs of the weights, of the exponent and of the shrinkage, and by the strength."""
    weights, flat = weighting.weights.astype(np.float32), cosines.reshape(-1, cosines.shape[2])
    similarity = (flat @ weights).reshape(masses.shape).clip(0.02, 50)
    logs = weighting.exponent * np.log(similarity)
    each = masses * np.exp(logs.clip(max=60))
    total = each.sum(axis=1, keepdims=True) + weighting.shrinkage
    shares = each / total
    means = (shares[:, None] @ values)[:, 0]
    errors = weighting.strength * means - targets
    pulls = 2 * importance[:, None] * errors
    on_means = np.vecdot(pulls, means)[:, None]
    by_logs = weighting.strength * shares * (np.einsum("rnd,rd->rn", values, pulls) - on_means)
    slopes = [
        *(weighting.exponent * weights * ((by_logs / similarity).ravel() @ flat)),
        np.vdot(by_logs, logs),
        -weighting.strength * weighting.shrinkage * (on_means / total).sum(),
        on_means.sum(),
    ]
    return float((pulls * errors).sum(dtype=float) / 2), np.array(slopes, float)
