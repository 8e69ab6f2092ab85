"""Replays a training step on a GPU. A small network's kernels take far less time than Python needs to launch them."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


class ReplayedGradients:
    """Sets the network's gradients for a batch, by a CUDA graph for each shape of batch.

    `loss` must launch the same kernels for every batch of one shape, and so read no value back from the GPU.
    """

    def __init__(self, network: nn.Module, loss: Callable[[Tensor], Tensor]) -> None:
        self._loss, self._parameters = loss, [each for each in network.parameters() if each.requires_grad]
        self._recorded: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, tuple[Tensor, ...]]] = {}

    def __call__(self, batch: Tensor) -> None:
        if batch.shape not in self._recorded:
            self._recorded[batch.shape] = self._record(batch.clone())
        graph, slot, gradients = self._recorded[batch.shape]
        slot.copy_(batch)
        graph.replay()
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient

    def _record(self, slot: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor, tuple[Tensor, ...]]:
        self._gradients(slot)  # CUDA's libraries start on first use, which cannot be recorded
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            return graph, slot, self._gradients(slot)

    def _gradients(self, batch: Tensor) -> tuple[Tensor, ...]:
        # A fused optimiser needs each gradient laid out as its parameter is.
        return tuple(each.contiguous() for each in torch.autograd.grad(self._loss(batch), self._parameters))
