"""Scores each user's top ten, taken from the whole catalogue less what they rated in training."""

import numpy as np
from numpy.typing import NDArray

from corpora.dataset import Ratings
from corpora.ids import ABSENT
from plotrec.fitted import Fitted
from plotrec.queries.lists import best_items

AT = 10
_DISCOUNTS = 1 / np.log2(np.arange(AT) + 2)


def list_metrics(model: Fitted, test: Ratings, relevant: float, among: NDArray[np.bool_] | None) -> dict[str, float]:
    """Means over the users who have a relevant test rating."""
    liked = test.take((test.values >= relevant) & (test.users != ABSENT))
    users, wanted = np.unique(liked.users, return_counts=True)
    if not len(users):
        return {}
    items = best_items(model, users, AT, among).items
    is_listed = items != ABSENT
    hits = np.isin(users[:, None].astype(np.int64) << 32 | items, liked.pairs) & is_listed
    familiarity = (model.items.counts[items[is_listed]] + 1) / (len(model.users) + 1)
    return {
        "precision_at_10": float(hits.sum(axis=1).mean() / AT),
        "recall_at_10": float((hits.sum(axis=1) / wanted).mean()),
        "ndcg": float((hits @ _DISCOUNTS[: hits.shape[1]] / np.cumsum(_DISCOUNTS)[np.minimum(wanted, AT) - 1]).mean()),
        "hit_rate": float(hits.any(axis=1).mean()),
        "coverage": len(np.unique(items[is_listed])) / (len(model.items) if among is None else int(among.sum())),
        "novelty": float(-np.log2(familiarity).mean()),
    }
