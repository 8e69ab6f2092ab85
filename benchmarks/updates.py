"""How well a model keeps up by `add`, against training it again.

python benchmarks/updates.py DATA_FOLDER [month|hit|ratings ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from lists import DAY, load
from timing import PLOTREC, measure

import plotrec
from corpora.dataset import events_of
from plotrec.evaluation.list_metrics import score_lists

TEST_DAYS, ADDED_DAYS = 60, 30


def tables(data: plotrec.Dataset) -> tuple[pd.DataFrame, pd.DataFrame]:
    return data.to_frame().astype({"user": str, "item": str}), data.items.rename_axis("item").reset_index()


def ndcg(model: plotrec.Recommender, test: pd.DataFrame) -> float:
    test = test[test["item"].isin(model.items.names)].astype({"user": "category", "item": "category"})
    events = events_of(test, model.users.ids, model.items.ids)
    return score_lists(model, events, model.scale.relevant, None).means["ndcg"]


def month(folder: Path) -> None:
    """Whole commands. A film is added on the day of its first rating. All lists are scored on the same users and films."""
    log, items = tables(load(folder, "ml-10m-like"))
    days = np.ceil((log["timestamp"] - log["timestamp"].max()) / DAY) + TEST_DAYS
    firsts = items["item"].map(days.groupby(log["item"]).min())
    with tempfile.TemporaryDirectory() as scratch:
        events, films, current, fresh = (Path(scratch, name) for name in ("log.parquet", "films.parquet", "a", "b"))

        def given(first: float, last: float) -> list[object]:
            log[days.between(first, last)].to_parquet(events)
            items[firsts.between(first, last)].to_parquet(films)
            return [events, *["--items", films] * bool(firsts.between(first, last).any())]

        measure(*PLOTREC, "train", "--data", *given(-np.inf, -ADDED_DAYS), "--out", current)
        stale, adds = plotrec.Recommender.load(current), []
        for day in range(1 - ADDED_DAYS, 1):
            adds.append(measure(*PLOTREC, "add", current, "--ratings", *given(day, day), "--out", current).seconds)
        fit = measure(*PLOTREC, "train", "--data", *given(-np.inf, 0), "--out", fresh).seconds
        print(f"A day's add: {np.median(adds):.1f} s, from {min(adds):.1f} to {max(adds):.1f}. A fit: {fit:.1f} s.")
        log[(days == 1) & (log["item"].map(days.groupby(log["item"]).min()) < 1)].to_parquet(events)
        print(f"A day without new films: {measure(*PLOTREC, 'add', current, '--ratings', events, '--out', films)}.")
        test, models = log[days > 0], {"added": current, "retrained": fresh}
        for name, model in {name: plotrec.Recommender.load(path) for name, path in models.items()}.items():
            print(
                f"{name}: NDCG {ndcg(model, test):.4f}, and for the old users {ndcg(model, test[test['user'].isin(stale.user_ids)]):.4f}"
            )
        print(f"never updated: NDCG for the old users {ndcg(stale, test):.4f}")


def hit(folder: Path) -> None:
    """A film is added, and then five stars for it from 1,400 of those who liked Toy Story."""
    log, items = tables(data := load(folder, "ml-1m"))
    film = pd.DataFrame(
        {
            "item": ["hit"],
            "title": "The Lighthouse Keeper (2000)",
            "genres": "Drama",
            "plot": "An old keeper and his dog wait out a storm.",
        }
    )
    fans = log.query("item == '1' and rating >= 4")["user"].sample(1400, random_state=0)
    stars = pd.DataFrame({"user": fans, "item": "hit", "rating": 5, "timestamp": log["timestamp"].max()})
    added = plotrec.train(data).add(film).add(ratings=stars)
    retrained = plotrec.train(plotrec.Dataset(pd.concat([log, stars]), pd.concat([items, film])))
    for name, model in (("added", added), ("retrained", retrained)):
        lists = (model.recommend(model.user_ids)["item"] == "hit").sum()
        print(
            f"{name}: in {lists} lists, predicted {model.predict(model.user_ids, 'hit')['prediction'].mean():.2f}, like",
            "; ".join(model.similar("hit", 6)["title"]),
        )


def ratings(folder: Path) -> None:
    """Training lacks a tenth of the films, and a tenth of the other ratings. They are then added, but for the test's."""
    log, items = tables(load(folder, "ml-1m"))
    lots = np.random.default_rng(0).random(len(log))
    is_new, is_test = log["item"].isin(items["item"].sample(frac=0.1, random_state=0)), lots < 0.1
    stale = plotrec.train(plotrec.Dataset(log[~is_new & (lots >= 0.2)], items), settings={"watched_items": 0})
    added = stale.add(ratings=log[~is_test & (is_new | (lots < 0.2))])
    retrained = plotrec.train(plotrec.Dataset(log[~is_test], items), settings={"watched_items": 0})
    for name, model in (("never updated", stale), ("added", added), ("retrained", retrained)):
        squares = (model.predict(log[is_test][["user", "item"]])["prediction"] - log["rating"][is_test]) ** 2
        print(
            f"{name}: RMSE {squares[~is_new].mean() ** 0.5:.4f} on old films, {squares[is_new].mean() ** 0.5:.4f} on the others"
        )


TASKS = {"month": month, "hit": hit, "ratings": ratings}

if __name__ == "__main__":
    for task in sys.argv[2:] or TASKS:
        print(f"\n{task}", flush=True)
        TASKS[task](Path(sys.argv[1]))
