"""Turns plots into the default model's text kernels: the CNN's four layers, word vectors and TF-IDF."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from corpora.vocabulary import Plots, Vocabulary, tokenize
from plotrec.arrays import Arrays
from plotrec.runtime import Runtime
from plotrec.text.attributes import Floats, principal_axes, unit_rows
from plotrec.text.cnn import LAYERS, PlotCnn
from plotrec.text.cnn_fitting import read_layers, train_reader
from plotrec.text.kernels import KernelRidge, fit_kernel_ridge
from plotrec.training import load_weights, weights_of

if TYPE_CHECKING:
    from plotrec.text.features import Features

_CNN_WORD_RANK = 64  # as accurate as all 200 dimensions, and faster
_HIDDEN = 64
_DROPOUT = 0.3
_WORD_DROPOUT = 0.3
_NETWORKS = 3
_FEWEST_PLOTS = 4 * _NETWORKS


@dataclass(frozen=True)
class FittedCnn:
    weights: Arrays
    ridges: list[KernelRidge]
    """From each layer to the item factors. Hidden units of different networks do not line up; these outputs do."""


@dataclass(frozen=True)
class PlotReader:
    vocabulary: Vocabulary
    word_vectors: NDArray[np.float16]
    tfidf_axes: NDArray[np.float16]
    cnn_vectors: NDArray[np.float16]
    cnns: list[FittedCnn]
    length_trends: dict[str, Floats]
    """For each kernel that is in use, how its features move with the log of a plot's length."""
    log_length_range: Floats
    """The least, the mean and the greatest in training."""

    @cached_property
    def networks(self) -> list[PlotCnn]:
        networks = []
        for cnn in self.cnns:
            shape = len(cnn.weights["filters.0.bias"]), _HIDDEN, len(cnn.weights["output.bias"])
            with torch.random.fork_rng([]):
                networks.append(PlotCnn(torch.tensor(self.cnn_vectors, dtype=torch.float32), *shape))
            load_weights(networks[-1], cnn.weights)
        return networks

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
        views = [
            _layer_predictions(cnn, read_layers(network, plots.sentences))
            for cnn, network in zip(self.cnns, self.networks, strict=True)
        ]
        blocks |= {layer: np.mean([view[layer] for view in views], axis=0) for layer in LAYERS if views}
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
    import torch._dynamo  # noqa: F401  (the first optimiser needs it; here, Word2Vec hides the wait)

    axes = features.tfidf_axes().astype(np.float16)
    centred = features.word_vectors(dimensions)[:-1] - features.word_vectors(dimensions)[:-1].mean(axis=0)
    directions = np.nan_to_num(unit_rows(centred)).astype(np.float16)
    leading = centred @ principal_axes(centred, _CNN_WORD_RANK)
    cnn_vectors = np.pad(leading / (2 * leading.std() or 1), ((0, 1), (0, 0))).astype(np.float16)

    blocks, cnns = _word_blocks(plots, directions.astype(np.float32), axes.astype(np.float32)), list[FittedCnn]()
    if set(kernels) & set(LAYERS) and np.count_nonzero(importance) >= _FEWEST_PLOTS:
        cnns, layers = _cross_fit(plots, cnn_vectors, targets, importance, runtime, filters, epochs)
        blocks |= layers

    used = importance > 0
    logs = np.log1p(plots.lengths[used])
    excess = (logs - logs.mean()).astype(np.float32)
    trends = {
        name: excess @ np.nan_to_num(blocks[name][used]) / (excess @ excess + 1) for name in kernels if name in blocks
    }
    extent = np.array([logs.min(), logs.mean(), logs.max()], np.float32)
    reader = PlotReader(features.vocabulary(), directions, axes, cnn_vectors, cnns, trends, extent)
    return reader, reader._without_length(blocks, plots)


def _word_blocks(plots: Plots, directions: Floats, axes: Floats) -> dict[str, Floats]:
    tfidf = plots.tfidf
    return {"word-vectors": unit_rows(tfidf @ directions), "tf-idf": tfidf @ axes}


def _layer_predictions(cnn: FittedCnn, layers: dict[str, Floats]) -> dict[str, Floats]:
    return {ridge.names[0]: (ridge.predict(layers) - ridge.intercept).astype(np.float32) for ridge in cnn.ridges}


def _cross_fit(
    plots: Plots,
    vectors: NDArray[np.float16],
    targets: Floats,
    importance: NDArray[np.floating],
    runtime: Runtime,
    filters: int,
    epochs: int,
) -> tuple[list[FittedCnn], dict[str, Floats]]:
    """A network memorises the plots that it trains on, so each rated item is read by the one that never saw it."""
    rng = runtime.rng()
    folds = np.full(len(importance), -1)
    folds[importance > 0] = rng.permutation(np.count_nonzero(importance)) % _NETWORKS
    centred = targets - np.average(targets, axis=0, weights=importance)
    cnns, blocks = [], {layer: np.zeros_like(targets) for layer in LAYERS}
    with runtime.torch() as device:
        for fold in range(_NETWORKS):
            network = PlotCnn(torch.tensor(vectors, dtype=torch.float32), filters, _HIDDEN, targets.shape[1], _DROPOUT)
            seen = importance * (folds != fold)
            steps = runtime.steps(f"CNN {fold + 1} of {_NETWORKS}", epochs)
            train_reader(
                network.to(device), plots.sentences, len(vectors) - 1, centred, seen, steps, epochs, rng,
                word_dropout=_WORD_DROPOUT,
            )  # fmt: skip
            layers = read_layers(network, plots.sentences)
            ridges = [fit_kernel_ridge({layer: layers[layer]}, targets, seen)[0] for layer in LAYERS]
            cnns.append(FittedCnn(weights_of(network), ridges))
            share = (folds == fold) + (folds < 0) / _NETWORKS
            for layer, predictions in _layer_predictions(cnns[-1], layers).items():
                blocks[layer] += share[:, None] * predictions
    return cnns, blocks
