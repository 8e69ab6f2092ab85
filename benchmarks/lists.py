"""The quality of lists on each task, beside the baselines; and how often the intervals hold.

python benchmarks/lists.py DATA_FOLDER [TASK ...]
"""

import sys
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

import plotrec
from plotrec.evaluation.splits import make_folds

DAY = 86_400
DEFAULT = "mkcnn-nmf"
PENALTIES = (125, 250, 500, 2000, 8000, 16_000)


@cache
def load(folder: Path, name: str) -> plotrec.Dataset:
    return plotrec.load(folder / name, plots=folder / "plots/imdb.csv" if name.startswith("ml-") else None)


def compare(data: plotrec.Dataset, models: list[str], tunes_ease: bool = False, **split) -> None:
    table = plotrec.evaluate(data, models, lists=True, **split).table()
    print(table.filter(["rmse", "ndcg", "hit_rate", "coverage", "fit_seconds"]).round(4), flush=True)
    if tunes_ease:  # its best case: the penalty is chosen on the test ratings
        scores = {
            p: plotrec.evaluate(data, ["ease"], settings={"penalty": p}, **split).table()["ndcg"].item()
            for p in PENALTIES
        }
        print(f"ease at its best penalty, {max(scores, key=scores.get)}: {max(scores.values()):.4f}", flush=True)


def future(folder: Path, active_days: float = np.inf) -> None:
    data = load(folder, "ml-10m-like")
    events = data.events
    data = data.take(np.isin(events.users, events.users[events.times > events.times.max() - active_days * DAY]))
    compare(data, ["popular", "trending", DEFAULT], split="future")


def next_item(folder: Path, name: str) -> None:
    data = load(folder, name)
    compare(data.with_events(replace(data.events, ratings=None)), ["popular", "ease", DEFAULT], split="next-item")


def held_out(folder: Path, name: str, split: str) -> None:
    models = ["nmf", DEFAULT] if split == "new-items" else ["popular", "bias", DEFAULT]
    compare(load(folder, name), models, split != "new-items", split=split, holdout="80/20")


def intervals(folder: Path, name: str) -> None:
    data = load(folder, name)
    ratings, items = (make_folds(data, split, 1, 0, "90/10")[0] for split in ("random", "new-items"))
    is_training = ratings.is_training & items.is_training
    test = data.take(~is_training).to_frame()
    found = plotrec.train(data.take(is_training), settings={"watched_items": 0}).predict(test)
    found["within the 90% interval"] = (found["prediction"] - test["rating"]).abs() <= 1.645 * found["std"]
    print(found.groupby("basis")[["std", "within the 90% interval"]].mean().round(3))


TASKS = {
    "future-active": partial(future, active_days=425),
    "future": future,
    **{f"next-{name}": partial(next_item, name=name) for name in ("ml-1m", "amazon-beauty", "amazon-office")},
    **{
        f"{split}-{name}": partial(held_out, name=name, split=split)
        for name in ("ml-1m", "anime")
        for split in ("random", "new-users", "new-items")
    },
    **{f"intervals-{name}": partial(intervals, name=name) for name in ("ml-1m", "anime")},
}

if __name__ == "__main__":
    for task in sys.argv[2:] or TASKS:
        print(f"\n{task}")
        TASKS[task](Path(sys.argv[1]))
