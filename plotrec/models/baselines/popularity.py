"""Models that give everyone the same list."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from corpora.events import Events
from plotrec.core.arrays import Arrays
from plotrec.core.history import History
from plotrec.models.base import Floats, ListScorer, Model, Positions, Positive
from plotrec.models.protocols import FoldIn, Goal

if TYPE_CHECKING:
    from corpora.dataset import Dataset
    from plotrec.core.runtime import Runtime
    from plotrec.encoders.features import Features

_DAY = 86_400
_WINDOWS = (90.0, 3.0, 7.0, 14.0, 30.0, 60.0, 180.0, 365.0)  # in days; the first wins a tie
_LIST_LENGTH = 10


@dataclass(frozen=True)
class PopularScorer(ListScorer):
    likes: Floats

    def score_all(self, users: Positions) -> Floats:
        return np.tile(self.likes, (len(users), 1))

    def for_anyone(self) -> Floats:
        return self.likes

    def fold_in(self, known: History, known_ratings: Floats) -> FoldIn:
        return lambda history, ratings: self

    def to_arrays(self) -> Arrays:
        return {"likes": self.likes}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> PopularScorer:
        return cls(saved["likes"])


class Popular(Model, frozen=True):
    """The items that most users liked, for everyone. With `goal=next`, those that most users had."""

    scorer = PopularScorer
    needs = ()

    goal: Goal | None = None

    def fit(self, train: Dataset, features: Features, runtime: Runtime) -> PopularScorer:
        return PopularScorer((train.item_counts if self.goal == "next" else train.item_likes).astype(np.float32))


class Trending(Model, frozen=True):
    """The items that most users liked in the log's last days, for everyone. Older likes settle ties.

    Unless `window` is set, the log's last `days` are held out to choose it. With `goal=next`, every event counts.
    """

    scorer = PopularScorer
    needs = ("dates",)

    window: Positive | None = None
    goal: Goal | None = None
    days: Positive = 60.0

    def fit(self, train: Dataset, features: Features, runtime: Runtime) -> PopularScorer:
        events = train.events
        assert events.times is not None
        lowest, now = -np.inf if self.goal == "next" else train.scale.relevant, float(np.nanmax(events.times))
        is_past = ~(events.times > now - self.days * _DAY)
        likes, past = events.take(~(events.values < lowest)).distinct(), events.take(is_past)
        assert likes.times is not None
        wanted, earlier = (
            likes.take(likes.times > now - self.days * _DAY),
            likes.take(likes.times <= now - self.days * _DAY),
        )
        wanted = wanted.take(np.isin(wanted.users, past.users))
        seen = past.take(np.isin(past.users, wanted.users)).distinct()

        def gain(window: float) -> float:
            return _gain(_counts(earlier, now - (self.days + window) * _DAY, train.shape[1]), seen, wanted)

        return PopularScorer(_counts(likes, now - (self.window or max(_WINDOWS, key=gain)) * _DAY, train.shape[1]))


def _counts(likes: Events, since: float, size: int) -> Floats:
    assert likes.times is not None
    ever, recent = (np.bincount(items, minlength=size) for items in (likes.items, likes.items[likes.times > since]))
    return (recent + ever / (ever.max() + 1)).astype(np.float32)


def _gain(scores: Floats, seen: Events, wanted: Events) -> float:
    """The sum of the users' NDCG, where each one's list leaves out what they have seen."""
    places = np.argsort(np.argsort(-scores, kind="stable"))
    ours, theirs = (side.users.astype(np.int64) << 32 | places[side.items] for side in (wanted, seen))
    theirs = np.sort(theirs)
    ranks = places[wanted.items] - (theirs.searchsorted(ours) - theirs.searchsorted(ours >> 32 << 32))
    best = np.cumsum(1 / np.log2(np.arange(_LIST_LENGTH) + 2))
    ideals = best[np.bincount(wanted.users)[wanted.users].clip(max=_LIST_LENGTH) - 1]
    return float(np.sum((ranks < _LIST_LENGTH) / np.log2(ranks + 2) / ideals))
