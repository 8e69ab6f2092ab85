"""The CNN's four layers, from networks that are each trained on two thirds of the rated plots."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from plotrec.core.arrays import Arrays, Halves
from plotrec.core.linalg import LinearMap, principal_axes
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Blocks, Encoder, Settings, Targets
from plotrec.encoders.features import Features
from plotrec.encoders.networks import LAYERS

if TYPE_CHECKING:
    from plotrec.encoders.networks.cnn import PlotCnn

PAPER_WEIGHTS = dict(zip(LAYERS, (0.2, 0.1, 0.1, 0.6), strict=True))
_WORD_RANK = 64  # as accurate as all 200 dimensions, and faster
_HIDDEN = 64
_DROPOUT = 0.3
_WORD_DROPOUT = 0.3
_NETWORKS = 3
_FEWEST_PLOTS = 12


@dataclass(frozen=True)
class Cnn(Encoder):
    name = "cnn"
    kernels = LAYERS
    builds_on = ("word-vectors", "tf-idf")

    vectors: Halves
    weights: list[Arrays]
    """Each network's."""
    readouts: list[dict[str, LinearMap]]
    """From each network's layers to the targets. Hidden units of different networks do not line up; these do."""

    @classmethod
    def fit(
        cls, features: Features, targets: Targets, settings: Settings, runtime: Runtime
    ) -> tuple[Self, Blocks] | None:
        """A network memorises the plots that it trains on, so each rated item is read by the one that never saw it."""
        plots, rng = features.plots(), runtime.rng()
        importance = targets.importance * (plots.lengths > 0)
        if np.count_nonzero(importance) < _FEWEST_PLOTS:
            return None
        import torch._dynamo  # the first optimiser needs it, and Word2Vec is still running

        from plotrec.core.torch_loop import weights_of
        from plotrec.encoders.networks.cnn import PlotCnn
        from plotrec.encoders.networks.training import as_cnn_input, read_layers, train_reader

        features.tfidf_axes()  # likewise
        words = features.word_vectors(settings["word_dimensions"])[:-1]
        words = words - words.mean(axis=0)
        encoder = cls(as_cnn_input(words @ principal_axes(words, _WORD_RANK)).astype(np.float16), [], [])
        folds = np.full(len(importance), -1)
        folds[importance > 0] = rng.permutation(np.count_nonzero(importance)) % _NETWORKS
        centred = targets.centred
        blocks, epochs = {layer: np.zeros_like(targets.values) for layer in LAYERS}, settings["cnn_epochs"]
        with runtime.torch() as device:
            for fold in range(_NETWORKS):
                vectors = torch.tensor(encoder.vectors, dtype=torch.float32)
                network = PlotCnn(vectors, settings["filters"], _HIDDEN, centred.shape[1], _DROPOUT)
                seen, steps = importance * (folds != fold), runtime.steps(f"CNN {fold + 1} of {_NETWORKS}", epochs)
                train_reader(
                    network.to(device), plots.sentences, len(vectors) - 1, centred, seen, steps, epochs, rng,
                    word_dropout=_WORD_DROPOUT,
                )  # fmt: skip
                layers = read_layers(network, plots.sentences)
                encoder.weights.append(weights_of(network))
                encoder.readouts.append({layer: targets.regress(layers[layer], seen) for layer in LAYERS})
                share = (folds == fold) + (folds < 0) / _NETWORKS
                for layer, predictions in _read_out(encoder.readouts[-1], layers).items():
                    blocks[layer] += share[:, None] * predictions
        return encoder, blocks

    @cached_property
    def _networks(self) -> list[PlotCnn]:
        from plotrec.encoders.networks.cnn import PlotCnn

        return [PlotCnn.restored(self.vectors, weights) for weights in self.weights]

    def encode(self, features: Features) -> Blocks:
        from plotrec.encoders.networks.training import read_layers

        pairs = zip(self.readouts, self._networks, strict=True)
        views = [_read_out(readouts, read_layers(network, features.plots().sentences)) for readouts, network in pairs]
        return {layer: np.mean([view[layer] for view in views], axis=0) for layer in LAYERS}

    def to_arrays(self) -> Arrays:
        readouts = [{layer: readout.to_arrays() for layer, readout in each.items()} for each in self.readouts]
        return {"vectors": self.vectors, "weights": self.weights, "readouts": readouts}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Self:
        readouts = [{layer: LinearMap.from_arrays(each[layer]) for layer in each} for each in saved["readouts"]]
        return cls(saved["vectors"], saved["weights"], readouts)


def _read_out(readouts: dict[str, LinearMap], layers: Blocks) -> Blocks:
    return {name: (readout(layers[name]) - readout.intercept).astype(np.float32) for name, readout in readouts.items()}
