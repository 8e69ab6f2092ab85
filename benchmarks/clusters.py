"""Generated clicks on equally popular items in clusters of a hundred: do lists find each user's cluster?

python benchmarks/clusters.py [ITEMS]
"""

import resource
import sys
import time

import numpy as np
import pandas as pd

import plotrec

CLUSTER, CLICKS = 100, 20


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
    print(f"{items:,} items, generated: {share:.1%} of places in the user's cluster; {seconds:.0f} s, {peak:,.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
