"""What an encoder is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Reals
from plotrec.core.linalg import LinearMap
from plotrec.core.runtime import Runtime
from plotrec.encoders.features import Features

Blocks = dict[str, Floats]
"""Features by kernel name, a row for each item. A row of NaN stands for an item that lacks them."""
Settings = Mapping[str, Any]
"""The model's, of which an encoder takes its own."""


@dataclass(frozen=True)
class Targets:
    """What the blocks will be asked to predict, for an encoder that learns."""

    values: Floats
    """A row for each item."""
    importance: Reals
    """Each row's weight: 0 for an item without ratings."""
    regress: Callable[[Floats, Reals], LinearMap]
    """Ridge regression from a block onto `values`, under the given weights."""

    @cached_property
    def weights(self) -> Floats:
        """`importance`, with a mean of 1 over the rated items."""
        return (self.importance / self.importance[self.importance > 0].mean()).astype(np.float32)

    @cached_property
    def centred(self) -> Floats:
        return (self.values - np.average(self.values, axis=0, weights=self.importance)).astype(np.float32)


@dataclass(frozen=True)
class Similarity:
    """Rows of unit length, dense or sparse, whose products say how alike two items' contents are."""

    rows: Any
    for_neighbours: float
    """Its first weight in finding an item's neighbours. Training learns a better one."""
    for_search: float
    """Its weight in finding the items like a text."""


class Encoder(ABC):
    """Gives named blocks for any batch of items, in training and later alike, and saves itself.

    Import torch and the like inside the methods, since every encoder's module is imported to list its kernels.
    """

    name: ClassVar[str]
    kernels: ClassVar[tuple[str, ...]]
    """The names of its blocks. One may stand for several, which are then called `KERNEL/PART`."""
    personal_kernels: ClassVar[tuple[str, ...]] = ()
    """Those on whose raw features each user also gets weights, for items without ratings."""
    reads_text: ClassVar[bool] = True
    needs_words: ClassVar[bool] = True
    """Whether it reads plots by the catalogue's own vocabulary, and so can do nothing without them."""
    searched_column: ClassVar[str] = "plot"
    """What a search's text stands in for."""
    builds_on: ClassVar[tuple[str, ...]] = ()
    """Encoders that are fitted with this one, so that neighbours and search have them, even if no kernel does."""

    @classmethod  # noqa: B027
    def start(cls, features: Features, settings: Settings) -> None:
        """Begin any work that needs no targets, to run beside the fit that finds them."""

    @classmethod
    @abstractmethod
    def fit(
        cls, features: Features, targets: Targets, settings: Settings, runtime: Runtime
    ) -> tuple[Self, Blocks] | None:
        """The encoder and the catalogue's blocks, or None if there is too little to learn from.

        An item's blocks must not be fitted to its own target, or they would say more than a new item's can.
        """

    @abstractmethod
    def encode(self, features: Features) -> Blocks: ...

    def similarities(self, features: Features) -> dict[str, Similarity]:
        return {}

    def queries(self, features: Features) -> dict[str, Similarity]:
        """The same, for the side of a search that asks."""
        return self.similarities(features)

    def recode(self, features: Features, targets: Targets) -> Blocks:
        """Those of the catalogue's blocks that are means of other items' targets, under these `targets`."""
        return {}

    def among(self, features: Features) -> Self:
        """Without what it has learned of the targets of any items but these."""
        return self

    @property
    def columns(self) -> list[str]:
        """The items' other columns that it learned from."""
        return []

    @abstractmethod
    def to_arrays(self) -> Arrays: ...

    @classmethod
    @abstractmethod
    def from_arrays(cls, saved: Arrays) -> Self: ...
