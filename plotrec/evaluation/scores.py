"""What an evaluation found, as tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plotrec.evaluation.metrics import Thresholds
from plotrec.evaluation.statistics import infer
from plotrec.evaluation.tally import ITEM_GROUPS, LIST_METRICS, USER_GROUPS, Tally

_ORDER = ("rmse", "mae", "precision", "recall", "accuracy", "auc", *LIST_METRICS, "fit_seconds")


@dataclass(frozen=True, repr=False)
class Scores:
    data: dict[str, Any]
    split: str
    seed: int
    thresholds: Thresholds
    settings: dict[str, dict[str, Any]]
    folds: list[dict[str, int]]
    """Each fold's sizes, and how many of its test rows have a user or an item that training lacks."""
    tallies: dict[str, Tally]
    failures: dict[str, Exception]
    """The models that have no scores, and why."""
    reused: int
    """How many fits an earlier run had finished."""
    versions: dict[str, str]
    variants: dict[str, str]
    """The ablations among the models, each with what it changes."""

    @property
    def scores(self) -> dict[str, list[dict[str, float]]]:
        """By model, then by fold."""
        return {label: [tally.folds[n] for n in sorted(tally.folds)] for label, tally in self.tallies.items()}

    @property
    def text_seconds(self) -> float:
        """Spent once on features that need no ratings, and not counted in any `fit_seconds`."""
        return sum(tally.text_seconds for tally in self.tallies.values())

    def table(self) -> pd.DataFrame:
        """The mean of each metric over the folds, a row for each model."""
        return self._over_folds("mean")

    def spread(self) -> pd.DataFrame:
        """The standard deviation of each metric over the folds."""
        return self._over_folds("std")

    def _over_folds(self, statistic: str) -> pd.DataFrame:
        table = pd.DataFrame({label: pd.DataFrame(folds).agg(statistic) for label, folds in self.scores.items()}).T
        return table[[metric for metric in _ORDER if metric in table]].rename_axis("model")

    def intervals(self) -> pd.DataFrame:
        """95% intervals for RMSE, MAE, AUC and NDCG: model, metric, value, low and high."""
        return pd.DataFrame(self._inferences[0], columns=["model", "metric", "value", "low", "high"])

    def comparisons(self) -> pd.DataFrame:
        """Paired tests: first, second, metric, difference, low, high, and p after Holm's correction."""
        return pd.DataFrame(
            self._inferences[1], columns=["first", "second", "metric", "difference", "low", "high", "p"]
        )

    @cached_property
    def _inferences(self) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        intervals, pairs, means = [], [], self.table()
        for metric in ("rmse", "mae", "auc", "ndcg"):
            found = {label: t.influences[metric] for label, t in self.tallies.items() if t.influences.get(metric)}
            pulls = {label: np.mean([folds[n] for n in sorted(folds)], axis=0) for label, folds in found.items()}
            if pulls and means[metric].notna().any():
                own, paired = infer(metric, means[metric].to_dict(), pulls, self.seed)
                intervals += own
                pairs += paired
        return intervals, pairs

    def by_group(self) -> pd.DataFrame:
        """RMSE by the item's training ratings, and for known and unseen users. The last row counts ratings."""
        tallies = {label: tally for label, tally in self.tallies.items() if tally.groups[0].any()}
        rows = {
            label: np.sqrt(t.groups[1] / np.where(t.groups[0], t.groups[0], np.nan)) for label, t in tallies.items()
        }
        rows |= {"test ratings": next(iter(tallies.values())).groups[0]} if tallies else {}
        return pd.DataFrame.from_dict(rows, "index", columns=[*ITEM_GROUPS, *USER_GROUPS]).rename_axis("model")

    def lists_by_group(self) -> pd.DataFrame:
        """NDCG for known and unseen users, and the share of lists that are `fallback`s: the most liked items, for a
        user of whom the model has no view. The last row counts lists."""
        found = {label: tally.list_groups for label, tally in self.tallies.items() if tally.list_groups.any()}
        rows = {
            label: [*(sums / np.where(lists, lists, np.nan)), fallbacks.sum() / lists.sum()]
            for label, (lists, sums, fallbacks) in found.items()
        }
        rows |= {"lists": [*next(iter(found.values()))[0], np.nan]} if found else {}
        return pd.DataFrame.from_dict(rows, "index", columns=[*USER_GROUPS, "fallback"]).rename_axis("model")

    def kernel_weights(self) -> pd.DataFrame:
        """The mean over the folds, a column for each model that learns them."""
        return _means({label: tally.kernel_weights for label, tally in self.tallies.items()})

    def kernel_gains(self) -> pd.DataFrame:
        """Likewise, the share of held-out items' variance that each kernel explains alone."""
        return _means({label: tally.kernel_gains for label, tally in self.tallies.items()})

    @property
    def notes(self) -> list[str]:
        """What fits went without, and why."""
        return sorted(set().union(*(tally.notes for tally in self.tallies.values())))

    def to_dict(self) -> dict[str, Any]:
        """What `plotrec eval --json` writes. An undefined figure is None."""
        means, spreads, groups, intervals = self.table(), self.spread(), self.by_group(), self.intervals()
        lists = self.lists_by_group()
        models = {
            label: _defined(means.loc[label])
            | {
                "spread": _defined(spreads.loc[label]),
                "intervals": {r.metric: [r.low, r.high] for r in intervals[intervals["model"] == label].itertuples()},
                "rmse_by_group": _defined(groups.loc[label]) if label in groups.index else {},
                "lists_by_group": _defined(lists.loc[label]) if label in lists.index else {},
                "settings": self.settings[label],
                "folds": list(map(_defined, folds)),
            }
            for label, folds in self.scores.items()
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
            "comparisons": self._inferences[1],
            "failures": {label: str(error) for label, error in self.failures.items()},
            "variants": self.variants,
            "notes": self.notes,
            "versions": self.versions,
        }

    def __repr__(self) -> str:
        return self.table().round(4).to_string()


def _means(by_model: dict[str, dict[int, dict[str, float]]]) -> pd.DataFrame:
    means = {label: pd.DataFrame(folds.values()).mean() for label, folds in by_model.items()}
    columns = {label: mean for label, mean in means.items() if mean.any()}
    return pd.concat(columns, axis="columns") if columns else pd.DataFrame()


def _defined(figures: Any) -> dict[str, Any]:
    return {name: None if np.isnan(value) else float(value) for name, value in figures.items()}
