"""A Bayesian network on embeddings."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from plotrec.models.base import NonNegative, Size
from plotrec.models.networks.inputs import Inputs, embedding
from plotrec.models.networks.model import NetworkModel
from plotrec.models.networks.network import Network


class BayesDnn(NetworkModel, frozen=True):
    """A network on user and item embeddings whose weights are distributions; predictions average over draws.

    prediction = mean over draws of MLP(u, v, u * v), with independent normal weights fitted by variational inference
    under a standard normal prior. This is our reconstruction of a baseline that Huo, Zuo and Zhang
    describe in one line.
    """

    factors: Size = 32
    hidden: Size = 32
    draws: Size = 8
    penalty: NonNegative = 20.0

    def network(self, inputs: Inputs) -> Network:
        return _BayesDnn(self, inputs)


class _Variational(nn.Module):
    noise: Tensor

    def __init__(self, inputs: int, outputs: int, draws: int) -> None:
        super().__init__()
        self.mean = nn.Linear(inputs, outputs)
        self.log_spread = nn.Parameter(
            torch.zeros(outputs, inputs)
        )  # added to -4, so that weights start nearly certain
        self.register_buffer("noise", torch.randn(draws, outputs, inputs))  # saved, so that predictions repeat

    def forward(self, values: Tensor, draw: int) -> Tensor:
        noise = torch.randn_like(self.log_spread) if self.training else self.noise[draw]
        return functional.linear(values, self.mean.weight + (self.log_spread - 4).exp() * noise, self.mean.bias)

    def divergence(self) -> Tensor:
        """Twice the Kullback-Leibler divergence from the prior, less a constant."""
        return (self.mean.weight.square() + (2 * (self.log_spread - 4)).exp() - 2 * self.log_spread).sum()


class _BayesDnn(Network):
    def __init__(self, config: BayesDnn, inputs: Inputs) -> None:
        super().__init__()
        self.draws = config.draws
        self.user, self.item = embedding(inputs.users, config.factors), embedding(inputs.items, config.factors)
        self.hidden = _Variational(3 * config.factors, config.hidden, config.draws)
        self.output = _Variational(config.hidden, 1, config.draws)

    def user_side(self, users: Tensor) -> Tensor:
        return self.user(users)

    def item_side(self, items: Tensor) -> Tensor:
        return self.item(items)

    def join(self, users: Tensor, items: Tensor) -> Tensor:
        joined = torch.cat([users.expand_as(items), items, users * items], dim=-1)
        draws = range(1 if self.training else self.draws)
        return torch.stack([self.output(self.hidden(joined, draw).relu(), draw)[..., 0] for draw in draws]).mean(0)

    def prior_cost(self) -> Tensor:
        return self.hidden.divergence() + self.output.divergence()
