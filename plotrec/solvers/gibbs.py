"""Gibbs sampling of a centred non-negative matrix factorisation."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plotrec.core.arrays import Floats
from plotrec.core.runtime import pool
from plotrec.solvers.priors import RegressionPrior, sample_precision
from plotrec.solvers.rows import Rows, regress_rows, row_noise

SHIFT = 0.45
"""Factors are U - SHIFT and V - SHIFT with U, V >= 0, on ratings of unit spread. Centred factors mix far better."""


@dataclass
class Side:
    """The users' or the items' half of the chain. Column 0 of `factors` is the bias."""

    rows: Rows
    factors: Floats
    prior: RegressionPrior
    redrawing: Future[None] | None = None

    def settle(self) -> None:
        if self.redrawing:
            self.redrawing.result()


@dataclass(frozen=True)
class Posterior:
    """Means over successive blocks of sweeps, shaped (blocks, rows, 1 + factors)."""

    users: Floats
    items: Floats
    user_variance: Floats
    """A rating's variance around its prediction is the sum of its user's and its item's."""
    item_variance: Floats
    offsets: list[Floats]
    residuals: Floats
    """The mean over all kept sweeps, in the order of the users' rows."""


class Chain:
    """rating = b_u + c_i + (U_u - SHIFT) . (V_i - SHIFT) + offsets + noise, with every precision sampled.

    Each of `groupings` numbers the ratings by a group, such as a user's day, that shares an offset.
    """

    def __init__(
        self,
        users: Side,
        items: Side,
        ratings: Floats,
        groupings: Sequence[NDArray[np.intp]],
        rng: np.random.Generator,
        threads: int,
    ) -> None:
        self.users, self.items = users, items
        self._rng, self._threads = rng, threads
        self._targets = [ratings[side.rows.order] for side in (items, users)]
        self._lower = np.append(-np.inf, np.full(users.factors.shape[1] - 1, -SHIFT))
        self._noise_precision = 1.5
        self.errors: list[float] = []
        self._groups = [grouping[users.rows.order] for grouping in groupings]
        self._group_sizes = [
            np.bincount(kept, minlength=g.max() + 1) for kept, g in zip(self._groups, groupings, strict=True)
        ]
        self._offsets = [np.zeros(len(sizes), np.float32) for sizes in self._group_sizes]
        self._offset_precisions = [50.0 for _ in groupings]

    def sweep(self) -> None:
        for side, other, targets in zip((self.items, self.users), (self.users, self.items), self._targets, strict=True):
            residuals = regress_rows(
                side.rows,
                targets,
                other.factors,
                side.factors,
                prior_mean=side.prior.mean,
                prior_precision=side.prior.precision,
                noise_precision=self._noise_precision,
                lower=self._lower,
                key=int(self._rng.integers(1, 2**62)),
                threads=self._threads,
            )
            other.settle()
            # This side's prior is not needed until its next turn, so it is redrawn beside the other side's rows.
            side.redrawing = pool(self._threads).submit(side.prior.resample, side.factors, *self._rng.spawn(1))
            self._noise_precision = float(sample_precision(self._rng, len(residuals), residuals @ residuals))
        if self._groups:
            self._resample_offsets(residuals)
        self._residuals = residuals
        self.errors.append(self._noise_precision**-0.5)

    def _resample_offsets(self, residuals: Floats) -> None:
        by_item, by_user = self._targets
        for n, (group, sizes, old) in enumerate(zip(self._groups, self._group_sizes, self._offsets, strict=True)):
            precision = self._offset_precisions[n] + self._noise_precision * sizes
            mean = self._noise_precision * (np.bincount(group, residuals, len(sizes)) + sizes * old) / precision
            new = (mean + self._rng.standard_normal(len(mean)) / np.sqrt(precision)).astype(np.float32)
            change = (new - old)[group]
            residuals -= change
            by_user -= change
            self._offsets[n] = new
            self._offset_precisions[n] = float(sample_precision(self._rng, len(new), new @ new))
        as_given = np.empty(self.users.rows.order.max() + 1, np.float32)
        as_given[self.users.rows.order] = by_user
        by_item[:] = as_given[self.items.rows.order]

    def average(self, sweeps: Iterable[int], total: int, burn_in: int, blocks: int) -> Posterior:
        """Run `total` sweeps, and average those after `burn_in`.

        Factors drift along directions that leave predictions alone, so one mean over all sweeps would shrink them.
        """
        sides = (self.users, self.items)
        blocks = min(blocks, total - burn_in)
        sums = [np.zeros((blocks, *side.factors.shape), np.float32) for side in sides]
        offsets = [np.zeros_like(offset) for offset in self._offsets]
        residuals = np.zeros_like(self._targets[0])
        counts = np.zeros((blocks, 1, 1), np.float32)
        for sweep in sweeps:
            self.sweep()
            if sweep >= burn_in:
                block = (sweep - burn_in) * blocks // (total - burn_in)
                counts[block] += 1
                residuals += self._residuals
                for summed, side in zip(sums, sides, strict=True):
                    summed[block] += side.factors
                for summed, offset in zip(offsets, self._offsets, strict=True):
                    summed += offset
        self.users.settle()
        kept = np.float32(total - burn_in)
        for summed in sums:
            summed /= counts
        user_variance = self._variance(*sides) + row_noise(self.users.rows, self._residuals)
        item_variance = self._variance(*sides[::-1])
        offsets = [offset / kept for offset in offsets]
        return Posterior(sums[0], sums[1], user_variance, item_variance, offsets, residuals / kept)

    def _variance(self, side: Side, other: Side) -> Floats:
        """The posterior variance of a row's effect on a typical partner, had its partners been typical."""
        power = np.average(np.square(other.factors), axis=0, weights=other.rows.counts)
        power[0] = 1
        evidence = self._noise_precision * side.rows.counts[:, None] * power
        return (power / (side.prior.precision + evidence)).sum(axis=1).astype(np.float32)
