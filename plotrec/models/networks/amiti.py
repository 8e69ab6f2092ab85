"""AMITI."""

from typing import Annotated

import msgspec
import torch
from torch import Tensor, nn

from plotrec.models.base import Count, NonNegative, Share, Size
from plotrec.models.networks.inputs import TITLE_WORDS, Attributes, Genres, Inputs, Table, embedding
from plotrec.models.networks.model import NetworkModel
from plotrec.models.networks.network import Network, rows_of

_SIZE, _WORD_SIZE, _FILTERS, _ATTENTION_SIZE = 32, 16, 8, 16


class Amiti(NetworkModel, frozen=True):
    """Two attentions: of a user's titles over the candidate's title, and of the user over their own history.

    prediction = (user + sum of attention_j * item_j) . (item + CNN(title words, attended words)). The user's id and
    attributes, and the item's id and genres, pass parallel tanh layers. The source gives no sizes: vectors have 32
    dimensions, the CNN has 8 filters of width 2 on 6 words, and 32 items stand for a history. Li, Yu, Zhai and Zhao.
    """

    needs = ("stars", "titles")
    reads_history = True

    history: Size = 32
    title_words: Annotated[int, msgspec.Meta(ge=2, le=TITLE_WORDS)] = 6
    """Nine titles in ten have no more."""
    dropout: Share = 0.0
    epochs: Count = 10
    penalty: NonNegative = 18.0

    def network(self, inputs: Inputs) -> Network:
        return _Amiti(self, inputs)


def _tanh_layer() -> nn.Module:
    layer = nn.Linear(_SIZE, _SIZE)
    nn.init.eye_(layer.weight)
    return nn.Sequential(layer, nn.Tanh())


class _Amiti(Network):
    def __init__(self, config: Amiti, inputs: Inputs) -> None:
        super().__init__()
        self.user, self.item = (nn.Sequential(embedding(n, _SIZE), _tanh_layer()) for n in (inputs.users, inputs.items))
        self.attributes = nn.Sequential(Attributes(inputs, _SIZE), _tanh_layer())
        self.genres = nn.Sequential(Genres(inputs, _SIZE), _tanh_layer())
        self.history, self.titles = (
            Table(inputs.sampled(config.history)[0]),
            Table(inputs.titles[:, : config.title_words]),
        )
        self.words = embedding(int(inputs.titles.max()) + 1, _WORD_SIZE)
        self.plain, self.attended = nn.Linear(_WORD_SIZE, 2 * _FILTERS), nn.Linear(_WORD_SIZE, 2 * _FILTERS, bias=False)
        self.dense, self.dropout = nn.Linear(_FILTERS, _SIZE), nn.Dropout(config.dropout)
        self.asks, self.offers = nn.Linear(_SIZE, _ATTENTION_SIZE), nn.Linear(_SIZE, _ATTENTION_SIZE, bias=False)
        self.judge = nn.Linear(_ATTENTION_SIZE, 1, bias=False)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        history = self.history(users)
        is_used = torch.bincount(torch.cat([items, history.clamp(min=0)], dim=1).flatten()) > 0
        distinct, row_of = is_used.nonzero()[:, 0], is_used.cumsum(0) - 1
        vectors, words = self.item(distinct) + self.genres(distinct), rows_of(self.words.weight, self.titles(distinct))
        past, now, is_real = row_of[history.clamp(min=0)], row_of[items], (history >= 0)[..., None]

        user = self.user(users) + self.attributes(users).sum(1)
        keenness = self.judge((self.asks(user)[:, None] + rows_of(self.offers(vectors), past)).tanh())
        attention = keenness.masked_fill(~is_real, -1e4).softmax(1) * is_real
        user = self.dropout(user + (attention * rows_of(vectors, past)).sum(1))

        asking = (rows_of(words.mean(1), past) * is_real).sum(1) / is_real.sum(1).clamp(min=1)
        weights = (rows_of(words, now).flatten(1, 2) @ asking[..., None]).view(*now.shape, -1).softmax(-1)
        taps = rows_of(self.plain(words), now) + weights[..., None] * rows_of(self.attended(words), now)
        pooled = (taps[:, :, :-1, :_FILTERS] + taps[:, :, 1:, _FILTERS:]).max(2).values.relu()
        return ((rows_of(vectors, now) + self.dense(pooled)) * user[:, None]).sum(-1)
