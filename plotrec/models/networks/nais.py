"""NAIS."""

import torch
from torch import Tensor, nn

from plotrec.models.base import Count, NonNegative, Positive, Share, Size
from plotrec.models.networks.inputs import Inputs, Table, embedding
from plotrec.models.networks.model import NetworkModel
from plotrec.models.networks.network import Network, rows_of


class Nais(NetworkModel, frozen=True):
    """Learned item similarity, with smoothed attention over the user's history.

    prediction = biases + sum of a_ij * (p_i . q_j) * r_uj, where a_ij = exp(f_ij) / (sum of exp(f_ij)) ** smoothing and
    f_ij = h . relu(W (p_i * q_j) + b). The source ranks clicks; to predict stars, each past item counts by r_uj, what
    the plain biases leave of its rating. He, He, Song, Liu, Jiang and Chua, 2018.
    """

    reads_history = True

    factors: Size = 16
    attention_size: Size = 4
    history: Size = 96
    smoothing: Share = 0.5
    epochs: Count = 5
    learning_rate: Positive = 0.01
    penalty: NonNegative = 8.0

    def network(self, inputs: Inputs) -> Network:
        return _Nais(self, inputs)


class _Nais(Network):
    def __init__(self, config: Nais, inputs: Inputs) -> None:
        super().__init__()
        self.smoothing = config.smoothing
        history, residuals = inputs.sampled(config.history)
        self.history, self.residuals = Table(history), Table(residuals)
        self.user_biases, self.item_biases = Table(inputs.user_biases), Table(inputs.item_biases)
        self.target, self.past = embedding(inputs.items, config.factors), embedding(inputs.items, config.factors)
        self.hidden = nn.Linear(config.factors, config.attention_size)
        self.judge = nn.Parameter(torch.full((config.attention_size,), 0.1))

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        history = self.history(users)
        past, targets = (
            rows_of(self.past.weight, history.clamp(min=0)).transpose(1, 2),
            rows_of(self.target.weight, items),
        )
        # W (p * q) is (W * p) q, so one matrix product serves all of a user's pairs.
        hidden = ((targets[:, None] * self.hidden.weight[:, None]).flatten(1, 2) @ past).unflatten(
            1, (-1, items.shape[1])
        )
        keenness = (self.judge @ (hidden + self.hidden.bias[:, None, None]).relu_().flatten(2)).view_as(hidden[:, 0])
        is_other = (history[:, None] >= 0) & (history[:, None] != items[..., None])  # an item must not vote for itself
        attention = keenness.clamp(max=10).exp() * is_other
        votes = ((attention * (targets @ past)) @ self.residuals(users)[..., None])[..., 0]
        return (
            self.user_biases(users)[:, None]
            + self.item_biases(items)
            + votes / (attention.sum(-1) + 1e-6) ** self.smoothing
        )
