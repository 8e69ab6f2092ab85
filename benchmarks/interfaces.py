"""Times every command and Python call, on a small and a larger data set."""

import statistics
import tempfile
import time
from pathlib import Path

from figures import Blocks, table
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
    found = {
        "ml-100k": _times(folder / "ml-100k", folder / "plots/imdb-ml-100k.csv"),
        "ml-1m": _times(folder / "ml-1m", folder / "plots/imdb.csv"),
    }
    rows = {label: {name: times[label] for name, times in found.items()} for label in found["ml-1m"]}
    yield "interfaces", table("Command or call", rows)


def _times(data: Path, plots: Path) -> dict[str, str]:
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        path, pairs, mine, new = (Path(folder, name) for name in ("model", "pairs.csv", "mine.csv", "new.csv"))
        train = ["train", "--data", data, "--plots", plots, "--out", path]
        for label, more in (
            ("`train --fast`", ["--fast"]),
            ("`train`", []),
            ("`train`, with the texts' vectors kept", []),
        ):
            times[label] = str(measure(*PLOTREC, *train, *more, PLOTREC_HOME=folder))
        times["The model file"] = f"{path.stat().st_size / 1e6:.0f} MB"
        model = plotrec.Recommender.load(path)
        user, items = model.user_ids[41], model.items.ids.at(model.items.by_popularity[:1000]).tolist()
        ratings = dict.fromkeys(items[:50:5], model.scale.high)
        pairs.write_text("user,item\n" + "".join(f"{u},{i}\n" for u in model.user_ids[:100] for i in items))
        mine.write_text("item,rating\n" + "".join(f"{item},{stars}\n" for item, stars in ratings.items()))
        new.write_text(f'item,plot\nnew-one,"{PLOT}"\n')
        (leaver := Path(folder, "leaver.txt")).write_text(user)
        commands = {
            "--help": ["--help"],
            "predict, 100,000 pairs": ["predict", path, pairs],
            "predict --plot": ["predict", path, "--plot", PLOT],
            "recommend --user": ["recommend", path, "--user", user],
            "recommend --ratings": ["recommend", path, "--ratings", mine],
            "recommend --all": ["recommend", path, "--all"],
            "similar --item": ["similar", path, "--item", items[0]],
            "similar --plot": ["similar", path, "--plot", PLOT],
            "explain": ["explain", path, "--user", user, "--item", items[0]],
            "add, one item": ["add", path, "--items", new, "--out", Path(folder, "larger")],
            "remove, one user": ["remove", path, "--users", leaver, "--out", Path(folder, "smaller")],
        }
        for label, arguments in commands.items():
            command, comma, case = label.partition(", ")
            times[f"`{command}`{comma}{case}"] = str(measure(*PLOTREC, *arguments))
    calls = {
        "predict(user, item)": lambda: model.predict(user, items[0]),
        "recommend(user)": lambda: model.recommend(user),
        "recommend(ratings=)": lambda: model.recommend(ratings=ratings),
        "similar(item)": lambda: model.similar(items[0]),
        "similar(plot=)": lambda: model.similar(plot=PLOT),
        "predict_plot()": lambda: model.predict_plot(PLOT, user=user),
        "explain()": lambda: model.explain(user, items[0]),
    }
    return times | {f"`{label}`": f"{warm_milliseconds(call):.1f} ms" for label, call in calls.items()}
