"""What a saved model remembers of its items, and of who rated them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from corpora.ids import Ids

if TYPE_CHECKING:
    from corpora.dataset import Dataset


@dataclass(frozen=True)
class Catalogue:
    user_names: list[str]
    item_names: list[str]
    user_counts: NDArray[np.integer]
    item_counts: NDArray[np.integer]

    @classmethod
    def of(cls, data: "Dataset") -> "Catalogue":
        return cls(data.user_ids.names, data.item_ids.names, data.user_counts, data.item_counts)

    @cached_property
    def users(self) -> Ids:
        return Ids(self.user_names)

    @cached_property
    def items(self) -> Ids:
        return Ids(self.item_names)
