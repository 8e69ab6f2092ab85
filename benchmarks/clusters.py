"""Generated clicks on equally popular items in clusters of a hundred: do lists find each user's cluster?

python benchmarks/clusters.py [ITEMS]
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from figures import Blocks

import plotrec

CLUSTER, CLICKS = 100, 20


def clusters(folder: Path) -> Blocks:
    """In a process of its own, for the sake of its peak memory."""
    yield "clusters", subprocess.run([sys.executable, __file__], capture_output=True, text=True, check=True).stdout


def main(items: int = 300_000) -> None:
    rng, users = np.random.default_rng(0), np.arange(items // 2)
    chosen = (
        rng.random((len(users), CLUSTER), np.float32).argsort(axis=1)[:, :CLICKS]
        + CLUSTER * (users % (items // CLUSTER))[:, None]
    )
    data = plotrec.Dataset(pd.DataFrame({"user": np.repeat(users, CLICKS), "item": chosen.ravel()}))
    started = time.perf_counter()
    model = plotrec.train(data)
    seconds, lists = time.perf_counter() - started, model.recommend(users[:2000])
    share = np.mean(lists["item"].astype(int) // CLUSTER == lists["user"].astype(int) % (items // CLUSTER))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"A fit on {items:,} items takes {seconds:.0f} s and {peak:,.0f} MB. {share:.1%} of places go to the user's cluster."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
