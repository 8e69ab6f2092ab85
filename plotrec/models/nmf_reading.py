"""What the fitted default model does with items that come later: reads them, places them, and learns from ratings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from plotrec.arrays import unflatten
from plotrec.history import replacing
from plotrec.models.base import Floats, Positions
from plotrec.models.factors import Vectors
from plotrec.models.neighbours import BY_CONTENT, Finder
from plotrec.models.nmf_head import ContentModel
from plotrec.models.nmf_scorer import NmfScorer

if TYPE_CHECKING:
    from plotrec.text.reader import PlotReader

_BIAS_SHRINKAGE = 5


@dataclass(frozen=True)
class Reading:
    rows: Floats
    """In the head."""
    known_words: Positions
    tfidf: sparse.csr_matrix | None


class ItemReader:
    def __init__(self, scorer: NmfScorer, plots: list[str]) -> None:
        self._scorer, self._plots = scorer, plots
        self._content = unflatten(ContentModel, scorer.content)
        self.reads_plots = bool(self._content.reader)

    @cached_property
    def _text(self) -> "PlotReader":
        from plotrec.text.reader import PlotReader

        return unflatten(PlotReader, self._content.reader)

    @cached_property
    def _tfidf(self) -> sparse.csr_matrix | None:
        return self._text.encode(self._plots).tfidf if self.reads_plots else None

    @cached_property
    def _finder(self) -> Finder:
        scorer = self._scorer
        counts = np.bincount(scorer.history.items, minlength=len(scorer.rows)) * scorer.is_rated
        return Finder(scorer.head.factors.items.centred[:, 1:], self._tfidf, counts, BY_CONTENT)

    @cached_property
    def _meanings(self) -> Floats:
        return self._text.meanings(self._tfidf)

    def read(self, plots: Sequence[str], genres: Sequence[str], years: NDArray[np.floating]) -> Reading:
        content = self._content
        blocks, words = content.attributes.blocks(genres, years), None
        if self.reads_plots:
            words = self._text.encode(plots)
            blocks |= self._text.read(words)
        rows = content.rows(blocks, content.ridge.predict(blocks))
        return Reading(rows, words.lengths if words else np.zeros(len(plots), int), words.tfidf if words else None)

    def with_items(self, reading: Reading) -> NmfScorer:
        """The scorer with these items after its own."""
        scorer, count = self._scorer, len(reading.rows)
        rated, head, at = scorer.rated.factors, scorer.head.factors, len(scorer.rows) + np.arange(count)
        rows = Vectors.of(reading.rows, scorer.spread, np.float16)
        found = self._finder.nearest(rows.centred[:, 1:], reading.tfidf, scorer.head.neighbours.items.shape[1])
        neighbours = scorer.head.neighbours.extended(*found, reading.known_words > 0)
        # The head predicts these items. Their neighbours' mean factors serve only for export and for similarity.
        shares = found[1] / found[1].sum(axis=1, keepdims=True).clip(1e-12)
        borrowed = [share @ rated.items.centred[near] for near, share in zip(found[0], shares, strict=True)]
        blank = rated.items.like(rows.bias, np.array(borrowed))
        return replace(
            scorer,
            rated=replace(scorer.rated, factors=replace(rated, items=rated.items.replacing(at, blank))),
            head=replace(
                scorer.head, factors=replace(head, items=head.items.replacing(at, rows)), neighbours=neighbours
            ),
            is_rated=np.append(scorer.is_rated, np.zeros(count, bool)),
            item_variance=replacing(scorer.item_variance, at, np.zeros(count)),
        )

    def ratings(self, reading: Reading, users: Vectors) -> Floats:
        """What the average of `users` would give each item, from its content alone."""
        head, rows = self._scorer.head.factors, Vectors.of(reading.rows, self._scorer.spread)
        return head.mean + users.bias.mean() + rows.bias + head.gain * rows.centred @ users.centred.mean(axis=0)

    def resemblance(self, reading: Reading) -> Floats:
        """How like the first plot of `reading` each item's is: in its very words, and in their meaning."""
        assert reading.tfidf is not None
        words = self._tfidf @ reading.tfidf[0].toarray().ravel()
        return (2 * words + self._meanings @ self._text.meanings(reading.tfidf)[0]) / 3

    def learning_from(
        self, scorer: NmfScorer, users: Positions, items: Positions, stars: Floats, counts: Positions
    ) -> NmfScorer:
        """Move items toward fresh ratings by known users. `counts` is how many ratings each had before."""
        errors, size = stars - scorer.predict(users, items), len(scorer.rows)
        rated, head = scorer.rated.factors, scorer.head.factors
        shifts = np.bincount(items, errors, size) / (counts + np.bincount(items, minlength=size) + _BIAS_SHRINKAGE)
        biases = replace(rated.items, bias=(rated.items.bias + shifts).astype(np.float32))

        # An item in the head keeps its content as a prior, and its quality and tastes give way to the evidence.
        variance = self._content.row_variance
        rows = np.column_stack([head.items.bias / scorer.spread, head.items.centred])
        for item in np.unique(items[~scorer.is_rated[items]]):
            raters = users[items == item]
            weights = head.users.centred[raters, : len(variance)] + np.eye(len(variance))[0]
            noise = scorer.rated.user_variance[raters].mean() / scorer.spread**2
            precision = weights.T @ weights * (1 + counts[item] / len(raters)) + np.diag(noise / variance)
            step = np.linalg.solve(precision, weights.T @ errors[items == item] / scorer.spread)
            rows[item, : len(step) + 1] += np.append(step[0], step)
        return replace(
            scorer,
            rated=replace(scorer.rated, factors=replace(rated, items=biases)),
            head=replace(scorer.head, factors=replace(head, items=Vectors.of(rows, scorer.spread, np.float16))),
        )
