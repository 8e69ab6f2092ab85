"""Times a whole process, and finds its peak memory. For Linux."""

import os
import resource
import subprocess
import sys
import time
from typing import NamedTuple

PLOTREC = (sys.executable, "-m", "plotrec")


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def measure(*command: object, **environment: str) -> Cost:
    # A child's peak starts at its parent's size, so a small process, this file, stands in between.
    ran = subprocess.run(
        [sys.executable, __file__, *map(str, command)], env=os.environ | environment, capture_output=True, text=True
    )
    if ran.returncode:
        raise RuntimeError(f"{command} failed:\n{ran.stderr[-2000:]}")
    return Cost(*map(float, ran.stdout.split()))


if __name__ == "__main__":
    started = time.perf_counter()
    subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
    print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
