"""The config that every network shares, and its fitting."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from corpora.dataset import Dataset
from plotrec.core.arrays import Arrays
from plotrec.core.runtime import Runtime
from plotrec.core.torch_loop import load_weights, rise_and_fall, run_epochs, weights_of
from plotrec.encoders.features import Features
from plotrec.models.base import Count, Model, NonNegative, Positive, standardised
from plotrec.models.networks.inputs import Inputs
from plotrec.models.networks.network import Network, NetworkScorer, outputs, pair_outputs, runs

Batch = tuple[Tensor, Tensor, Tensor, Tensor]

_HELD_OUT_SHARE = 0.02
_MOST_HELD_OUT = 10_000
_FEWEST_HELD_OUT = 500  # fewer would stop training at random
_FEWEST_STEPS = 60  # an epoch; batches shrink on small data
_SMALLEST_BATCH = 128
_VALIDATION_NEGATIVES = 50
_PATIENCE = 5
_BITS_A_RATING = 256


class NetworkModel(Model, frozen=True):
    scorer: ClassVar[type[NetworkScorer]] = NetworkScorer
    reads_history: ClassVar[bool] = False

    epochs: Count = 12
    batch_size: Count = 4096
    learning_rate: Positive = 0.01
    """The peak: it rises over the first tenth of the steps, then falls to nothing."""
    penalty: NonNegative = 10.0
    """On the squares of all weights, against the squared error summed over a million ratings. It grows as the
    fourth root of their number."""
    optimizer: Literal["adam", "rmsprop", "sgd"] = "adam"

    def network(self, inputs: Inputs) -> Network:
        raise NotImplementedError

    @property
    def negatives_each(self) -> int:
        """If not 0, the network learns to tell each rated item from so many unrated ones, and only ranks."""
        return 0

    def requirements(self) -> tuple[str, ...]:
        return tuple(need for need in self.needs if need != "stars" or not self.negatives_each)

    def pretrain(self, network: Network, train: Callable[[NetworkModel], Network], runtime: Runtime) -> None:
        """A subclass may set the starting weights. `train` fits another model on the same ratings."""

    def fit(self, train: Dataset, features: Features, runtime: Runtime) -> NetworkScorer:
        _, mean, spread = standardised(train.ratings.values)
        train = train.with_events(train.ratings)
        size = min(int(_HELD_OUT_SHARE * len(train.ratings)), _MOST_HELD_OUT)
        is_held = runtime.rng().permutation(len(train.ratings)) < (size if size >= _FEWEST_HELD_OUT else 0)
        inputs = Inputs.of(train.take(~is_held), features, mean, spread, self.reads_history)

        def trained(config: NetworkModel) -> Network:
            network = config.network(inputs).to(device)
            config.pretrain(network, trained, runtime)
            _Training(config, network, train, is_held, runtime).run()
            return network

        with runtime.torch() as device:
            weights = weights_of(trained(self))
        # The held-out slice has done its job, and rejoins the histories.
        whole = Inputs.of(train, features, mean, spread, self.reads_history) if self.reads_history else inputs
        return self._scorer(whole, weights, mean, spread)

    def restore(self, arrays: Arrays) -> NetworkScorer:
        return self._scorer(Inputs.from_arrays(arrays["inputs"]), arrays["weights"], arrays["mean"], arrays["spread"])

    def _scorer(self, inputs: Inputs, weights: Arrays, mean: float, spread: float) -> NetworkScorer:
        """On the CPU, wherever it was trained."""
        with torch.random.fork_rng([]):
            network = self.network(inputs)
        load_weights(network, weights)
        return self.scorer(network, inputs, mean, spread, bool(self.negatives_each))


class _Training:
    def __init__(
        self, config: NetworkModel, network: Network, data: Dataset, is_held: np.ndarray, runtime: Runtime
    ) -> None:
        self._config, self._network, self._runtime, self._rng = config, network, runtime, runtime.rng()
        ratings, (values, _, self._spread) = data.ratings, standardised(data.ratings.values)
        self._held, self._held_values = ratings.take(is_held), values[is_held]
        self._device = next(network.parameters()).device
        self._host_users = ratings.users[~is_held]
        self._users, self._items, self._values = (
            torch.tensor(array[~is_held], device=self._device)
            for array in (ratings.users.astype(int), ratings.items.astype(int), values)
        )
        self._batch = min(config.batch_size, max(_SMALLEST_BATCH, len(self._users) // _FEWEST_STEPS))
        self._steps = -(-len(self._users) // self._batch)
        if config.negatives_each:
            rated = np.flatnonzero(data.item_counts)
            self._candidates = torch.tensor(rated, device=self._device)
            self._validation_items = np.column_stack(
                [self._held.items, self._rng.choice(rated, (len(self._held), _VALIDATION_NEGATIVES))]
            )
            # A bit for each pair. In a sparse log pairs share bits, which only passes over a few more negatives.
            self._catalogue_size, self._bits = data.shape[1], _BITS_A_RATING * len(ratings) + 1
            seen, bits = np.zeros(self._bits // 8 + 1, np.uint8), self._bit_of(ratings.users.astype(int), ratings.items)
            np.bitwise_or.at(seen, bits >> 3, (1 << (bits & 7)).astype(np.uint8))
            self._seen = torch.tensor(seen, device=self._device)

    def _bit_of(self, users: Any, items: Any) -> Any:
        return (users * self._catalogue_size + items) % self._bits

    def run(self) -> None:
        config, parameters = self._config, self._network.parameters()
        decay = 2 * config.penalty * (len(self._users) / 1e6) ** 0.25 / len(self._users)
        optimizer: torch.optim.Optimizer
        if config.optimizer == "adam":
            optimizer = torch.optim.Adam(parameters, config.learning_rate, weight_decay=decay, fused=True)
        else:
            kind = torch.optim.SGD if config.optimizer == "sgd" else torch.optim.RMSprop
            optimizer = kind(parameters, config.learning_rate, weight_decay=decay)
        errors = run_epochs(
            self._network,
            optimizer,
            self._runtime.steps("Epochs", config.epochs),
            self._batches,
            self._log_loss if config.negatives_each else self._squared_loss,
            schedule=rise_and_fall(optimizer, config.epochs * self._steps, 0.1),
            validate=self._validate if len(self._held) else None,
            patience=max(_PATIENCE, config.epochs // 2),
        )
        if config.negatives_each:
            self._runtime.curves["validation NDCG among 50 negatives"] = [-error for error in errors]
        else:
            self._runtime.curves["validation RMSE"] = [self._spread * error**0.5 for error in errors]

    def _batches(self) -> Iterator[Batch]:
        table = torch.tensor(runs(self._host_users, self._rng), device=self._device)
        for rows in table.tensor_split(min(self._steps, len(table))):
            is_real = rows >= 0
            filled = torch.where(is_real, rows, rows[:, :1])
            yield self._users[rows[:, 0]], self._items[filled], self._values[filled], is_real / is_real.sum()

    def _squared_loss(self, batch: Batch) -> Tensor:
        return self._network.error(*batch) + self._network.prior_cost() / len(self._users)

    def _log_loss(self, batch: Batch) -> Tensor:
        users, items, _, weights = batch
        each = self._config.negatives_each
        drawn = self._candidates[
            torch.randint(len(self._candidates), (len(users), each * items.shape[1]), device=self._device)
        ]
        bits = self._bit_of(users[:, None], drawn)
        is_unrated = self._seen[bits >> 3] >> (bits & 7) & 1 == 0
        logits = self._network(users, torch.cat([items, drawn], dim=1))
        labels = torch.cat([torch.ones_like(weights), torch.zeros_like(drawn)], dim=1)
        weights = torch.cat([weights, weights.repeat(1, each) * is_unrated], dim=1)
        return functional.binary_cross_entropy_with_logits(logits, labels, weights, reduction="sum")

    def _validate(self) -> float:
        held = self._held
        if not self._config.negatives_each:
            return float(np.mean(np.square(pair_outputs(self._network, held.users, held.items) - self._held_values)))
        scores = outputs(self._network, held.users, self._validation_items)
        return float(np.mean(-1 / np.log2((scores >= scores[:, :1]).sum(axis=1) + 1)))
