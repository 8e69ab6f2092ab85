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


def first_open(order: Positions, is_open: Mask, count: int) -> Positions:
    """Each user's first `count` open items in this order. Only for those who need it is more of the order looked at."""
    found, users, reach = np.full((len(is_open), count), ABSENT), np.arange(len(is_open)), 3 * count
    while len(users):
        items = order[:reach]
        found[users] = first_of_each(
            np.where(is_open.ravel().take(users[:, None] * len(order) + items), items, ABSENT), count
        )
        users, reach = users[(found[users, -1] == ABSENT) & (reach < len(order))], 4 * reach
    return found


def first_of_each(items: Positions, count: int) -> Positions:
    """Each row's first `count` that are not `ABSENT`, and then `ABSENT`."""
    is_real, firsts = items != ABSENT, np.full((len(items), count), ABSENT)
    is_real &= (places := is_real.cumsum(axis=1, dtype=np.int32)) <= count
    firsts[np.arange(count) < places[:, -1:]] = items[is_real]
    return firsts
