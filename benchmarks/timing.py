"""Times a whole process. For Linux."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

PLOTREC = (sys.executable, "-m", "plotrec")


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def measure(*command: object, **environment: str) -> Cost:
    with tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            errors.seek(0)
            raise RuntimeError(f"{command} failed:\n{errors.read()[-2000:]}")
    return Cost(seconds, usage.ru_maxrss / 1024)
