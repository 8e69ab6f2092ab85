"""Trains the second stage, by a softmax over each list."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from plotrec.core.arrays import Positions
from plotrec.core.runtime import Runtime
from plotrec.core.torch_loop import rise_and_fall, run_epochs
from plotrec.ranking.examples import Examples
from plotrec.ranking.second_stage import SecondStage

_HIDDEN, _HIDDEN_FOR_NEW_ITEMS = (64, 32), (24,)
_LISTS_A_BATCH = 64
_FEWEST_STEPS, _EPOCH_RANGE = 900, (6, 24)
_LEARNING_RATE, _DECAY = 4e-3, 0.3
_VALIDATION_SHARE = 0.08


def _network(inputs: int, hidden: tuple[int, ...]) -> nn.Sequential:
    layers = [part for sizes in pairwise((inputs, *hidden, 1)) for part in (nn.Linear(*sizes), nn.ReLU(True))][:-1]
    for parameter in layers[-1].parameters():
        nn.init.zeros_(parameter)  # so that training starts from the fixed weights
    return nn.Sequential(*layers)


def train_second_stage(
    blank: SecondStage, examples: Examples, runtime: Runtime, for_new_items: bool = False
) -> SecondStage | None:
    """None if it does no better than the fixed weights, on the lists of users whom it did not learn from.

    New items are scored without a page to compare them in. So for them, each list's shares must also add up to 1.
    """
    rng = runtime.rng()
    is_held = (rng.random(int(examples.users.max()) + 1) < _VALIDATION_SHARE)[examples.users]
    held, used = np.flatnonzero(is_held), np.flatnonzero(~is_held)
    if not (len(held) and len(used)):
        return None
    steps = -(-len(used) // _LISTS_A_BATCH)
    epochs = int(np.clip(_FEWEST_STEPS // steps, *_EPOCH_RANGE))
    with runtime.torch() as device:
        network = _network(len(blank.names), _HIDDEN_FOR_NEW_ITEMS if for_new_items else _HIDDEN).to(device)
        tables = (examples.features, examples.offsets, examples.targets)
        features, offsets, targets = (torch.from_numpy(table).to(device) for table in tables)

        def batches(rows: Positions) -> Iterable[Tensor]:
            return torch.from_numpy(rows).to(device).split(_LISTS_A_BATCH)

        def loss(rows: Tensor) -> Tensor:
            scores = network(features[rows].float())[..., 0].float() + offsets[rows]
            total = scores.logsumexp(1, keepdim=True)
            return ((total - scores + for_new_items * total.square() / 2) * targets[rows]).sum() / _LISTS_A_BATCH

        def validate() -> float:
            return float(sum(map(loss, batches(held)))) * _LISTS_A_BATCH / float(examples.targets[held].sum())

        with torch.no_grad():
            fixed = validate()
        optimizer = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, weight_decay=_DECAY, fused=True)
        errors = run_epochs(
            network, optimizer, runtime.steps("Second stage", epochs), lambda: batches(rng.permutation(used)), loss,
            schedule=rise_and_fall(optimizer, epochs * steps, 0.05), validate=validate, patience=epochs,
        )  # fmt: skip
    runtime.curves[f"second stage's validation loss{', for new items' * for_new_items}"] = [fixed, *errors]
    linear = (part for part in network.modules() if isinstance(part, nn.Linear))
    layers = [torch.cat([part.weight.T, part.bias[None]]).detach().cpu().numpy() for part in linear]
    return replace(blank, layers=layers) if min(errors) < fixed else None
