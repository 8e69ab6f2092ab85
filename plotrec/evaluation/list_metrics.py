"""Scores each user's top ten."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpora.events import Events
from corpora.ids import ABSENT
from plotrec.core.arrays import Mask, Positions
from plotrec.models.protocols import RanksForAnyone
from plotrec.ranking.pipeline import best_items, has_own_list, score_items
from plotrec.recommender.recommender import Recommender

AT = 10
_DISCOUNTS = 1 / np.log2(np.arange(AT) + 2)


@dataclass(frozen=True)
class ListScores:
    users: NDArray[np.int32]
    ndcgs: NDArray[np.float64]
    """One for each of `users`."""
    is_fallback: NDArray[np.bool_]
    """Likewise: whether the model had nothing to go by, so that the list is of the most liked items."""
    means: dict[str, float]
    item_influences: NDArray[np.float64] | None = None
    """If the lists are among held-out items: how much the mean NDCG would fall without each item."""


def score_lists(
    model: Recommender, test: Events, relevant: float, among: NDArray[np.bool_] | None
) -> ListScores | None:
    """Lists from the whole catalogue, or from `among`, for the users who have a relevant test rating."""
    liked = wanted_events(test, relevant, model.users.log.owners << 32 | model.users.log.items)
    if not len(users := np.unique(liked.users)):
        return None
    if among is not None:  # a catalogue often has its hits first, which would flatter a model that ties them all
        lots = np.random.default_rng(model.info["seed"]).permutation(len(model.items))
        model = replace(model, items=replace(model.items, tie_order=lots), prepared={})
    longer = best_items(model, model.ranker, users, AT + (among is not None), among).items
    longer = np.pad(longer, ((0, 0), (0, AT + 1 - longer.shape[1])), constant_values=ABSENT)
    items, is_hit = longer[:, :AT], hits_of(longer, liked)
    is_listed, each = items != ABSENT, accuracies(is_hit, liked)
    familiarity = (model.items.counts[items[is_listed]] + 1) / (len(model.users) + 1)
    means = {name: values.mean() for name, values in each.items()} | {
        "coverage": len(np.unique(items[is_listed])) / (model.items.is_listed if among is None else among).sum(),
        "novelty": -np.log2(familiarity).sum() / max(1, len(familiarity)),
    }
    influences = None
    if among is not None:
        influences = item_influences(longer, is_hit, liked, among)
        del means["novelty"]  # no held-out item has a rating, so every model's would be the same
    figures = {name: float(mean) for name, mean in means.items()}
    return ListScores(users, each["ndcg"], _is_fallback(model, users), figures, influences)


def wanted_events(test: Events, relevant: float, seen_pairs: NDArray[np.int64]) -> Events:
    """An item that the user had already seen cannot be listed, so a repeat of it is not asked for."""
    liked = test.take((test.values >= relevant) & (test.users != ABSENT))
    return liked.take(~np.isin(liked.pairs, seen_pairs))


def hits_of(lists: Positions, liked: Events) -> Mask:
    """`lists` has a row for each user of `liked`, in the order of their positions."""
    return np.isin(np.unique(liked.users)[:, None].astype(np.int64) << 32 | lists, liked.pairs) & (lists != ABSENT)


def accuracies(is_hit: Mask, liked: Events) -> dict[str, NDArray[np.float64]]:
    """Each user's, by the metric's name."""
    hits, wanted = is_hit[:, :AT], np.unique(liked.users, return_counts=True)[1]
    return {
        "precision_at_10": hits.sum(axis=1) / AT,
        "recall_at_10": hits.sum(axis=1) / wanted,
        "ndcg": hits @ _DISCOUNTS / _ideal(wanted),
        "hit_rate": hits.any(axis=1).astype(float),
    }


def _ideal(wanted: Positions) -> NDArray[np.float64]:
    return np.cumsum(_DISCOUNTS)[wanted.clip(1, AT) - 1]


def _is_fallback(model: Recommender, users: Positions) -> Mask:
    return ~has_own_list(model, model.ranker, users) & (not isinstance(model.scorer, RanksForAnyone))


def item_influences(lists: Positions, is_hit: Mask, liked: Events, among: Mask) -> NDArray[np.float64]:
    """The jackknife over items. Without one, it is no target, and those listed below it move up.

    `lists` and `is_hit` have a row of eleven for each user of `liked`.
    """
    _, rows, wanted = np.unique(liked.users, return_inverse=True, return_counts=True)
    gains = is_hit[:, :AT] @ _DISCOUNTS
    ndcgs = gains / _ideal(wanted)

    def fall(row: Any, gains_left: Any, wanted_left: Any) -> NDArray[np.float64]:
        """A user who has no target left drops out, which is as if they scored the mean."""
        return ndcgs[row] - np.where(wanted_left > 0, gains_left / _ideal(wanted_left), ndcgs.mean())

    as_target = fall(rows, gains[rows], wanted[rows] - 1)
    falls, everyone = np.bincount(liked.items, as_target, len(among)), np.arange(len(wanted))
    for place in range(AT):
        left = wanted - is_hit[:, place]
        as_listed = fall(everyone, np.delete(is_hit, place, axis=1) @ _DISCOUNTS, left) - fall(everyone, gains, left)
        is_real = lists[:, place] != ABSENT
        falls += np.bincount(lists[is_real, place], as_listed[is_real], len(among))
    return np.where(among, falls - falls[among].mean(), 0) / len(wanted)


def score_among_negatives(model: Recommender, test: Events, negatives: NDArray[np.int32]) -> ListScores:
    """Each test item, whatever its rating, ranked among its sampled negatives. A tie counts against it."""
    scores = score_items(model, model.ranker, test.users, np.column_stack([test.items, negatives.clip(0)]))
    places = ((scores[:, 1:] >= scores[:, :1]) & (negatives != ABSENT)).sum(axis=1)
    ndcgs = np.where(places < AT, 1 / np.log2(places + 2), 0)
    means = {"ndcg": float(ndcgs.mean()), "hit_rate": float((places < AT).mean())}
    return ListScores(test.users, ndcgs, _is_fallback(model, test.users), means)
