"""How well a model keeps up by `add`, against training it again."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from figures import DAY, Blocks, load, table, trained_on_ml_1m
from timing import PLOTREC, measure

import plotrec
from corpora.logs import events_of
from plotrec.evaluation.list_metrics import score_lists

TEST_DAYS, ADDED_DAYS = 60, 30


def tables(data: plotrec.Dataset) -> tuple[pd.DataFrame, pd.DataFrame]:
    return data.to_frame().astype({"user": str, "item": str}), data.items.rename_axis("item").reset_index()


def ndcg(model: plotrec.Recommender, test: pd.DataFrame) -> float:
    """A film that the model lacks counts as missed."""
    test = test.astype({"user": "category", "item": "category"})
    events = events_of(test, model.users.ids, model.items.ids)
    return score_lists(model, events, model.scale.relevant, None).means["ndcg"]


def month(folder: Path) -> Blocks:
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
        log[(days == 1) & log["item"].isin(known := items["item"][firsts <= 0])].to_parquet(events)
        plain = measure(*PLOTREC, "add", current, "--ratings", events, "--out", films).seconds
        test = log[(days > 0) & log["item"].isin(known) & log["user"].isin(stale.user_ids)]
        rows = {
            "Trained a month earlier": {"NDCG@10": ndcg(stale, test)},
            "The same, after 30 daily `add`s": {
                "NDCG@10": ndcg(plotrec.Recommender.load(current), test),
                "Seconds": f"{np.median(adds):.1f} a day; {plain:.1f} without new films",
            },
            "Trained again": {"NDCG@10": ndcg(plotrec.Recommender.load(fresh), test), "Seconds": f"{fit:.1f}"},
        }
    yield "month", table("Model", rows)


def after_add(folder: Path) -> Blocks:
    rows = _ratings(folder)
    yield "after-add", table("Model", rows | {name: rows[name] | row for name, row in _hit(folder).items()})


def _hit(folder: Path) -> dict[str, dict]:
    log, items = tables(load(folder, "ml-1m"))
    details = {"title": "The Lighthouse Keeper (2000)", "plot": "An old keeper and his dog wait out a storm."}
    film = pd.DataFrame({"item": ["hit"], "genres": "Drama", **details})
    fans = log.query("item == '1' and rating >= 4")["user"].sample(1400, random_state=0)
    stars = pd.DataFrame({"user": fans, "item": "hit", "rating": 5, "timestamp": log["timestamp"].max()})
    models = {
        "After `add`": trained_on_ml_1m(folder).add(film).add(ratings=stars),
        "Trained again": plotrec.train(plotrec.Dataset(pd.concat([log, stars]), pd.concat([items, film]))),
    }
    return {
        name: {"Lists with the hit": f"{(m.recommend(m.user_ids)['item'] == 'hit').sum():,}"}
        for name, m in models.items()
    }


def _ratings(folder: Path) -> dict[str, dict]:
    log, items = tables(load(folder, "ml-1m"))
    lots = np.random.default_rng(0).random(len(log))
    is_new, is_test = log["item"].isin(items["item"].sample(frac=0.1, random_state=0)), lots < 0.1
    stale = plotrec.train(plotrec.Dataset(log[~is_new & (lots >= 0.2)], items), settings={"watched_items": 0})
    added = stale.add(ratings=log[~is_test & (is_new | (lots < 0.2))])
    retrained = plotrec.train(plotrec.Dataset(log[~is_test], items), settings={"watched_items": 0})
    rows = {}
    for name, model in (("Before", stale), ("After `add`", added), ("Trained again", retrained)):
        squares = (model.predict(log[is_test][["user", "item"]])["prediction"] - log["rating"][is_test]) ** 2
        rows[name] = {
            "RMSE, old films": squares[~is_new].mean() ** 0.5,
            "RMSE, the others": squares[is_new].mean() ** 0.5,
        }
    return rows
