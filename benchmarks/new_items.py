"""What each part of the default model adds, above all for items without events."""

from pathlib import Path

import pandas as pd
from figures import DEFAULT, ROOT, Blocks, evaluate, load, table
from ratings import ML_1M

import plotrec
from plotrec.evaluation.report.tables import differences

ALDI_USERS = 2000


def ablations(folder: Path) -> Blocks:
    data, rows = load(folder, "ml-1m"), {}
    for heading, split in (("New items", "new-items"), ("Random", "random")):
        results = evaluate(data, None, ablate=True, split=split, holdout="80/20")
        for label, gap, low, high, _ in differences(results, "rmse")[1].itertuples():
            rows.setdefault(label, {})[heading] = f"{gap:+.4f} ({low:+.4f} to {high:+.4f})"
        if split == "new-items":
            command = f"plotrec eval --ablate --split new-items --holdout 80/20 {ML_1M}"
            results.save_report(ROOT / "docs/reports/new-items.html", command=command)
    yield "ablations", table("Variant", rows)


def in_time(folder: Path) -> Blocks:
    """The encoder has read about well-known films, and plots are written after release. This is the control."""
    models = {"the default": DEFAULT, "no sentence encoder": plotrec.configure(encoder="none"), "no text": "nmf"}
    groups = evaluate(load(folder, "ml-10m-like"), models, split="time", holdout="97/3").by_group()
    groups = groups[["0", "over 20"]].set_axis(["New films", "Films with over 20 ratings"], axis="columns")
    yield (
        "in-time",
        table("RMSE", groups[:-1].to_dict("index") | {"test ratings": groups.iloc[-1].map("{:,.0f}".format)}),
    )


def citeulike(folder: Path) -> Blocks:
    settings = {"Default": {}, "Without the encoder": {"encoder": "none"}}
    splits = {f"ALDI's, for its first {ALDI_USERS:,} test users": "aldi", "Heater's": "heater"}
    rows = {
        label: {name: f"{_recall(folder / 'citeulike-a', split, own):.3f}" for name, own in settings.items()}
        for label, split in splits.items()
    }
    yield "citeulike", table("Recall@20", rows)


def _recall(papers: Path, split: str, settings: dict) -> float:
    """ALDI ranks every new item, and masks the user's validation clicks. Heater ranks its test items."""
    test, validation = (pd.read_csv(papers / split / f"{part}.csv.gz", dtype=str) for part in ("test", "validation"))
    data = plotrec.load(papers / split / "train.csv.gz", items=papers / "items.csv.gz")
    model, users = plotrec.train(data, settings=settings), sorted(set(test["user"]), key=int)
    if split == "aldi":
        users = users[:ALDI_USERS]
        lists = model.recommend(users, 20 + validation["user"].value_counts().max(), only_new=True)
        lists = lists.merge(validation, how="left", indicator=True).query("_merge == 'left_only'")
    else:
        lists = model.recommend(users, 20, include=test["item"].unique())
    hits = test.merge(lists.groupby("user").head(20), on=["user", "item"])["user"].value_counts()
    return (hits / test["user"].value_counts()).fillna(0)[users].mean()
