"""What is known of each item from counting alone: how much it is used and liked, ever and of late."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from corpora.scale import Scale
from plotrec.core.arrays import Arrays, Floats, Halves, Positions, Reals
from plotrec.core.catalogue import YEAR
from plotrec.core.history import History, is_liked
from plotrec.core.log import Log
from plotrec.ranking.settings import ListSettings

_SPANS = {"week": 1 / 12, "month": 1 / 2, "season": 3}  # of a horizon, which is 60 days if the log is long enough
_PERIODS, _TIMES_STUDIED = 48, 300_000
_OLDEST = 1e3  # in horizons


@dataclass(frozen=True)
class ItemCounts:
    columns: dict[str, Floats]
    """An entry for each item. `count` is always there."""
    popular: Positions
    """Every item, the likeliest first for a user of whom nothing is known."""
    period_edges: Floats | None = None
    by_period: Halves | None = None
    """For each period of the log and each item of the head, the log of its share then over its share in all."""

    @classmethod
    def fit(cls, log: Log, scale: Scale | None, years: Floats, now: float | None, settings: ListSettings) -> ItemCounts:
        """Without `now`, times are no dates, and there are no trends."""
        size, horizon = len(years), settings.horizon

        def ages_of(block: History) -> Floats:
            assert now is not None
            assert block.times is not None
            return np.nan_to_num((now - block.times) / horizon, nan=_OLDEST).astype(np.float32)

        def sums(block: History) -> Reals:
            weights: list[Any] = [None, liked := is_liked(block, scale)]
            if now is not None:
                decayed = dict(
                    zip(
                        _SPANS, np.exp(-ages_of(block) / np.array([*_SPANS.values()], np.float32)[:, None]), strict=True
                    )
                )
                weights += [liked * decayed["month"], *decayed.values()]
            items = block.items.astype(np.intp)
            return np.array([np.bincount(items, own, size) for own in weights])

        def oldest(block: History) -> Floats:
            np.maximum.at(ages := np.zeros(size, np.float32), block.items, ages_of(block).clip(max=_OLDEST))
            return ages

        counts, likes, *of_late = log.total(sums).astype(np.float32)
        columns = {"count": np.log1p(counts)}
        if scale:
            columns["liked share"] = (likes + 5 * likes.sum() / counts.sum()) / (counts + 5)
        if not np.isnan(years).all():
            latest = np.nanmax(years) if now is None or now < 10 * YEAR else 1970 + now / YEAR
            age = np.arcsinh(latest - years.astype(float))
            columns["age"] = np.where(np.isnan(age), np.nanmedian(age), age).astype(np.float32)
        if now is not None:
            for name, recent in zip(_SPANS, of_late[1:], strict=True):
                columns[name] = np.log((recent + 0.1) / (recent.sum() / np.count_nonzero(counts) + 0.1))
            columns["time on offer"] = np.log(log.total(oldest, np.maximum) + 0.02)
            if settings.goal == "future":
                likes = of_late[0] + np.float32(1e-4) * likes
        columns["popularity"] = np.log(likes / likes.max(initial=1e-9) + np.float32(1e-4))
        return cls(columns, np.lexsort((-counts, -likes)))

    @property
    def users(self) -> Positions:
        """How many each item has."""
        return np.expm1(self.columns["count"]).round().astype(int)

    def with_periods(self, log: Log, row_of: Positions) -> ItemCounts:
        """Periods hold equal numbers of events."""
        times, size = log.sample(_TIMES_STUDIED)[1].times, int(row_of.max()) + 1
        assert times is not None
        known = times[~np.isnan(times)]
        edges = np.unique(np.quantile(known, np.linspace(0, 1, _PERIODS + 1)[1:-1]) if len(known) else 0.0)

        def by_period(block: History) -> Positions:
            assert block.times is not None
            rows = row_of[block.items]
            cells = np.searchsorted(edges, block.times[rows >= 0]) * size + rows[rows >= 0]
            return np.bincount(cells, minlength=(len(edges) + 1) * size).reshape(-1, size)

        counts = log.total(by_period)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        return ItemCounts(self.columns, self.popular, edges, np.log((counts + 1) / (expected + 1)).astype(np.float16))

    def to_arrays(self) -> Arrays:
        return {
            "columns": self.columns,
            "popular": self.popular,
            "period_edges": self.period_edges,
            "by_period": self.by_period,
        }

    @classmethod
    def from_arrays(cls, saved: Arrays) -> ItemCounts:
        return cls(saved["columns"], saved["popular"], saved["period_edges"], saved["by_period"])
