"""Random draws for compiled loops. A stream is keyed by its row, so threads cannot change the result."""

import numpy as np
from scipy.special import ndtri

from plotrec.solvers.compiling import compiled

_BITS = 12
# A table look-up is several times as fast as any exact method, and its variance is off by 0.03%.
_QUANTILES = ndtri((np.arange(2**_BITS) + 0.5) / 2**_BITS).astype(np.float32)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@compiled
def _mix(state: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@compiled
def stream(key: int, row: int) -> np.uint64:
    return _mix(np.uint64(key) + _GOLDEN * np.uint64(row))


@compiled
def uniform(state: np.uint64) -> tuple[float, np.uint64]:
    """A draw from the open interval (0, 1), and the next state."""
    state += _GOLDEN
    return (float(_mix(state) >> np.uint64(12)) + 0.5) / 2.0**52, state


@compiled
def normal_above(bound: float, state: np.uint64) -> tuple[float, np.uint64]:
    """A standard normal draw given that it exceeds `bound`, and the next state."""
    if not np.isfinite(bound) or bound < 0.4:
        while True:
            state += _GOLDEN
            draw = float(_QUANTILES[_mix(state) >> np.uint64(64 - _BITS)])
            if not draw < min(bound, 0.4):
                return draw, state
    # In the tail, plain rejection is slow: propose from an exponential (Robert, 1995).
    rate = 0.5 * (bound + np.sqrt(bound * bound + 4.0))
    while True:
        proposal, state = uniform(state)
        verdict, state = uniform(state)
        draw = bound - np.log(proposal) / rate
        if verdict <= np.exp(-0.5 * (draw - rate) ** 2):
            return draw, state
