"""Why a prediction is what it is."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plotrec.fitted import Fitted, at
from plotrec.models.factors import Vectors
from plotrec.models.nmf_scorer import NmfFoldIn, NmfScorer
from plotrec.queries.newcomers import reader_of

_SHOWN = 5
_MOST_PHRASES = 60
_PHRASE = re.compile(r"[^\s,.;:!?()\"，。；！？]+(?: [^\s,.;:!?()\"，。；！？]+){0,7}")  # noqa: RUF001


@dataclass(frozen=True, repr=False)
class Explanation:
    prediction: float
    parts: pd.DataFrame
    """part and value. The values add up to the prediction."""
    ratings: pd.DataFrame
    """item, title, rating and effect: the user's own ratings that move this prediction most."""
    phrases: pd.DataFrame
    """phrase and effect: how much lower the rating from the text alone would be without it."""

    def to_frame(self) -> pd.DataFrame:
        """All three tables as one: kind, item, text, rating and value."""
        tables = {
            "part": self.parts.rename(columns={"part": "text"}),
            "rating": self.ratings.rename(columns={"title": "text", "effect": "value"}),
            "phrase": self.phrases.rename(columns={"phrase": "text", "effect": "value"}),
        }
        rows = pd.concat([table.assign(kind=kind) for kind, table in tables.items() if len(table)], ignore_index=True)
        return rows.reindex(columns=["kind", "item", "text", "rating", "value"])

    def __repr__(self) -> str:
        return f"Prediction: {self.prediction:.2f}\n{self.to_frame().round(3).to_string(index=False, na_rep='')}"


def explain(model: Fitted, user: int, item: int, with_phrases: bool) -> Explanation:
    pair, biases, scorer = (np.array([user]), np.array([item])), model.biases, model.scorer
    prediction, raw = float(model.stars(*pair)[0]), float(model.unclipped(*pair)[0])
    parts = {
        "average rating": biases.mean,
        "this user's generosity": float(at(biases.users, pair[0])[0]),
        "this item's appeal to all": float(biases.items[item]),
    }
    ratings, neighbours = own_ratings(model, user, item)
    if model.is_scored(*pair)[0]:
        parts["fit with this user's tastes"] = raw - sum(parts.values()) - neighbours
    if neighbours:
        parts["their ratings of very similar items"] = neighbours
    if prediction != raw:
        parts["kept within the scale"] = prediction - raw

    phrases, items = pd.DataFrame({"phrase": [], "effect": []}), model.items
    if with_phrases and isinstance(scorer, NmfScorer) and items.plots[item] and reader_of(model).reads_plots:
        phrases = telling_phrases(model, items.plots[item], items.genres[item], float(items.years[item]), user)
    return Explanation(prediction, pd.DataFrame({"part": list(parts), "value": list(parts.values())}), ratings, phrases)


def own_ratings(model: Fitted, user: int, item: int) -> tuple[pd.DataFrame, float]:
    """The user's ratings that count most, and the sum of what all of them add as the item's neighbours."""
    scorer, history = model.scorer, model.users.history
    span = history.span(user) if model.knows(np.array([user]))[0] and isinstance(scorer, NmfScorer) else slice(0)
    items, stars = history.items[span], model.users.stars(span)
    by_factors = as_neighbour = np.zeros(len(items), np.float32)
    if len(items) and isinstance(scorer, NmfScorer) and isinstance(model.fold_in, NmfFoldIn):
        by_factors, as_neighbour = model.fold_in.influences(scorer, user, stars, item)
    effects = by_factors + as_neighbour
    most = np.argsort(-np.abs(effects), kind="stable")[:_SHOWN]
    names = {"item": model.items.ids.at(items[most]), "title": model.items.title_array[items[most]]}
    return pd.DataFrame({**names, "rating": stars[most], "effect": effects[most]}), float(as_neighbour.sum())


def telling_phrases(model: Fitted, plot: str, genres: str, year: float, user: int) -> pd.DataFrame:
    """Leave each phrase out in turn. For a user whom the model does not know, the whole audience judges."""
    reader, scorer = reader_of(model, needs_plots=True), model.scorer
    assert isinstance(scorer, NmfScorer)
    found = list(dict.fromkeys(_PHRASE.findall(plot)))[:_MOST_PHRASES]
    texts = [plot, *(re.sub(rf"(?<!\w){re.escape(phrase)}(?!\w)", " ", plot) for phrase in found)]
    judges = [user] if model.knows(np.array([user]))[0] else model.users.counts >= min(1, model.users.counts.max())
    head = scorer.head.factors.users
    reading = reader.read(texts, [genres] * len(texts), np.full(len(texts), year))
    stars = reader.ratings(reading, Vectors(head.bias[judges], head.centred[judges]))
    effects = np.where(reading.known_words[1:] < reading.known_words[0], stars[0] - stars[1:], 0)
    most = [n for n in np.argsort(-np.abs(effects), kind="stable")[:_SHOWN] if effects[n]]
    return pd.DataFrame({"phrase": [found[n] for n in most], "effect": effects[most]})
