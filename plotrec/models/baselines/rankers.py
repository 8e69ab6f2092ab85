"""Models that rank items and predict no stars. They also learn from clicks."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from plotrec.core.arrays import Arrays
from plotrec.core.history import History
from plotrec.models.base import Count, Floats, ListScorer, Model, Positions, Positive
from plotrec.models.protocols import FoldIn
from plotrec.solvers.item_weights import ItemWeights, as_matrix, most_rated

if TYPE_CHECKING:
    from corpora.dataset import Dataset
    from plotrec.core.runtime import Runtime
    from plotrec.encoders.features import Features

_ITEMS_FOR_TUNING = 2500


@dataclass(frozen=True)
class PopularScorer(ListScorer):
    likes: Floats

    def score_all(self, users: Positions) -> Floats:
        return np.tile(self.likes, (len(users), 1))

    def fold_in(self, known: History, known_ratings: Floats) -> FoldIn:
        return lambda history, ratings: self

    def to_arrays(self) -> Arrays:
        return {"likes": self.likes}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> "PopularScorer":
        return cls(saved["likes"])


class Popular(Model, frozen=True):
    """The items that most users liked, for everyone."""

    scorer = PopularScorer
    needs = ()

    def fit(self, train: "Dataset", features: "Features", runtime: "Runtime") -> PopularScorer:
        return PopularScorer(train.item_likes.astype(np.float32))


class Trending(Model, frozen=True):
    """The items that most users liked in the log's last days, for everyone. Older likes settle ties."""

    scorer = PopularScorer
    needs = ("dates",)

    days: Positive = 90.0

    def fit(self, train: "Dataset", features: "Features", runtime: "Runtime") -> PopularScorer:
        events, ever = train.events, train.item_likes
        assert events.times is not None
        is_recent = (events.times > np.nanmax(events.times) - self.days * 86_400) & ~(
            events.values < train.scale.relevant
        )
        recent = np.bincount(events.take(is_recent).distinct().items, minlength=len(ever))
        return PopularScorer((recent + ever / (ever.max() + 1)).astype(np.float32))


@dataclass(frozen=True)
class EaseScorer(ListScorer):
    weights: ItemWeights
    items: Positions
    row_of: Positions
    liked: History
    relevant: float

    def score_all(self, users: Positions) -> Floats:
        scores = np.zeros((len(users), len(self.row_of)), np.float32)
        liked = self.liked.select(users)
        scores[:, self.items] = self.weights.totals(
            liked.starts, self.row_of[liked.items], np.ones(len(liked.items), np.float32)
        )
        return scores

    def fold_in(self, known: History, known_ratings: Floats) -> FoldIn:
        return lambda history, ratings: replace(self, liked=history.where(ratings >= self.relevant))

    def to_arrays(self) -> Arrays:
        return {
            "weights": self.weights.to_arrays(), "items": self.items, "row_of": self.row_of,
            "liked": self.liked.to_arrays(), "relevant": self.relevant,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> "EaseScorer":
        weights, liked = ItemWeights.from_arrays(saved["weights"]), History.from_arrays(saved["liked"])
        return cls(weights, saved["items"], saved["row_of"], liked, saved["relevant"])


class Ease(Model, frozen=True):
    """A closed-form item-to-item ranker on the items that each user liked.

    score = X B, where B minimises |X - X B|^2 + penalty |B|^2 with a zero diagonal. Unless `penalty` is set, held-out
    training users choose it. Steck, "Embarrassingly shallow autoencoders for sparse data", 2019.
    """

    scorer = EaseScorer
    needs = ()

    penalty: Positive | None = None
    max_items: Count = 10_000

    def fit(self, train: "Dataset", features: "Features", runtime: "Runtime") -> EaseScorer:
        from plotrec.solvers.ease import best_penalties, ease_weights, gram

        relevant = train.scale.relevant
        liked = History.of(train.user_counts, train.ratings.items).where(train.ratings.values >= relevant)
        items, row_of = most_rated(liked, train.shape[1], self.max_items)
        matrix = as_matrix(liked, row_of)
        shared, few = gram(matrix, runtime.threads), slice(_ITEMS_FOR_TUNING)
        penalty = self.penalty or best_penalties(matrix[:, few], shared[few, few], [None], runtime.rng())[0]
        return EaseScorer(ItemWeights.of(ease_weights(shared, penalty), penalty), items, row_of, liked, relevant)
