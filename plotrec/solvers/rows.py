"""The one hot loop: a small bounded ridge regression for each user or item, a coordinate at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plotrec.core.arrays import Floats, Mask
from plotrec.core.runtime import pool
from plotrec.solvers.compiling import compiled, vectorised
from plotrec.solvers.random import normal_above, stream
from plotrec.solvers.transpose import TILE, transpose_tile

_LANES = 32  # rows are padded to this, so that the vector loops have no scalar tail
_CACHE_LINE = 16  # in floats
_CHUNKS_PER_THREAD = 4


@dataclass(frozen=True)
class Rows:
    """Ratings grouped by user, whose partners are items, or the other way round."""

    starts: NDArray[np.int64]
    partners: NDArray[np.int32]
    order: NDArray[np.int32]
    """Where each entry stood among the ratings as given."""

    @classmethod
    def group(cls, owners: NDArray[np.int32], partners: NDArray[np.int32], size: int) -> Rows:
        starts, order = counting_order(owners, size)
        return cls(starts, partners[order], order)

    @property
    def counts(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def where(self, is_kept: Mask) -> Rows:
        kept = np.flatnonzero(is_kept)
        return Rows(kept.searchsorted(self.starts), self.partners[kept], self.order[kept])


def regress_rows(
    rows: Rows,
    targets: Floats,
    partners: Floats,
    own: Floats,
    *,
    prior_mean: Floats,
    prior_precision: ArrayLike,
    noise_precision: float = 1.0,
    lower: ArrayLike = -np.inf,
    key: int = 0,
    first_row: int = 0,
    passes: int = 1,
    threads: int = 1,
) -> Floats:
    """Update `own` in place under `target = own[0] + partner[0] + own[1:] . partner[1:]`; return the residuals.

    Column 0 of both matrices is a bias. Each coordinate of `own` has a normal prior and a lower bound. With a
    `key`, it is drawn from its conditional distribution (a Gibbs step); without one, it is set to the mode.
    Each row has a random stream of its own, by its number from `first_row`.
    `targets` and the residuals are in the order of `rows`. `prior_precision` may differ by row and by column.
    """
    width = own.shape[1]
    # A last row of zeros pads the gathers.
    design = _aligned((len(partners) + 1) * _round_up(width, TILE)).reshape(len(partners) + 1, -1)
    design[:-1, 1:width] = partners[:, 1:]
    design[:-1, 0] = 1
    residuals = np.empty_like(targets)
    shared = (
        rows.starts,
        rows.partners,
        targets,
        design,
        np.ascontiguousarray(partners[:, 0]),
        own,
        np.require(prior_mean, np.float32, ["C", "W"]),
        np.array(np.atleast_2d(prior_precision) * np.ones(width), np.float32, order="C"),
        np.full(width, lower, np.float32),
        np.float32(noise_precision),
        key,
        first_row,
        passes,
        residuals,
    )

    def run(first: int, last: int) -> None:
        longest = int(np.diff(rows.starts[first : last + 1]).max()) + _LANES + _CACHE_LINE
        scratch = _aligned(longest * design.shape[1]), _aligned(longest), np.empty(longest, np.int32)
        _update_rows(first, last, *shared, *scratch)

    over_rows(rows, run, threads)
    return residuals


def residuals_of(rows: Rows, targets: Floats, partners: Floats, own: Floats, threads: int) -> Floats:
    own = np.require(own, np.float32, ["C", "W"])
    return regress_rows(rows, targets, partners, own, prior_mean=own, prior_precision=1, passes=0, threads=threads)


def over_rows(rows: Rows, run: Callable[[int, int], None], threads: int) -> None:
    """Call `run(first, last)` on ranges of rows that hold about equal work."""
    work = rows.starts + 2 * _LANES * np.arange(len(rows.starts))
    edges = np.unique(np.searchsorted(work, np.linspace(0, work[-1], threads * _CHUNKS_PER_THREAD + 1)))
    list(pool(threads).map(run, edges[:-1], edges[1:]))


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def _aligned(size: int) -> Floats:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    buffer = np.zeros(size + _CACHE_LINE, np.float32)
    start = -(buffer.ctypes.data // buffer.itemsize) % _CACHE_LINE
    return buffer[start : start + size]


@compiled
def counting_order(owners: NDArray[np.int32], size: int) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Where each owner's entries start, once they are sorted by owner, and the positions that sort them so."""
    starts = np.zeros(size + 1, np.int64)
    for owner in owners:
        starts[owner + 1] += 1
    starts = np.cumsum(starts)
    order, next_free = np.empty(len(owners), np.int32), starts.copy()
    for position, owner in enumerate(owners):
        order[next_free[owner]] = position
        next_free[owner] += 1
    return starts, order


@vectorised
def _update_rows(
    first: int,
    last: int,
    starts: NDArray[np.int64],
    partners: NDArray[np.int32],
    targets: Floats,
    design: Floats,
    partner_bias: Floats,
    own: Floats,
    prior_mean: Floats,
    prior_precision: Floats,
    lower: Floats,
    noise_precision: np.float32,
    key: int,
    first_row: int,
    passes: int,
    residuals: Floats,
    scratch: Floats,
    errors: Floats,
    gathered: NDArray[np.int32],
) -> None:
    width, padded_width = own.shape[1], design.shape[1]
    norms = np.empty(width, np.float32)
    for row in range(first, last):
        start = starts[row]
        count = starts[row + 1] - start
        padded = (count + _LANES - 1) // _LANES * _LANES
        for n in range(count):
            gathered[n] = partners[start + n]
            errors[n] = targets[start + n] - partner_bias[gathered[n]]
        for n in range(count, padded):
            gathered[n] = len(design) - 1
            errors[n] = 0

        # Each coordinate's values lie side by side. The odd stride keeps them in different cache sets.
        block = scratch[: padded_width * (padded + _CACHE_LINE)].reshape(padded_width, padded + _CACHE_LINE)
        for n in range(0, padded, TILE):
            for column in range(0, padded_width, TILE):
                transpose_tile(design, gathered, n, column, block, n)  # type: ignore[call-arg]
        for column in range(width):
            weight, norm = own[row, column], np.float32(0)
            for n in range(padded):
                errors[n] -= weight * block[column, n]
                norm += block[column, n] * block[column, n]
            norms[column] = norm

        state = stream(key, first_row + row)
        change, changed = np.float32(0), 0
        for step in range(passes * width):
            column = step % width
            agreement = np.float32(0)
            for n in range(padded):  # one pass applies the last change and measures the next
                error = errors[n] - change * block[changed, n]
                errors[n] = error
                agreement += error * block[column, n]
            old, pull = own[row, column], prior_precision[min(row, len(prior_precision) - 1), column]
            precision = pull + noise_precision * norms[column]
            value = (pull * prior_mean[row, column] + noise_precision * (agreement + old * norms[column])) / precision
            if key and count:  # a row without ratings stays at its prior mean
                root = np.sqrt(precision)
                draw, state = normal_above((lower[column] - value) * root, state)
                value += np.float32(draw) / root
            own[row, column] = max(value, lower[column])
            change, changed = own[row, column] - old, column
        for n in range(count):
            residuals[start + n] = errors[n] - change * block[changed, n]
