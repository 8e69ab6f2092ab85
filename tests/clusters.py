"""A real Dask scheduler and its workers, on loopback."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client

from tests.support import free_port, wait_for_port


@contextmanager
def cluster(count):
    """Its address, its workers' processes, and a client. Each has a folder of its own, for work and for data."""
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    with ExitStack() as stack:

        def start(name, *arguments):
            (folder := Path(name).absolute()).mkdir()
            command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"]
            environment = os.environ | {"PLOTREC_HOME": str(folder), "OPENBLAS_NUM_THREADS": "1"}
            process = subprocess.Popen([*command, "--dashboard-address=127.0.0.1:0"], cwd=folder, env=environment)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("scheduler", "scheduler", f"--port={port}")
        wait_for_port(port)
        options = "--nthreads=1", "--no-nanny", "--local-directory=."
        workers = [start(f"worker-{n}", "worker", address, *options) for n in range(count)]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(count, timeout=60)
        yield address, workers, client
