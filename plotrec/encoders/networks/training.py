"""Trains a network that reads plots toward item factors, and reads its layers."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from plotrec.core.arrays import Floats, Reals
from plotrec.core.torch_loop import rise_and_fall, run_epochs
from plotrec.encoders.networks import LAYERS
from plotrec.encoders.networks.cnn import PlotCnn, TextNetwork

_BATCH = 64
_READING_BATCH = 256


def as_cnn_input(vectors: Floats) -> Floats:
    """Word vectors, centred and scaled, with a last row of zeros for padding."""
    centred = vectors - vectors.mean(axis=0)
    return np.pad(centred / (2 * centred.std() or 1), ((0, 1), (0, 0)))


def train_reader(
    network: TextNetwork,
    sentences: NDArray[np.int32],
    padding: int,
    targets: Reals,
    importance: Reals,
    epochs: Iterable[int],
    total_epochs: int,
    rng: np.random.Generator,
    *,
    learning_rate: float = 2e-3,
    word_dropout: float = 0.0,
) -> None:
    """Lower the squared error on the plots of positive `importance`, weighted by it."""
    used = np.flatnonzero(importance)
    if not len(used):
        return
    device = next(network.parameters()).device
    words = torch.tensor(sentences[used], device=device)
    wanted = torch.tensor(targets[used], dtype=torch.float32, device=device)
    weights = torch.tensor(importance[used] / importance[used].mean(), dtype=torch.float32, device=device)
    lengths = (sentences[used] != padding).sum(axis=1)
    steps = -(-len(used) // _BATCH)

    def batches() -> Iterator[Tensor]:
        # Plots of about the same length share a batch, so that little of it is padding.
        groups = np.array_split(np.argsort(np.log1p(lengths) + rng.normal(0, 0.2, len(used))), steps)
        return (torch.tensor(groups[n], device=device) for n in rng.permutation(steps))

    def loss(batch: Tensor) -> Tensor:
        return (network.errors(_drop_words(words[batch], padding, word_dropout), wanted[batch]) * weights[batch]).mean()

    optimizer = torch.optim.AdamW(network.parameters(), learning_rate, fused=True)
    run_epochs(network, optimizer, epochs, batches, loss, schedule=rise_and_fall(optimizer, total_epochs * steps, 0.2))


def _drop_words(words: Tensor, padding: int, share: float) -> Tensor:
    if not share:
        return words
    kept = words.masked_fill(torch.rand(words.shape, device=words.device) < share, padding)
    return kept.gather(1, (kept == padding).byte().argsort(dim=1, stable=True))


def read_layers(network: PlotCnn, sentences: NDArray[np.int32], whole_maps: bool = False) -> dict[str, Floats]:
    """Every layer's activations, a row for each plot."""
    batches, undo = _by_length(network, sentences, len(network.word_vectors) - 1)
    parts = [network.layers(batch, whole_maps) for batch in batches]
    return {name: torch.cat([part[name] for part in parts]).cpu().numpy()[undo] for name in LAYERS}


@torch.no_grad()
def read_outputs(network: TextNetwork, sentences: NDArray[np.int32], padding: int) -> Floats:
    batches, undo = _by_length(network, sentences, padding)
    return torch.cat([network(batch) for batch in batches]).cpu().numpy()[undo]


def _by_length(
    network: TextNetwork, sentences: NDArray[np.int32], padding: int
) -> tuple[Sequence[Tensor], NDArray[np.intp]]:
    order = np.argsort((sentences != padding).sum(axis=1), kind="stable")
    device = next(network.eval().parameters()).device
    return torch.tensor(sentences[order], device=device).split(_READING_BATCH), np.argsort(order)
