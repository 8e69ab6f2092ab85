"""Times every command, Python call and endpoint, on a small and a large data set."""

import contextlib
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
import requests
from figures import DEFAULT, Blocks, table
from serving import served
from timing import PLOTREC, measure

import plotrec

PLOT = "A retired detective returns to a small town, where a girl has vanished and nobody will talk."


def warm_milliseconds(call) -> float:
    call()
    samples, deadline = [], time.perf_counter() + 0.5
    while not samples or time.perf_counter() < deadline:
        started = time.perf_counter()
        call()
        samples.append(time.perf_counter() - started)
    return 1000 * statistics.median(samples)


def interfaces(folder: Path) -> Blocks:
    found = {name: _times(folder / name, folder / "plots/imdb.csv") for name in ("ml-latest-small", "ml-10m-like")}
    yield "interfaces", table("Command, call or endpoint", pd.DataFrame(found).to_dict("index"))


def _times(data: Path, plots: Path) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        path, source = Path(scratch, "model"), ["--data", data, "--plots", plots]
        times = _commands(
            {
                "eval --fast --folds 1, one model": ["eval", *source, "--fast", "--folds", 1, "--models", DEFAULT],
                "tune --model nmf --fast, two trials": [
                    "tune",
                    *source,
                    "--model",
                    "nmf",
                    "--fast",
                    "--grid",
                    "factors=7,15",
                ],
                "train --fast": ["train", *source, "--out", path, "--fast"],
                "train": ["train", *source, "--out", path],
            },
            scratch,
        )
        times["The model file"] = f"{path.stat().st_size / 1e6:.0f} MB"
        model = plotrec.Recommender.load(path)
        user, items = model.user_ids[41], model.items.ids.at(model.items.by_popularity[:1000]).tolist()
        ratings = dict.fromkeys(items[:50:5], model.scale.high)
        times |= _commands(_questions(path, model.user_ids, items, ratings), scratch)
        calls = _calls(path, model, user, items[0], ratings)
        times |= {f"`{label}`": f"{warm_milliseconds(call):.1f} ms" for label, call in calls.items()}
        return times | _endpoints(path, user, items[0], ratings)


def _commands(commands: dict[str, list], home: str) -> dict[str, str]:
    with contextlib.chdir(home):
        costs = {label.partition(", "): measure(*PLOTREC, *own, PLOTREC_HOME=home) for label, own in commands.items()}
    return {f"`{command}`{comma}{case}": str(cost) for (command, comma, case), cost in costs.items()}


def _questions(path: Path, users: list[str], items: list[str], ratings: dict[str, float]) -> dict[str, list]:
    pairs, mine, new, leaver, out = map(path.with_name, ("pairs.csv", "mine.csv", "new.csv", "leaver.txt", "out"))
    pairs.write_text("user,item\n" + "".join(f"{u},{i}\n" for u in users[:100] for i in items))
    mine.write_text("item,rating\n" + "".join(f"{item},{stars}\n" for item, stars in ratings.items()))
    new.write_text(f'item,plot\nnew-one,"{PLOT}"\n')
    leaver.write_text(user := users[41])
    return {
        "--help": ["--help"],
        "models": ["models"],
        "predict, 100,000 pairs": ["predict", path, pairs],
        "predict --plot": ["predict", path, "--plot", PLOT],
        "recommend --user": ["recommend", path, "--user", user],
        "recommend --ratings": ["recommend", path, "--ratings", mine],
        "recommend --all": ["recommend", path, "--all"],
        "similar --item": ["similar", path, "--item", items[0]],
        "similar --plot": ["similar", path, "--plot", PLOT],
        "explain": ["explain", path, "--user", user, "--item", items[0]],
        "export": ["export", path, "--users", out.with_suffix(".csv"), "--items", path.with_name("vectors.csv")],
        "add, one item": ["add", path, "--items", new, "--out", out],
        "remove, one user": ["remove", path, "--users", leaver, "--out", out],
    }


def _calls(path: Path, model: plotrec.Recommender, user: str, item: str, ratings: dict[str, float]) -> dict:
    return {
        "Recommender.load()": lambda: plotrec.Recommender.load(path),
        "save()": lambda: model.save(path.with_name("out")),
        "predict(user, item)": lambda: model.predict(user, item),
        "predict_plot()": lambda: model.predict_plot(PLOT, user=user),
        "recommend(user)": lambda: model.recommend(user),
        "recommend(user, reasons=True)": lambda: model.recommend(user, reasons=True),
        "recommend(ratings=)": lambda: model.recommend(ratings=ratings),
        "similar(item)": lambda: model.similar(item),
        "similar(plot=)": lambda: model.similar(plot=PLOT),
        "similar(user=)": lambda: model.similar(user=user),
        "explain()": lambda: model.explain(user, item),
        "phrases()": lambda: model.phrases(PLOT),
        "search()": lambda: model.search("godfater"),
    }


def _endpoints(path: Path, user: str, item: str, ratings: dict[str, float]) -> dict[str, str]:
    asked = {
        "POST /predict": {"users": [user], "items": [item]},
        "POST /recommend": {"ratings": ratings},
        "POST /similar": {"plot": PLOT},
        "POST /explain": {"user": user, "item": item},
        "POST /phrases": {"plot": PLOT},
        "POST /items": {"items": list(ratings)},
        "GET /search": {"q": "godfater"},
        "GET /ratings": {"user": user},
        "GET /health": {},
    }
    with served(path) as (_, port), requests.Session() as session:
        session.trust_env = False

        def ask(label: str) -> None:
            method, route = label.split()
            content = {"json" if method == "POST" else "params": asked[label]}
            session.request(method, f"http://127.0.0.1:{port}{route}", **content).raise_for_status()

        return {f"`{label}`": f"{warm_milliseconds(partial(ask, label)):.1f} ms" for label in asked}
