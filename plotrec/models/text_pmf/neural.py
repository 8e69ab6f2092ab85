"""PMF whose item prior is a network that reads the plot, refitted in each round of the alternation."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from plotrec.core.runtime import Runtime
from plotrec.encoders.features import Features
from plotrec.encoders.networks.cnn import PlotCnn, TextNetwork
from plotrec.encoders.networks.training import as_cnn_input, read_outputs, train_reader
from plotrec.models.base import Count, Floats, Share, Size
from plotrec.models.baselines.pmf import Pmf
from plotrec.solvers.als import ItemPrior
from plotrec.solvers.kernel_ridge import importance_of


class ConvMf(Pmf, frozen=True):
    """PMF whose item prior is a CNN on the plot, refitted each round.

    (c_i, V_i) ~ Normal(CNN(plot_i)), with a pull that grows with the root of the item's count. The CNN has widths 3, 4
    and 5 and tanh layers of 200 and 50. Unlike the source's, it has biases, and frozen Word2Vec vectors. Kim, Park, Oh,
    Lee and Yu, 2016.
    """

    needs = ("stars", "plots")
    scores_new_items = True

    rounds: Count = 8
    filters: Size = 100
    word_dimensions: Size = 200
    dropout: Share = 0.2

    def item_prior(self, features: Features, runtime: Runtime) -> ItemPrior:
        vectors = torch.tensor(as_cnn_input(features.word_vectors(self.word_dimensions)[:-1]))
        return _network_prior(
            lambda: PlotCnn(vectors, self.filters, 200, 1 + self.factors, self.dropout), features, runtime
        )


class LstmMf(Pmf, frozen=True):
    """PMF whose item prior is an LSTM on the plot, refitted each round.

    (c_i, V_i) ~ Normal(tanh layer(mean of the LSTM's states)). This is our reconstruction of a baseline that Huo, Zuo
    and Zhang describe in one line.
    """

    needs = ("stars", "plots")
    scores_new_items = True

    rounds: Count = 8
    hidden: Size = 64
    words: Size = 100
    word_dimensions: Size = 200

    def item_prior(self, features: Features, runtime: Runtime) -> ItemPrior:
        vectors = torch.tensor(as_cnn_input(features.word_vectors(self.word_dimensions)[:-1]))
        return _network_prior(lambda: _Lstm(vectors, self.hidden, self.words, 1 + self.factors), features, runtime)


class _Lstm(TextNetwork):
    def __init__(self, vectors: Tensor, hidden: int, words: int, outputs: int) -> None:
        super().__init__()
        self.words, self.vectors = words, nn.Embedding.from_pretrained(vectors)
        self.lstm, self.output = nn.LSTM(vectors.shape[1], hidden, batch_first=True), nn.Linear(hidden, outputs)

    def forward(self, words: Tensor) -> Tensor:
        is_word = words[:, : self.words] != self.vectors.num_embeddings - 1
        is_word = is_word[:, : max(1, int(is_word.sum(1).max())), None]
        states, _ = self.lstm(self.vectors(words[:, : is_word.shape[1]]))
        return self.output((states * is_word).sum(1) / is_word.sum(1).clamp(min=1)).tanh()


class Cdl(Pmf, frozen=True):
    """Collaborative deep learning: PMF whose item prior is the code of a stacked denoising autoencoder.

    (c_i, V_i) ~ Normal(encoder(bag of words_i)). The autoencoder has layers of 200, 50 and 200, and learns both to
    rebuild the words that were masked and to match the factors. Wang, Wang and Yeung, 2015.
    """

    needs = ("stars", "plots")
    scores_new_items = True

    rounds: Count = 8
    hidden: Size = 200
    corruption: Share = 0.3

    def item_prior(self, features: Features, runtime: Runtime) -> ItemPrior:
        words = len(features.vocabulary())
        return _network_prior(
            lambda: _Autoencoder(words, self.hidden, 1 + self.factors, self.corruption), features, runtime
        )


class _Autoencoder(TextNetwork):
    def __init__(self, words: int, hidden: int, outputs: int, corruption: float) -> None:
        super().__init__()
        self.corruption = corruption
        self.encoder = nn.Sequential(nn.Linear(words, hidden), nn.Tanh(), nn.Linear(hidden, outputs), nn.Tanh())
        self.decoder = nn.Sequential(nn.Linear(outputs, hidden), nn.Tanh(), nn.Linear(hidden, words))

    def bag(self, words: Tensor, kept: Tensor | float = 1.0) -> Tensor:
        size = self.decoder.get_parameter("2.bias").numel()
        present = torch.zeros(len(words), size + 1, device=words.device)
        return functional.normalize(
            present.scatter_(1, words.long(), kept * torch.ones_like(words, dtype=present.dtype))[:, :-1]
        )

    def forward(self, words: Tensor) -> Tensor:
        return self.encoder(self.bag(words))

    def errors(self, words: Tensor, wanted: Tensor) -> Tensor:
        is_kept = (
            torch.rand(len(words), int(words.max()) + 1, device=words.device).gather(1, words.long()) > self.corruption
        )
        code = self.encoder(self.bag(words, is_kept))
        return (code - wanted).square().sum(1) + (self.decoder(code) - self.bag(words)).square().sum(1)


def _network_prior(build: Callable[[], TextNetwork], features: Features, runtime: Runtime) -> ItemPrior:
    plots, padding, rng = features.plots(), len(features.vocabulary()), runtime.rng()
    with runtime.torch() as device:
        network = build().to(device)

    def prior(factors: Floats, counts: NDArray[np.int64]) -> Floats:
        importance = importance_of(counts)
        centre = np.average(factors, axis=0, weights=importance).astype(np.float32)
        with runtime.torch():
            torch.manual_seed(int(rng.integers(2**32)))
            seen = importance * (plots.lengths > 0)
            train_reader(
                network, plots.sentences, padding, factors - centre, seen, range(1), 1, rng, learning_rate=1e-3
            )
            return centre + read_outputs(network, plots.sentences, padding) * (plots.lengths > 0)[:, None]

    return prior
