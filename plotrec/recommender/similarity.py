"""Items like an item or a plot, users like a user, and what those users liked."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from corpora.errors import InputError
from plotrec.core.arrays import Floats, Mask, Positions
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


def like_item(model: Predictor, item: int, n: int, allowed: Mask | None, settings: SimilaritySettings) -> pd.DataFrame:
    """By the tastes that the items appeal to. If it has no ratings, or none of those allowed has, by their content."""
    items, is_cold = model.items, isinstance(model.scorer, ReadsItems) and model.scorer.is_cold
    among_cold = allowed is not None and not items.counts[allowed].any()
    by_content = is_cold is not False and (among_cold or is_cold[item])
    if not by_content or not (scores := model.reader().resemblance(np.array([item]))[0]).any():
        units = model.once("item directions", lambda: _units(vectors_of(model)[1], items.counts))
        scores = units @ units[item] * (items.counts / (items.counts + settings.shrinkage))
    scores[item] = -np.inf
    return _items(model, scores, n, allowed)


def like_plot(model: Predictor, plot: str, n: int, allowed: Mask | None) -> pd.DataFrame:
    if not (reader := model.reader()).reads_text:
        raise model.cannot("read a plot: train mkcnn-nmf, with plots")
    if (scores := reader.search(described(plot))) is None:
        raise InputError("The plot has no word that the model knows, so nothing resembles it. Describe the story.")
    return _items(model, scores, n, allowed)


def like_user(model: Predictor, user: int, n: int) -> pd.DataFrame:
    scores = _user_similarities(model, user)
    best = _best(scores, n)
    return pd.DataFrame(
        {"rank": np.arange(len(best)) + 1, "user": model.users.ids.at(best), "similarity": scores[best]}
    )


def liked_by_similar_users(
    model: Predictor, user: int, n: int, allowed: Mask | None, settings: SimilaritySettings
) -> pd.DataFrame:
    """What the user has not rated, by the share of their most similar users who liked it."""
    similarities = _user_similarities(model, user)
    nearest = _best(similarities, settings.nearest_users)
    theirs, weights = model.users.log.select(nearest).latest_ratings(), similarities[nearest].clip(1e-6)
    votes = weights[theirs.owners] * (theirs.values >= model.scale.relevant)
    shares = np.bincount(theirs.items, votes, len(model.items)) / (weights.sum() or 1)
    shares[model.users.log.items[model.users.log.span(user)]] = 0
    return _items(model, np.where(shares > 0, shares, -np.inf), n, allowed).rename(columns={"similarity": "share"})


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


def _items(model: Predictor, scores: Floats, n: int, allowed: Mask | None) -> pd.DataFrame:
    best, items = (
        _best(np.where(model.items.is_listed if allowed is None else allowed, scores, -np.inf), n),
        model.items,
    )
    columns = {"item": items.ids.at(best), "title": items.title_array[best], "similarity": scores[best]}
    return pd.DataFrame({"rank": np.arange(len(best)) + 1, **columns})
