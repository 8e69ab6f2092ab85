"""Why an item is in a user's list: which of their events it would sink without."""

from dataclasses import replace

import numpy as np

from corpora.ids import ABSENT
from plotrec.core.arrays import Floats, Positions
from plotrec.core.history import is_liked
from plotrec.models.predictor import Predictor
from plotrec.ranking.profiles import Profiles
from plotrec.ranking.query import Query
from plotrec.ranking.two_stage import TwoStageRanker

_ITEMS_AT_ONCE = 10
_TRIED_AN_ITEM = 3
_NOTABLE = 0.05
_POPULAR_SHARE = 0.05


def causes(model: Predictor, ranker: TwoStageRanker, user: int, items: Positions) -> tuple[Positions, Floats]:
    """Items of the user's history, and for each a row of effects on `items`.

    An effect is how much the log of the item's score falls when the list is made again without those events.
    """
    query = Query.of(model, np.array([user]))
    if not len(query.history.items):
        return np.zeros(0, int), np.zeros((0, len(items)), np.float32)
    tried = Profiles(ranker.sources, query.history).likely_causes(items, max(_TRIED_AN_ITEM, 24 // len(items)))
    if len(new := items[ranker.sources.is_unused[items]]):
        tried = np.union1d(tried, ranker.new_items.likely_causes(new, query.history.items, _TRIED_AN_ITEM))
    copies = query.history.select(np.zeros(len(tried) + 1, int))
    variants = copies.where(copies.items != np.append(ABSENT, tried)[copies.owners])
    profiles, page = Profiles(ranker.sources, variants), ranker.usual_page(query)[0]
    candidates = np.tile(np.append(items, page[~np.isin(page, items)]), (len(variants), 1))
    is_new = ranker.sources.is_unused[items]
    shares, _ = ranker.log_shares(
        profiles.signals(candidates), np.where(ranker.sources.is_unused[candidates], ABSENT, candidates)
    )
    shares = shares[:, : len(items)]
    if is_new.any():
        only = replace(ranker.new_items, ties=ranker.new_items.ties.of(ranker.new_items.columns(new)))
        shares[:, is_new] = only.log_shares(profiles, model.items)
    return tried, shares[0] - shares[1:]


def strongest(model: Predictor, user: int, tried: Positions, effects: Floats) -> Positions:
    """For each column of `effects`, the item that does most for it, or `ABSENT` if none does much.

    A dislike lifts all that it does not push away, which is no reason for any one item.
    """
    rated = model.users.ratings_of(user)
    effects = effects * ~np.isin(tried, rated.items[~is_liked(rated, model.scale)])[:, None]
    return np.append(ABSENT, tried)[np.vstack([np.full(effects.shape[1], _NOTABLE), effects]).argmax(axis=0)]


def because(model: Predictor, ranker: TwoStageRanker, user: int, items: Positions) -> Positions:
    parts = np.array_split(items, -(-len(items) // _ITEMS_AT_ONCE))
    return np.concatenate([strongest(model, user, *causes(model, ranker, user, part)) for part in parts])


def in_words(model: Predictor, ranker: TwoStageRanker, items: Positions, strongest: Positions) -> list[str]:
    catalogue, sources = model.items, ranker.sources
    is_popular = np.isin(items, sources.counts.popular[: max(_ITEMS_AT_ONCE, int(_POPULAR_SHARE * len(catalogue)))])
    of_late = " of late" * (sources.settings.goal == "future" and sources.settings.horizon > 0)

    def words(item: int, cause: int, is_popular: bool) -> str:
        if cause != ABSENT:
            return f"Because of {catalogue.titles[cause] or f'item {catalogue.names[cause]}'}"
        if sources.is_unused[item]:
            return f"Nobody has {'rated' if sources.scale else 'used'} it yet"
        is_widely_liked = sources.scale and 2 * catalogue.likes[item] > catalogue.counts[item]
        return (("Widely liked" if is_widely_liked else "Popular") + of_late) if is_popular else ""

    return list(map(words, items, strongest, is_popular, strict=True))
