"""Finds each item's neighbours among the rated items, by factors and by content."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plotrec.core.arrays import Floats, Mask, Positions
from plotrec.core.history import History
from plotrec.core.linalg import centre_of, unit_rows
from plotrec.core.runtime import Runtime, pool
from plotrec.encoders.base import Similarity
from plotrec.models.neighbours import Neighbours

_STRENGTH = 0.8
_TRIAL_ITEMS = 1500
_TRIAL_RATINGS = 300_000
_ITEMS_AT_ONCE = 256


@dataclass(frozen=True)
class SearchSettings:
    """weight = (cosine of two items' centred vectors + content_weight * similarity of their content) ** exponent"""

    content_weight: float
    exponent: float
    shrinkage: float
    """How many neighbours of average weight a user must have rated for half the correction."""
    candidates: int = 12_000
    """Only the most rated items can be neighbours, so that the work is linear in the catalogue's size."""


FOR_RATED = SearchSettings(content_weight=1.0, exponent=7.0, shrinkage=9.0)
FOR_COLD = SearchSettings(content_weight=3.0, exponent=4.5, shrinkage=14.0)


class NeighbourSearch:
    def __init__(
        self, vectors: Floats, content: Sequence[Similarity], counts: Positions, settings: SearchSettings
    ) -> None:
        self._settings, self._centre = settings, centre_of(vectors, counts)
        self._candidates = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), settings.candidates)]
        self._directions = unit_rows(vectors[self._candidates] - self._centre)
        self._vectors, self._content = vectors, content
        self._columns = {
            n: _as_columns(settings.content_weight * block.for_neighbours * block.rows[self._candidates])
            for n, block in enumerate(content)
            if block.for_neighbours
        }

    def nearest_to_own(self, items: Positions, size: int, threads: int) -> tuple[Positions, Floats]:
        """For items of the catalogue, none of which is its own neighbour."""

        def search(batch: Positions) -> tuple[Positions, Floats]:
            return self.nearest(self._vectors[batch], [block.rows[batch] for block in self._content], size, batch)

        found = list(pool(threads).map(search, np.array_split(items, len(items) // _ITEMS_AT_ONCE + 1)))
        return np.vstack([part for part, _ in found]), np.vstack([part for _, part in found])

    def nearest(
        self, vectors: Floats, content: Sequence[Any], size: int, selves: Positions | None = None
    ) -> tuple[Positions, Floats]:
        size = min(size, len(self._candidates))
        if not (size and len(vectors)):
            return np.zeros((len(vectors), size), int), np.zeros((len(vectors), size), np.float32)
        similarity = unit_rows(vectors - self._centre) @ self._directions.T
        for n, columns in self._columns.items():
            products = content[n] @ columns
            similarity += products if isinstance(products, np.ndarray) else products.toarray()
        if selves is not None:
            similarity[selves[:, None] == self._candidates] = 0
        best = np.argpartition(similarity, -size, axis=1)[:, -size:]
        return self._candidates[best], np.take_along_axis(similarity, best, axis=1).clip(0) ** self._settings.exponent


def _as_columns(rows: Any) -> Any:
    return rows.T if isinstance(rows, np.ndarray) else rows.T.tocsr()


def for_rated_items(
    vectors: Floats, content: Sequence[Similarity], counts: Positions, size: int, runtime: Runtime
) -> Neighbours:
    items = np.flatnonzero(counts)
    near, weights = NeighbourSearch(vectors, content, counts, FOR_RATED).nearest_to_own(items, size, runtime.threads)
    typical = np.average(weights.sum(axis=1), weights=counts[items]) / max(1, weights.shape[1])
    return Neighbours.of(near, weights, np.ones(len(items), bool), FOR_RATED.shrinkage * float(typical), _STRENGTH)


def for_cold_items(
    vectors: Floats,
    content: Sequence[Similarity],
    counts: Positions,
    has_plot: Mask,
    history: History,
    residuals: Floats,
    size: int,
    runtime: Runtime,
) -> Neighbours:
    """Some rated items, treated as unrated, show how far such neighbours can be believed."""
    search, items = NeighbourSearch(vectors, content, counts, FOR_COLD), np.flatnonzero(counts == 0)
    trial = np.sort(runtime.rng().permutation(np.flatnonzero(has_plot & (counts > 0)))[:_TRIAL_ITEMS])
    near, weights = search.nearest_to_own(trial, size, runtime.threads)
    shrinkage, strength = FOR_COLD.shrinkage * float(weights.mean()) if weights.any() else 1.0, 0.0
    entries = np.flatnonzero(np.isin(history.items, trial))
    entries = entries[:: len(entries) // _TRIAL_RATINGS + 1]
    users, rows = np.searchsorted(history.starts, entries, "right") - 1, np.searchsorted(trial, history.items[entries])
    tried = Neighbours.of(near, weights, has_plot[trial], shrinkage, 1.0)
    guesses = tried.corrections(history, residuals.astype(np.float16), users, rows, len(counts))
    if guesses.any():
        # The users' weights were fitted on these very ratings, which hides part of a weak effect: hence the root.
        strength = float(np.sqrt(np.clip(guesses @ residuals[entries] / (guesses @ guesses), 0, 1)))
    return Neighbours.of(*search.nearest_to_own(items, size, runtime.threads), has_plot[items], shrinkage, strength)
