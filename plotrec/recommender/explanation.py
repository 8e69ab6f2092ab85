"""Why a prediction is what it is."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from corpora.clauses import clauses
from plotrec.core.arrays import at
from plotrec.models.predictor import Predictor
from plotrec.models.protocols import Attribution, Explains
from plotrec.ranking import reasons
from plotrec.ranking.two_stage import TwoStageRanker

_SHOWN = 5
_MOST_PHRASES = 60


@dataclass(frozen=True, repr=False)
class Explanation:
    prediction: float
    parts: pd.DataFrame
    """part and value. The values add up to the prediction."""
    ratings: pd.DataFrame
    """item, title, rating and effect: the user's own ratings that move this prediction most."""
    phrases: pd.DataFrame
    """phrase and effect: how much lower the rating from the text alone would be without it."""
    reason: str = ""
    """Why the item stands where it does in the user's list, in words. Empty if no one thing is the cause."""
    causes: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["item", "title", "rating", "effect"]))
    """item, title, rating and effect: how much the log of the list's score would fall without that event."""

    def to_frame(self) -> pd.DataFrame:
        """All the tables as one: kind, item, text, rating and value."""
        tables = {"part": self.parts, "rating": self.ratings, "phrase": self.phrases, "cause": self.causes}
        names = {"part": "text", "title": "text", "phrase": "text", "effect": "value"}
        rows = [table.rename(columns=names).assign(kind=kind) for kind, table in tables.items() if len(table)]
        return pd.concat(rows or [pd.DataFrame()], ignore_index=True).reindex(
            columns=["kind", "item", "text", "rating", "value"]
        )

    def __repr__(self) -> str:
        heading = f"Prediction: {self.prediction:.2f}\n" * (not np.isnan(self.prediction)) + f"{self.reason}\n" * bool(
            self.reason
        )
        return heading + self.to_frame().round(3).to_string(index=False, na_rep="")


def explain(model: Predictor, ranker: TwoStageRanker | None, user: int, item: int, with_phrases: bool) -> Explanation:
    if ranker and not model.predicts_ratings:
        parts, phrases = pd.DataFrame({"part": [], "value": []}), pd.DataFrame({"phrase": [], "effect": []})
        found = Explanation(np.nan, parts, pd.DataFrame(columns=["item", "title", "rating", "effect"]), phrases)
    else:
        found = _explain_rating(model, user, item, with_phrases)
    if not ranker:
        return found
    tried, effects = reasons.causes(model, ranker, user, np.array([item]))
    most, rated = np.argsort(-np.abs(effects[:, 0]), kind="stable")[:_SHOWN], model.users.ratings_of(user)
    given = dict(zip(rated.items.tolist(), rated.values.tolist(), strict=True)) if model.predicts_ratings else {}
    names = {"item": model.items.ids.at(tried[most]), "title": model.items.title_array[tried[most]]}
    causes = pd.DataFrame(
        {**names, "rating": [given.get(n, np.nan) for n in tried[most].tolist()], "effect": effects[most, 0]}
    )
    return replace(
        found,
        reason=reasons.in_words(model, ranker, np.array([item]), reasons.strongest(model, user, tried, effects))[0],
        causes=causes,
    )


def _explain_rating(model: Predictor, user: int, item: int, with_phrases: bool) -> Explanation:
    pair, biases, scorer = (np.array([user]), np.array([item])), model.biases, model.scorer
    prediction, raw = float(model.estimate(*pair)[0]), float(model.unclipped(*pair)[0])
    parts = {
        "average rating": biases.mean,
        "this user's generosity": float(at(biases.users, pair[0])[0]),
        "this item's appeal to all": float(biases.items[item]),
    }
    rated, found = model.users.ratings_of(user), Attribution(raw, *np.zeros((2, 0), np.float32))
    if model.is_scored(*pair)[0]:
        if isinstance(scorer, Explains) and model.fold_in:
            found = scorer.attribute(model.fold_in, user, rated, item)
        parts["fit with this user's tastes"] = found.factorised - sum(parts.values())
    if found.as_neighbour.any():
        parts["their ratings of very similar items"] = float(found.as_neighbour.sum())
    if prediction != raw:
        parts["kept within the scale"] = prediction - raw

    effects, items = found.through_factors + found.as_neighbour, model.items
    most = np.argsort(-np.abs(effects), kind="stable")[:_SHOWN]
    names = {"item": items.ids.at(rated.items[most]), "title": items.title_array[rated.items[most]]}
    ratings = pd.DataFrame({**names, "rating": rated.values[most], "effect": effects[most]})
    phrases = pd.DataFrame({"phrase": [], "effect": []})
    if with_phrases and items.plots[item] and model.reads_plots:
        phrases = telling_phrases(model, items.table(np.array([item])), user)
    return Explanation(prediction, pd.DataFrame({"part": list(parts), "value": list(parts.values())}), ratings, phrases)


def telling_phrases(model: Predictor, item: pd.DataFrame, user: int) -> pd.DataFrame:
    """Leave each phrase of a one-row table out in turn. For a user whom the model does not know, everyone judges."""
    reader, plot = model.reader(needs_plots=True), item["plot"].item()
    found = list(dict.fromkeys(clauses(plot)))[:_MOST_PHRASES]
    texts = [plot, *(re.sub(rf"(?<!\w){re.escape(phrase)}(?!\w)", " ", plot) for phrase in found)]
    judges = np.array([user])
    if not model.knows(judges)[0]:
        judges = np.flatnonzero(model.users.counts >= min(1, int(model.users.counts.max())))
    ratings, known_words = reader.mean_ratings(item.iloc[[0] * len(texts)].assign(plot=texts), model.scorer, judges)
    effects = np.where(known_words[1:] < known_words[0], ratings[0] - ratings[1:], 0)
    most = [n for n in np.argsort(-np.abs(effects), kind="stable")[:_SHOWN] if effects[n]]
    return pd.DataFrame({"phrase": [found[n] for n in most], "effect": effects[most]})
