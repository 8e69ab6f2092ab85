"""Times every command and Python call on one data set.

python benchmarks/interfaces.py DATA [PLOTS]
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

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


def main(data: str, plots: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, pairs, mine, new = (Path(folder, name) for name in ("model", "pairs.csv", "mine.csv", "new.csv"))
        os.environ["PLOTREC_HOME"] = folder  # so that the first fit knows no text's vectors
        train = ["train", "--data", data, *(["--plots", plots] if plots else []), "--out", path]
        for label, more in (("train --fast", ["--fast"]), ("train", []), ("train, again", [])):
            print(f"{label}: {measure(*PLOTREC, *train, *more)}; the file has {path.stat().st_size / 1e6:.1f} MB")
        model = plotrec.Recommender.load(path)
        user, items = model.user_ids[41], model.items.ids.at(model.items.by_popularity[:1000]).tolist()
        ratings = dict.fromkeys(items[:50:5], model.scale.high)
        pairs.write_text("user,item\n" + "".join(f"{u},{i}\n" for u in model.user_ids[:100] for i in items))
        mine.write_text("item,rating\n" + "".join(f"{item},{stars}\n" for item, stars in ratings.items()))
        new.write_text(f'item,plot\nnew-one,"{PLOT}"\n')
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
        }
        for label, arguments in commands.items():
            print(f"{label}: {measure(*PLOTREC, *arguments)}", flush=True)
    calls = {
        "predict(user, item)": lambda: model.predict(user, items[0]),
        "recommend(user)": lambda: model.recommend(user),
        "recommend(ratings=)": lambda: model.recommend(ratings=ratings),
        "similar(item)": lambda: model.similar(items[0]),
        "similar(plot=)": lambda: model.similar(plot=PLOT),
        "predict_plot": lambda: model.predict_plot(PLOT, user=user),
        "explain": lambda: model.explain(user, items[0]),
    }
    for label, call in calls.items():
        print(f"{label}: {warm_milliseconds(call):.2f} ms", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
