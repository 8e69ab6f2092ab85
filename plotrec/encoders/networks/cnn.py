"""The multi-width convolutional network that reads a plot's sentence matrix."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from plotrec.core.arrays import Arrays, Reals
from plotrec.core.torch_loop import load_weights
from plotrec.encoders.networks import LAYERS

WIDTHS = (3, 4, 5)


class TextNetwork(nn.Module):
    """From rows of word positions to item factors."""

    def errors(self, words: Tensor, wanted: Tensor) -> Tensor:
        return (self(words) - wanted).square().sum(1)


class PlotCnn(TextNetwork):
    """Filters of widths 3, 4 and 5 over frozen word vectors, a max over time, and two tanh layers.

    A batch is a row of word positions for each plot, padded with the last word vector, which is zero.
    """

    word_vectors: Tensor

    def __init__(self, word_vectors: Tensor, filters: int, hidden: int, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.register_buffer("word_vectors", word_vectors, persistent=False)
        self.filters = nn.ModuleList(nn.Linear(width * word_vectors.shape[1], filters) for width in WIDTHS)
        self.projection = nn.Linear(len(WIDTHS) * filters, hidden)
        self.output = nn.Linear(hidden, outputs)
        self.dropout = nn.Dropout(dropout)

    @classmethod
    def restored(cls, word_vectors: Reals, weights: Arrays) -> PlotCnn:
        sizes = (len(weights[f"{layer}.bias"]) for layer in ("filters.0", "projection", "output"))
        with torch.random.fork_rng([]):
            network = cls(torch.tensor(word_vectors, dtype=torch.float32), *sizes)
        load_weights(network, weights)
        return network

    def forward(self, words: Tensor) -> Tensor:
        return self._dense(self.dropout(self._pooled(self._trim(words))))[1]

    @torch.no_grad()
    def layers(self, words: Tensor, whole_maps: bool = False) -> dict[str, Tensor]:
        """Each layer's activations. The convolution's are averaged over time, or with `whole_maps` laid end to end."""
        words = words if whole_maps else self._trim(words)
        maps = torch.cat(list(self.feature_maps(words)), dim=2).relu()
        convolution = maps.flatten(1) if whole_maps else maps.sum(1) / self._starts(words).sum(1, keepdim=True)
        pooling = maps.amax(1)
        return dict(zip(LAYERS, (convolution, pooling, *self._dense(pooling)), strict=True))

    @torch.no_grad()
    def feature_maps(self, words: Tensor) -> Iterator[Tensor]:
        """For each width, every filter's response at each word, cut to the widest filter's length."""
        # Frozen vectors need projecting once for each distinct word; a window's response is then a sum of look-ups.
        distinct, index = words.unique(return_inverse=True)
        vectors = self.word_vectors[distinct]
        windows = index.unfold(1, max(WIDTHS), 1)
        is_padding = ~self._starts(words)[:, :, None]
        for width, bank in zip(WIDTHS, self.filters.children(), strict=True):
            assert isinstance(bank, nn.Linear)
            taps = bank.weight.view(bank.out_features, width, -1).transpose(0, 1).flatten(0, 1)
            table = (vectors @ taps.T).view(-1, bank.out_features)
            bags = windows[:, :, :width] * width + torch.arange(width, device=words.device)
            responses = functional.embedding_bag(bags.flatten(0, 1), table, mode="sum").view(*bags.shape[:2], -1)
            yield responses.add_(bank.bias).masked_fill_(is_padding, -torch.inf)

    def _pooled(self, words: Tensor) -> Tensor:
        """Only each filter's best window has a gradient, so find it without autograd and redo just that one."""
        pooled = []
        plots = torch.arange(len(words), device=words.device)[:, None]
        for width, bank, responses in zip(WIDTHS, self.filters.children(), self.feature_maps(words), strict=True):
            assert isinstance(bank, nn.Linear)
            best = words.unfold(1, width, 1)[plots, responses.max(1).indices]
            windows = functional.embedding(best.transpose(0, 1), self.word_vectors).flatten(2)
            pooled.append(torch.bmm(bank.weight[:, None], windows.transpose(1, 2))[:, 0].T + bank.bias)
        return torch.cat(pooled, dim=1).relu()

    def _dense(self, pooled: Tensor) -> tuple[Tensor, Tensor]:
        projected = self.projection(pooled).tanh()
        return projected, self.output(projected).tanh()

    def _starts(self, words: Tensor) -> Tensor:
        """Where a window may start: on a word, or at the head of an empty plot."""
        starts = words[:, : words.shape[1] - max(WIDTHS) + 1] != len(self.word_vectors) - 1
        starts[:, 0] = True
        return starts

    def _trim(self, words: Tensor) -> Tensor:
        longest = int(self._starts(words).sum(1).max())
        return words[:, : longest + max(WIDTHS) - 1]
