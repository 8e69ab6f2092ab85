"""The one encoding of ids, attributes, titles and histories that every network reads."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from corpora.dataset import Dataset
from corpora.shares import Shares
from corpora.titles import names_of, words_of
from plotrec.core.arrays import Arrays
from plotrec.core.history import History
from plotrec.encoders.features import Features
from plotrec.models.base import Floats
from plotrec.solvers.biases import fit_biases

TITLE_WORDS = 15
_MOST_TITLE_WORDS = 20_000


@dataclass(frozen=True)
class Inputs:
    """Ratings here have mean 0 and spread 1. Code 0 stands for a missing attribute, or for padding."""

    attribute_names: list[str]
    attributes: NDArray[np.int64]
    """A row for each user."""
    genres: Floats
    """Ones and zeros, a row for each item, commonest genre first."""
    titles: NDArray[np.int32]
    history: History
    residuals: Floats
    """What the plain biases leave of each rating in the history."""
    user_biases: Floats
    item_biases: Floats
    zero: float
    """Where a rating of no stars would lie."""
    low: float
    high: float

    @classmethod
    def of(cls, data: Dataset, features: Features, mean: float, spread: float, with_history: bool) -> Inputs:
        ratings, scale, levels = data.ratings, data.scale, features.user_levels
        values = (ratings.values - np.float32(mean)) / np.float32(spread)
        biases = fit_biases(Shares.of(replace(ratings, ratings=values)), data.shape)
        residuals = values - biases.users[ratings.users] - biases.items[ratings.items]
        is_kept = np.full(len(ratings), with_history)
        return cls(
            list(levels),
            np.column_stack([np.zeros((data.shape[0], 0), np.int64), *levels.values()]),
            (np.nan_to_num(features.attribute_blocks["genres"]) > 0).astype(np.float32),
            _title_codes(data.items["title"].tolist()),
            History.of(data.user_counts, ratings.items).where(is_kept),
            residuals[is_kept],
            biases.users,
            biases.items,
            *((level - mean) / spread for level in (min(scale.low, 0), scale.low, scale.high)),
        )

    @property
    def users(self) -> int:
        return len(self.attributes)

    @property
    def items(self) -> int:
        return len(self.titles)

    def sampled(self, size: int) -> tuple[NDArray[np.int64], Floats]:
        """At most `size` of each user's items, evenly spread, and their residuals. Rows are padded with -1."""
        counts = self.history.counts[:, None]
        places = np.arange(size) * np.maximum(counts, size) // size
        entries = np.where(places < counts, self.history.starts[:-1, None] + places, -1)
        return np.append(self.history.items.astype(np.int64), -1)[entries], np.append(self.residuals, np.float32(0))[
            entries
        ]

    def to_arrays(self) -> Arrays:
        return {
            "attribute_names": self.attribute_names, "attributes": self.attributes, "genres": self.genres,
            "titles": self.titles, "history": self.history.to_arrays(), "residuals": self.residuals,
            "user_biases": self.user_biases, "item_biases": self.item_biases,
            "zero": self.zero, "low": self.low, "high": self.high,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Inputs:
        return cls(
            saved["attribute_names"], saved["attributes"], saved["genres"],
            saved["titles"], History.from_arrays(saved["history"]), saved["residuals"],
            saved["user_biases"], saved["item_biases"],
            saved["zero"], saved["low"], saved["high"],
        )  # fmt: skip


def _title_codes(titles: list[str]) -> NDArray[np.int32]:
    words = [words_of(next(iter(names_of(title)), ""))[:TITLE_WORDS] for title in titles]
    common = Counter(word for title in words for word in title).most_common(_MOST_TITLE_WORDS)
    code_of = {word: code for code, (word, _) in enumerate(common, 1)}
    return np.array(
        [[code_of.get(word, 0) for word in title] + [0] * (TITLE_WORDS - len(title)) for title in words], np.int32
    )


def embedding(rows: int, size: int, spread: float = 0.05, padded: bool = False) -> nn.Embedding:
    table = nn.Embedding(rows, size, padding_idx=0 if padded else None)
    with torch.no_grad():
        table.weight *= spread
    return table


class Table(nn.Module):
    """Rows of fixed data, which move to the device with the network and are not saved among its weights."""

    rows: Tensor

    def __init__(self, rows: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("rows", torch.tensor(rows), persistent=False)

    def forward(self, at: Tensor) -> Tensor:
        return self.rows[at]


class Attributes(nn.Module):
    """A vector for each of the chosen attributes of each user: (users, attributes, size)."""

    def __init__(self, inputs: Inputs, size: int, names: list[str] | None = None, spread: float = 0.05) -> None:
        super().__init__()
        codes = inputs.attributes[
            :, [n for n, name in enumerate(inputs.attribute_names) if names is None or name in names]
        ]
        starts = np.append(0, np.cumsum(codes.max(axis=0, initial=0) + 1))
        self.count, self.codes, self.vectors = (
            codes.shape[1],
            Table(codes + starts[:-1]),
            embedding(starts[-1] + 1, size, spread),
        )

    def forward(self, users: Tensor) -> Tensor:
        return self.vectors(self.codes(users))


class Genres(nn.Module):
    """The sum of an item's genres' vectors."""

    def __init__(self, inputs: Inputs, size: int) -> None:
        super().__init__()
        self.flags, self.vectors = Table(inputs.genres), embedding(inputs.genres.shape[1], size)

    def forward(self, items: Tensor) -> Tensor:
        return self.flags(items) @ self.vectors.weight


def stack(*sizes: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    """Linear layers, each followed by the activation."""
    return nn.Sequential(*(part for pair in pairwise(sizes) for part in (nn.Linear(*pair), activation())))
