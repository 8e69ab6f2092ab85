"""Reads items that come after training, and places them among the others."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corpora.errors import InputError
from plotrec.core.arrays import Floats, Halves, Mask, Positions, replacing
from plotrec.core.catalogue import Items
from plotrec.core.linalg import unit_rows
from plotrec.core.runtime import available_cores
from plotrec.encoders.base import Similarity
from plotrec.encoders.features import Features
from plotrec.models.base import Scorer
from plotrec.models.default.clicks import ClickFactors
from plotrec.models.default.content import ContentModel, Reading, directions_of
from plotrec.models.default.factorisation import Factorisation
from plotrec.models.default.neighbour_search import (
    Directions,
    NeighbourSearch,
    SearchSettings,
    directions_from_arrays,
    directions_to_arrays,
    factor_directions,
    with_rows,
)
from plotrec.models.default.saved_content import SavedContent
from plotrec.models.factors import Vectors
from plotrec.solvers.item_neighbours import ItemNeighbours
from plotrec.solvers.kernel_ridge import importance_of

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


class _Reader:
    def __init__(self, saved: SavedContent, catalogue: Items, is_cold: Mask) -> None:
        self._saved, self._content, self._catalogue = saved, ContentModel.from_arrays(saved.model), catalogue
        self._encoders, self._counts = self._content.encoders, catalogue.counts * ~is_cold

    @property
    def reads_plots(self) -> bool:
        return self._encoders.reads_plots

    @property
    def reads_text(self) -> bool:
        return self._encoders.reads_text

    @property
    def columns(self) -> list[str]:
        return self._encoders.columns

    @property
    def descriptions(self) -> Halves:
        return self._saved.descriptions

    @cached_property
    def _directions(self) -> Directions:
        if self._saved.directions is not None:
            return directions_from_arrays(self._saved.directions)
        everything = self._encoders.batch(self._catalogue.table(np.arange(len(self._catalogue))))
        return directions_of(self._encoders.similarities(everything))

    @cached_property
    def _by_content(self) -> NeighbourSearch:
        """Among the items whose targets training knew."""
        neighbours = self._content.neighbours
        return NeighbourSearch(self._directions, neighbours.masses, neighbours.search)

    @property
    def plot_words(self) -> csr_matrix | None:
        return self._directions.get("tf-idf")

    def _read(self, table: pd.DataFrame) -> tuple[Features, Directions, Reading]:
        batch = self._encoders.batch(table)
        directions = directions_of(self._encoders.similarities(batch))
        return batch, directions, self._content.read(batch, directions, self._by_content)

    def _with_rows(self, at: Positions, directions: Directions, read: Reading) -> SavedContent:
        placed = directions_to_arrays(with_rows(self._directions, at, directions))
        return SavedContent(self._saved.model, placed, replacing(self._saved.descriptions, at, read.descriptions))

    def forgetting(self) -> SavedContent:
        """As if the items of training had only ever had the counts that they have now."""
        catalogue, neighbours = self._catalogue, self._content.neighbours
        is_known = (neighbours.masses > 0) & (catalogue.counts[: len(neighbours.masses)] > 0)
        masses = importance_of(catalogue.counts)[: len(is_known)] * is_known
        masses = (masses / (masses[is_known].mean() if is_known.any() else 1)).astype(np.float32)
        neighbours = replace(neighbours, masses=masses, targets=np.where(is_known, neighbours.targets.T, 0).T)
        rated = self._encoders.batch(catalogue.table(np.flatnonzero(catalogue.counts)))
        encoders = replace(self._encoders, encoders=[encoder.among(rated) for encoder in self._encoders.encoders])
        return replace(self._saved, model=replace(self._content, encoders=encoders, neighbours=neighbours).to_arrays())

    @cached_property
    def _timeless(self) -> SearchSettings:
        """The year tells who is likely to watch an item. It says little of what the item is like."""
        search = self._content.neighbours.search
        return replace(
            search, weights={name: w for name, w in search.weights.items() if name != "year"} or search.weights
        )

    def stand_ins(
        self, items: Positions, counts: Positions, size: int, threads: int, of_any_year: bool = False
    ) -> tuple[Positions, Floats]:
        settings = self._timeless if of_any_year else self._content.neighbours.search
        return NeighbourSearch(self._directions, counts, settings).nearest_to_own(items, size, threads)

    def resemblance(self, items: Positions) -> Floats:
        own = {name: Similarity(self._directions[name][items], 0, w) for name, w in self._timeless.weights.items()}
        return self._mean_cosines(own) if own else np.zeros((len(items), len(self._catalogue)), np.float32)

    def search(self, query: pd.DataFrame) -> Floats | None:
        queries = self._encoders.queries(query)
        if not any(abs(own.rows).sum() for own in queries.values()):
            return None
        return self._mean_cosines(queries)[0] + np.float32(self._content.renown) * np.log1p(
            self._catalogue.counts, dtype=np.float32
        )

    def _mean_cosines(self, asking: dict[str, Similarity]) -> Floats:
        rows = (
            (name, own.rows if isinstance(own.rows, np.ndarray) else own.rows.toarray()) for name, own in asking.items()
        )
        cosines = [(self._directions[name] @ own.T).T for name, own in rows]
        return np.average(cosines, axis=0, weights=[own.for_search for own in asking.values()]).astype(np.float32)


class ClickItemReader(_Reader):
    def __init__(self, scorer: ClickFactors, catalogue: Items) -> None:
        super().__init__(scorer.content, catalogue, scorer.is_cold)
        self._scorer = scorer

    def with_items(self, at: Positions, table: pd.DataFrame, for_good: bool) -> tuple[Scorer, Positions]:
        scorer, (batch, directions, read) = self._scorer, self._read(table)
        counts = np.pad(scorer.counts, (0, int(np.count_nonzero(at >= len(scorer.counts)))))
        items = replacing(scorer.items, at[counts[at] == 0], read.predicted[counts[at] == 0, 1:])
        larger = replace(scorer, items=items, counts=counts, content=self._with_rows(at, directions, read))
        return larger, self._encoders.known_words(batch)

    def with_borrowed_vectors(self) -> Halves:
        """The items', where each that has no users takes the mean direction of its stand-ins."""
        cold, directions = np.flatnonzero(self._scorer.is_cold), unit_rows(self._scorer.items.astype(np.float32))
        near, weights = self.stand_ins(cold, self._counts, self._content.neighbours.size, available_cores())
        return replacing(self._scorer.items, cold, _weighted_means(directions, near, weights))

    def mean_ratings(self, table: pd.DataFrame, scorer: Scorer, users: Positions) -> tuple[Floats, Positions]:
        raise InputError("This model learned from clicks, so it has no ratings for phrases to move.")


