"""A deep belief network."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from plotrec.core.runtime import Runtime
from plotrec.core.torch_loop import run_epochs
from plotrec.models.base import Count, NonNegative, Positive, Size
from plotrec.models.networks.inputs import Inputs, Table, embedding
from plotrec.models.networks.model import NetworkModel
from plotrec.models.networks.network import Network, rows_of

_USERS_A_BATCH = 128


class Dbn(NetworkModel, frozen=True):
    """Two restricted Boltzmann machines on a user's ratings, stacked, and then fine-tuned to predict.

    prediction = biases + w_i . h2(h1(the user's other ratings)). The first machine has a Gaussian unit for each rated
    item, on what the plain biases leave; both learn by one step of contrastive divergence. This is our reconstruction
    of a baseline that Huo, Zuo and Zhang describe in one line.
    """

    reads_history = True

    first_layer: Size = 64
    second_layer: Size = 64
    pretraining_epochs: Count = 4
    epochs: Count = 8
    learning_rate: Positive = 0.003
    penalty: NonNegative = 70.0

    def network(self, inputs: Inputs) -> Network:
        return _Dbn(self, inputs)

    def pretrain(self, network: Network, train: Callable[[NetworkModel], Network], runtime: Runtime) -> None:
        assert isinstance(network, _Dbn)
        users = torch.arange(len(network.user_biases.rows), device=network.user_biases.rows.device)
        for machine, loss in ((network.first, network.first_divergence), (network.second, network.second_divergence)):
            epochs, optimizer = (
                runtime.steps("Boltzmann machines", self.pretraining_epochs),
                torch.optim.Adam(machine.parameters(), 0.003),
            )
            run_epochs(
                network, optimizer, epochs, lambda: users[torch.randperm(len(users))].split(_USERS_A_BATCH), loss
            )


class _Dbn(Network):
    def __init__(self, config: Dbn, inputs: Inputs) -> None:
        super().__init__()
        self.starts, self.rated = Table(inputs.history.starts), Table(inputs.history.items.astype("int64"))
        self.residuals = Table(inputs.residuals)
        self.user_biases, self.item_biases = Table(inputs.user_biases), Table(inputs.item_biases)
        self.first = nn.Linear(inputs.items, config.first_layer)
        self.second = nn.Linear(config.first_layer, config.second_layer)
        nn.init.eye_(self.second.weight)
        self.output = embedding(inputs.items, config.second_layer)

    def visible(self, users: Tensor) -> Tensor:
        firsts, counts = self.starts(users), self.starts(users + 1) - self.starts(users)
        owners = torch.repeat_interleave(counts)
        entries = torch.arange(len(owners), device=users.device) + (firsts - counts.cumsum(0) + counts)[owners]
        rows = torch.zeros(len(users), self.first.in_features, device=users.device)
        return rows.index_put_((owners, self.rated(entries)), self.residuals(entries))

    def first_divergence(self, users: Tensor) -> Tensor:
        data = self.visible(users)
        with torch.no_grad():
            dreamt = _spins(self.first(data)) @ self.first.weight * (data != 0)
        return _energy_gap(self.first, data, dreamt)

    def second_divergence(self, users: Tensor) -> Tensor:
        with torch.no_grad():
            data = self.first(self.visible(users)).tanh()
            dreamt = (_spins(self.second(data)) @ self.second.weight).tanh()
        return _energy_gap(self.second, data, dreamt)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        visible = self.visible(users)
        if self.training:  # the ratings to be predicted are hidden
            visible.scatter_(1, items, 0)
        top = self.second(self.first(visible).tanh()).tanh()
        fit = (rows_of(self.output.weight, items) * top[:, None]).sum(-1)
        return self.user_biases(users)[:, None] + self.item_biases(items) + fit


def _spins(fields: Tensor) -> Tensor:
    """Hidden units are -1 or 1, so that their mean is a tanh."""
    return 2 * torch.bernoulli((2 * fields).sigmoid()) - 1


def _energy_gap(machine: nn.Linear, data: Tensor, dreamt: Tensor) -> Tensor:
    """The free energy of the data less that of their reconstruction. Its gradient is contrastive divergence."""
    real, false = (functional.softplus(2 * fields) - fields for fields in (machine(data), machine(dreamt)))
    return (false - real).sum(1).mean()
