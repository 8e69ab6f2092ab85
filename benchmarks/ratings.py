"""How well ratings are predicted."""

from pathlib import Path

import pandas as pd
from figures import DEFAULT, ROOT, Blocks, evaluate, load, table
from peers import myfm_errors

import plotrec
from plotrec.evaluation.splits import make_folds
from plotrec.evaluation.tally import ITEM_GROUPS

ML_1M = "--data data/ml-1m --plots data/plots/imdb.csv"


def ml_1m(folder: Path) -> Blocks:
    data, models, columns = load(folder, "ml-1m"), ["user-mean", "bias", "pmf", "lda-pmf", "nmf", DEFAULT], {}
    for split in ("random", "new-items"):
        results, credited = (
            evaluate(data, models, split=split),
            evaluate(load(folder, "ml-1m-credits"), models[-2:], split=split),
        )
        columns[split] = pd.concat([_errors(results), _errors(credited).add_suffix(", with credits")])
        if split == "random":
            results.save_report(
                ROOT / "docs/reports/random.html", command=f"plotrec eval --models {','.join(models)} {ML_1M}"
            )
            groups = results.by_group().loc[["pmf", "nmf", DEFAULT], list(ITEM_GROUPS)]
            yield "ml-1m-groups", table("RMSE", groups.rename(index="`{}`".format).to_dict("index"))
    peer = myfm_errors(data)
    columns["random"]["myFM"] = f"{peer.mean():.4f} ±{peer.std():.4f}"
    columns["added-items"] = _errors(evaluate(data, ["user-mean", "nmf", DEFAULT], split="added-items"))
    yield "ml-1m", table("Model", pd.DataFrame(columns).loc[columns["random"].index].to_dict("index"))


def _errors(results: plotrec.Results) -> pd.Series:
    means, spreads = results.table()["rmse"], results.spread()["rmse"]
    return (means.map("{:.4f}".format) + spreads.map(" ±{:.4f}".format)).rename(index="`{}`".format)


def other_data(folder: Path) -> Blocks:
    runs = {name: (name, {}) for name in ("ml-100k", "ml-latest-small", "book-crossing", "anime")}
    runs |= {"anime, new items": ("anime", {"split": "new-items"}), "ml-10m-like, 80/20": ("ml-10m-like", {"folds": 1})}
    rows = {
        label: evaluate(load(folder, name), ["user-mean", "bias", "pmf", "nmf", DEFAULT], **split).table()["rmse"]
        for label, (name, split) in runs.items()
    }
    yield "other-data", table("Data", {label: row.rename("`{}`".format) for label, row in rows.items()})


def intervals(folder: Path) -> Blocks:
    rows = {}
    for name in ("ml-1m", "anime"):
        data = load(folder, name)
        ratings, items = (make_folds(data, split, 1, 0, "90/10")[0] for split in ("random", "new-items"))
        test = data.take(~(is_training := ratings.is_training & items.is_training)).to_frame()
        found = plotrec.train(data.take(is_training), settings={"watched_items": 0}).predict(test)
        shares = ((found["prediction"] - test["rating"]).abs() <= 1.645 * found["std"]).groupby(found["basis"]).mean()
        rows[name] = {"Known items": f"{shares['known']:.1%}", "New items": f"{shares['new-item']:.1%}"}
    yield "intervals", table("Ratings within the 90% interval", rows)
