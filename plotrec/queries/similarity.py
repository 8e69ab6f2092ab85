"""Items like an item or a plot, users like a user, and what those users liked."""

import numpy as np
import pandas as pd

from corpora.errors import InputError
from plotrec.fitted import Fitted
from plotrec.models.base import Floats, HasVectors, Positions
from plotrec.models.neighbours import centre_of, directions
from plotrec.models.nmf_scorer import NmfScorer
from plotrec.queries.newcomers import described, read, reader_of

_DOUBT = 3  # in ratings: the factors of a rarely rated item are mostly its prior
_KINDRED_USERS = 50


def vectors_of(model: Fitted) -> tuple[Floats, Floats]:
    if not (isinstance(model.scorer, HasVectors) and model.scorer.vectors()[1].shape[1]):
        raise model.cannot("give vectors for users and items")
    return model.scorer.vectors()


def like_item(model: Fitted, item: int, n: int) -> pd.DataFrame:
    """By the tastes that the items appeal to. An item without ratings is compared by its plot."""
    items = model.items
    is_new = isinstance(model.scorer, NmfScorer) and not model.scorer.is_rated[item]
    if is_new and items.plots[item] and reader_of(model).reads_plots:
        scores = _resemblance(model, items.plots[item])
    else:
        units = model.once("item directions", lambda: _units(vectors_of(model)[1], items.counts))
        scores = units @ units[item] * (items.counts / (items.counts + _DOUBT))
    scores[item] = -np.inf
    return _items(model, scores, n)


def like_plot(model: Fitted, plot: str, n: int) -> pd.DataFrame:
    return _items(model, _resemblance(model, plot), n)


def _resemblance(model: Fitted, plot: str) -> Floats:
    reader = reader_of(model, needs_plots=True)
    reading = read(model, described(plot))
    if not reading.known_words[0]:
        raise InputError("The plot has no word that the model knows, so nothing resembles it. Describe the story.")
    return reader.resemblance(reading)


def like_user(model: Fitted, user: int, n: int) -> pd.DataFrame:
    scores = _kinship(model, user)
    best = _best(scores, n)
    return pd.DataFrame(
        {"rank": np.arange(len(best)) + 1, "user": model.users.ids.at(best), "similarity": scores[best]}
    )


def liked_by_kindred(model: Fitted, user: int, n: int) -> pd.DataFrame:
    """What the user has not rated, by the share of their most similar users who liked it."""
    kinship, history = _kinship(model, user), model.users.history
    kindred = _best(kinship, _KINDRED_USERS)
    owners, entries = history.entries(kindred)
    weights = kinship[kindred].clip(1e-6)
    votes = weights[owners] * (model.users.stars(entries) >= model.scale.relevant)
    shares = np.bincount(history.items[entries], votes, len(model.items)) / (weights.sum() or 1)
    shares[history.items[history.span(user)]] = 0
    return _items(model, np.where(shares > 0, shares, -np.inf), n).rename(columns={"similarity": "share"})


def _kinship(model: Fitted, user: int) -> Floats:
    counts = model.users.counts
    units = model.once("user directions", lambda: _units(vectors_of(model)[0], counts > 0))
    scores = np.where(counts > 0, units @ units[user], -np.inf)
    scores[user] = -np.inf
    return scores


def _units(vectors: Floats, weights: np.ndarray) -> Floats:
    return directions(vectors - centre_of(vectors, weights))


def _best(scores: Floats, n: int) -> Positions:
    if n < 1:
        raise InputError("n must be 1 or more.")
    best = np.argsort(-scores, kind="stable")[:n]
    return best[scores[best] > -np.inf]


def _items(model: Fitted, scores: Floats, n: int) -> pd.DataFrame:
    best, items = _best(np.where(model.items.is_listed, scores, -np.inf), n), model.items
    columns = {"item": items.ids.at(best), "title": items.title_array[best], "similarity": scores[best]}
    return pd.DataFrame({"rank": np.arange(len(best)) + 1, **columns})
