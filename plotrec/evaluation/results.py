"""What an evaluation found."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from plotrec.evaluation.metrics import Thresholds


@dataclass(frozen=True, repr=False)
class Results:
    data: dict[str, Any]
    split: str
    seed: int
    thresholds: Thresholds
    settings: dict[str, dict[str, Any]]
    folds: list[dict[str, int]]
    """Each fold's sizes, and how many of its test rows have a user or an item that training lacks."""
    scores: dict[str, list[dict[str, float]]]
    """By model, then by fold."""
    text_seconds: float
    """Spent once on features that need no ratings, and not counted in any `fit_seconds`."""

    def table(self) -> pd.DataFrame:
        """The mean of each metric over the folds, a row for each model."""
        return self._over_folds("mean")

    def spread(self) -> pd.DataFrame:
        """The standard deviation of each metric over the folds."""
        return self._over_folds("std")

    def _over_folds(self, statistic: str) -> pd.DataFrame:
        rows = {name: pd.DataFrame(folds).agg(statistic) for name, folds in self.scores.items()}
        return pd.DataFrame(rows).T.rename_axis("model")

    def to_dict(self) -> dict[str, Any]:
        """What `plotrec eval --json` writes. An undefined figure is None."""
        means, spreads = self.table(), self.spread()
        models = {
            name: _defined(means.loc[name])
            | {
                "spread": _defined(spreads.loc[name]),
                "settings": self.settings[name],
                "folds": list(map(_defined, folds)),
            }
            for name, folds in self.scores.items()
        }
        return {
            "data": self.data,
            "split": self.split,
            "seed": self.seed,
            "relevant": self.thresholds.relevant,
            "recommended": self.thresholds.recommended,
            "text_seconds": self.text_seconds,
            "folds": self.folds,
            "models": models,
        }

    def __repr__(self) -> str:
        return self.table().round(4).to_string()


def _defined(figures: Any) -> dict[str, Any]:
    return {name: None if math.isnan(value) else float(value) for name, value in figures.items()}
