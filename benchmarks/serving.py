"""Loads `plotrec serve` on loopback with requests for known users' lists."""

import asyncio
import json
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from figures import Blocks, table, trained_on_ml_1m
from timing import PLOTREC

REQUESTS, CLIENTS = 60_000, 32


async def _delays(port: int, users: list[str], clients: int, n: int) -> list[float]:
    """Bare HTTP over kept connections, as an HTTP library would use more of the two cores than the server does."""
    waiting, delays = iter(users), []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for user in waiting:
            body, started = json.dumps({"user": user, "n": n}), time.perf_counter()
            head = f"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            writer.write(f"{head}\r\n\r\n{body}".encode())
            reply = await reader.readuntil(b"\r\n\r\n")
            if not reply.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(reply)
            await reader.readexactly(int(re.search(rb"length: (\d+)", reply)[1]))
            delays.append(time.perf_counter() - started)
        writer.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return delays


@contextmanager
def served(path: Path):
    """The server's process, and its port."""
    with subprocess.Popen([*PLOTREC, "serve", path, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server, int(next(found for line in server.stderr if (found := re.search(r":(\d+)/", line)))[1])
        finally:
            server.terminate()


def serving(folder: Path) -> Blocks:
    """The server makes lists of ten ahead, and is given time to. Another length has to be ranked afresh."""
    model = trained_on_ml_1m(folder)
    users = model.user_ids

    def load(users: list[str], clients: int, n: int) -> dict[str, str]:
        started, delays = time.perf_counter(), asyncio.run(_delays(port, users, clients, n))
        seconds, status = time.perf_counter() - started, Path(f"/proc/{server.pid}/status").read_text()
        memory = int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024
        slowest = f"{1000 * np.quantile(delays, 0.99):.1f} ms"
        return {"A second": f"{len(delays) / seconds:,.0f}", "99th percentile": slowest, "Memory": f"{memory:.0f} MB"}

    with tempfile.TemporaryDirectory() as scratch:
        model.save(path := Path(scratch, "model"))
        with served(path) as (server, port):
            time.sleep(len(users) / 1000)
            rows = {
                f"Each user once, made ahead; {CLIENTS} clients": load(users, CLIENTS, 10),
                f"Each user once, ranked afresh; {CLIENTS} clients": load(users, CLIENTS, 11),
                "The same; one client": load(users[:2000], 1, 9),
            }
            model.save(path)
            rows[f"{REQUESTS:,}, while the file is replaced"] = load(list(islice(cycle(users), REQUESTS)), CLIENTS, 10)
    yield "serving", table("Requests", rows)
