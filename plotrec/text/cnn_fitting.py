"""Trains a network that reads plots toward item factors, and reads its layers."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from plotrec.text.cnn import LAYERS, PlotCnn
from plotrec.training import run_epochs

Floats = NDArray[np.float32]

_BATCH = 64
_READING_BATCH = 256


def train_reader(
    network: nn.Module,
    sentences: NDArray[np.int32],
    padding: int,
    targets: NDArray[np.floating],
    importance: NDArray[np.floating],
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
        predictions = network(_drop_words(words[batch], padding, word_dropout))
        return ((predictions - wanted[batch]).square().sum(1) * weights[batch]).mean()

    optimizer = torch.optim.AdamW(network.parameters(), learning_rate, fused=True)
    # Rises over the first fifth of the steps, then falls to nothing.
    total = total_epochs * steps
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min(5 * (n + 1), 1.25 * (total - n)) / total)
    run_epochs(network, optimizer, epochs, batches, loss, schedule=schedule)


def _drop_words(words: Tensor, padding: int, share: float) -> Tensor:
    if not share:
        return words
    kept = words.masked_fill(torch.rand(words.shape, device=words.device) < share, padding)
    return kept.gather(1, (kept == padding).byte().argsort(dim=1, stable=True))


def read_layers(network: PlotCnn, sentences: NDArray[np.int32], whole_maps: bool = False) -> dict[str, Floats]:
    """Every layer's activations, a row for each plot."""
    vectors = network.eval().word_vectors
    order = np.argsort((sentences != len(vectors) - 1).sum(axis=1), kind="stable")
    parts = [
        network.layers(torch.tensor(sentences[batch], device=vectors.device), whole_maps)
        for batch in np.array_split(order, -(-len(order) // _READING_BATCH))
    ]
    return {name: torch.cat([part[name] for part in parts]).cpu().numpy()[np.argsort(order)] for name in LAYERS}
