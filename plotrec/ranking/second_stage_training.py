"""Trains the second stage, by a softmax over each list."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from plotrec.core.arrays import Positions
from plotrec.core.runtime import Runtime
from plotrec.core.torch_loop import rise_and_fall, run_epochs
from plotrec.ranking.examples import Examples
from plotrec.ranking.second_stage import SecondStage

_HIDDEN = (64, 32)
_LISTS_A_BATCH = 64
_FEWEST_STEPS, _EPOCH_RANGE = 900, (6, 24)
_LEARNING_RATE, _DECAY = 4e-3, 0.3
_VALIDATION_SHARE = 0.08


class _Network(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise((inputs, *_HIDDEN, 1)))
        self.unused = nn.Parameter(torch.zeros(2))
        for parameter in self.layers[-1].parameters():
            nn.init.zeros_(parameter)  # so that training starts from the fixed weights

    def forward(self, features: Tensor, unused_ages: Tensor) -> Tensor:
        *inner, last = self.layers
        hidden = features
        for layer in inner:
            hidden = layer(hidden).relu_()
        return torch.where(
            unused_ages.isnan(), last(hidden)[..., 0], self.unused[0] + self.unused[1] * unused_ages.nan_to_num()
        )


def train_second_stage(blank: SecondStage, examples: Examples, runtime: Runtime) -> SecondStage | None:
    """None if it does no better than the fixed weights, on the lists of users whom it did not learn from."""
    rng = runtime.rng()
    is_held = (rng.random(examples.users.max() + 1) < _VALIDATION_SHARE)[examples.users]
    held, used = np.flatnonzero(is_held), np.flatnonzero(~is_held)
    if not (len(held) and len(used)):
        return None
    steps = -(-len(used) // _LISTS_A_BATCH)
    epochs = int(np.clip(_FEWEST_STEPS // steps, *_EPOCH_RANGE))
    with runtime.torch() as device:
        network = _Network(len(blank.names)).to(device)
        tables = (examples.features, examples.offsets, examples.unused_ages, examples.targets)
        features, offsets, unused_ages, targets = (torch.from_numpy(table).to(device) for table in tables)

        def batches(rows: Positions) -> Iterable[Tensor]:
            return torch.from_numpy(rows).to(device).split(_LISTS_A_BATCH)

        def loss(rows: Tensor) -> Tensor:
            scores = network(features[rows].float(), unused_ages[rows]).float() + offsets[rows]
            slope_cost = network.unused[1].square() / len(used)  # a normal prior, as few lists bear on it
            return slope_cost - (scores.log_softmax(1) * targets[rows]).sum() / _LISTS_A_BATCH

        def validate() -> float:
            return float(sum(map(loss, batches(held)))) * _LISTS_A_BATCH / float(examples.targets[held].sum())

        with torch.no_grad():
            fixed = validate()
        groups: list[dict[str, Any]] = [
            {"params": network.layers.parameters()},
            {"params": [network.unused], "lr": 5 * _LEARNING_RATE, "weight_decay": 0},
        ]
        optimizer = torch.optim.AdamW(groups, _LEARNING_RATE, weight_decay=_DECAY, fused=True)
        errors = run_epochs(
            network, optimizer, runtime.steps("Second stage", epochs), lambda: batches(rng.permutation(used)), loss,
            schedule=rise_and_fall(optimizer, epochs * steps, 0.05), validate=validate, patience=epochs,
        )  # fmt: skip
    runtime.curves["second stage's validation loss"] = [fixed, *errors]
    linear = (part for part in network.modules() if isinstance(part, nn.Linear))
    layers = [torch.cat([part.weight.T, part.bias[None]]).detach().cpu().numpy() for part in linear]
    return replace(blank, layers=layers, unused=network.unused.detach().cpu().numpy()) if min(errors) < fixed else None
