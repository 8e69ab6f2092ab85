"""Loads `plotrec serve` on loopback with requests for known users' lists. Meanwhile it replaces the model file.

python benchmarks/serving.py MODEL
"""

import asyncio
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from timing import PLOTREC

import plotrec

REQUESTS, CLIENTS = 60_000, 32


async def load(port: int, users: list[str], clients: int, n: int) -> tuple[dict[str, bytes], list[float]]:
    """Bare HTTP over kept connections, as an HTTP library would use more of the two cores than the server does."""
    waiting, answers, delays = iter(users), {}, []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for user in waiting:
            body, started = json.dumps({"user": user, "n": n}), time.perf_counter()
            head = f"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            writer.write(f"{head}\r\n\r\n{body}".encode())
            reply = await reader.readuntil(b"\r\n\r\n")
            if not reply.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(reply)
            answers[user] = await reader.readexactly(int(re.search(rb"length: (\d+)", reply)[1]))
            delays.append(time.perf_counter() - started)
        writer.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return answers, delays


def report(what: str, server: subprocess.Popen, port: int, users: list[str], clients: int, n: int) -> dict[str, list]:
    started = time.perf_counter()
    answers, delays = asyncio.run(load(port, users, clients, n))
    seconds, status = time.perf_counter() - started, Path(f"/proc/{server.pid}/status").read_text()
    memory, slow = int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024, 1000 * np.quantile(delays, 0.99)
    print(
        f"{what}, {clients} clients: {len(delays) / seconds:,.0f} a second, 99th percentile {slow:.1f} ms, {memory:.0f} MB"
    )
    return {user: [row["item"] for row in json.loads(answer)[:9]] for user, answer in answers.items()}


def main(model: str, scratch: Path) -> None:
    """The server makes lists of ten ahead, and is given time to. Another length has to be ranked afresh."""
    users, path = plotrec.Recommender.load(model).user_ids[:20_000], shutil.copy(model, scratch / "model")
    with subprocess.Popen([*PLOTREC, "serve", path, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(next(found for line in server.stderr if (found := re.search(r":(\d+)/", line)))[1])
            time.sleep(len(users) / 1000)
            report("Each user once", server, port, users, CLIENTS, 10)
            again = list(islice(cycle(users), REQUESTS))
            report("The same users again", server, port, again, CLIENTS, 10)
            alone = report("Each user once, ranked afresh", server, port, users[:2000], 1, 9)
            together = report("Each user once, ranked afresh", server, port, users, CLIENTS, 11)
            print(f"Lists that differ from one client's: {sum(alone[user] != together[user] for user in alone)}")
            Path(shutil.copy(model, scratch / "next")).replace(path)
            report("While the file is taken up", server, port, again, CLIENTS, 10)
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder))
