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

    def following(self, learned: Weighting) -> SearchSettings:
        return SearchSettings(dict(zip(self.weights, learned.weights.tolist(), strict=True)), learned.exponent)


def factor_directions(vectors: Floats, counts: Positions, of: Floats | None = None) -> Directions:
    """Of the catalogue's `vectors`, or `of` others around the same centre."""
    return {"factors": unit_rows((vectors if of is None else of) - centre_of(vectors, counts))}


class NeighbourSearch:
    def __init__(self, catalogue: Directions, counts: Positions | Floats, settings: SearchSettings) -> None:
        self._catalogue, self._settings = {name: catalogue[name] for name in settings.weights}, settings
        count = min(int(np.count_nonzero(counts)), settings.candidates)
        self._candidates = np.argsort(-counts, kind="stable")[:count].astype(np.int32)
        self._place_of = np.full(
            max([len(counts), *(rows.shape[0] for rows in self._catalogue.values())]), -1, np.int32
        )
        self._place_of[self._candidates] = np.arange(count)
        chosen = {name: rows[self._candidates] for name, rows in self._catalogue.items()}
        self._dense = {name: rows for name, rows in chosen.items() if isinstance(rows, np.ndarray)}
        self._dense_columns = np.hstack([np.zeros((count, 0), np.float32), *self._dense.values()]).T
        self._sparse_columns = {name: rows.T.tocsr() for name, rows in chosen.items() if name not in self._dense}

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
        weights, kinds = self._settings.weights if size else {}, []
        dense = [np.float32(weights[name]) * asking[name][rows] for name in weights if name in self._dense]
        total = (
            np.hstack(dense) @ self._dense_columns
            if dense
            else np.zeros((len(rows), len(self._candidates)), np.float32)
        )
        for name, columns in self._sparse_columns.items() if size else ():
            total += ((np.float32(weights[name]) * asking[name][rows]) @ columns).toarray()
        if asking is self._catalogue:
            own = np.flatnonzero(self._place_of[rows] >= 0)
            total[own, self._place_of[rows[own]]] = -np.inf
        best = largest_columns(total, min(size, len(self._candidates)))
        sums = np.take_along_axis(total, best, axis=1)
        for name in weights if by_kind else ():
            columns = self._dense[name].T if name in self._dense else self._sparse_columns[name]
            products = asking[name][rows] @ columns
            kinds.append(np.take_along_axis(products if name in self._dense else products.toarray(), best, axis=1))
        cosines = np.stack(kinds or [sums], axis=2)
        cosines[sums == -np.inf] = 0
        return self._candidates[best], cosines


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
