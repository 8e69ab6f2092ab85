"""What a model or its scorer may offer besides scores. Code outside `models` asks for these, and never for a class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol, Self, runtime_checkable

from plotrec.core.arrays import Floats, Halves, Mask, Positions
from plotrec.core.catalogue import Items
from plotrec.core.history import History
from plotrec.models.base import Scorer

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_matrix

    from corpora.dataset import Dataset
    from plotrec.core.runtime import Runtime
    from plotrec.encoders.features import Features

Goal = Literal["future", "next", "any"]
"""What lists aim at. In `eval`, the split sets a model's `goal`, and its `days`, if it has those settings."""

FoldIn = Callable[[History, Floats], Scorer]
"""From some users' histories and their ratings, to a scorer that has those users in place of its own."""


@runtime_checkable
class FoldsInUsers(Protocol):
    def fold_in(self, known: History, known_ratings: Floats) -> FoldIn: ...


@runtime_checkable
class RanksForAnyone(Protocol):
    def for_anyone(self) -> Floats:
        """A count for each item, which needs to know nothing of the user."""


@runtime_checkable
class HasVectors(Protocol):
    def vectors(self) -> tuple[Floats, Floats]:
        """The users' and the items'."""


@runtime_checkable
class KnowsAttributes(Protocol):
    @property
    def is_described(self) -> Mask:
        """The users of training whom it can score from their attributes alone."""


class Kernels(Protocol):
    def kernel_weights(self) -> dict[str, float]: ...

    def kernel_gains(self) -> dict[str, list[float]]:
        """The share of held-out items' variance that each explains alone, and that is lost without it."""


@runtime_checkable
class CombinesKernels(Protocol):
    @property
    def content(self) -> Kernels: ...


class ItemReader(Protocol):
    """A method that takes a table of items, with the columns of a `Dataset`'s, may load torch."""

    @property
    def reads_plots(self) -> bool: ...

    @property
    def reads_text(self) -> bool:
        """Titles, at the least."""

    @property
    def columns(self) -> list[str]:
        """The items' other columns that it learned from."""

    @property
    def descriptions(self) -> Halves:
        """A row for each item. The product of two is a weight of kernel ridge regression from one to the other."""

    @property
    def plot_words(self) -> csr_matrix | None:
        """The TF-IDF of the catalogue's plots, if it has that."""

    def with_items(self, at: Positions, table: pd.DataFrame, for_good: bool) -> tuple[Scorer, Positions]:
        """The scorer with these items in the places `at`, old or new, and how many known words each one's plot has.

        Unless they are `for_good`, the scorer can only predict them.
        """

    def mean_ratings(self, table: pd.DataFrame, scorer: Scorer, users: Positions) -> tuple[Floats, Positions]:
        """What `users` of `scorer` would give each item on average, from its content alone; and its known words."""

    def stand_ins(
        self, items: Positions, counts: Positions, size: int, threads: int, of_any_year: bool = False
    ) -> tuple[Positions, Floats]:
        """For each of `items`, a row of others that have a count and whose content is most like its own, and
        weights."""

    def resemblance(self, items: Positions) -> Floats:
        """How like each of `items` each of the catalogue is, in content."""

    def search(self, query: pd.DataFrame) -> Floats | None:
        """How well each item answers the plot of a table of one row, or None if that has no known word."""


@runtime_checkable
class ReadsItems(Protocol):
    @property
    def is_cold(self) -> Mask:
        """The items that are scored from their content alone."""

    def reader(self, catalogue: Items) -> ItemReader: ...


@dataclass(frozen=True)
class Attribution:
    """The prediction is `factorised` plus the sum of `as_neighbour`. The arrays have an entry for each rating."""

    factorised: float
    through_factors: Floats
    """An estimate of how much of `factorised` is owed to the rating."""
    as_neighbour: Floats


@runtime_checkable
class Explains(Protocol):
    def attribute(self, fold_in: FoldIn, user: int, rated: History, item: int) -> Attribution:
        """`rated` has one row: the user's ratings."""


@dataclass(frozen=True)
class Change:
    """How the ratings have changed since a scorer last learned from them."""

    users: Positions
    """Those whose ratings did. Any that the scorer lacks come after its own."""
    before: History
    """A row for each of `users`, with the ratings that they had."""
    rated: History
    """Every user's latest ratings, now."""
    catalogue: Items
    due: Mask
    """The items whose factors are to be fitted again."""


@runtime_checkable
class Updates(Protocol):
    def learning(self, change: Change) -> Self: ...

    def among(self, users: Mask, items: Mask, catalogue: Items) -> Self:
        """With only these users and items. `catalogue` has those items, and counts the ratings by those users."""

    def forgetting(self, log: History, catalogue: Items) -> Self:
        """With nothing left that shows which items had a rating that `log` lacks."""


@dataclass(frozen=True)
class Unfinished:
    scorer: Scorer
    """Without what it keeps of each rating."""
    finished: Callable[[], Scorer]
    """Fetches that from the shares."""


@runtime_checkable
class FitsInShares(Protocol):
    def fit_in_shares(self, train: Dataset, features: Features, runtime: Runtime) -> Unfinished:
        """As `fit`, but by way of `train.shares` alone, so that the events may lie on a cluster's workers."""


@runtime_checkable
class LearnsLists(Protocol):
    """A model whose lists come from signals and a second stage, and not from its score alone. These are its
    settings."""

    @property
    def goal(self) -> Goal | None: ...

    @property
    def days(self) -> float: ...

    @property
    def watched_items(self) -> int: ...

    @property
    def queries(self) -> int: ...

    @property
    def reads_plots(self) -> bool: ...

    def quick_vectors(self, train: Dataset, features: Features, runtime: Runtime) -> tuple[Floats, Floats]:
        """The users' and the items', from a model like it that is cheap enough to fit again at each cut."""
