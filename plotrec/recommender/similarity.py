"""Items like an item or a plot, users like a user, and what those users liked."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from corpora.errors import InputError
from plotrec.core.arrays import Floats, Positions
from plotrec.core.linalg import centre_of, unit_rows
from plotrec.models.predictor import Predictor
from plotrec.models.protocols import HasVectors, ReadsItems
from plotrec.recommender.new_items import described


@dataclass(frozen=True)
class SimilaritySettings:
    shrinkage: float = 3.0
    """In ratings: the factors of a rarely rated item are mostly its prior."""
    nearest_users: int = 50
    """How many of them vote on what similar users liked."""


def vectors_of(model: Predictor) -> tuple[Floats, Floats]:
    if not (isinstance(model.scorer, HasVectors) and model.scorer.vectors()[1].shape[1]):
        raise model.cannot("give vectors for users and items")
    return model.scorer.vectors()


def like_item(model: Predictor, item: int, n: int, settings: SimilaritySettings) -> pd.DataFrame:
    """By the tastes that the items appeal to. An item without ratings is compared by its plot."""
    items = model.items
    is_cold = isinstance(model.scorer, ReadsItems) and model.scorer.is_cold[item]
    scores = model.reader().resemblance(items.table(np.array([item]))) if is_cold and model.reads_plots else None
    if scores is None:
        units = model.once("item directions", lambda: _units(vectors_of(model)[1], items.counts))
        scores = units @ units[item] * (items.counts / (items.counts + settings.shrinkage))
    scores[item] = -np.inf
    return _items(model, scores, n)


def like_plot(model: Predictor, plot: str, n: int) -> pd.DataFrame:
    scores = model.reader(needs_plots=True).resemblance(described(plot))
    if scores is None:
        raise InputError("The plot has no word that the model knows, so nothing resembles it. Describe the story.")
    return _items(model, scores, n)


def like_user(model: Predictor, user: int, n: int) -> pd.DataFrame:
    scores = _user_similarities(model, user)
    best = _best(scores, n)
    return pd.DataFrame(
        {"rank": np.arange(len(best)) + 1, "user": model.users.ids.at(best), "similarity": scores[best]}
    )


def liked_by_similar_users(model: Predictor, user: int, n: int, settings: SimilaritySettings) -> pd.DataFrame:
    """What the user has not rated, by the share of their most similar users who liked it."""
    similarities = _user_similarities(model, user)
    nearest = _best(similarities, settings.nearest_users)
    theirs, weights = model.users.log.select(nearest).latest_ratings(), similarities[nearest].clip(1e-6)
    votes = weights[theirs.owners] * (theirs.values >= model.scale.relevant)
    shares = np.bincount(theirs.items, votes, len(model.items)) / (weights.sum() or 1)
    shares[model.users.log.items[model.users.log.span(user)]] = 0
    return _items(model, np.where(shares > 0, shares, -np.inf), n).rename(columns={"similarity": "share"})


def _user_similarities(model: Predictor, user: int) -> Floats:
    counts = model.users.counts
    units = model.once("user directions", lambda: _units(vectors_of(model)[0], counts > 0))
    scores = np.where(counts > 0, units @ units[user], -np.inf)
    scores[user] = -np.inf
    return scores


def _units(vectors: Floats, weights: np.ndarray) -> Floats:
    return unit_rows(vectors - centre_of(vectors, weights))


def _best(scores: Floats, n: int) -> Positions:
    if n < 1:
        raise InputError("n must be 1 or more.")
    best = np.argsort(-scores, kind="stable")[:n]
    return best[scores[best] > -np.inf]


def _items(model: Predictor, scores: Floats, n: int) -> pd.DataFrame:
    best, items = _best(np.where(model.items.is_listed, scores, -np.inf), n), model.items
    columns = {"item": items.ids.at(best), "title": items.title_array[best], "similarity": scores[best]}
    return pd.DataFrame({"rank": np.arange(len(best)) + 1, **columns})
