"""Linear algebra that needs only numpy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plotrec.core.arrays import Arrays, Floats, Positions, Reals

_ROWS_STUDIED = 20_000


@dataclass(frozen=True)
class LinearMap:
    """(features - centre) @ coefficients + intercept. A missing feature, NaN, counts as its centre."""

    centre: Floats
    coefficients: Floats
    intercept: Floats

    def __call__(self, features: Reals) -> Reals:
        return np.nan_to_num(features - self.centre) @ self.coefficients + self.intercept

    def of_blocks(self, blocks: Sequence[Reals], kind: type = np.float32) -> NDArray[Any]:
        """Of their features side by side, which for a large catalogue would not all fit at once."""
        result: NDArray[Any] = np.empty((len(blocks[0]), len(self.intercept)), kind)
        for start in range(0, len(result), _ROWS_STUDIED):
            rows = slice(start, start + _ROWS_STUDIED)
            result[rows] = self(np.hstack([block[rows] for block in blocks]))
        return result

    def to_arrays(self) -> Arrays:
        return {"centre": self.centre, "coefficients": self.coefficients, "intercept": self.intercept}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> LinearMap:
        return cls(saved["centre"], saved["coefficients"], saved["intercept"])


def principal_axes(centred: Reals, rank: int) -> Floats:
    wide = centred.astype(float)
    return np.linalg.eigh(wide.T @ wide)[1][:, ::-1][:, :rank].astype(np.float32)


def centre_of(vectors: Floats, counts: Positions | Reals) -> Floats:
    return (counts / counts.sum()).astype(np.float32) @ vectors


def unit_rows(rows: Reals, empty: float = 0.0) -> Floats:
    """Rows of length 1. A row of zeros is filled with `empty`."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.where(lengths > 0, rows / lengths.clip(1e-6), empty).astype(np.float32, copy=False)


def leading_directions(rows: Reals, rank: int) -> LinearMap:
    """Principal components, found from an even sample if there are very many rows."""
    some = rows[:: len(rows) // _ROWS_STUDIED + 1].astype(np.float32)
    axes = principal_axes(some - (centre := some.mean(axis=0)), rank)
    return LinearMap(centre, axes, np.zeros(axes.shape[1], np.float32))
