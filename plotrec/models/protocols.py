"""What a model or its scorer may offer besides scores. Code outside `models` asks for these, and never for a class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol, Self, runtime_checkable

from plotrec.core.arrays import Floats, Mask, Positions
from plotrec.core.catalogue import Items
from plotrec.core.history import History
from plotrec.models.base import Model, Scorer

if TYPE_CHECKING:
    import pandas as pd

FoldIn = Callable[[History, Floats], Scorer]
"""From some users' histories and their ratings, to a scorer that has those users in place of its own."""


@runtime_checkable
class FoldsInUsers(Protocol):
    def fold_in(self, known: History, known_ratings: Floats) -> FoldIn: ...


@runtime_checkable
class HasVectors(Protocol):
    def vectors(self) -> tuple[Floats, Floats]:
        """The users' and the items'."""


@runtime_checkable
class KnowsNeighbours(Protocol):
    def nearest(self, items: Positions) -> tuple[Positions, Floats]:
        """For each of `items`, a row of rated items that are like it, and a row of weights."""


@runtime_checkable
class KnowsAttributes(Protocol):
    @property
    def is_described(self) -> Mask:
        """The users of training whom it can score from their attributes alone."""


@runtime_checkable
class CombinesKernels(Protocol):
    def kernel_weights(self) -> dict[str, float]: ...


class ItemReader(Protocol):
    """Each method takes a table of items, with the columns of a `Dataset`'s, and may load torch."""

    @property
    def reads_plots(self) -> bool: ...

    def with_items(self, table: "pd.DataFrame") -> tuple[Scorer, Positions]:
        """The scorer with these items after its own, and how many known words each one's plot has."""

    def mean_ratings(self, table: "pd.DataFrame", scorer: Scorer, users: Positions) -> tuple[Floats, Positions]:
        """What `users` of `scorer` would give each item on average, from its content alone; and its known words."""

    def resemblance(self, table: "pd.DataFrame") -> Floats | None:
        """How like the first item each of the catalogue is, or None if its plot has no known word."""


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


@runtime_checkable
class Updates(Protocol):
    def moved_by(self, users: Positions, items: Positions, ratings: Floats, earlier_counts: Positions) -> Self:
        """With the items moved toward fresh ratings by users whom it knows."""

    def merged(self, users: Positions, theirs: Self) -> Self:
        """With the items of `theirs`, and with its users in the places `users`, old or new."""


@runtime_checkable
class LearnsLists(Protocol):
    """A model whose lists come from signals and a second stage, and not from its score alone. These are its
    settings."""

    @property
    def goal(self) -> Literal["future", "next", "any"] | None: ...

    @property
    def days(self) -> float: ...

    @property
    def watched_items(self) -> int: ...

    @property
    def queries(self) -> int: ...

    @property
    def reads_plots(self) -> bool: ...

    def quick(self) -> Model:
        """A model like it that is cheap enough to fit again at each cut."""
