"""What is known of each item from counting alone: how much it is used and liked, ever and of late."""

from dataclasses import dataclass

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Halves, Mask, Positions
from plotrec.core.catalogue import YEAR
from plotrec.core.history import History
from plotrec.ranking.settings import ListSettings

_SPANS = {"week": 1 / 12, "month": 1 / 2, "season": 3}  # of a horizon, which is 60 days if the log is long enough
_PERIODS = 48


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
    def fit(
        cls, log: History, is_liked: Mask, years: Floats, now: float | None, settings: ListSettings
    ) -> "ItemCounts":
        """Without `now`, times are no dates, and there are no trends."""
        horizon = settings.horizon

        def total(weights: np.ndarray | None) -> Floats:
            return np.bincount(log.items, weights, len(years)).astype(np.float32)

        counts, likes = total(None), total(is_liked)
        columns = {"count": np.log1p(counts)}
        if log.ratings is not None:
            columns["liked share"] = (likes + 5 * np.float32(is_liked.mean())) / (counts + 5)
        if not np.isnan(years).all():
            latest = np.nanmax(years) if now is None or now < 10 * YEAR else 1970 + now / YEAR
            age = np.arcsinh(latest - years.astype(float))
            columns["age"] = np.where(np.isnan(age), np.nanmedian(age), age).astype(np.float32)
        if now is not None and log.times is not None:
            ages = np.nan_to_num((now - log.times) / horizon, nan=1e3).astype(np.float32)
            for name, span in _SPANS.items():
                recent = total(np.exp(-ages / np.float32(span)))
                columns[name] = np.log((recent + 0.1) / (recent.sum() / np.count_nonzero(counts) + 0.1))
            oldest = np.zeros(len(years), np.float32)
            np.maximum.at(oldest, log.items, ages.clip(max=1e3))
            columns["time on offer"] = np.log(oldest + 0.02)
            if settings.goal == "future":
                likes = total(is_liked * np.exp(-ages / np.float32(_SPANS["month"]))) + np.float32(1e-4) * likes
        columns["popularity"] = np.log(likes / likes.max(initial=1e-9) + np.float32(1e-4))
        return cls(columns, np.lexsort((-counts, -likes)))

    def with_periods(self, log: History, row_of: Positions) -> "ItemCounts":
        """Periods hold equal numbers of events."""
        assert log.times is not None
        edges = np.unique(
            np.nanquantile(log.times[:: len(log.times) // 100_000 + 1], np.linspace(0, 1, _PERIODS + 1)[1:-1])
        )
        rows, size = row_of[log.items], int(row_of.max()) + 1
        cells = np.searchsorted(edges, log.times[rows >= 0]) * size + rows[rows >= 0]
        counts = np.bincount(cells, minlength=(len(edges) + 1) * size).reshape(-1, size)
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
    def from_arrays(cls, saved: Arrays) -> "ItemCounts":
        return cls(saved["columns"], saved["popular"], saved["period_edges"], saved["by_period"])
