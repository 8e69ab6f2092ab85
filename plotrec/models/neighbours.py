"""Corrects a prediction by how the same user's ratings of very similar items differed from their predictions.

A dot product is too smooth to know that a user loves one director or one series. The residuals know.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from plotrec.history import History, compact
from plotrec.models.base import Floats, Positions
from plotrec.runtime import pool

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_STRENGTH = 0.8
_MOST_CANDIDATES = 12_000  # the most rated items, so that the work is linear in the catalogue's size
_CELLS_AT_ONCE = 2**18
_ITEMS_AT_ONCE = 256
_PAIRS_AT_ONCE = 1024


@dataclass(frozen=True)
class Likeness:
    """weight = (cosine of two items' centred vectors + text_weight * cosine of their TF-IDF) ** sharpness"""

    text_weight: float
    sharpness: float
    doubt: float
    """How many neighbours of average weight a user must have rated for half the correction."""


BY_FACTORS = Likeness(text_weight=1.0, sharpness=7.0, doubt=9.0)
BY_CONTENT = Likeness(text_weight=3.0, sharpness=4.5, doubt=14.0)


@dataclass(frozen=True)
class Neighbours:
    """correction = 0.8 * sum of weight * residual / (sum of weight + doubt), over the neighbours that the user rated"""

    items: Positions
    """A row for each item that is corrected."""
    weights: NDArray[np.float16]
    """In units of `doubt`."""
    doubt: float
    residuals: NDArray[np.float16]
    """In the order of the history, and in units of `spread`. Empty if no item has neighbours."""
    spread: float

    @classmethod
    def fit(
        cls,
        items: Positions,
        weights: Floats,
        importance: Positions,
        likeness: Likeness,
        residuals: Floats,
        spread: float,
    ) -> "Neighbours":
        doubt = likeness.doubt * float(np.average(weights.mean(axis=1), weights=importance)) if weights.any() else 1.0
        return cls(
            compact(items),
            in_doubts(weights, doubt),
            doubt,
            residuals.astype(np.float16)[: None if weights.any() else 0],
            spread,
        )

    def corrections(self, history: History, users: Positions, rows: Positions, catalogue_size: int) -> Floats:
        result = np.zeros(len(users), np.float32)
        if not len(self.residuals):
            return result
        order = np.argsort(users, kind="stable")
        distinct, firsts, places = np.unique(users[order], return_index=True, return_inverse=True)
        batch = max(1, _CELLS_AT_ONCE // catalogue_size)
        edges = np.append(firsts[::batch], len(users))
        for number, first in enumerate(range(0, len(distinct), batch)):
            # A few users' residuals, spread over the whole catalogue so that a neighbour is one look-up.
            owners, entries = history.entries(distinct[first : first + batch])
            table = np.zeros(min(batch, len(distinct)) * catalogue_size, np.float32)
            table[owners * catalogue_size + history.items[entries]] = self.residuals[entries]
            for start in range(edges[number], edges[number + 1], _PAIRS_AT_ONCE):
                pairs = slice(start, min(start + _PAIRS_AT_ONCE, edges[number + 1]))
                wanted = rows[order[pairs]]
                found = table.take(self.items[wanted] + ((places[pairs] - first) * catalogue_size)[:, None])
                result[order[pairs]] = np.vecdot(self.shares(found, wanted), found)
        return result

    def shares(self, found: Floats, rows: Positions) -> Floats:
        """What each of `found` is multiplied by: the user's residual on a neighbour, or 0 if they did not rate it."""
        weights = self._weights[rows] * (found != 0)
        weights *= np.float32(_STRENGTH * self.spread) / (weights.sum(axis=1, keepdims=True) + 1)
        return weights

    @cached_property
    def _weights(self) -> Floats:
        return self.weights.astype(np.float32)


def in_doubts(weights: Floats, doubt: float) -> NDArray[np.float16]:
    return (weights / doubt).clip(max=1e4).astype(np.float16)


def nearest(
    vectors: Floats,
    tfidf: "csr_matrix | None",
    counts: Positions,
    targets: Positions,
    size: int,
    likeness: Likeness,
    threads: int,
) -> tuple[Positions, Floats]:
    """For each of `targets`, the `size` rated items most like it, and their weights."""
    directions = centred_directions(vectors, counts)
    candidates = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CANDIDATES)]
    column_of = np.full(len(counts), -1)
    column_of[candidates] = np.arange(len(candidates))
    size = min(size, len(candidates))
    items, weights = np.zeros((len(targets), size), np.int32), np.zeros((len(targets), size), np.float32)
    known_directions = directions[candidates]
    known_words = None if tfidf is None else (likeness.text_weight * tfidf[candidates]).T.tocsr()

    def search(start: int) -> None:
        part = slice(start, start + _ITEMS_AT_ONCE)
        batch = targets[part]
        similarity = directions[batch] @ known_directions.T
        if tfidf is not None:
            similarity += (tfidf[batch] @ known_words).toarray()
        is_candidate = column_of[batch] >= 0
        similarity[is_candidate, column_of[batch][is_candidate]] = 0
        best = np.argpartition(similarity, -size, axis=1)[:, -size:]
        items[part] = candidates[best]
        weights[part] = np.take_along_axis(similarity, best, axis=1).clip(0) ** likeness.sharpness

    list(pool(threads).map(search, range(0, len(targets) if size else 0, _ITEMS_AT_ONCE)))
    return items, weights


def centred_directions(vectors: Floats, counts: Positions) -> Floats:
    centred = vectors - (counts / counts.sum()).astype(np.float32) @ vectors
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-6)
