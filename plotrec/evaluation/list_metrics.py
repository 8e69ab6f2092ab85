"""Scores each user's top ten."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from corpora.events import Events
from corpora.ids import ABSENT
from plotrec.ranking.pipeline import best_items, score_items
from plotrec.recommender.recommender import Recommender

AT = 10
_DISCOUNTS = 1 / np.log2(np.arange(AT) + 2)


@dataclass(frozen=True)
class ListScores:
    users: NDArray[np.int32]
    ndcgs: NDArray[np.float64]
    """One for each of `users`."""
    means: dict[str, float]


def score_lists(
    model: Recommender, test: Events, relevant: float, among: NDArray[np.bool_] | None
) -> ListScores | None:
    """Lists from the whole catalogue, or from `among`, for the users who have a relevant test rating.

    An item that the user had already seen cannot be listed, so a repeat of it is not asked for.
    """
    liked, log = test.take((test.values >= relevant) & (test.users != ABSENT)), model.users.log
    liked = liked.take(~np.isin(liked.pairs, log.owners << 32 | log.items))
    users, wanted = np.unique(liked.users, return_counts=True)
    if not len(users):
        return None
    items = best_items(model, model.ranker, users, AT, among).items
    is_listed = items != ABSENT
    hits = np.isin(users[:, None].astype(np.int64) << 32 | items, liked.pairs) & is_listed
    ndcgs = hits @ _DISCOUNTS[: hits.shape[1]] / np.cumsum(_DISCOUNTS)[np.minimum(wanted, AT) - 1]
    familiarity = (model.items.counts[items[is_listed]] + 1) / (len(model.users) + 1)
    means = {
        "precision_at_10": hits.sum(axis=1).mean() / AT,
        "recall_at_10": (hits.sum(axis=1) / wanted).mean(),
        "ndcg": ndcgs.mean(),
        "hit_rate": hits.any(axis=1).mean(),
        "coverage": len(np.unique(items[is_listed])) / (model.items.is_listed if among is None else among).sum(),
        "novelty": -np.log2(familiarity).sum() / max(1, len(familiarity)),
    }
    return ListScores(users, ndcgs, {name: float(mean) for name, mean in means.items()})


def score_among_negatives(model: Recommender, test: Events, negatives: NDArray[np.int32]) -> ListScores:
    """Each test item, whatever its rating, ranked among its sampled negatives. A tie counts against it."""
    scores = score_items(model, model.ranker, test.users, np.column_stack([test.items, negatives.clip(0)]))
    places = ((scores[:, 1:] >= scores[:, :1]) & (negatives != ABSENT)).sum(axis=1)
    ndcgs = np.where(places < AT, 1 / np.log2(places + 2), 0)
    return ListScores(test.users, ndcgs, {"ndcg": float(ndcgs.mean()), "hit_rate": float((places < AT).mean())})
