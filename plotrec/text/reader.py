"""Turns plots into the default model's text kernels: the CNN's four layers, word vectors and TF-IDF."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from corpora.vocabulary import Plots, Vocabulary, tokenize
from plotrec.arrays import Arrays, flatten, unflatten
from plotrec.runtime import Runtime
from plotrec.text.attributes import Floats, unit_rows

if TYPE_CHECKING:
    from plotrec.text.cross_fitting import Networks
    from plotrec.text.features import Features

_WORD_KERNELS = ("word-vectors", "tf-idf")
_FEWEST_PLOTS = 12


@dataclass(frozen=True)
class PlotReader:
    vocabulary: Vocabulary
    word_vectors: NDArray[np.float16]
    tfidf_axes: NDArray[np.float16]
    cnns: Arrays
    """Flattened `Networks`, left so because unpacking them imports torch. Empty without a CNN."""
    length_trends: dict[str, Floats]
    """For each kernel that is in use, how its features move with the log of a plot's length."""
    log_length_range: Floats
    """The least, the mean and the greatest in training."""

    @cached_property
    def _networks(self) -> "Networks":
        from plotrec.text.cross_fitting import Networks

        return unflatten(Networks, self.cnns)

    def encode(self, texts: Sequence[str]) -> Plots:
        return self.vocabulary.read(tokenize(texts))

    def meanings(self, tfidf: csr_matrix) -> Floats:
        """Each plot's mean word vector, of unit length, without what all plots have in common."""
        means = tfidf @ self._wide_vectors[0]
        common = self._common_meaning
        return np.nan_to_num(unit_rows(means - np.outer(means @ common, common)))

    @cached_property
    def _common_meaning(self) -> Floats:
        return np.nan_to_num(unit_rows(np.exp(-self.vocabulary.idf)[None] @ self._wide_vectors[0]))[0]

    @cached_property
    def _wide_vectors(self) -> tuple[Floats, Floats]:
        return self.word_vectors.astype(np.float32), self.tfidf_axes.astype(np.float32)

    def read(self, plots: Plots) -> dict[str, Floats]:
        """The kernels' features for plots that no network has seen."""
        blocks = _word_blocks(plots, *self._wide_vectors)
        blocks |= self._networks.read(plots) if self.cnns else {}
        return self._without_length(blocks, plots)

    def _without_length(self, blocks: dict[str, Floats], plots: Plots) -> dict[str, Floats]:
        """Films that became popular have longer plots, which says nothing of a new one."""
        least, mean, greatest = self.log_length_range
        excess = np.where(plots.lengths > 0, np.log1p(plots.lengths).clip(least, greatest) - mean, np.nan)
        return {
            name: (blocks[name] - np.outer(excess, trend)).astype(np.float32)
            for name, trend in self.length_trends.items()
        }


def fit_reader(
    features: "Features",
    targets: Floats,
    importance: NDArray[np.floating],
    runtime: Runtime,
    *,
    kernels: Sequence[str],
    dimensions: int,
    filters: int,
    epochs: int,
) -> tuple[PlotReader, dict[str, Floats]]:
    """The reader, and the catalogue's features under each of `kernels`."""
    plots = features.plots()
    importance = importance * (plots.lengths > 0)
    has_cnn = bool(set(kernels) - set(_WORD_KERNELS)) and np.count_nonzero(importance) >= _FEWEST_PLOTS
    if has_cnn:  # while Word2Vec runs
        import torch._dynamo  # noqa: F401  (the first optimiser needs it)

        from plotrec.text.cross_fitting import cross_fit
    axes, vectors = features.tfidf_axes().astype(np.float16), np.zeros((len(features.vocabulary()), 0), np.float32)
    if list(kernels) != ["tf-idf"]:
        vectors = features.word_vectors(dimensions)[:-1] - features.word_vectors(dimensions)[:-1].mean(axis=0)
    directions = np.nan_to_num(unit_rows(vectors)).astype(np.float16)
    blocks, cnns = _word_blocks(plots, directions.astype(np.float32), axes.astype(np.float32)), Arrays()
    if has_cnn:
        networks, layers = cross_fit(plots, vectors, targets, importance, runtime, filters, epochs)
        blocks, cnns = blocks | layers, flatten(networks)

    used = importance > 0
    logs = np.log1p(plots.lengths[used])
    excess = (logs - logs.mean()).astype(np.float32)
    trends = {
        name: excess @ np.nan_to_num(blocks[name][used]) / (excess @ excess + 1) for name in kernels if name in blocks
    }
    extent = np.array([logs.min(), logs.mean(), logs.max()], np.float32)
    reader = PlotReader(features.vocabulary(), directions, axes, cnns, trends, extent)
    return reader, reader._without_length(blocks, plots)


def _word_blocks(plots: Plots, directions: Floats, axes: Floats) -> dict[str, Floats]:
    tfidf = plots.tfidf
    return {"word-vectors": unit_rows(tfidf @ directions), "tf-idf": tfidf @ axes}
