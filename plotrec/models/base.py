"""What a model is: a frozen, typed config whose `fit` returns a scorer."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Protocol, Self, runtime_checkable

import msgspec
import numpy as np
from numpy.typing import NDArray

from plotrec.arrays import Arrays, flatten, unflatten
from plotrec.history import History

if TYPE_CHECKING:
    from corpora.dataset import Dataset
    from plotrec.runtime import Runtime
    from plotrec.text.features import Features

Floats = NDArray[np.float32]
Positions = NDArray[np.integer]
Times = NDArray[np.float64] | None

_USERS_AT_ONCE = 512

Count = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
Size = Annotated[int, msgspec.Meta(ge=1, le=2048)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]


class Scorer(ABC):
    """A fitted model. Users and items are positions in the data set. A dataclass of arrays saves by itself."""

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


FoldIn = Callable[[History, Floats], Scorer]
"""From some users' histories and their stars, to a scorer that has those users in place of its own."""


@runtime_checkable
class FoldsInUsers(Protocol):
    def fold_in(self, known: History, known_stars: Floats) -> FoldIn: ...


@runtime_checkable
class HasVectors(Protocol):
    def vectors(self) -> tuple[Floats, Floats]:
        """The users' and the items'."""


@runtime_checkable
class KnowsNeighbours(Protocol):
    def nearest(self, items: Positions) -> tuple[Positions, Floats]:
        """For each of `items`, a row of rated items that are like it, and a row of weights."""


@runtime_checkable
class CombinesKernels(Protocol):
    def kernel_weights(self) -> dict[str, float]: ...


class Model(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A subclass's fields are its settings, and the first line of its docstring is its summary.

    Import torch, numba and the like inside `fit`, so that loading a saved model does not pay for them.
    """

    scorer: ClassVar[type[Scorer]]
    needs: ClassVar[tuple[str, ...]] = ("stars",)
    """Any of "stars", "plots", "titles" and "user attributes"."""
    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    """Bundles of settings, chosen by the setting `preset`."""
    scores_new_items: ClassVar[bool] = False
    """Whether the scorer can judge an item that had no ratings. If not, the mean and the user's bias stand in."""

    @property
    def watched_size(self) -> int:
        """If not 0, lists join in the chance of watching, learned among so many of the most rated items."""
        return 0

    def fit(self, train: "Dataset", features: "Features", runtime: "Runtime") -> Scorer:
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
