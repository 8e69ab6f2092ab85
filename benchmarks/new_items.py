"""How well items without events are predicted and recommended.

python benchmarks/new_items.py DATA_FOLDER [TASK ...]
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from lists import DEFAULT, load

import plotrec
from plotrec.models.default.model import ABLATIONS

ALDI_USERS = 2000


def with_credits(folder: Path, split: str) -> None:
    data = plotrec.load(folder / "ml-1m", items=folder / "ml-1m-credits/items.csv", plots=folder / "plots/imdb.csv")
    print(plotrec.evaluate(data, ["nmf", DEFAULT], split=split).table()["rmse"].round(4))


def citeulike(folder: Path, split: str) -> None:
    """Recall@20 from titles. ALDI ranks every new item, masks the user's validation clicks and scores its first 2,000
    test users. Heater ranks its test items."""
    papers = folder / "citeulike-a"
    test, validation = (pd.read_csv(papers / split / f"{part}.csv.gz", dtype=str) for part in ("test", "validation"))
    data = plotrec.load(papers / split / "train.csv.gz", items=papers / "items.csv.gz")
    users = sorted(set(test["user"]), key=int)
    for label, settings in (("default", {}), ("no sentence encoder", {"encoder": "none"})):
        model = plotrec.train(data, settings=settings)
        if split == "aldi":
            lists = model.recommend(users, 20 + validation["user"].value_counts().max(), only_new=True)
            lists = lists.merge(validation, how="left", indicator=True).query("_merge == 'left_only'")
        else:
            lists = model.recommend(users, 20, include=test["item"].unique())
        hits = test.merge(lists.groupby("user").head(20), on=["user", "item"])["user"].value_counts()
        recalls = (hits / test["user"].value_counts()).fillna(0)
        first = f", and {recalls[users[:ALDI_USERS]].mean():.4f} for the first {ALDI_USERS}" * (split == "aldi")
        print(f"{label}: {recalls.mean():.4f} for all {len(users)} users{first}", flush=True)


def in_time(folder: Path) -> None:
    """The encoder has read about well-known films, and plots are written after release. This is the control."""
    data = load(folder, "ml-10m-like")
    for label, settings in (
        ("default", {}),
        *((name, ABLATIONS[name]) for name in ("no sentence encoder", "no plots")),
    ):
        results = plotrec.evaluate(data, [DEFAULT], split="time", holdout="97/3", settings=settings)
        print(label, results.by_group().round(4).to_string(), sep="\n", flush=True)


def cnn_for_lists(folder: Path) -> None:
    """From clicks, the CNN is trained toward who watched. The control has all else, and neither has a plot's length."""
    data = load(folder, "ml-1m")
    clicks = data.with_events(replace(data.events, ratings=None))
    for seed in range(3):
        scores = (
            plotrec.evaluate(clicks, [DEFAULT], split="new-items", holdout="80/20", seed=seed, settings=settings)
            for settings in ({}, ABLATIONS["no CNN"])
        )
        print("NDCG@10 with the CNN and without:", *(f"{r.table()['ndcg'].item():.4f}" for r in scores), flush=True)


TASKS = {
    **{f"credits-{split}": partial(with_credits, split=split) for split in ("new-items", "random")},
    **{f"citeulike-{split}": partial(citeulike, split=split) for split in ("aldi", "heater")},
    "in-time": in_time,
    "cnn-for-lists": cnn_for_lists,
}

if __name__ == "__main__":
    for task in sys.argv[2:] or TASKS:
        print(f"\n{task}")
        TASKS[task](Path(sys.argv[1]))
