"""The default model's CNNs, each trained on two thirds of the rated plots."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from corpora.vocabulary import Plots
from plotrec.arrays import Arrays
from plotrec.runtime import Runtime
from plotrec.text.attributes import Floats, principal_axes
from plotrec.text.cnn import LAYERS, PlotCnn
from plotrec.text.cnn_fitting import as_cnn_input, read_layers, train_reader
from plotrec.text.kernels import KernelRidge, fit_kernel_ridge
from plotrec.training import load_weights, weights_of

_WORD_RANK = 64  # as accurate as all 200 dimensions, and faster
_HIDDEN = 64
_DROPOUT = 0.3
_WORD_DROPOUT = 0.3
_NETWORKS = 3


@dataclass(frozen=True)
class FittedCnn:
    weights: Arrays
    ridges: list[KernelRidge]
    """From each layer to the item factors. Hidden units of different networks do not line up; these outputs do."""


@dataclass(frozen=True)
class Networks:
    vectors: NDArray[np.float16]
    cnns: list[FittedCnn]

    @cached_property
    def _built(self) -> list[PlotCnn]:
        networks = []
        for cnn in self.cnns:
            shape = len(cnn.weights["filters.0.bias"]), _HIDDEN, len(cnn.weights["output.bias"])
            with torch.random.fork_rng([]):
                networks.append(PlotCnn(torch.tensor(self.vectors, dtype=torch.float32), *shape))
            load_weights(networks[-1], cnn.weights)
        return networks

    def read(self, plots: Plots) -> dict[str, Floats]:
        pairs = zip(self.cnns, self._built, strict=True)
        views = [_layer_predictions(cnn, read_layers(network, plots.sentences)) for cnn, network in pairs]
        return {layer: np.mean([view[layer] for view in views], axis=0) for layer in LAYERS}


def _layer_predictions(cnn: FittedCnn, layers: dict[str, Floats]) -> dict[str, Floats]:
    return {ridge.names[0]: (ridge.predict(layers) - ridge.intercept).astype(np.float32) for ridge in cnn.ridges}


def cross_fit(
    plots: Plots,
    centred_vectors: Floats,
    targets: Floats,
    importance: NDArray[np.floating],
    runtime: Runtime,
    filters: int,
    epochs: int,
) -> tuple[Networks, dict[str, Floats]]:
    """A network memorises the plots that it trains on, so each rated item is read by the one that never saw it."""
    rng, leading = runtime.rng(), centred_vectors @ principal_axes(centred_vectors, _WORD_RANK)
    vectors = as_cnn_input(leading).astype(np.float16)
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
    return Networks(vectors, cnns), blocks
