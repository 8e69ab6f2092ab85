"""Splits, statistics, tuning, outputs, and runs that survive."""

import dataclasses
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import plotrec
from corpora.home import home
from corpora.title_index import series_codes
from plotrec.evaluation import checkpoints, statistics
from plotrec.evaluation.metrics import Thresholds, rating_metrics
from plotrec.evaluation.splits import SPLITS, make_folds
from plotrec.models.baselines.pmf import Pmf
from tests.clusters import cluster
from tests.support import QUICK

MODELS = ["bias", "pmf", "mkcnn-nmf"]


def with_values(data, values):
    return data.with_events(dataclasses.replace(data.events, ratings=values.astype(np.float32)))


def scores(results):
    return results.table().drop(columns="fit_seconds")


@pytest.mark.parametrize("holdout", [None, "8:1:1"])
@pytest.mark.parametrize("split", SPLITS)
def test_no_split_leaks(data, split, holdout):
    folds = make_folds(data, split, 3, 0, holdout)
    blind = make_folds(with_values(data, data.ratings.values[::-1]), split, 3, 0, holdout)
    for fold, twin in zip(folds, blind, strict=True):
        np.testing.assert_array_equal(fold.test.pairs, twin.test.pairs)
        train, test = data.ratings.take(fold.is_training), fold.test
        parts = [part.pairs for part in (train, test, fold.given, fold.validation) if part is not None]
        used = np.sort(np.concatenate(parts))
        assert np.diff(used).all()
        assert split == "future" or np.array_equal(used, data.ratings.pairs)  # which leaves out users who came later
        if split == "new-series":
            series = series_codes(data.items["title"].tolist(), data.items["series"].tolist())
            assert len(set(series)) < len(series)
            assert set(series[train.items]).isdisjoint(series[test.items])
        if split == "new-users":
            assert set(train.users).isdisjoint(test.users)
            assert np.bincount(fold.given.users).max() == 10
        if split == "time":
            assert train.times.max() < test.times.min()
            assert len(test) == pytest.approx(500 if holdout else 1000, abs=2)
        if split == "leave-one-out":
            assert (train.times <= test.times[np.searchsorted(test.users, train.users)]).all()
            assert not np.isin(test.users[:, None].astype(np.int64) << 32 | fold.negatives, data.ratings.pairs).any()


def test_new_users_are_folded_in_and_scored_apart(data):
    results = plotrec.evaluate(data, ["bias", "nmf", "item-knn"], split="new-users", folds=3, settings=QUICK)
    errors = results.by_group()["unseen users"]
    assert errors["nmf"] < errors["bias"] < data.ratings.values.std()
    assert errors["item-knn"] == pytest.approx(errors["bias"], abs=0.02)


def test_leave_one_out_gives_a_constant_scorer_nothing(data):
    table = plotrec.evaluate(data, ["mean", "popular", "nmf"], split="leave-one-out", settings=QUICK).table()
    assert table["hit_rate"]["mean"] < 0.05  # only users who have rated nearly everything
    assert min(table["hit_rate"]["popular"], table["hit_rate"]["nmf"]) > 0.2


def test_influences_give_the_spread_of_a_plain_bootstrap():
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(200), 10)
    truth = rng.integers(1, 6, 2000).astype(float)
    predictions = truth + rng.normal(size=2000) * rng.uniform(0.3, 2, 200)[users] + rng.normal(size=200)[users]
    pulls = rating_metrics(truth, predictions, Thresholds(4, 3.5))[1]
    quick = statistics.resample(np.column_stack([np.bincount(users, pulls[name]) for name in ("rmse", "auc")]), rng)
    resamples = (np.arange(2000).reshape(200, 10)[rng.integers(200, size=200)].ravel() for _ in range(400))
    plain = [
        (np.mean((truth - predictions)[r] ** 2) ** 0.5, roc_auc_score(truth[r] >= 4, predictions[r])) for r in resamples
    ]
    np.testing.assert_allclose(quick.std(axis=0), np.std(plain, axis=0), rtol=0.12)


def test_holm():
    np.testing.assert_allclose(statistics.holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])


def test_ablations_and_paired_tests():
    results = plotrec.evaluate(plotrec.sample(), ["nmf"], ablate=True, split="new-items", folds=2, settings=QUICK)
    errors, chances = results.table()["rmse"], results.comparisons().set_index(["metric", "first", "second"])["p"]
    assert len(errors) == 8
    assert errors["no plots"] == errors["nmf"]
    assert chances["rmse", "nmf", "no plots"] == 1
    assert errors["shuffled plots"] == pytest.approx(errors["no plots"], abs=0.02)
    assert "text as start only" not in errors  # on new items, that is "no plots" again
    assert errors["mkcnn-nmf"] < errors["shuffled plots"] - 0.02


