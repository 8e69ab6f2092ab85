"""plotrec beside Surprise, Cornac, cmfrec, myFM and implicit: one 80/20 split, the same threads, one metric.

python benchmarks/peers.py DATA [--plots FILE] [--chart FILE.png]

The peers are installed in an environment of their own, and every fit has a process to itself.
"""

import argparse
import json
import pickle
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from timing import measure

import plotrec
from plotrec.core.runtime import Runtime, available_cores
from plotrec.encoders.features import Features
from plotrec.evaluation.report.tables import markdown
from plotrec.evaluation.splits import make_folds

HERE = Path(__file__).resolve().parent
PEERS = (
    "scikit-surprise==1.1.5",
    "cornac==3.0.1",
    "cmfrec==3.5.1.post14",
    "myfm==0.4.0",
    "implicit==0.7.3",
    "setuptools<80",
    "pandas",
)
AS_GOOD = 0.001  # a peer's quicker setting counts as its best if its RMSE is this close
LARGE = 3_000_000
STARS_ONLY = {"watched_items": 0}
BARE = STARS_ONLY | {"blocks": 1, "neighbours": 0, "held_out": 0}
CMFREC = {"k": 50, "add_implicit_features": True}


def entries(is_large: bool) -> list[tuple[str, str, str, dict]]:
    """Who, a label, the function or model, and its settings. Peers too slow for ten million ratings sit those out."""
    penalty = 0.05 if is_large else 0.08
    small_only = [
        ("Surprise", "SVD, tuned", "surprise", {"model": "SVD", "n_epochs": 50, "lr_all": 0.007, "reg_all": 0.055}),
        (
            "cmfrec",
            "15 rounds, attributes",
            "cmfrec",
            CMFREC | {"lambda_": penalty, "niter": 15, "with_attributes": True},
        ),
        (
            "myFM",
            "rank 32, 100 sweeps, who rated what, attributes",
            "myfm",
            {"rank": 32, "sweeps": 100, "with_features": True},
        ),
        (
            "plotrec",
            "nmf, 15 factors, 24 sweeps",
            "nmf",
            STARS_ONLY | {"factors": 15, "sweeps": 24, "blocks": 2, "company_rank": 32},
        ),
    ]
    return [
        *(("cmfrec", f"{n} rounds", "cmfrec", CMFREC | {"lambda_": penalty, "niter": n}) for n in (5, 8, 15)),
        (
            "Cornac",
            "MF, tuned",
            "cornac",
            {"k": 100, "max_iter": 50, "learning_rate": 0.007, "lambda_reg": 0.04 if is_large else 0.055},
        ),
        *([] if is_large else small_only),
        *(
            (
                "plotrec",
                f"nmf, {k} factors, {n} sweeps, no neighbours",
                "nmf",
                BARE | {"factors": k, "sweeps": n, "company_rank": 16},
            )
            for k, n in ((15, 14), (15, 20))
        ),
        ("plotrec", "nmf --fast", "nmf", STARS_ONLY | {"preset": "fast"}),
        *([] if is_large else [("plotrec", "nmf", "nmf", STARS_ONLY)]),
        ("plotrec", "--fast, with plots and lists", "mkcnn-nmf", {"preset": "fast"}),
        ("plotrec", "default, with plots and lists", "mkcnn-nmf", {}),
        ("implicit", "top 10 for all", "implicit", {"factors": 32}),
        ("plotrec", "top 10 for all", "nmf", {"lists": True} | ({"sweeps": 24} if is_large else {})),
    ]


def peers_python(folder: Path) -> Path:
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", *PEERS], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


