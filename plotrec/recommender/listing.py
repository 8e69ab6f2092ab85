"""Lists as users get them: a row for each place, with its ids, title, prediction and reason."""

from typing import Any

import numpy as np

from corpora.ids import ABSENT
from plotrec.core.arrays import Positions
from plotrec.models.predictor import BASES, NEW_USER, Predictor
from plotrec.ranking.constraints import Filter
from plotrec.ranking.groups import SOURCE_LENGTH, grouped
from plotrec.ranking.pipeline import best_items
from plotrec.ranking.reasons import because, in_words
from plotrec.ranking.two_stage import TwoStageRanker

Columns = dict[str, np.ndarray]


def columns(
    model: Predictor,
    ranker: TwoStageRanker | None,
    names: np.ndarray,
    users: Positions,
    n: int,
    is_visitor: bool,
    /,
    *,
    by: str = "auto",
    groups: int | None = None,
    max_per_series: int | None = None,
    allow_seen: bool = False,
    new_share: float = 0.0,
    reasons: bool = False,
    **filters: Any,
) -> Columns:
    allowed, length = Filter(**filters).allowed(model.items), n if groups is None else SOURCE_LENGTH
    lists = best_items(model, ranker, users, length, allowed, by, max_per_series, allow_seen, new_share)
    if groups is not None:
        lists, labels = grouped(model, users, lists, groups, allowed, max_per_series)
    rows, ranks = places = np.nonzero(lists.items != ABSENT)
    askers, items, scores = users[rows], lists.items[places], lists.scores[places]
    found = {
        "user": names[rows],
        "rank": ranks + 1,
        "item": model.items.ids.at(items),
        "title": model.items.title_array[items],
        "score": scores,
        "prediction": model.estimate(askers, items) if model.predicts_ratings else np.full(len(items), np.nan, "f4"),
        "basis": BASES[np.full(len(items), NEW_USER) if is_visitor else model.basis(askers, items)],
    }
    if groups is not None:
        found["group"] = labels[places]
    return found | (_reasons(model, ranker if by == "auto" else None, askers, items, scores) if reasons else {})


def _reasons(
    model: Predictor, ranker: TwoStageRanker | None, users: Positions, items: Positions, scores: np.ndarray
) -> Columns:
    """An item that only fills a group has no score, and so no reason. Nor has a list that no ranker made."""
    causes, words = np.full(len(items), ABSENT), np.full(len(items), "", object)
    if ranker:
        for user in np.unique(users[~np.isnan(scores)]):
            rows = np.flatnonzero((users == user) & ~np.isnan(scores))
            causes[rows] = because(model, ranker, user, items[rows])
            words[rows] = in_words(model, ranker, items[rows], causes[rows])
    return {"because": np.where(causes == ABSENT, "", model.items.ids.at(causes)), "reason": words}
