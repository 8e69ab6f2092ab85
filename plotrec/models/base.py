"""What a model is: a frozen, typed config whose `fit` returns a scorer."""

from __future__ import annotations  # or `inspect.signature` fails on names that only type checkers import

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import msgspec
import numpy as np

from plotrec.core.arrays import Arrays, Floats, Positions, Times
from plotrec.core.fields import flatten, unflatten

if TYPE_CHECKING:
    from corpora.dataset import Dataset
    from plotrec.core.runtime import Runtime
    from plotrec.encoders.features import Features

# A model from another package needs no other module.
__all__ = [
    "Count", "Floats", "ListScorer", "Model", "NonNegative", "Positions", "Positive", "Scorer", "Share", "Size",
    "Times", "standardised",
]  # fmt: skip

_USERS_AT_ONCE = 512

Count = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
Size = Annotated[int, msgspec.Meta(ge=1, le=2048)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]


class Scorer(ABC):
    """A fitted model. Users and items are positions in the data set. `protocols` has what else it may offer.

    A dataclass of arrays saves by itself, under its fields' names. Override `to_arrays` and `from_arrays` to be free to
    change the fields later.
    """

    studies_known_users: ClassVar[bool] = True
    """Whether `fold_in` needs their ratings, which in a large log take seconds to sort out."""

    @abstractmethod
    def predict(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        """One score for each pair."""

    @abstractmethod
    def score_all(self, users: Positions) -> Floats:
        """A row for each of `users` and a column for every item."""

    @property
    def ranks_only(self) -> bool:
        """Whether the scores only order items, and are not ratings."""
        return False

    def std(self, users: Positions, items: Positions) -> Floats | None:
        """The standard deviation of each pair's rating around its prediction, if the model has a view of its own."""
        return None

    def to_arrays(self) -> Arrays:
        return flatten(self)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return unflatten(cls, arrays)


class ListScorer(Scorer):
    """A scorer that works on whole rows, and so defines only `score_all`. Unless it says otherwise, it only ranks."""

    @property
    def ranks_only(self) -> bool:
        return True

    def predict(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        scores, (distinct, rows) = np.empty(len(users), np.float32), np.unique(users, return_inverse=True)
        for start in range(0, len(distinct), _USERS_AT_ONCE):
            pairs = np.flatnonzero((start <= rows) & (rows < start + _USERS_AT_ONCE))
            scores[pairs] = self.score_all(distinct[start : start + _USERS_AT_ONCE])[rows[pairs] - start, items[pairs]]
        return scores


class Model(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base of every model: a frozen config whose `fit` returns a scorer.

    A subclass's fields are its settings, and the first line of its docstring is its summary.

    Import torch, numba and the like inside `fit`, so that loading a saved model does not pay for them.
    """

    scorer: ClassVar[type[Scorer]]
    needs: ClassVar[tuple[str, ...]] = ("stars",)
    """Any of "stars", "plots", "titles", "dates" and "user attributes"."""
    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    """Bundles of settings, chosen by the setting `preset`."""
    scores_new_items: ClassVar[bool] = False
    """Whether the scorer can judge an item that had no ratings. If not, the mean and the user's bias stand in."""

    def fit(self, train: Dataset, features: Features, runtime: Runtime) -> Scorer:
        raise NotImplementedError

    def requirements(self) -> tuple[str, ...]:
        """`needs`, under these settings."""
        return self.needs

    def restore(self, arrays: Arrays) -> Scorer:
        return self.scorer.from_arrays(arrays)

    def settings(self) -> dict[str, Any]:
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return plain


def standardised(ratings: Floats) -> tuple[Floats, float, float]:
    """Ratings of mean 0 and spread 1, with the mean and the spread, so that defaults hold on any scale."""
    mean, spread = float(ratings.mean(dtype=float)), float(ratings.std(dtype=float)) or 1.0
    return (ratings - np.float32(mean)) / np.float32(spread), mean, spread