class NmfItemReader(_Reader):
    def __init__(self, scorer: Factorisation, catalogue: Items) -> None:
        super().__init__(scorer.content, catalogue, ~scorer.is_rated)
        self._scorer, self._vectors = scorer, scorer.cold.factors.items.centred[:, 1:]

    @cached_property
    def _for_corrections(self) -> NeighbourSearch:
        directions = self._directions | factor_directions(self._vectors, self._counts)
        return NeighbourSearch(directions, self._counts, SearchSettings(**self._scorer.cold_search))

    def with_items(self, at: Positions, table: pd.DataFrame, for_good: bool) -> tuple[Scorer, Positions]:
        scorer, (batch, directions, read) = self._scorer, self._read(table)
        cold, rows = scorer.cold.factors, Vectors.of(read.rows, scorer.spread, np.float16)
        added = (0, int(np.count_nonzero(at >= len(scorer.rows))))
        larger = replace(
            scorer,
            cold=replace(scorer.cold, factors=replace(cold, items=cold.items.replacing(at, rows))),
            is_rated=np.pad(scorer.is_rated, added),
            item_variance=np.pad(scorer.item_variance, added),
            content=self._with_rows(at, directions, read) if for_good else scorer.content,
        )
        is_cold = ~larger.is_rated[at]
        asking = {name: own[is_cold] for name, own in directions.items()}
        placed = self._placed(larger, at[is_cold], asking, self._encoders.is_described(batch)[is_cold])
        return placed, self._encoders.known_words(batch)

    def with_cold_neighbours[S: Factorisation](self, scorer: S) -> S:
        """Found afresh for every item that has no ratings."""
        cold = np.flatnonzero(~scorer.is_rated)
        is_described = (self._catalogue.table(cold)["plot"] != "").to_numpy() | (self._encoders.vocabulary is None)
        return self._placed(scorer, cold, {name: own[cold] for name, own in self._directions.items()}, is_described)

    def _placed[S: Factorisation](self, scorer: S, cold: Positions, directions: Directions, is_described: Mask) -> S:
        rated, rows = scorer.rated.factors, scorer.cold.factors.items
        asking = directions | factor_directions(self._vectors, self._counts, rows.centred[cold, 1:])
        near, weights = self._for_corrections.nearest(asking, scorer.cold.neighbours.items.shape[1])
        neighbours = scorer.cold.neighbours.replacing(scorer.rows[cold], near, weights, is_described)
        # The cold-start part predicts these items. Their neighbours' mean factors serve only export and similarity.
        borrowed = rated.items.like(rows.bias[cold], _weighted_means(rated.items.centred, near, weights))
        return replace(
            scorer,
            rated=replace(scorer.rated, factors=replace(rated, items=rated.items.replacing(cold, borrowed))),
            cold=replace(scorer.cold, neighbours=neighbours),
        )

    def with_rated_neighbours[S: Factorisation](self, scorer: S, items: Positions) -> S:
        """Found afresh for these rated items."""
        directions = self._directions | factor_directions(scorer.rated.factors.items.centred, self._counts)
        search, old = (
            NeighbourSearch(directions, self._counts, SearchSettings(**scorer.rated_search)),
            scorer.rated.neighbours,
        )
        near, weights = search.nearest_to_own(items, old.items.shape[1], available_cores())
        neighbours = old.replacing(scorer.rows[items], near, weights, np.ones(len(items), bool))
        return replace(scorer, rated=replace(scorer.rated, neighbours=neighbours))

    def mean_ratings(self, table: pd.DataFrame, scorer: Scorer, users: Positions) -> tuple[Floats, Positions]:
        assert isinstance(scorer, Factorisation)
        (batch, _, read), cold = self._read(table), scorer.cold.factors
        rows, bias = Vectors.of(read.rows, scorer.spread), cold.users.bias[users].mean()
        ratings = cold.mean + bias + rows.bias + cold.gain * rows.centred @ cold.users.centred[users].mean(axis=0)
        return ratings, self._encoders.known_words(batch)


def _weighted_means(vectors: Floats, near: Positions, weights: Floats) -> Floats:
    shares = weights / weights.sum(axis=1, keepdims=True).clip(1e-12)
    return ItemNeighbours(near, shares.astype(np.float16)).as_matrix(len(vectors)) @ vectors
