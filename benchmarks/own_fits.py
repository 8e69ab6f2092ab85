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
    if name != "convmf":
        train.items = train.items.assign(plot="")  # it is given what its peers are given
    # As for the peers, loading the solver is not charged.
    plotrec.train(plotrec.sample(20, 20, 100), name, settings={} if name == "convmf" else settings | {"sweeps": 2})
    started = time.perf_counter()
    model = plotrec.train(train, name, settings=settings, threads=int(threads))
    seconds = time.perf_counter() - started
    np.savez(out, seconds=seconds, answers=model.estimate(test.users, test.items))
