"""plotrec's side of `peers.py`: one fit in a process of its own, as `peer_fits.py` does for a peer.

python own_fits.py SPLIT.pickle OUT.npz THREADS MODEL SETTINGS_AS_JSON
"""

import json
import pickle
import sys
import time
from pathlib import Path

import numpy as np

import plotrec

if __name__ == "__main__":
    split_path, out, threads, name, text = sys.argv[1:]
    train, test = pickle.loads(Path(split_path).read_bytes())
    settings = json.loads(text)
    times_lists = settings.pop("lists", False)
    if name != "mkcnn-nmf":  # it is given what the peers are given
        train.items = train.items.assign(plot="")
    # As for the peers, loading the solver is not charged. Importing torch and gensim is.
    plotrec.train(plotrec.sample(20, 20, 100), "nmf", settings={"sweeps": 2})
    started = time.perf_counter()
    model = plotrec.train(train, name, settings=settings, threads=int(threads))
    if times_lists:
        model.recommend(model.user_ids[:100])
        started = time.perf_counter()
        lists = model.recommend(model.user_ids)
    seconds = time.perf_counter() - started
    if times_lists:
        answers = np.zeros((train.shape[0], 10), int)
        answers[train.user_ids.find(lists["user"]), lists["rank"] - 1] = train.item_ids.find(lists["item"])
    else:
        answers = model.estimate(test.users, test.items)
    np.savez(out, seconds=seconds, answers=answers)
