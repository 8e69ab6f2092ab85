"""Runs tasks on Dask workers: those of a cluster, or local processes."""

import logging
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from distributed import KilledWorker, LocalCluster, WorkerPlugin, as_completed, get_worker

from corpora.errors import PlotrecError
from plotrec.core.cluster import client_of, other_version
from plotrec.core.runtime import Runtime
from plotrec.core.source import source_version
from plotrec.evaluation.tasks import Outcome, Plan, Runner, Task

_one_at_a_time = threading.Lock()  # torch's seed belongs to the whole process


class _Delivery(WorkerPlugin):
    """The scheduler hands this to each worker once, also to one that joins later or is restarted."""

    def __init__(self, plan: Plan, threads: int | None) -> None:
        self.plan, self.threads, self.source = plan, threads, source_version()

    def setup(self, worker: Any) -> None:
        runtime = Runtime.of(self.plan.seed, self.plan.device, self.threads or worker.state.nthreads, None)
        self.runner = Runner(self.plan, runtime)
        worker.log_event("plotrec", "received the data")


def _attempt(delivery_name: str, task: Task) -> Outcome | Exception:
    delivery = get_worker().plugins[delivery_name]
    assert isinstance(delivery, _Delivery)
    if delivery.source != source_version():
        return other_version(source_version(), delivery.source)
    with _one_at_a_time:
        return delivery.runner.attempt(task)


def run_on_workers(
    plan: Plan, tasks: Sequence[Task], scheduler: str | None, jobs: int, threads: int
) -> Iterator[tuple[Task, Outcome | Exception]]:
    """Local jobs share `threads` among them. A cluster's worker gives all its threads to one fit at a time."""
    with ExitStack() as stack:
        address: Any = scheduler or stack.enter_context(
            LocalCluster(
                n_workers=jobs,
                threads_per_worker=1,
                memory_limit=0,
                dashboard_address=None,
                silence_logs=logging.CRITICAL,
            )
        )
        client = stack.enter_context(client_of(address))
        name = f"plotrec-{uuid.uuid4().hex}"
        client.register_plugin(_Delivery(plan, None if scheduler else max(1, threads // jobs)), name)
        stack.callback(client.unregister_worker_plugin, name)
        futures = {client.submit(_attempt, name, task, key=f"{name}-{n}"): task for n, task in enumerate(tasks)}
        stack.callback(client.cancel, list(futures))
        for future in as_completed(futures, loop=client.loop):
            try:
                yield futures[future], future.result()
            except KilledWorker:
                yield futures[future], PlotrecError("Every worker that tried it died. It may need more memory.")