def test_every_output(cli, folder):
    data = ("--data", folder)
    assert cli("tune", *data, "--model", "pmf", "--search", "penalty=0.5,50", "--json", "sweep.json").code == 0
    assert cli("train", *data, "--config", "tuned.toml").code == 0
    assert plotrec.Recommender.load("model.plotrec").info["settings"]["penalty"] == 0.5
    outputs = [f"--table=t.{ending}" for ending in ("csv", "md", "tex")] + ["--report=r.html", "--sweep=sweep.json"]
    assert (
        cli("eval", *data, "--models=pmf,ease", "--holdout=90/10", "--write-folds=f", "--json=r.json", *outputs).code
        == 0
    )
    rmse = json.loads(Path("r.json").read_text())["models"]["pmf"]["rmse"]
    assert pd.read_csv("t.csv", index_col="model")["rmse"]["pmf"] == pytest.approx(rmse)
    assert all(f"{rmse:.4f}" in Path(name).read_text() for name in ("t.md", "t.tex", "r.html"))
    assert all(words in Path("r.html").read_text() for words in ("score, by penalty", "coverage", "novelty"))
    written = plotrec.evaluate(plotrec.load(folder), ["pmf"], test="f/fold-1/test.csv")
    assert written.table()["rmse"].item() == pytest.approx(rmse)
    assert len(pd.read_csv("f/fold-1/train.csv")) == 4500


def test_tuning_never_sees_the_test_part(data):
    (fold,) = make_folds(data, "random", 1, 0, "90/10")
    altered = with_values(data, np.where(np.isin(data.ratings.pairs, fold.test.pairs), 1, data.ratings.values))
    first, second = (
        plotrec.tune(d, "pmf", {"penalty": "0.1:10", "factors": "2:9"}, trials=4).trials for d in (data, altered)
    )
    pd.testing.assert_frame_equal(first.drop(columns="fit_seconds"), second.drop(columns="fit_seconds"))
    assert first["rmse"].is_monotonic_increasing
    assert first["penalty"].nunique() == 4


def test_a_stopped_run_goes_on_and_any_change_is_fitted_afresh(data):
    def stop(stage, done, total):
        if (stage, done) == ("Fits", 3):
            raise KeyboardInterrupt

    def run(data=data, **changes):
        return plotrec.evaluate(data, ["bias", "pmf"], **{"folds": 3, "resume": True} | changes)

    with pytest.raises(KeyboardInterrupt):
        run(progress=stop)
    resumed = run()
    assert resumed.reused == 3
    pd.testing.assert_frame_equal(scores(resumed), scores(run(resume=False)))
    next((home() / "runs").iterdir()).write_bytes(b"damaged")
    assert run().reused == 5
    assert run(settings={"factors": 3}).reused == 3
    assert run(seed=1).reused == run(folds=2).reused == run(with_values(data, 6 - data.ratings.values)).reused == 0


def test_the_kept_fits_have_a_cap_and_the_newest_stay(data, monkeypatch):
    plotrec.evaluate(data, ["mean"], folds=3, resume=True)
    monkeypatch.setattr(
        checkpoints, "MOST_BYTES", 1.1 * sum(path.stat().st_size for path in (home() / "runs").iterdir())
    )
    plotrec.evaluate(data, ["bias"], folds=3, resume=True)
    assert [plotrec.evaluate(data, [name], folds=3, resume=True).reused for name in ("bias", "mean")] == [3, 0]


def test_one_failing_model_does_not_lose_the_others(cli, folder, monkeypatch):
    monkeypatch.setattr(Pmf, "fit", lambda *_: 1 / 0)
    ran = cli("eval", "--data", folder, "--models", "pmf,bias", "--json", "r.json")
    report = json.loads(Path("r.json").read_text())
    assert (ran.code, list(report["models"])) == (1, ["bias"])
    assert "ZeroDivisionError" in report["failures"]["pmf"]


@pytest.mark.system
def test_local_jobs_give_the_same_scores(data):
    alone, shared = (plotrec.evaluate(data, MODELS, folds=2, settings=QUICK, jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(scores(shared), scores(alone), atol=0.002)


@pytest.mark.system
def test_a_real_cluster_survives_the_loss_of_a_worker(data):
    with cluster(2) as (address, workers, client):

        def kill_one(stage, done, total):
            if done == 2:
                time.sleep(0.2)
                assert all(client.processing().values())
                workers[0].kill()

        remote = plotrec.evaluate(data, MODELS, folds=4, settings=QUICK, scheduler=address, progress=kill_one)
        assert (workers[0].wait(), len(client.get_events("plotrec"))) == (-9, 2)
    local = plotrec.evaluate(data, MODELS, folds=4, settings=QUICK, threads=1)
    pd.testing.assert_frame_equal(scores(remote), scores(local))
