"""Reads items that come after training, and places them among the others."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from corpora.errors import InputError
from plotrec.core.arrays import Floats, Positions, replacing
from plotrec.core.catalogue import Items
from plotrec.encoders.base import Similarity
from plotrec.encoders.features import Features
from plotrec.models.base import Scorer
from plotrec.models.default.clicks import ClickFactors
from plotrec.models.default.cold_start import ContentModel
from plotrec.models.default.factorisation import Factorisation
from plotrec.models.default.neighbour_search import NeighbourSearch
from plotrec.models.factors import Vectors


class _Reader:
    def __init__(self, content: ContentModel, catalogue: Items) -> None:
        self._content, self._encoders, self._catalogue = content, content.encoders, catalogue

    @property
    def reads_plots(self) -> bool:
        return self._encoders.reads_plots

    @cached_property
    def _similarities(self) -> list[Similarity]:
        return self._encoders.similarities(self._encoders.batch(self._catalogue.table(np.arange(len(self._catalogue)))))

    def _content_rows(self, batch: Features) -> Floats:
        blocks = self._encoders.encode(batch)
        return self._content.rows(blocks, self._content.ridge.predict(blocks))

    def resemblance(self, table: pd.DataFrame) -> Floats | None:
        batch = self._encoders.batch(table)
        if not self._encoders.known_words(batch)[0]:
            return None
        scores = []
        for ours, theirs in zip(self._similarities, self._encoders.similarities(batch), strict=True):
            scores.append(ours.rows @ (np.eye(1, len(table), dtype=np.float32) @ theirs.rows)[0])
        return np.average(scores, axis=0, weights=[block.for_search for block in self._similarities]).astype(np.float32)


class ClickItemReader(_Reader):
    def __init__(self, scorer: ClickFactors, content: ContentModel, catalogue: Items) -> None:
        super().__init__(content, catalogue)
        self._scorer = scorer

    def with_items(self, table: pd.DataFrame) -> tuple[Scorer, Positions]:
        scorer, batch = self._scorer, self._encoders.batch(table)
        rows, content = self._content_rows(batch)[:, 2:], [block.rows for block in self._encoders.similarities(batch)]
        search = NeighbourSearch(
            scorer.content_rows.astype(np.float32), self._similarities, scorer.counts, self._content.search
        )
        near, nearness = search.nearest(rows, content, scorer.near.shape[1])
        larger = replace(
            scorer,
            items=np.vstack([scorer.items, rows[:, : scorer.items.shape[1]]], dtype=np.float16),
            counts=np.pad(scorer.counts, (0, len(table))),
            content_rows=np.vstack([scorer.content_rows, rows], dtype=np.float16),
            near=np.vstack([scorer.near, near]),
            nearness=np.vstack([scorer.nearness, nearness]),
        )
        return larger, self._encoders.known_words(batch)

    def mean_ratings(self, table: pd.DataFrame, scorer: Scorer, users: Positions) -> tuple[Floats, Positions]:
        raise InputError("This model learned from clicks, so it has no ratings for phrases to move.")


class NmfItemReader(_Reader):
    def __init__(self, scorer: Factorisation, content: ContentModel, catalogue: Items) -> None:
        super().__init__(content, catalogue)
        self._scorer = scorer

    @cached_property
    def _search(self) -> NeighbourSearch:
        scorer = self._scorer
        counts = np.bincount(scorer.history.items, minlength=len(scorer.rows)) * scorer.is_rated
        return NeighbourSearch(
            scorer.cold.factors.items.centred[:, 1:], self._similarities, counts, self._content.search
        )

    def _rows(self, batch: Features, kind: type) -> Vectors:
        return Vectors.of(self._content_rows(batch), self._scorer.spread, kind)

    def with_items(self, table: pd.DataFrame) -> tuple[Scorer, Positions]:
        scorer, batch = self._scorer, self._encoders.batch(table)
        rated, cold, at = scorer.rated.factors, scorer.cold.factors, len(scorer.rows) + np.arange(len(table))
        rows, known_words = self._rows(batch, np.float16), self._encoders.known_words(batch)
        content = [block.rows for block in self._encoders.similarities(batch)]
        near, weights = self._search.nearest(rows.centred[:, 1:], content, scorer.cold.neighbours.items.shape[1])
        neighbours = scorer.cold.neighbours.extended(near, weights, known_words > 0)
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
        )
        return larger, known_words

    def mean_ratings(self, table: pd.DataFrame, scorer: Scorer, users: Positions) -> tuple[Floats, Positions]:
        assert isinstance(scorer, Factorisation)
        batch, cold = self._encoders.batch(table), scorer.cold.factors
        rows, bias, tastes = (
            self._rows(batch, np.float32),
            cold.users.bias[users].mean(),
            cold.users.centred[users].mean(axis=0),
        )
        return cold.mean + bias + rows.bias + cold.gain * rows.centred @ tastes, self._encoders.known_words(batch)
