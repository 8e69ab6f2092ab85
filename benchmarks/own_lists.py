"""plotrec's side of `list_peers.py`: fits and lists in a process of its own, as `peer_lists.py` does for a peer.

python own_lists.py SPLIT.pickle OUT.npz THREADS MODEL LIST_OF_SETTINGS_AS_JSON
"""

import json
import pickle
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import plotrec

if __name__ == "__main__":
    split_path, out, threads, name, text = sys.argv[1:]
    train, goal, asking, among = pickle.loads(Path(split_path).read_bytes())
    users, only = (
        train.user_ids.at(asking),
        {} if among is None else {"include": train.item_ids.at(np.flatnonzero(among))},
    )
    # As for the peers, imports and loading the compiled loops are not charged.
    small = plotrec.sample(1000, 60, 9000)
    small = small if train.has_ratings else small.with_events(replace(small.events, ratings=None))
    brief = {"sweeps": 2, "word_dimensions": 8} if "nmf" in name else {}
    plotrec.train(small, name, settings=brief | {"goal": goal}).recommend(small.user_ids.names)
    stops = []
    for number, settings in enumerate(json.loads(text)):
        started = time.perf_counter()
        model = plotrec.train(train, name, settings=settings | {"goal": goal}, threads=int(threads))
        fitted = time.perf_counter()
        found = model.recommend(users, **only)
        listed, lists = time.perf_counter(), np.full((len(asking), 10), -1)
        lists[asking.searchsorted(train.user_ids.find(found["user"])), found["rank"] - 1] = train.item_ids.find(
            found["item"]
        )
        stops.append((number, 0, fitted - started, listed - fitted, lists))
    np.savez(
        out, **dict(zip(("setting", "epochs", "fitting", "listing", "lists"), zip(*stops, strict=True), strict=True))
    )
