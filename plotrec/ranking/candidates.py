"""The first stage: from a quick score of every item to the few that are worth a closer look."""

import numpy as np

from corpora.ids import ABSENT
from plotrec.core.arrays import Floats, Mask, Positions, largest_columns
from plotrec.core.catalogue import Items
from plotrec.ranking.query import Query


def top_candidates(query: Query, scores: Floats, count: int) -> Positions:
    """Each user's `count` best items of those that are open to them, most popular first, and then `ABSENT`.

    `scores` has a column for every item. A tie at the edge falls to the more popular item.
    """
    items = query.model.items
    scores = np.where(query.allowed, scores, -np.inf)
    scores[query.barred.owners, query.barred.items] = -np.inf
    count, rows = min(count, len(items)), np.arange(len(query))[:, None]
    best = largest_columns(scores, count)
    edges = scores[rows, best[:, :1]]
    for row in np.flatnonzero((edges[:, 0] > -np.inf) & (np.count_nonzero(scores >= edges, axis=1) > count)):
        ordered = scores[row, items.by_popularity]
        above, level = np.flatnonzero(ordered > edges[row]), np.flatnonzero(ordered == edges[row])
        best[row] = items.by_popularity[np.append(above, level[: count - len(above)])]
    return by_popularity(items, np.where(scores[rows, best] > -np.inf, best, ABSENT))


def by_popularity(items: Items, candidates: Positions) -> Positions:
    """Each row with its most popular item first, and `ABSENT` last."""
    places = np.sort(np.where(candidates == ABSENT, len(items), items.popularity_rank[candidates]), axis=1)
    return np.where(places < len(items), items.by_popularity.take(places, mode="clip"), ABSENT)


def best_open(scores: Floats, items: Positions, is_open: Mask, count: int) -> Positions:
    """For each row of `scores`, whose columns are `items`, the open ones of the highest positive scores."""
    scores, count = scores * is_open.take(items, axis=1), min(count, len(items))
    best = largest_columns(scores, count)
    return np.where(scores[np.arange(len(scores))[:, None], best] > 0, items[best], ABSENT)
