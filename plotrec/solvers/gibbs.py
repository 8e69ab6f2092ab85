"""Gibbs sampling of a centred non-negative matrix factorisation."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from plotrec.core.arrays import Floats, Positions, Reals
from plotrec.core.runtime import pool
from plotrec.solvers.priors import RegressionPrior, sample_precision
from plotrec.solvers.shared_rows import SharedRatings

SHIFT = 0.45
"""Factors are U - SHIFT and V - SHIFT with U, V >= 0, on ratings of unit spread. Centred factors mix far better."""


@dataclass
class Side:
    """The users' or the items' half of the chain. Column 0 of `factors` is the bias."""

    ratings: SharedRatings
    factors: Floats
    prior: RegressionPrior
    redrawing: Future[None] | None = None

    @property
    def counts(self) -> Positions:
        return self.ratings.rows.counts

    def settle(self) -> None:
        if self.redrawing:
            self.redrawing.result()


@dataclass(frozen=True)
class Posterior:
    """Means over successive blocks of sweeps, shaped (blocks, rows, 1 + factors)."""

    users: Floats
    items: Floats
    offsets: list[Floats]


class Chain:
    """rating = b_u + c_i + (U_u - SHIFT) . (V_i - SHIFT) + offsets + noise, with every precision sampled.

    For each kind of offset that the ratings have, such as a user's day, `groups` says how many there are.
    """

    def __init__(self, users: Side, items: Side, groups: Sequence[int], rng: np.random.Generator, threads: int) -> None:
        self.users, self.items = users, items
        self._rng, self._threads = rng, threads
        self._lower = np.append(-np.inf, np.full(users.factors.shape[1] - 1, -SHIFT))
        self._noise_precision, self._count = 1.5, int(users.counts.sum())
        self.errors: list[float] = []
        self._group_sizes = [users.ratings.group_sizes(kind, count) for kind, count in enumerate(groups)]
        self._offsets = [np.zeros(count, np.float32) for count in groups]
        self._offset_precisions = [50.0 for _ in groups]
        self._kinds = cycle(range(len(groups) or 1))

    def sweep(self) -> None:
        """Each half also redraws one kind of offset, in turn, as that needs the residuals that it leaves."""
        for side, other in ((self.items, self.users), (self.users, self.items)):
            squares, sums = side.ratings.regress(
                other.factors,
                side.factors,
                side.prior.mean,
                self._offsets,
                kind := next(self._kinds),
                prior_precision=side.prior.precision,
                noise_precision=self._noise_precision,
                lower=self._lower,
                key=int(self._rng.integers(1, 2**62)),
            )
            other.settle()
            # This side's prior is not needed until its next turn, so it is redrawn beside the other side's rows.
            side.redrawing = pool(self._threads).submit(side.prior.resample, side.factors, *self._rng.spawn(1))
            self._noise_precision = float(sample_precision(self._rng, self._count, squares))
            if self._offsets:
                self._resample_offsets(kind, sums)
        self.errors.append(self._noise_precision**-0.5)

    def _resample_offsets(self, kind: int, residual_sums: Reals) -> None:
        sizes = self._group_sizes[kind]
        precision = self._offset_precisions[kind] + self._noise_precision * sizes
        mean = self._noise_precision * (residual_sums + sizes * self._offsets[kind]) / precision
        new = self._offsets[kind] = (mean + self._rng.standard_normal(len(mean)) / np.sqrt(precision)).astype(
            np.float32
        )
        self._offset_precisions[kind] = float(sample_precision(self._rng, len(new), new @ new))

    def average(self, sweeps: Iterable[int], total: int, burn_in: int, blocks: int) -> Posterior:
        """Run `total` sweeps, and average those after `burn_in`.

        Factors drift along directions that leave predictions alone, so one mean over all sweeps would shrink them.
        """
        sides = (self.users, self.items)
        blocks = min(blocks, total - burn_in)
        sums = [np.zeros((blocks, *side.factors.shape), np.float32) for side in sides]
        offsets = [np.zeros_like(offset) for offset in self._offsets]
        counts = np.zeros((blocks, 1, 1), np.float32)
        for sweep in sweeps:
            self.sweep()
            if sweep >= burn_in:
                block = (sweep - burn_in) * blocks // (total - burn_in)
                counts[block] += 1
                for summed, side in zip(sums, sides, strict=True):
                    summed[block] += side.factors
                for summed, offset in zip(offsets, self._offsets, strict=True):
                    summed += offset
        self.users.settle()
        kept = np.float32(total - burn_in)
        for summed in sums:
            summed /= counts
        return Posterior(sums[0], sums[1], [offset / kept for offset in offsets])

    def variances(self) -> tuple[Floats, Floats]:
        """A rating's variance around its prediction is the sum of its user's and its item's."""
        users, items = self.users, self.items
        noise = users.ratings.noise(items.factors, users.factors, self._offsets)
        return self._variance(users, items) + noise, self._variance(items, users)

    def _variance(self, side: Side, other: Side) -> Floats:
        """The posterior variance of a row's effect on a typical partner, had its partners been typical."""
        power = np.average(np.square(other.factors), axis=0, weights=other.counts)
        power[0] = 1
        evidence = self._noise_precision * side.counts[:, None] * power
        return (power / (side.prior.precision + evidence)).sum(axis=1).astype(np.float32)
