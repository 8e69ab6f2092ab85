"""Finds an item's neighbours among the rated items, by any mix of similarities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Positions, largest_columns, replacing
from plotrec.core.linalg import centre_of, unit_rows
from plotrec.core.runtime import pool
from plotrec.solvers.neighbour_weights import Weighting

Directions = dict[str, Any]
"""For each kind of similarity, a row of unit length for each item, dense or sparse."""

_ITEMS_AT_ONCE = 256


@dataclass(frozen=True)
class SearchSettings:
    """weight = (sum over the kinds of similarity of their weight * two items' cosine) ** exponent"""

    weights: dict[str, float]
    exponent: float
    candidates: int = 15_000
    """Only the most rated items can be neighbours, so that the work is linear in the catalogue's size."""

    def start(self, shrinkage: float, strength: float) -> Weighting:
        return Weighting(np.array([*self.weights.values()]), self.exponent, shrinkage, strength)

    def following(self, learned: Weighting) -> "SearchSettings":
        return SearchSettings(dict(zip(self.weights, learned.weights.tolist(), strict=True)), learned.exponent)


def factor_directions(vectors: Floats, counts: Positions, of: Floats | None = None) -> Directions:
    """Of the catalogue's `vectors`, or `of` others around the same centre."""
    return {"factors": unit_rows((vectors if of is None else of) - centre_of(vectors, counts))}


class NeighbourSearch:
    def __init__(self, catalogue: Directions, counts: Positions | Floats, settings: SearchSettings) -> None:
        self._catalogue, self._settings = {name: catalogue[name] for name in settings.weights}, settings
        self._candidates = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), settings.candidates)]
        self._columns = {name: _as_columns(rows[self._candidates]) for name, rows in self._catalogue.items()}

    def nearest_to_own(self, items: Positions, size: int, threads: int) -> tuple[Positions, Floats]:
        """For items of the catalogue, none of which is its own neighbour: a row of neighbours, and of weights."""
        near, cosines = self._own(items, size, threads, by_kind=False)
        return near, cosines[..., 0].clip(0) ** np.float32(self._settings.exponent)

    def cosines(self, items: Positions, size: int, threads: int) -> tuple[Positions, Floats]:
        """The same neighbours, each with its cosine of each kind."""
        return self._own(items, size, threads, by_kind=True)

    def nearest(self, others: Directions, size: int) -> tuple[Positions, Floats]:
        """For items that the catalogue lacks."""
        count = next(iter(others.values())).shape[0]
        batches = np.array_split(np.arange(count), count // _ITEMS_AT_ONCE + 1)
        near, cosines = map(np.concatenate, zip(*(self._search(others, rows, size) for rows in batches), strict=True))
        return near, cosines[..., 0].clip(0) ** np.float32(self._settings.exponent)

    def _own(self, items: Positions, size: int, threads: int, by_kind: bool) -> tuple[Positions, Floats]:
        batches = np.array_split(items, len(items) // _ITEMS_AT_ONCE + 1)
        found = list(pool(threads).map(lambda rows: self._search(self._catalogue, rows, size, by_kind), batches))
        return np.concatenate([near for near, _ in found]), np.concatenate([cosines for _, cosines in found])

    def _search(
        self, asking: Directions, rows: Positions, size: int, by_kind: bool = False
    ) -> tuple[Positions, Floats]:
        total, kinds = np.zeros((len(rows), len(self._candidates)), np.float32), []
        for name, weight in self._settings.weights.items() if size else ():
            products = asking[name][rows] @ self._columns[name]
            products = products if isinstance(products, np.ndarray) else products.toarray()
            total += np.float32(weight) * products
            kinds += [products] * by_kind
        is_self = (rows[:, None] == self._candidates) & (asking is self._catalogue)
        total[is_self], size = -np.inf, min(size, len(self._candidates))
        best = largest_columns(total, size)
        cosines = np.stack([np.take_along_axis(kind, best, axis=1) for kind in kinds or [total]], axis=2)
        cosines[np.take_along_axis(is_self, best, axis=1)] = 0
        return self._candidates[best], cosines


def _as_columns(rows: Any) -> Any:
    return rows.T if isinstance(rows, np.ndarray) else rows.T.tocsr()


def directions_to_arrays(directions: Mapping[str, Any]) -> Arrays:
    def saved(rows: Any) -> Any:
        if isinstance(rows, np.ndarray):
            return rows.astype(np.float16)
        return [rows.data.astype(np.float16), rows.indices, rows.indptr, rows.shape[1]]

    return {name: saved(rows) for name, rows in directions.items()}


def directions_from_arrays(saved: Arrays) -> Directions:
    from scipy.sparse import csr_matrix

    def restored(rows: Any) -> Any:
        if isinstance(rows, np.ndarray):
            return rows.astype(np.float32)
        return csr_matrix((rows[0].astype(np.float32), *rows[1:3]), (len(rows[2]) - 1, rows[3]))

    return {name: restored(rows) for name, rows in saved.items()}


def with_rows(catalogue: Directions, at: Positions, others: Directions) -> Directions:
    """With `others` in the places `at`, old or new."""
    from scipy import sparse

    def placed(rows: Any, new: Any) -> Any:
        if isinstance(rows, np.ndarray):
            return replacing(rows, at, new)
        order = replacing(np.arange(rows.shape[0]), at, rows.shape[0] + np.arange(len(at)))
        return sparse.vstack([rows, new], "csr")[order]

    return {name: placed(rows, others[name]) for name, rows in catalogue.items()}
