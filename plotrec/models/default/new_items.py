"""Reads items that come after training, and places them among the others."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from corpora.errors import InputError
from plotrec.core.arrays import Floats, Halves, Mask, Positions, replacing
from plotrec.core.catalogue import Items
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
    stacked,
)
from plotrec.models.default.saved_content import SavedContent
from plotrec.models.factors import Vectors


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
        return NeighbourSearch(self._directions, self._counts, self._content.neighbours.search)

    def _read(self, table: pd.DataFrame) -> tuple[Features, Directions, Reading]:
        batch = self._encoders.batch(table)
        directions = directions_of(self._encoders.similarities(batch))
        return batch, directions, self._content.read(batch, directions, self._by_content)

    def _extended(self, directions: Directions, read: Reading) -> SavedContent:
        descriptions = np.vstack([self._saved.descriptions, read.descriptions])
        return SavedContent(
            self._saved.model, directions_to_arrays(stacked(self._directions, directions)), descriptions
        )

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

    def with_items(self, table: pd.DataFrame, for_good: bool) -> tuple[Scorer, Positions]:
        scorer, (batch, directions, read) = self._scorer, self._read(table)
        larger = replace(
            scorer,
            items=np.vstack([scorer.items, read.predicted[:, 1:]], dtype=np.float16),
            counts=np.pad(scorer.counts, (0, len(table))),
            content=self._extended(directions, read),
        )
        return larger, self._encoders.known_words(batch)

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

    def with_items(self, table: pd.DataFrame, for_good: bool) -> tuple[Scorer, Positions]:
        scorer, (batch, directions, read) = self._scorer, self._read(table)
        rated, cold, at = scorer.rated.factors, scorer.cold.factors, len(scorer.rows) + np.arange(len(table))
        rows = Vectors.of(read.rows, scorer.spread, np.float16)
        asking = directions | factor_directions(self._vectors, self._counts, rows.centred[:, 1:])
        near, weights = self._for_corrections.nearest(asking, scorer.cold.neighbours.items.shape[1])
        neighbours = scorer.cold.neighbours.extended(near, weights, self._encoders.is_described(batch))
        # The cold-start part predicts these items. Their neighbours' mean factors serve only export and similarity.
        shares = weights / weights.sum(axis=1, keepdims=True).clip(1e-12)
        borrowed = np.array([share @ rated.items.centred[row] for row, share in zip(near, shares, strict=True)])
        blank = rated.items.like(rows.bias, borrowed)
        larger = replace(
            scorer,
            rated=replace(scorer.rated, factors=replace(rated, items=rated.items.replacing(at, blank))),
            cold=replace(
                scorer.cold, factors=replace(cold, items=cold.items.replacing(at, rows)), neighbours=neighbours
            ),
            is_rated=np.append(scorer.is_rated, np.zeros(len(table), bool)),
            item_variance=replacing(scorer.item_variance, at, np.zeros(len(table))),
            content=self._extended(directions, read) if for_good else scorer.content,
        )
        return larger, self._encoders.known_words(batch)

    def mean_ratings(self, table: pd.DataFrame, scorer: Scorer, users: Positions) -> tuple[Floats, Positions]:
        assert isinstance(scorer, Factorisation)
        (batch, _, read), cold = self._read(table), scorer.cold.factors
        rows, bias = Vectors.of(read.rows, scorer.spread), cold.users.bias[users].mean()
        ratings = cold.mean + bias + rows.bias + cold.gain * rows.centred @ cold.users.centred[users].mean(axis=0)
        return ratings, self._encoders.known_words(batch)
