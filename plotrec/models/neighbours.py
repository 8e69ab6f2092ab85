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
from plotrec.runtime import Runtime, pool

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_STRENGTH = 0.8
_TRIAL_ITEMS = 1500
_TRIAL_RATINGS = 300_000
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
    """correction = strength * sum of weight * residual / (sum of weight + doubt), over the neighbours rated"""

    items: Positions
    """A row for each item that is corrected."""
    weights: NDArray[np.float16]
    """In units of `doubt`."""
    doubt: float
    is_trusted: NDArray[np.bool_]
    """Genres and year alone make misleading neighbours: an unrated item is corrected only if it has a plot."""
    strength: float

    @classmethod
    def of(
        cls, items: Positions, weights: Floats, is_trusted: NDArray[np.bool_], doubt: float, strength: float
    ) -> "Neighbours":
        empty = cls(compact(items[:0]), weights[:0].astype(np.float16), doubt or 1.0, is_trusted[:0], strength)
        return empty.extended(items, weights, is_trusted)

    def extended(self, items: Positions, weights: Floats, is_trusted: NDArray[np.bool_]) -> "Neighbours":
        scaled = (weights / self.doubt).clip(max=1e4).astype(np.float16)
        tables = compact(np.vstack([self.items, items])), np.vstack([self.weights, scaled])
        return Neighbours(*tables, self.doubt, np.append(self.is_trusted, is_trusted), self.strength)

    def corrections(
        self, history: History, residuals: NDArray[np.float16], users: Positions, rows: Positions, catalogue_size: int
    ) -> Floats:
        result = np.zeros(len(users), np.float32)
        order = np.argsort(users, kind="stable")
        is_first = np.diff(users[order], prepend=-1) != 0
        firsts, places = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        distinct, batch = users[order[firsts]], max(1, _CELLS_AT_ONCE // catalogue_size)
        edges = [*firsts[::batch], len(users)]
        for number, first in enumerate(range(0, len(distinct), batch)):
            # A few users' residuals, spread over the whole catalogue so that a neighbour is one look-up.
            owners, entries = history.entries(distinct[first : first + batch])
            table = np.zeros(min(batch, len(distinct)) * catalogue_size, np.float32)
            table[owners * catalogue_size + history.items[entries]] = residuals[entries]
            for start in range(edges[number], edges[number + 1], _PAIRS_AT_ONCE):
                pairs = slice(start, min(start + _PAIRS_AT_ONCE, edges[number + 1]))
                wanted = rows[order[pairs]]
                found = table.take(self.items[wanted] + ((places[pairs] - first) * catalogue_size)[:, None])
                result[order[pairs]] = np.vecdot(self.shares(found, wanted), found)
        return result

    def shares(self, found: Floats, rows: Positions) -> Floats:
        """What each of `found` is multiplied by: the user's residual on a neighbour, or 0 if they did not rate it."""
        weights = self._weights[rows] * (found != 0)
        weights *= np.float32(self.strength) / (weights @ np.ones((weights.shape[1], 1), np.float32) + 1)
        return weights

    def all_corrections(self, rated: Positions, residuals: NDArray[np.float16]) -> Floats:
        """`corrections` for one user and every row. Going out from what they rated touches far fewer weights."""
        followers, weights = self._followers
        is_followed = (rated < len(followers)) & (residuals != 0)
        owners, entries = followers.entries(rated[is_followed].astype(int))
        rows, found = followers.items[entries], residuals[is_followed].astype(np.float32)[owners]
        sums = (np.bincount(rows, weights[entries] * value, len(self.items)) for value in (found, 1))
        return (np.float32(self.strength) * next(sums) / (next(sums) + 1)).astype(np.float32)

    @cached_property
    def _followers(self) -> tuple[History, Floats]:
        """For each item, the rows that have it as a neighbour, and with what weight."""
        order = np.argsort(self.items.ravel(), kind="stable")
        rows = order // max(1, self.items.shape[1])
        return History.of(np.bincount(self.items.ravel()), rows), self._weights.ravel()[order]

    @cached_property
    def _weights(self) -> Floats:
        return self.weights.astype(np.float32) * self.is_trusted[:, None]


class Finder:
    """Finds the rated items that are most like others."""

    def __init__(self, vectors: Floats, tfidf: "csr_matrix | None", counts: Positions, likeness: Likeness) -> None:
        self._likeness, self._centre = likeness, centre_of(vectors, counts)
        self._candidates = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CANDIDATES)]
        self._directions = directions(vectors[self._candidates] - self._centre)
        self._words = None if tfidf is None else (likeness.text_weight * tfidf[self._candidates]).T.tocsr()
        self._vectors, self._tfidf = vectors, tfidf

    def nearest_to_own(self, items: Positions, size: int, threads: int) -> tuple[Positions, Floats]:
        """For items of the catalogue, none of which is its own neighbour."""

        def search(batch: Positions) -> tuple[Positions, Floats]:
            return self.nearest(self._vectors[batch], None if self._tfidf is None else self._tfidf[batch], size, batch)

        found = list(pool(threads).map(search, np.array_split(items, len(items) // _ITEMS_AT_ONCE + 1)))
        return np.vstack([part for part, _ in found]), np.vstack([part for _, part in found])

    def nearest(
        self, vectors: Floats, tfidf: "csr_matrix | None", size: int, selves: Positions | None = None
    ) -> tuple[Positions, Floats]:
        size = min(size, len(self._candidates))
        if not (size and len(vectors)):
            return np.zeros((len(vectors), size), int), np.zeros((len(vectors), size), np.float32)
        similarity = directions(vectors - self._centre) @ self._directions.T
        if tfidf is not None:
            similarity += (tfidf @ self._words).toarray()
        if selves is not None:
            similarity[selves[:, None] == self._candidates] = 0
        best = np.argpartition(similarity, -size, axis=1)[:, -size:]
        return self._candidates[best], np.take_along_axis(similarity, best, axis=1).clip(0) ** self._likeness.sharpness


def by_factors(
    vectors: Floats, tfidf: "csr_matrix | None", counts: Positions, size: int, runtime: Runtime
) -> Neighbours:
    """For the rated items."""
    items = np.flatnonzero(counts)
    near, weights = Finder(vectors, tfidf, counts, BY_FACTORS).nearest_to_own(items, size, runtime.threads)
    typical = np.average(weights.sum(axis=1), weights=counts[items]) / max(1, weights.shape[1])
    return Neighbours.of(near, weights, np.ones(len(items), bool), BY_FACTORS.doubt * float(typical), _STRENGTH)


def by_content(
    vectors: Floats,
    tfidf: "csr_matrix | None",
    counts: Positions,
    has_plot: NDArray[np.bool_],
    history: History,
    residuals: Floats,
    size: int,
    runtime: Runtime,
) -> Neighbours:
    """For the unrated items. Some rated ones, treated as unrated, show how far such neighbours can be believed."""
    finder, items = Finder(vectors, tfidf, counts, BY_CONTENT), np.flatnonzero(counts == 0)
    trial = np.sort(runtime.rng().permutation(np.flatnonzero(has_plot & (counts > 0)))[:_TRIAL_ITEMS])
    near, weights = finder.nearest_to_own(trial, size, runtime.threads)
    doubt, strength = BY_CONTENT.doubt * float(weights.mean()) if weights.any() else 1.0, 0.0
    entries = np.flatnonzero(np.isin(history.items, trial))
    entries = entries[:: len(entries) // _TRIAL_RATINGS + 1]
    users, rows = np.searchsorted(history.starts, entries, "right") - 1, np.searchsorted(trial, history.items[entries])
    tried = Neighbours.of(near, weights, has_plot[trial], doubt, 1.0)
    guesses = tried.corrections(history, residuals.astype(np.float16), users, rows, len(counts))
    if guesses.any():
        # The users' weights were fitted on these very ratings, which hides part of a weak effect: hence the root.
        strength = float(np.sqrt(np.clip(guesses @ residuals[entries] / (guesses @ guesses), 0, 1)))
    return Neighbours.of(*finder.nearest_to_own(items, size, runtime.threads), has_plot[items], doubt, strength)


def centre_of(vectors: Floats, counts: Positions) -> Floats:
    return (counts / counts.sum()).astype(np.float32) @ vectors


def directions(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)
