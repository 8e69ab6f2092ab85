"""plotrec beside Surprise, Cornac, cmfrec and myFM: the first of five folds, the same threads, one metric.

The peers are installed in an environment of their own, and every fit has a process to itself.
"""

import json
import pickle
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from environments import HERE, python_for
from figures import DEFAULT, ROOT, Blocks, load, table
from matplotlib.figure import Figure
from timing import measure

import plotrec
from plotrec.core.runtime import Runtime, available_cores
from plotrec.encoders.features import Features
from plotrec.evaluation.splits import Fold, make_folds

AS_GOOD = 0.001  # a peer's quicker setting counts as its best if its RMSE is this close
PLOT_CHARACTERS = 4000  # more than Cornac's ConvMF reads
CONVMF = {"n_epochs": 12, "lambda_u": 100, "lambda_v": 10}
STARS_ONLY = {"watched_items": 0}
LEAN = STARS_ONLY | {"blocks": 1, "neighbours": 0, "held_out": 0, "company_rank": 22, "kernels": ["genres"]}
MYFM = {"rank": 32, "sweeps": 100, "with_features": True}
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
        ("myFM", "rank 32, 100 sweeps, who rated what, attributes", "myfm", MYFM),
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
            ("plotrec", f"lean, {k} factors, {n} sweeps", DEFAULT, LEAN | {"factors": k, "sweeps": n})
            for k, n in (((15, 16), (23, 16)) if is_large else ((15, 13), (15, 20)))
        ),
        ("plotrec", "nmf --fast", "nmf", STARS_ONLY | {"preset": "fast"}),
        *([] if is_large else [("plotrec", "nmf", "nmf", STARS_ONLY)]),
    ]


def write_split(data: plotrec.Dataset, fold: Fold, folder: Path, with_plots: bool = False) -> None:
    train, features = data.take(fold.is_training), Features.of(data, Runtime())
    decades = pd.get_dummies(data.items["year"] // 10).to_numpy()
    levels = [pd.get_dummies(codes).to_numpy() for codes in features.user_levels.values()]
    np.savez(
        folder / "split.npz",
        **{name: getattr(train.ratings, name) for name in ("users", "items", "values")},
        test_users=fold.test.users,
        test_items=fold.test.items,
        shape=data.shape,
        plots=[plot[:PLOT_CHARACTERS] for plot in data.items["plot"] if with_plots],
        user_features=np.hstack([np.zeros((data.shape[0], 0)), *levels]),
        item_features=np.hstack([np.nan_to_num(features.attribute_blocks["genres"]), decades]),
    )
    (folder / "split.pickle").write_bytes(pickle.dumps((train, fold.test)))


def _rmse(out: Path, data: plotrec.Dataset, fold: Fold) -> float:
    with np.load(out) as found:
        stars = np.nan_to_num(found["answers"], nan=data.events.values[fold.is_training].mean())
    return float(np.sqrt(np.mean((stars.clip(data.scale.low, data.scale.high) - fold.test.values) ** 2)))


def myfm_errors(data: plotrec.Dataset) -> pd.Series:
    """The most accurate peer's RMSE on each of `eval`'s five random folds."""
    python = python_for("ratings")

    def error(fold: Fold) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            write_split(data, fold, folder := Path(scratch))
            measure(
                python, HERE / "peer_fits.py", folder / "split.npz", folder / "out.npz", 1, "myfm", json.dumps(MYFM)
            )
            return _rmse(folder / "out.npz", data, fold)

    with ThreadPoolExecutor(available_cores()) as pool:
        return pd.Series(pool.map(error, make_folds(data, "random", 5, 0)))


def _ratios(fits: pd.DataFrame) -> str:
    ours, rows = fits[fits["who"] == "plotrec"], {}
    for who, theirs in fits[fits["who"] != "plotrec"].groupby("who", sort=False):
        best = theirs["rmse"].min()
        seconds = theirs["seconds"][theirs["rmse"] <= best + AS_GOOD].min()
        rows[who] = f"{seconds / ours['seconds'][ours['rmse'] <= best].min():.1f}"
    ratios = ", ".join(f"{who} {ratio}" for who, ratio in rows.items())
    return f"The peer's time to its best RMSE, over ours to the same: {ratios}."


def draw(fits: pd.DataFrame, title: str, path: Path) -> None:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="seconds to fit", ylabel="test RMSE (lower is better)", title=title)
    for who, rows in fits.groupby("who", sort=False):
        axes.scatter(rows["seconds"], rows["rmse"], label=who, s=55, zorder=3)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.25)
    axes.legend()
    figure.savefig(path, dpi=110)


def _fits(data: plotrec.Dataset, chosen: list[tuple[str, str, str, dict]], peers: str = "ratings") -> pd.DataFrame:
    python, threads, rows = python_for(peers), available_cores(), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_split(data, fold := make_folds(data, "random", 5, 0)[0], folder, with_plots=peers == "convmf")
        ours, theirs = (
            (sys.executable, HERE / "own_fits.py", folder / "split.pickle"),
            (python, HERE / "peer_fits.py", folder / "split.npz"),
        )
        for who, label, name, settings in chosen:
            cost = measure(
                *(ours if who == "plotrec" else theirs), out := folder / "out.npz", threads, name, json.dumps(settings)
            )
            with np.load(out) as found:
                rows.append((who, label, _rmse(out, data, fold), float(found["seconds"]), cost.megabytes))
    return pd.DataFrame(rows, columns=["who", "label", "rmse", "seconds", "megabytes"])


def _block(fits: pd.DataFrame) -> str:
    rows = {
        f"{fit.who}: {fit.label}": {
            "RMSE": fit.rmse,
            "Seconds": f"{fit.seconds:.2f}",
            "Peak MB": f"{fit.megabytes:,.0f}",
        }
        for fit in fits.itertuples()
    }
    return f"{table('Library and setting', rows)}\n{_ratios(fits)}"


def peers_1m(folder: Path) -> Blocks:
    yield "peers-1m", _block(fits := _fits(load(folder, "ml-1m"), entries(is_large=False)))
    draw(fits, f"ml-1m, 80/20, {available_cores()} cores", ROOT / "docs/images/peers.png")


def peers_10m(folder: Path) -> Blocks:
    yield "peers-10m", _block(_fits(load(folder, "ml-10m-like"), entries(is_large=True)))


def peers_convmf(folder: Path) -> Blocks:
    chosen = [("Cornac", "ConvMF, 12 rounds", "convmf", CONVMF), ("plotrec", "convmf", "convmf", {})]
    yield "peers-convmf", _block(_fits(load(folder, "ml-1m"), chosen, "convmf"))
