"""The small network that turns a candidate's signals into one score. Using it needs only numpy."""

from dataclasses import dataclass

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Mask
from plotrec.ranking.rankers import Signals

_ABSOLUTE = ("in the head", "age", "time on offer", "liked share")


def with_relative(signals: Signals, is_real: Mask) -> Signals:
    """Also how each candidate stands among the user's others, in standard deviations."""
    names = [
        name
        for name, values in signals.items()
        if values.shape[1] > 1 and name not in _ABSOLUTE and " gap " not in name
    ]
    table = np.array([signals[name] for name in names], np.float32).reshape(-1, *is_real.shape)
    shares = (is_real / is_real.sum(axis=1, keepdims=True, initial=1e-9, dtype=float)).astype(np.float32)
    table -= np.vecdot(table, shares)[..., None]
    table /= np.sqrt(np.vecdot(table * table, shares))[..., None] + np.float32(1e-5)
    return signals | {f"{name}, relative": values for name, values in zip(names, table, strict=True)}


@dataclass(frozen=True)
class SecondStage:
    """score = prior + network(features)"""

    names: list[str]
    centres: Floats
    spreads: Floats
    layers: list[Floats]
    """Each with its bias as a last row. All but the last are followed by a ReLU."""

    def __call__(self, signals: Signals) -> Floats:
        """What it adds to the prior."""
        features = self.features(signals)
        hidden = features.reshape(len(features), -1).T
        for layer in self.layers[:-1]:
            hidden = hidden @ layer[:-1]
            hidden += layer[-1]
            np.maximum(hidden, 0, out=hidden)
        return (hidden @ self.layers[-1][:-1, 0] + self.layers[-1][-1]).reshape(features.shape[1:])

    def features(self, signals: Signals) -> Floats:
        """(signals, users, candidates). asinh tames their long tails."""
        table = np.empty((len(self.names), *signals["prior"].shape), np.float32)
        for row, name, centre in zip(table, self.names, self.centres, strict=True):
            row[:] = signals.get(name, centre)  # `remove` may have taken out the last item with a year or a genre
        table -= self.centres[:, None, None]
        table /= self.spreads[:, None, None]
        return np.arcsinh(table, out=table)

    def to_arrays(self) -> Arrays:
        return {"signals": self.names, "centres": self.centres, "spreads": self.spreads, "layers": self.layers}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> SecondStage:
        return cls(saved["signals"], saved["centres"], saved["spreads"], saved["layers"])
