"""Fits the sources of candidates and signals on a log."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from corpora.scale import Scale
from plotrec.core.arrays import Floats, Halves, Positions
from plotrec.core.catalogue import Items
from plotrec.core.history import History, is_liked
from plotrec.core.log import Log
from plotrec.core.runtime import Runtime, pool
from plotrec.ranking.settings import ListSettings
from plotrec.ranking.sources import Sources, engagement, genre_rows
from plotrec.ranking.tastes import Tastes
from plotrec.ranking.trends import ItemCounts
from plotrec.solvers.ease import HeldOutUsers, ease_weights, gram, users_to_hold_out
from plotrec.solvers.item_neighbours import ItemNeighbours
from plotrec.solvers.item_weights import ItemWeights, as_matrix
from plotrec.solvers.neighbour_counts import BACKWARD_SHARE, by_order, by_users, by_words
from plotrec.solvers.next_item import next_item_moments, next_item_weights

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_RECENT_EVENTS = 2_500_000
_SMALL_HEAD = 1500  # for choosing penalties, and for the tables that add only a little
_SMOOTH_COLUMNS = 1000
_GLIMPSE = 10
_DIRECT_DECAY = 0.05
# These tables' penalties, against that which held-out users chose for EASE.
_SOON, _NEXT, _NEARBY, _LIKES = 0.5, 0.08, 0.25, 0.5


@dataclass
class SourceFit:
    """What the fits at each cut, and the last on the whole log, have in common."""

    settings: ListSettings
    items: Items
    scale: Scale | None
    by_content: ItemNeighbours | None
    runtime: Runtime
    penalties: list[float] | None = None
    """For whole histories and for short ones. The first fit chooses them, so make that the earliest."""

    @cached_property
    def _genres(self) -> Halves:
        return genre_rows(self.items)

    def of_recent_users(self, log: Log) -> Log:
        """In a long log, those who left years ago say little of the coming weeks, and cost most of the time."""
        if self.settings.goal != "future" or not self.settings.horizon or log.size <= _RECENT_EVENTS:
            return log
        order, is_kept = np.argsort(-log.last_times, kind="stable"), np.zeros(len(log.counts), bool)
        is_kept[order[np.cumsum(log.counts[order]) - log.counts[order] < _RECENT_EVENTS]] = True
        return log.of_users(is_kept)

    def fit(self, log: Log, now: float | None, tastes: Tastes | None) -> Sources:
        """`log` has each pair once."""
        settings, size = self.settings, len(self.items)
        counts = ItemCounts.fit(log, self.scale, self.items.years, now, settings)
        head, row_of, is_unused = self._head(counts), np.full(size, -1, np.int32), counts.columns["count"] == 0
        row_of[head] = np.arange(len(head))
        if now is not None and settings.goal == "next":
            counts = counts.with_periods(log, row_of)
        tables = self._tables(self.of_recent_users(log), row_of, tastes)
        neighbours = self._neighbours(log, counts.users) | ({"content": self.by_content} if self.by_content else {})
        nobody = ItemNeighbours(*(np.zeros((np.count_nonzero(is_unused), 0), kind) for kind in (int, np.float16)))
        return Sources(settings, self.scale, head, tables, neighbours, is_unused, nobody, counts, self._genres, tastes)

    def _head(self, counts: ItemCounts) -> Positions:
        is_used, priority = counts.columns["count"] > 0, np.exp(counts.columns["count"])
        if self.settings.goal == "future" and "season" in counts.columns:
            recent = np.exp(counts.columns["season"])
            priority = priority / priority.sum() + 2 * recent / recent.sum()
        return np.argsort(-priority * is_used, kind="stable")[: min(self.settings.head_size, np.count_nonzero(is_used))]

    def _tables(self, log: Log, row_of: Positions, tastes: Tastes | None) -> dict[str, ItemWeights]:
        settings, scale, threads, few = self.settings, self.scale, log.threads(self.runtime.threads), slice(_SMALL_HEAD)
        damped = partial(_damped, settings=settings, usual_count=np.average(log.counts, weights=log.counts))
        small = np.where(row_of < _SMALL_HEAD, row_of, -1)

        def products(row_of: Positions, strengths: Callable[[History], Any] = lambda _: np.float32(1)) -> Floats:
            return log.total(lambda block: gram(damped(block, strengths(block), row_of), threads))

        shared = products(row_of)
        if not self.penalties:
            held = users_to_hold_out(np.flatnonzero(log.counts), rng := self.runtime.rng())
            theirs = damped(log.select(held), np.float32(1), small)
            self.penalties = HeldOutUsers(theirs, shared[few, few], [None, _GLIMPSE], rng).best_penalties()
        long, short = self.penalties

        def ease(products: Floats, penalty: float, columns: int | None = None) -> ItemWeights:
            return ItemWeights.of(ease_weights(products, penalty)[:, :columns], penalty)

        def in_order(decay: float, penalty: float, both_ways: bool = False) -> ItemWeights:
            products, targets = next_item_moments(log, row_of, decay)
            return ItemWeights.of(
                next_item_weights(products, targets + targets.T if both_ways else targets, penalty), penalty
            )

        jobs: dict[str, Callable[[], ItemWeights]] = {}
        if settings.goal == "next":
            jobs["soon"] = partial(in_order, settings.decays[1], _SOON * long)
            jobs["next"] = partial(in_order, settings.decays[2], _NEXT * long)
        else:
            if settings.goal == "any" and settings.is_ordered:
                jobs["nearby"] = partial(in_order, settings.decays[1], _NEARBY * long, both_ways=True)
            jobs["smooth"] = partial(ease, shared, short, _SMOOTH_COLUMNS)
        jobs["ease"] = partial(ease, shared, long)
        if tastes and settings.goal != "next":
            jobs["likes"] = partial(ease, products(small, partial(is_liked, scale=scale)), _LIKES * long)
            jobs["surprises"] = partial(ease, products(small, tastes.surprises), long)
        return dict(zip(jobs, pool(self.runtime.threads).map(lambda job: job(), jobs.values()), strict=True))

    def _neighbours(self, log: Log, counts: Positions) -> dict[str, ItemNeighbours]:
        settings, sizes = self.settings, (self.settings.neighbours, self.runtime.threads)
        if not settings.is_ordered:
            return {"use": by_users(log, counts, partial(engagement, settings=settings), *sizes)}
        if settings.goal != "next":
            backward = 1.0 if settings.goal == "any" else BACKWARD_SHARE
            return {"use": by_order(log, counts, settings.decays[1], backward, *sizes)}
        return {
            "use": by_order(log, counts, settings.decays[2], BACKWARD_SHARE, *sizes),
            "directly": by_order(log, counts, _DIRECT_DECAY, 0, *sizes),
        }


def _damped(log: History, strengths: Any, row_of: Positions, settings: ListSettings, usual_count: float) -> csr_matrix:
    """A user's pairs of items grow as the square of their count, so the busiest users are turned down."""
    damping = np.repeat(((np.maximum(log.counts, 1) / usual_count) ** -0.25).astype(np.float32), log.counts)
    weighted = History(log.starts, log.items, weights=strengths * engagement(log, settings) * damping)
    return as_matrix(weighted, row_of)[log.counts > 0]


def content_neighbours(words: csr_matrix, settings: ListSettings, threads: int) -> ItemNeighbours | None:
    return by_words(words, settings.neighbours, threads) if words.nnz else None
