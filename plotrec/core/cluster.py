"""The workers of a Dask cluster, as a place for shares."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cloudpickle
import dask
from distributed import Client, KilledWorker

from corpora.errors import COMMAND_LINE, InputError, PlotrecError
from corpora.shares import Shares, Workers
from plotrec.core.source import source_version

log = logging.getLogger(__name__)

_CONNECTION_SECONDS = 10


def client_of(address: Any) -> Client:
    try:
        client = Client(address, timeout=_CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Start one with `dask scheduler`.") from error
    if not client.nthreads():
        log.warning("The scheduler has no workers yet. Start some with `dask worker %s`.", address)
    return client


def other_version(theirs: str, ours: str) -> InputError:
    return InputError(f"A worker has plotrec {theirs}, not {ours}. Install the same on all.")


@dataclass(frozen=True)
class _Box:
    """Dask would search a list or a tuple for tasks, and takes any object of ours to be small."""

    content: Any

    @cached_property
    def _size(self) -> int:
        buffers = list[pickle.PickleBuffer]()
        return len(cloudpickle.dumps(self.content, 5, buffers.append)) + sum(part.raw().nbytes for part in buffers)

    def __sizeof__(self) -> int:
        return self._size


def _call(common: _Box, *own: _Box) -> _Box:
    work, arguments, places, command_line = common.content
    COMMAND_LINE.set(command_line)  # so that an error names what its reader would type
    given = dict(zip(places, own, strict=True))
    return _Box(work(*(given[n].content if n in given else argument for n, argument in enumerate(arguments))))


class DaskWorkers(Workers):
    """Nothing is scattered, so that the scheduler can make again whatever a dead worker held."""

    are_remote = True

    def __init__(self, client: Client) -> None:
        client.wait_for_workers(1)
        threads = client.nthreads()
        self._client, self._homes = client, list[str | None](threads)
        self.count, self.threads = len(threads), min(threads.values())
        for theirs in client.run(source_version, on_error="return").values():
            if theirs != source_version():
                raise other_version(theirs if isinstance(theirs, str) else "none", source_version())

    def start(self, work: Callable[..., Any], arguments: Sequence[Any], count: int) -> list[Any]:
        divided = {n: argument for n, argument in enumerate(arguments) if isinstance(argument, Shares)}
        others = [None if n in divided else argument for n, argument in enumerate(arguments)]
        common = self._client.submit(
            lambda box: box, _Box((work, others, list(divided), COMMAND_LINE.get())), pure=False
        )
        columns = [own.handles if own.workers is self else map(_Box, own.handles) for own in divided.values()]
        return [
            self._client.submit(_call, common, *own, pure=False, workers=home, allow_other_workers=bool(home))
            for home, *own in zip(self._present_homes(), *columns, strict=True)
        ]

    def _present_homes(self) -> list[str | None]:
        """A share whose worker has died goes to one that has none. Until there is such a one, Dask chooses."""
        alive, homes = self._client.nthreads(), self._homes
        spare = (worker for worker in alive if worker not in homes)
        self._homes = [home if home in alive else next(spare, None) for home in homes]
        return self._homes

    def results(self, handles: list[Any]) -> Iterator[Any]:
        try:
            while handles:
                yield handles.pop(0).result().content
        except KilledWorker as error:
            raise PlotrecError(
                "Every worker that tried a share died. Add workers, or give them more memory."
            ) from error


@contextmanager
def workers_at(address: str) -> Iterator[Workers]:
    with client_of(address) as client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        yield DaskWorkers(client)
