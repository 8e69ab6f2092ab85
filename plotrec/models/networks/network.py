"""A network that scores pairs, and the scorer that it becomes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from plotrec.core.arrays import Arrays
from plotrec.core.torch_loop import weights_of
from plotrec.models.base import Floats, Positions, Scorer, Times
from plotrec.models.networks.inputs import Inputs

_PAIRS_AT_ONCE = 2**14
_LONGEST_RUN = 16


class Network(nn.Module):
    """A batch is a user to a row, and several items in each row. So a user's side is worked out once a row, and
    an item's once a batch, however many rows have it. Ratings have mean 0 and spread 1."""

    def user_side(self, users: Tensor) -> Tensor:
        raise NotImplementedError

    def item_side(self, items: Tensor) -> Tensor:
        raise NotImplementedError

    def join(self, users: Tensor, items: Tensor) -> Tensor:
        """From (rows, 1, features) and (rows, items, features) to (rows, items)."""
        return (users * items).sum(-1)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return self.join(self.user_side(users)[:, None], self.each_item(items))

    def each_item(self, items: Tensor) -> Tensor:
        is_used = torch.bincount(items.flatten()) > 0
        return rows_of(self.item_side(is_used.nonzero()[:, 0]), (is_used.cumsum(0) - 1)[items])

    def error(self, users: Tensor, items: Tensor, ratings: Tensor, weights: Tensor) -> Tensor:
        """The loss on stars. `weights` add up to 1, and are 0 for padding."""
        return ((self(users, items) - ratings).square() * weights).sum()

    def prior_cost(self) -> Tensor | float:
        """A penalty of the network's own, on the scale of the squared error summed over all ratings."""
        return 0.0


def rows_of(table: Tensor, at: Tensor) -> Tensor:
    """`table[at]`, with a backward pass that is several times as fast on the CPU, and repeats."""
    return table.index_select(0, at.flatten()).unflatten(0, at.shape)


def runs(users: Positions, rng: np.random.Generator | None = None) -> Positions:
    """Positions in `users`, in rows that each hold one user's and are padded with -1. With `rng`, shuffled."""
    order = np.argsort(users if rng is None else users + rng.random(len(users)), kind="stable" if rng is None else None)
    counts = np.bincount(users)
    length = int(np.clip(len(users) // (4 * np.count_nonzero(counts)), 1, _LONGEST_RUN))
    padding = -counts % length
    rows = np.full(len(users) + padding.sum(), -1)
    rows[np.arange(len(users)) + np.repeat(np.cumsum(padding) - padding, counts)] = order
    table = rows.reshape(-1, length)
    return table if rng is None else table[rng.permutation(len(table))]


@torch.no_grad()
def outputs(network: Network, users: Positions, items: Positions) -> Floats:
    """For a row of `items` to each of `users`."""
    device, size = next(network.parameters()).device, max(1, _PAIRS_AT_ONCE // items.shape[1])

    def parts() -> Iterator[Tensor]:
        for start in range(0, len(users), size):
            yield network(*(torch.tensor(side[start : start + size], device=device).long() for side in (users, items)))

    return torch.cat(list(parts())).cpu().numpy()


def pair_outputs(network: Network, users: Positions, items: Positions) -> Floats:
    scores = np.zeros(len(users) + 1, np.float32)  # the last takes the padding
    if len(users):
        table = runs(users)
        scores[table] = outputs(network, users[table[:, 0]], items[table])
    return scores[:-1]


@dataclass(frozen=True)
class NetworkScorer(Scorer):
    network: Network
    inputs: Inputs
    mean: float
    spread: float
    is_ranker: bool

    @property
    def ranks_only(self) -> bool:
        return self.is_ranker

    def predict(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        return np.float32(self.mean) + np.float32(self.spread) * pair_outputs(self.network, users, items)

    def score_all(self, users: Positions) -> Floats:
        items = np.broadcast_to(np.arange(self.inputs.items), (len(users), self.inputs.items))
        return np.float32(self.mean) + np.float32(self.spread) * outputs(self.network, users, items)

    def to_arrays(self) -> Arrays:
        return {
            "inputs": self.inputs.to_arrays(),
            "weights": weights_of(self.network),
            "mean": self.mean,
            "spread": self.spread,
        }


class TowerScorer(NetworkScorer):
    @torch.no_grad()
    def vectors(self) -> tuple[Floats, Floats]:
        users, items = torch.arange(self.inputs.users), torch.arange(self.inputs.items)
        return self.network.user_side(users).numpy(), self.network.item_side(items).numpy()
