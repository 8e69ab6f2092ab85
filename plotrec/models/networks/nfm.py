"""The neural factorisation machine."""

import torch
from torch import Tensor, nn

from plotrec.models.base import NonNegative, Share, Size
from plotrec.models.networks.inputs import Attributes, Genres, Inputs, embedding
from plotrec.models.networks.model import NetworkModel
from plotrec.models.networks.network import Network


class Nfm(NetworkModel, frozen=True):
    """Pools the pairwise products of id and attribute embeddings, and passes them through an MLP.

    prediction = sum of field biases + MLP(sum over pairs of fields of v_a * v_b). The fields are the user, their
    attributes, the item and its genres together; the MLP has one ReLU layer. He and Chua, 2017.
    """

    factors: Size = 64
    dropout: Share = 0.0
    penalty: NonNegative = 65.0

    def network(self, inputs: Inputs) -> Network:
        return _Nfm(self, inputs)


class _Nfm(Network):
    def __init__(self, config: Nfm, inputs: Inputs) -> None:
        super().__init__()
        size, width = config.factors, config.factors + 1  # the last is the field's bias
        self.user, self.item = embedding(inputs.users, width), embedding(inputs.items, width)
        self.attributes, self.genres = Attributes(inputs, width), Genres(inputs, width)
        self.mlp = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(size, size), nn.ReLU(), nn.Linear(size, 1))
        with torch.no_grad():  # it starts as a plain factorisation machine
            self.mlp.get_parameter("1.weight").copy_(torch.eye(size))
            self.mlp.get_parameter("1.bias").fill_(0.2)
            self.mlp.get_parameter("3.weight").copy_(1 - 2 * (torch.arange(size) % 2))

    def user_side(self, users: Tensor) -> Tensor:
        return _pooled(torch.cat([self.user(users)[:, None], self.attributes(users)], dim=1))

    def item_side(self, items: Tensor) -> Tensor:
        return _pooled(torch.stack([self.item(items), self.genres(items)], dim=1))

    def join(self, users: Tensor, items: Tensor) -> Tensor:
        (user_sum, user_pairs, user_bias), (item_sum, item_pairs, item_bias) = (
            side.split(side.shape[-1] // 2, dim=-1) for side in (users, items)
        )
        return (self.mlp(user_sum * item_sum + user_pairs + item_pairs) + user_bias + item_bias)[..., 0]


def _pooled(fields: Tensor) -> Tensor:
    """One side's sum of vectors, the products of its own pairs of fields, and its biases."""
    vectors = fields[..., :-1]
    total = vectors.sum(1)
    return torch.cat([total, (total.square() - vectors.square().sum(1)) / 2, fields[..., -1:].sum(1)], dim=1)
