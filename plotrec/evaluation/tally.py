"""Reduces one model's outcomes, fold by fold, to all that the results need. The predictions can then be dropped."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from corpora.scale import Scale
from plotrec.core.arrays import Mask, Reals, at
from plotrec.evaluation.metrics import Thresholds, rating_metrics
from plotrec.evaluation.splits import ITEM_SPLITS, Fold
from plotrec.evaluation.tasks import Outcome, Plan

BINS = 100
LIST_METRICS = ("precision_at_10", "recall_at_10", "ndcg", "hit_rate", "coverage", "novelty")
ITEM_GROUPS = ("0", "1 to 5", "6 to 20", "over 20")
USER_GROUPS = ("known users", "unseen users")


@dataclass(frozen=True)
class FoldFacts:
    """For each test row: its groups by the item's and the user's training ratings, and its unit for resampling."""

    item_groups: NDArray[np.int8]
    user_groups: NDArray[np.int8]
    units: NDArray[np.int32]
    is_known: Mask
    """For each user of the data: whether training has events of theirs."""
    sizes: dict[str, int]

    @classmethod
    def of(cls, plan: Plan, fold: Fold) -> FoldFacts:
        train, test = plan.data.take(fold.is_training), fold.test
        items = np.searchsorted([0, 5, 20], at(train.item_counts, test.items)).astype(np.int8)
        users = (at(train.user_counts, test.users) == 0).astype(np.int8)
        sizes = {
            "train": len(train.ratings),
            "test": len(test),
            "test_with_unseen_user": int(users.sum(dtype=int)),
            "test_with_unseen_item": int(np.count_nonzero(items == 0)),
        }
        units = (test.items if plan.split in ITEM_SPLITS else test.users) + 1
        return cls(items, users, units, np.bincount(train.events.users, minlength=train.shape[0]) > 0, sizes)


@dataclass
class Tally:
    folds: dict[int, dict[str, float]] = field(default_factory=dict)
    influences: dict[str, dict[int, Reals]] = field(default_factory=lambda: defaultdict(dict))
    """By metric and then by fold: each unit's."""
    groups: Reals = field(default_factory=lambda: np.zeros((2, len(ITEM_GROUPS) + len(USER_GROUPS))))
    """Rows and squared error."""
    list_groups: Reals = field(default_factory=lambda: np.zeros((3, len(USER_GROUPS))))
    """Lists, their NDCG, and how many are fallbacks."""
    bins: Reals = field(default_factory=lambda: np.zeros((4, BINS)))
    """By prediction: rows, relevant rows, the sum of predictions and the sum of ratings."""
    kernel_weights: dict[int, dict[str, float]] = field(default_factory=dict)
    kernel_gains: dict[int, dict[str, float]] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)
    curves: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    text_seconds: float = 0.0

    def add(
        self, plan: Plan, number: int, facts: FoldFacts, outcome: Outcome, thresholds: Thresholds, scale: Scale
    ) -> None:
        figures, size, truth = dict[str, float](), max(plan.data.shape) + 1, plan.folds[number].test.values
        if (predictions := outcome.predictions) is not None:
            figures, pulls = rating_metrics(truth, predictions, thresholds)
            for metric, pull in pulls.items():
                self.influences[metric][number] = np.bincount(facts.units, pull, size).astype(float)
            squares = np.square(predictions.astype(float) - truth)
            for groups in (facts.item_groups, facts.user_groups + len(ITEM_GROUPS)):
                self.groups += [np.bincount(groups, values, self.groups.shape[1]) for values in (None, squares)]
            bins = ((predictions - scale.low) * (BINS / (scale.high - scale.low or 1))).astype(int).clip(0, BINS - 1)
            self.bins += [
                np.bincount(bins, values, BINS) for values in (None, truth >= thresholds.relevant, predictions, truth)
            ]
        if lists := outcome.lists:
            figures |= dict(sorted(lists.means.items(), key=lambda pair: LIST_METRICS.index(pair[0])))
            pull = (lists.ndcgs - lists.ndcgs.mean()) / len(lists.ndcgs)
            by_item = np.zeros(0) if lists.item_influences is None else lists.item_influences
            self.influences["ndcg"][number] = np.append(np.bincount(lists.users, pull, size), by_item)
            is_unseen = ~facts.is_known[lists.users]
            self.list_groups += [np.bincount(is_unseen, values, 2) for values in (None, lists.ndcgs, lists.is_fallback)]
        self.folds[number] = figures | {"fit_seconds": outcome.fit_seconds}
        self.kernel_weights[number] = dict(zip(outcome.kernel_names, outcome.kernel_weights.tolist(), strict=True))
        self.kernel_gains[number] = dict(zip(outcome.kernel_names, outcome.kernel_gains.tolist(), strict=True))
        self.notes.update(outcome.notes)
        self.curves = outcome.curves if number == 0 else self.curves
        self.text_seconds += outcome.text_seconds