def write_split(data: plotrec.Dataset, folder: Path) -> tuple[plotrec.Dataset, object]:
    fold = make_folds(data, "random", 5, 0)[0]
    train, features = data.take(fold.is_training), Features.of(data, Runtime())
    decades = pd.get_dummies(data.items["year"] // 10).to_numpy()
    levels = [pd.get_dummies(codes).to_numpy() for codes in features.user_levels.values()]
    np.savez(
        folder / "split.npz",
        **{name: getattr(train.ratings, name) for name in ("users", "items", "values")},
        test_users=fold.test.users,
        test_items=fold.test.items,
        shape=data.shape,
        user_features=np.hstack([np.zeros((data.shape[0], 0)), *levels]),
        item_features=np.hstack([np.nan_to_num(features.attribute_blocks["genres"]), decades]),
    )
    (folder / "split.pickle").write_bytes(pickle.dumps((train, fold.test)))
    return train, fold.test


def precision_at_ten(lists: np.ndarray, test, relevant: float) -> float:
    liked = test.take(test.values >= relevant)
    users = np.unique(liked.users)
    return float(np.isin(users[:, None].astype(np.int64) << 32 | lists[users], liked.pairs).mean())


def print_ratios(fits: pd.DataFrame) -> None:
    ours = fits[(fits["who"] == "plotrec") & fits["label"].str.startswith("nmf")]
    default = fits[fits["label"].str.startswith("default")].iloc[0]
    for who, theirs in fits[fits["who"] != "plotrec"].groupby("who", sort=False):
        best = theirs["rmse"].min()
        seconds = theirs["seconds"][theirs["rmse"] <= best + AS_GOOD].min()
        matching = ours["seconds"][ours["rmse"] <= best].min()
        print(
            f"{who} reaches {best:.4f} in {seconds:.2f} s. nmf reaches that in {matching:.2f} s, "
            f"{seconds / matching:.1f} times as fast. The whole default fit takes {default['seconds'] / seconds:.2f} of that time."
        )


def draw(fits: pd.DataFrame, title: str, path: Path) -> None:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="seconds to fit", ylabel="test RMSE (lower is better)", title=title)
    for who, rows in fits.groupby("who", sort=False):
        axes.scatter(rows["seconds"], rows["rmse"], label=who, s=55, zorder=3)
    for row in fits[fits["label"].str.contains("with plots")].itertuples():
        axes.annotate(row.label.split(",")[0], (row.seconds, row.rmse), (0, 7), textcoords="offset points", ha="center")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.25)
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--plots")
    parser.add_argument("--chart", type=Path, default=Path("peers.png"))
    parser.add_argument("--environment", type=Path, default=HERE / ".venv-peers")
    options = parser.parse_args()
    python, threads, rows = peers_python(options.environment), available_cores(), []
    data = plotrec.load(options.data, plots=options.plots)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        train, test = write_split(data, folder)
        for who, label, name, settings in entries(len(data.ratings) > LARGE):
            script = (
                (sys.executable, HERE / "own_fits.py", folder / "split.pickle")
                if who == "plotrec"
                else (python, HERE / "peer_fits.py", folder / "split.npz")
            )
            cost = measure(*script, folder / "out.npz", threads, name, json.dumps(settings))
            with np.load(folder / "out.npz") as out:
                answers, row = (
                    out["answers"],
                    {"who": who, "label": label, "seconds": float(out["seconds"]), "MB": cost.megabytes},
                )
            if answers.ndim == 2:
                row["precision"] = precision_at_ten(answers, test, data.scale.relevant)
            else:
                stars = np.nan_to_num(answers, nan=train.ratings.values.mean()).clip(train.scale.low, train.scale.high)
                row["rmse"] = float(np.sqrt(np.mean((stars - test.values) ** 2)))
            rows.append(row)
            print(row, file=sys.stderr)
    table = pd.DataFrame(rows)
    scores = [f"{r.rmse:.4f}" if r.rmse > 0 else f"precision@10 {r.precision:.3f}" for r in table.itertuples()]
    body = [
        [r.who, r.label, score, f"{r.seconds:.2f}", f"{r.MB:,.0f}"]
        for r, score in zip(table.itertuples(), scores, strict=True)
    ]
    print(markdown([["library", "setting", "RMSE", "seconds", "peak MB"], *body]))
    print_ratios(table.dropna(subset="rmse"))
    draw(table.dropna(subset="rmse"), f"{data.name}, 80/20, {threads} cores", options.chart)


if __name__ == "__main__":
    main()
