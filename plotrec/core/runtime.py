"""What a fit may use: a seed, a device, threads and a progress callback."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from threading import Thread
from typing import TYPE_CHECKING

import numpy as np

from corpora.errors import InputError, option
from corpora.progress import Progress, silent, steps

if TYPE_CHECKING:
    import torch


log = logging.getLogger(__name__)

DEVICES = ("auto", "cpu", "cuda")

_UNUSABLE_GPU = "This build of torch cannot run on this GPU."

_inherited_torch = False


def available_cores() -> int:
    from joblib import cpu_count  # it knows about affinity and container quotas

    return int(cpu_count())


@dataclass(frozen=True)
class Runtime:
    seed: int = 0
    device: str = "auto"
    threads: int = field(default_factory=available_cores)
    progress: Progress = silent
    curves: dict[str, list[float]] = field(default_factory=dict)
    """A model may leave its learning curves here, under what they measure."""
    notes: list[str] = field(default_factory=list)
    """And here, what its user must know of the fit, such as a part that it went without."""

    @classmethod
    def of(cls, seed: int, device: str, threads: int | None, progress: Progress | None) -> Runtime:
        """Check what a user asked for."""
        if not 0 <= seed < 2**32:
            raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed}.")
        if device not in DEVICES:
            raise InputError(f"There is no device {device!r}. Choose from {', '.join(DEVICES)}.")
        if threads is not None and threads < 1:
            raise InputError(f"Threads must be 1 or more, not {threads}.")
        cores = available_cores()  # more threads than cores make BLAS and torch many times slower
        runtime = cls(seed, device, min(threads or cores, cores), progress or silent)
        if device == "cuda":
            runtime.torch_device()
        return runtime

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def steps(self, stage: str, total: int) -> Iterator[int]:
        return steps(self.progress, stage, total)

    def beside[T](self, work: Callable[..., T], *arguments: object) -> Future[T]:
        """Start `work` on a thread that Ctrl-C does not wait for. With one thread allowed, do it now."""
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(work(*arguments))
            except Exception as error:
                outcome.set_exception(error)

        if self.threads > 1:
            Thread(target=run, daemon=True).start()
        else:
            run()
        return outcome

    def torch_device(self) -> torch.device:
        import torch

        if self.device == "cpu" or not torch.cuda.is_available():
            if self.device == "cuda":
                raise InputError(
                    f"torch finds no CUDA GPU. Leave {option('device')} out, or install a CUDA build of torch."
                )
            return torch.device("cpu")
        if not _gpu_works():
            if self.device == "cuda":
                raise InputError(f"{_UNUSABLE_GPU} Leave {option('device')} out, or install a build of torch for it.")
            return torch.device("cpu")
        return torch.device("cuda")

    @contextmanager
    def torch(self) -> Iterator[torch.device]:
        """Seed torch and set its threads for a block, and leave the caller's state as it was."""
        import torch

        device, before = self.torch_device(), torch.get_num_threads()
        torch.set_num_threads(1 if _inherited_torch else self.threads)
        try:
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                torch.manual_seed(self.seed)
                yield device
        finally:
            torch.set_num_threads(before)


@cache
def _gpu_works() -> bool:
    """torch calls a GPU available even if it has no kernels for it, as for a GTX 10, a P100 or a V100."""
    import torch

    try:
        return bool(torch.ones(1, device="cuda").add(1).item())
    except RuntimeError:
        log.warning("%s It uses the CPU.", _UNUSABLE_GPU)
        return False


@cache
def pool(threads: int) -> ThreadPoolExecutor:
    """Plain threads over GIL-free loops: they compile faster than `prange`, and sleep when idle."""
    return ThreadPoolExecutor(threads, thread_name_prefix="plotrec")


def _forget_threads() -> None:
    """A forked child has none of its parent's threads, and would wait for them for ever.

    Our pools are made afresh. Torch's OpenMP pool cannot be, so the child does without it.
    """
    global _inherited_torch
    pool.cache_clear()
    if torch := sys.modules.get("torch"):
        _inherited_torch = True
        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our own threads share out the work. Idle BLAS threads would spin on their cores, and round differently."""
    import scipy.linalg  # noqa: F401  (only a library that is loaded can be limited)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield
