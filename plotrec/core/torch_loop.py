"""The one torch training loop."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from plotrec.core.arrays import Arrays


def run_epochs(
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    epochs: Iterable[int],
    batches: Callable[[], Iterable[Any]],
    loss: Callable[[Any], Tensor],
    *,
    schedule: torch.optim.lr_scheduler.LRScheduler | None = None,
    validate: Callable[[], float] | None = None,
    patience: int = 2,
) -> list[float]:
    """Train `network`. With `validate`, stop once its error stops falling, and restore the best epoch.

    Returns the validation error of each epoch.
    """
    device = next(network.parameters()).device
    is_mixed = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    errors: list[float] = []
    best = None
    for _ in epochs:
        network.train()
        for batch in batches():
            with torch.autocast(device.type, torch.bfloat16, enabled=is_mixed):
                value = loss(batch)
            optimizer.zero_grad()
            torch.autograd.backward(value)
            optimizer.step()
            if schedule:
                schedule.step()
        network.eval()
        if validate:
            with torch.no_grad():
                errors.append(float(np.nan_to_num(validate(), nan=np.inf)))
            since_best = len(errors) - 1 - int(np.argmin(errors))
            if since_best == 0:
                best = copy.deepcopy(network.state_dict())
            elif since_best >= patience:
                break
    if best:
        network.load_state_dict(best)
    network.eval()
    return errors


def rise_and_fall(optimizer: torch.optim.Optimizer, steps: int, rising: float) -> torch.optim.lr_scheduler.LRScheduler:
    """The learning rate rises over the share `rising` of the steps, then falls to nothing."""
    return torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda n: min((n + 1) / rising, (steps - n) / (1 - rising), steps) / steps
    )


def weights_of(network: nn.Module) -> Arrays:
    return {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Arrays) -> None:
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    network.eval()
