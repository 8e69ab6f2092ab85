"""Sets the sampler up on a data set's shares: the ratings by user and by item, and each side's prior."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from corpora.dataset import Dataset
from corpora.errors import InputError
from corpora.events import Events
from plotrec.core.arrays import Floats
from plotrec.core.runtime import Runtime
from plotrec.encoders.features import Features
from plotrec.models.default.corrections import Trial
from plotrec.models.default.held_out import HeldOut
from plotrec.models.default.settings import NmfSettings
from plotrec.models.default.time_offsets import SPANS, TimeOffsets, time_keys
from plotrec.solvers.gibbs import Chain, Posterior, Side
from plotrec.solvers.priors import RegressionPrior, who_rated_what
from plotrec.solvers.rows import residuals_of
from plotrec.solvers.shared_rows import Entries, SharedRatings, SharedRows


@dataclass(frozen=True)
class Chains:
    """Those that it starts share their factors, so each goes on from where the last one stopped."""

    users: Side
    items: Side
    held: HeldOut
    time_slots: list[NDArray[np.int64]]
    """For each kind of offset, the keys that occur."""
    rng: np.random.Generator
    threads: int

    @classmethod
    def of(cls, config: NmfSettings, train: Dataset, features: Features, runtime: Runtime) -> Chains:
        (mean, spread), rng, is_timed = train.census.mean_and_spread, runtime.rng(), config.time
        if is_timed and not train.time_span:
            raise InputError("time=true needs timestamps, and these ratings have none. Add them, or leave time off.")

        def standardised(own: Events) -> Events:
            values = (own.values - np.float32(mean)) / np.float32(spread)
            return Events(own.users, own.items, values, times=own.times if is_timed else None)

        ratings = train.rating_shares.map(standardised)
        held = HeldOut.draw(ratings, train.user_counts, config.held_out, rng)
        kinds = range(len(SPANS) * is_timed)
        slots = [reduce(np.union1d, ratings.each(lambda own, n: np.unique(_keys(own)[n]), kind)) for kind in kinds]
        rows = SharedRows.of_users(ratings, train.user_counts, runtime.threads)
        by_user = SharedRatings(rows, ratings.map(_entries, held.pairs, slots))

        def side(ratings: SharedRatings, blocks: list[Floats]) -> Side:
            start = 0.1 * rng.standard_normal((len(ratings.rows.counts), 1 + config.factors), np.float32)
            return Side(ratings, start, RegressionPrior(blocks, ratings.rows.counts > 0, 1 + config.factors))

        user_blocks, item_blocks = who_rated_what(rows, train.item_counts, config.company_rank, runtime.seed)
        user_blocks += [user_attributes(features)] if features.user_levels else []
        item_blocks += [features.attribute_blocks["genres"], features.attribute_blocks["year"]]
        sides = side(by_user, user_blocks), side(by_user.transposed(train.item_counts), item_blocks)
        return cls(*sides, held, slots, rng, runtime.threads)

    def start(self, with_held_out: bool = True) -> Chain:
        users, items = self.users, self.items
        if not with_held_out and len(self.held.ratings):
            users, items = (replace(side, ratings=side.ratings.kept()) for side in (users, items))
        return Chain(users, items, list(map(len, self.time_slots)), self.rng, self.threads)

    def trial(self, rough: Posterior) -> Trial:
        """Of a chain that did without the held-out ratings."""
        held, users, items = self.held, rough.users[0][self.held.users], rough.items[0]

        def offsets(own: Events) -> Floats | np.float32:
            if own.times is None:
                return np.float32(0)
            return TimeOffsets(self.time_slots, rough.offsets).at(held.users[own.users], own.items, own.times)

        residuals = residuals_of(held.rows, held.kept.values - offsets(held.kept), items, users, self.threads)
        return Trial(items[:, 1:], residuals, held.errors(users, items) - offsets(held.ratings))


def user_attributes(features: Features) -> Floats:
    return np.hstack([np.eye(codes.max() + 1, dtype=np.float32)[codes] for codes in features.user_levels.values()])


def _keys(ratings: Events) -> list[NDArray[np.int64]]:
    return [] if ratings.times is None else time_keys(ratings.users, ratings.items, ratings.times)


def _entries(ratings: Events, held_pairs: NDArray[np.int64], slots: list[NDArray[np.int64]]) -> Entries:
    is_kept = np.ones(len(ratings), bool)
    if len(ratings) and len(held_pairs):
        pairs = ratings.pairs
        is_kept[pairs.searchsorted(held_pairs[(pairs[0] <= held_pairs) & (held_pairs <= pairs[-1])])] = False
    groups = (known.searchsorted(keys).astype(np.int32) for known, keys in zip(slots, _keys(ratings), strict=True))
    return Entries(ratings.values, is_kept, list(groups))
