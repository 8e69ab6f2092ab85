"""Brings a model up to date with its users' changed histories."""

from dataclasses import replace
from typing import Any

import numpy as np

from corpora.ids import ABSENT
from corpora.shares import Shares
from plotrec.core.arrays import Mask, Positions, replacing
from plotrec.core.catalogue import Users
from plotrec.core.history import History
from plotrec.core.runtime import one_blas_thread
from plotrec.models.predictor import Predictor
from plotrec.models.protocols import Change, Updates
from plotrec.ranking.two_stage import TwoStageRanker
from plotrec.solvers.biases import fit_biases

RATINGS_A_CHANGE = 10
"""An item's factors are fitted again once one in so many of its ratings has changed. Until then, its bias moves."""


def with_logs[M: Predictor](model: M, names: list[str], users: Positions, logs: History, fewest_ratings: int = 0) -> M:
    """`users`, old or new, get the rows of `logs`. An item with under `fewest_ratings` is fitted again in any case."""
    old, scorer = model.users, model.scorer
    assert isinstance(scorer, Updates)
    before = old.log.select(np.where(users < len(old), users, ABSENT)).latest_ratings()
    after = logs.latest_ratings()
    everyone = Users(names, old.log.replacing(users, logs)[0], replacing(old.counts, users, after.counts))
    items = model.items.recounted(everyone.rated, model.scale.relevant)
    unlearned = items.unlearned + np.bincount(_changed_items(before, after), minlength=len(items))
    due = (items.counts > 0) & ((RATINGS_A_CHANGE * unlearned >= items.counts) | (items.counts < fewest_ratings))
    items = replace(items, unlearned=(unlearned * ~due).astype(np.int32))
    with one_blas_thread():
        learned: Any = scorer.learning(Change(users, before, everyone.rated, items, due))
    return replace(model, scorer=learned, users=everyone, items=items, prepared={})


def _changed_items(before: History, after: History) -> Positions:
    """An entry for each rating that has come, changed or gone."""
    is_same = np.append(before.values, np.nan)[before.find(after)] == after.values
    return np.append(after.items[~is_same], before.items[after.find(before) == ABSENT])


def finished[M: Predictor](
    model: M, ranker: TwoStageRanker | None, kept_users: Mask | None, has_same_items: bool
) -> tuple[M, TwoStageRanker | None]:
    """With its summary, its plain biases and its lists made again from the log."""
    users, items, rated = model.users, model.items, model.users.rated
    biases = fit_biases(Shares.of(rated.to_events()), (len(users), len(items)))
    if model.predicts_ratings:
        biases = biases.with_unrated(np.flatnonzero(items.counts == 0), model.scorer.predict, users.counts)
    counts = {
        "users": np.count_nonzero(users.counts), "items": len(items), "rated_items": np.count_nonzero(items.counts),
        "ratings": len(rated.items), "events": len(users.log.items), "unrated_events": np.isnan(users.log.values).sum(),
    }  # fmt: skip
    data = model.info["data"] | {name: int(count) for name, count in counts.items()} | {"fingerprint": ""}
    model = replace(model, info=model.info | {"data": data}, biases=biases, prepared={})
    if not ranker:
        return model, None
    from plotrec.ranking.fitting import refitted

    with one_blas_thread():
        return model, refitted(ranker, model, kept_users, has_same_items)
