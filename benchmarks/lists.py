"""The quality of lists on each task, beside the baselines."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from figures import DAY, DEFAULT, Blocks, evaluate, load, table

import plotrec

ACTIVE_DAYS = 425
TASKS = {
    "The coming weeks, ml-10m-like": ("ml-10m-like", "future"),
    **{f"The next item, {name}": (name, "next-item") for name in ("ml-1m", "amazon-beauty", "amazon-office")},
    **{f"Random 80/20, {name}": (name, "random") for name in ("ml-1m", "anime")},
    **{f"New users, {name}": (name, "new-users") for name in ("ml-1m", "anime")},
    "New items among themselves, ml-1m": ("ml-1m", "new-items"),
}


def prepared(data: plotrec.Dataset, split: str) -> plotrec.Dataset:
    events = data.events
    if split == "future":
        return data.take(np.isin(events.users, events.users[events.times > events.times.max() - ACTIVE_DAYS * DAY]))
    return data.with_events(replace(events, ratings=None)) if split == "next-item" else data


def lists(folder: Path) -> Blocks:
    rows = {}
    for label, (name, split) in TASKS.items():
        others = ["nmf"] if split == "new-items" else ["ease", "popular", *["trending"] * (split == "future")]
        results = evaluate(prepared(load(folder, name), split), [DEFAULT, *others], lists=True, split=split, folds=1)
        scores, interval = results.table()["ndcg"], results.intervals().query("metric == 'ndcg'").iloc[0]
        rows[label] = {f"`{model}`": f"{score:.3f}" for model, score in scores.items()}
        rows[label][f"`{DEFAULT}`"] += f" ±{(interval['high'] - interval['low']) / 2:.3f}"
        print(label, rows[label], flush=True)
    yield "lists", table("NDCG@10", rows)
