"""What a list can be ordered by. Each signal here has a row for each user of the query and a column for every item."""

import numpy as np

from plotrec.core.arrays import Floats, at
from plotrec.models.protocols import RanksForAnyone
from plotrec.ranking.query import Query


def popularity(query: Query) -> Floats:
    """The share of the training users who liked the item."""
    model = query.model
    likes = model.scorer.for_anyone() if isinstance(model.scorer, RanksForAnyone) else model.items.likes
    shares = (likes / model.info["data"]["users"]).astype(np.float32)
    return np.broadcast_to(shares, (len(query), len(shares)))


def model_score(query: Query) -> Floats:
    """The scorer's own, with the plain biases where it knows nothing. A ranker puts unrated items last."""
    model, biases = query.model, query.model.biases
    if not model.knows(query.users).all():
        return biases.items + np.float32(biases.mean) + at(biases.users, query.users)[:, None]
    scores = model.scorer.score_all(query.users)
    if not model.kind.scores_new_items:
        is_new = model.items.counts == 0
        plain = biases.items[is_new] + np.float32(biases.mean) + biases.users[query.users, None]
        scores[:, is_new] = plain if model.predicts_ratings else scores.min(axis=1, keepdims=True) - 1
    return scores
