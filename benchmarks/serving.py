"""Loads `plotrec serve` on loopback with 100,000 recommendation requests from 32 clients.

python benchmarks/serving.py MODEL
"""

import asyncio
import json
import re
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from timing import PLOTREC

import plotrec

REQUESTS, ROUNDS, CLIENTS = 100_000, 5, 32


async def load(port: int, users: list[str], clients: int) -> tuple[dict[str, set[bytes]], list[float]]:
    """Bare HTTP over kept connections, as an HTTP library would use more of the two cores than the server does."""
    waiting, answers, delays = iter(users), {}, []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for user in waiting:
            body, started = json.dumps({"user": user}), time.perf_counter()
            head = f"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            writer.write(f"{head}\r\n\r\n{body}".encode())
            reply = await reader.readuntil(b"\r\n\r\n")
            if not reply.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(reply)
            answers.setdefault(user, set()).add(await reader.readexactly(int(re.search(rb"length: (\d+)", reply)[1])))
            delays.append(time.perf_counter() - started)
        writer.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return answers, delays


def main(model: str) -> None:
    users = plotrec.Recommender.load(model).user_ids
    with subprocess.Popen([*PLOTREC, "serve", model, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(next(found for line in server.stderr if (found := re.search(r":(\d+)/", line)))[1])
            alone, delays = asyncio.run(load(port, users[:5000], 1))
            print(
                f"1 client: {len(delays) / sum(delays):,.0f} a second, 99th percentile {1000 * np.quantile(delays, 0.99):.1f} ms"
            )
            for _ in range(ROUNDS):
                started = time.perf_counter()
                answers, delays = asyncio.run(load(port, list(islice(cycle(alone), REQUESTS // ROUNDS)), CLIENTS))
                memory = int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) / 1024
                print(
                    f"{CLIENTS} clients: {len(delays) / (time.perf_counter() - started):,.0f} a second, 99th percentile "
                    f"{1000 * np.quantile(delays, 0.99):.1f} ms, {memory:.0f} MB, same answers as one: {answers == alone}"
                )
        finally:
            server.terminate()


if __name__ == "__main__":
    main(sys.argv[1])
