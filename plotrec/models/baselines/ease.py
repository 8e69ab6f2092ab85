"""EASE, with all that it needs chosen on held-out users."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import numpy as np

from plotrec.core.arrays import Arrays
from plotrec.core.history import History
from plotrec.models.base import Count, Floats, ListScorer, Model, Positions, Positive
from plotrec.models.protocols import FoldIn, Goal
from plotrec.solvers.item_weights import ItemWeights, as_matrix, most_rated

if TYPE_CHECKING:
    from corpora.dataset import Dataset
    from plotrec.core.runtime import Runtime
    from plotrec.encoders.features import Features

_ITEMS_FOR_TUNING = 2500
_GLIMPSE, _SHORT_HISTORY = 10, 15  # in events: the length that the second penalty is chosen for, and is used up to
_DECAYS = (1.0, 0.97, 0.9, 0.8, 0.6, 0.4)
_USERS_FOR_DECAY = 3000
_DRAWS = 3  # of held-out users: one is too few to choose between likes and events


@dataclass(frozen=True)
class EaseScorer(ListScorer):
    weights: ItemWeights
    items: Positions
    row_of: Positions
    liked: History
    """Each user's items that count, oldest first."""
    relevant: float
    """The lowest rating that counts."""
    for_short: ItemWeights | None = None
    """For the users who have up to `short_history` events."""
    short_history: int = _SHORT_HISTORY
    lengths: Positions | None = None
    decay: float = 1.0

    def score_all(self, users: Positions) -> Floats:
        scores = np.zeros((len(users), len(self.row_of)), np.float32)
        is_short = np.zeros(len(users), bool) if self.lengths is None else self.lengths[users] <= self.short_history
        for table, rows in ((self.weights, ~is_short), (self.for_short or self.weights, is_short)):
            liked = self.liked.select(users[rows])
            weights = (self.decay**liked.steps_back).astype(np.float32)
            scores[np.ix_(rows, self.items)] = table.totals(liked.starts, self.row_of[liked.items], weights)
        return scores

    def fold_in(self, known: History, known_ratings: Floats) -> FoldIn:
        return lambda history, ratings: replace(
            self, liked=history.where(ratings >= self.relevant), lengths=history.counts
        )

    def to_arrays(self) -> Arrays:
        return {
            "weights": self.weights.to_arrays(), "items": self.items, "row_of": self.row_of,
            "liked": self.liked.to_arrays(), "relevant": self.relevant,
            "for_short": self.for_short and self.for_short.to_arrays(), "short_history": self.short_history,
            "lengths": self.lengths, "decay": self.decay,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> EaseScorer:
        weights, liked = ItemWeights.from_arrays(saved["weights"]), History.from_arrays(saved["liked"])
        for_short = saved["for_short"] and ItemWeights.from_arrays(saved["for_short"])
        plain = weights, saved["items"], saved["row_of"], liked, saved["relevant"]
        return cls(*plain, for_short, saved["short_history"], saved["lengths"], saved["decay"])


class Ease(Model, frozen=True):
    """A closed-form item-to-item ranker.

    score = X B, where B minimises |X - X B|^2 + penalty |B|^2 with a zero diagonal. What is not set, held-out training
    events choose: whether X has likes or all events, a penalty for long histories and one for short ones, and, for the
    next item or the future, how fast a history fades. Steck, "Embarrassingly shallow autoencoders for sparse
    data", 2019.
    """

    scorer = EaseScorer
    needs = ()

    penalty: Positive | None = None
    learns_from: Literal["likes", "events"] | None = None
    decay: Annotated[float, msgspec.Meta(gt=0, le=1)] | None = None
    """What an event counts for, against the one after it."""
    goal: Goal | None = None
    max_items: Count = 10_000

    def fit(self, train: Dataset, features: Features, runtime: Runtime) -> EaseScorer:
        from plotrec.solvers.ease import ease_weights, gram

        log = History.in_order(train.events, train.shape[0]).distinct()
        lowest, penalties = self._choices(log, train, runtime)
        counted = History(log.starts, log.items).where(~(log.values < lowest))
        items, row_of = most_rated(counted, train.shape[1], self.max_items)
        shared = gram(as_matrix(counted, row_of), runtime.threads)
        long, *short = (ItemWeights.of(ease_weights(shared, p), p) for p in dict.fromkeys(penalties))
        scorer = EaseScorer(long, items, row_of, counted, lowest, next(iter(short), None), lengths=log.counts)
        if self.decay or self.goal not in ("next", "future"):
            return replace(scorer, decay=self.decay or 1.0)
        return replace(scorer, decay=self._best_decay(counted, long.penalty, train.shape[1], runtime))

    def _choices(self, log: History, train: Dataset, runtime: Runtime) -> tuple[float, list[float]]:
        """The lowest rating that counts, and the penalties."""
        from plotrec.solvers.ease import HeldOutUsers, gram, users_to_hold_out

        scale, row_of = train.scale, most_rated(log, train.shape[1], min(self.max_items, _ITEMS_FOR_TUNING))[1]
        lowests = {"likes": scale.relevant, "events": scale.low}
        wanted = lowests["events" if self.goal == "next" else "likes"]
        tried = [lowests[self.learns_from]] if self.learns_from else sorted({wanted, scale.low})
        if self.penalty and len(tried) == 1:
            return tried[0], [self.penalty]
        bare, found = History(log.starts, log.items), []
        matrices = {low: as_matrix(bare.where(~(log.values < low)), row_of) for low in {*tried, wanted, scale.low}}
        for lowest in tried:
            shared, rng = gram(matrices[lowest], runtime.threads), runtime.rng()
            draws = [
                HeldOutUsers(
                    matrices[lowest][held],
                    shared,
                    [None, _GLIMPSE],
                    rng,
                    matrices[scale.low][held],
                    matrices[wanted][held],
                )
                for held in (users_to_hold_out(np.arange(len(log)), rng) for _ in range(_DRAWS))
            ]
            penalties = [self.penalty] if self.penalty else np.median([d.best_penalties() for d in draws], 0).tolist()
            found.append((sum(draw.gains(penalties[0])[0] for draw in draws), lowest, penalties))
        return max(found)[1:]

    def _best_decay(self, counted: History, penalty: float, catalogue_size: int, runtime: Runtime) -> float:
        """By the last event of some users, or for the future by their last few, which a smaller fit does without."""
        from plotrec.solvers.ease import ease_weights, gram, list_gain

        users = np.sort(runtime.rng().permutation(np.flatnonzero(counted.counts > 1))[:_USERS_FOR_DECAY])
        held_counts = np.zeros(len(counted), int)
        held_counts[users] = 1 if self.goal == "next" else np.minimum(counted.counts[users] // 2, _GLIMPSE)
        is_held = counted.steps_back < np.repeat(held_counts, counted.counts)
        known, row_of = counted.where(~is_held), most_rated(counted, catalogue_size, _ITEMS_FOR_TUNING)[1]
        weights = ease_weights(gram(as_matrix(known, row_of), runtime.threads), penalty)
        given, wanted = known.select(users), as_matrix(counted.where(is_held).select(users), row_of).toarray() > 0

        def gain(decay: float) -> float:
            faded = as_matrix(replace(given, weights=(decay**given.steps_back).clip(1e-9)), row_of).toarray()
            return list_gain(faded > 0, faded, weights, wanted)

        return max(_DECAYS, key=gain)
