import dataclasses
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from threadpoolctl import threadpool_info

import plotrec
from plotrec.core.runtime import available_cores
from plotrec.models.default.cold_start import taste_space
from tests.checks import check_non_negative
from tests.support import QUICK, rmse


def fit(data, model="mkcnn-nmf", **options):
    return plotrec.train(data, model, settings=QUICK[model] | options.pop("settings", {}), **options)


def everything(model):
    return model.scorer.score_all(np.arange(len(model.users)))


@pytest.mark.parametrize("model", ["mkcnn-nmf", "nmf", "paper-mkcnn-nmf", "paper-cnn-nmf"])
def test_factors_are_non_negative(data, model):
    check_non_negative(fit(data, model))


def test_kernel_weights_are_convex_and_name_the_four_layers(trained):
    weights = trained.kernel_weights
    assert list(weights)[:4] == ["convolution", "pooling", "projection", "output"]
    assert min(weights.values()) >= 0
    assert sum(weights.values()) == pytest.approx(1)


def test_the_cnn_alone_reads_new_plots(data):
    layers = {"kernels": "convolution,pooling,projection,output", "layer_weights": "paper", "cnn_epochs": 30}
    is_new = data.ratings.items % 5 == 0
    model, test = fit(data.take(~is_new), settings=layers), data.ratings.take(is_new)
    assert list(model.kernel_weights.values()) == pytest.approx([0.2, 0.1, 0.1, 0.6])
    blind = fit(data.take(~is_new), "bias")
    assert rmse(model.estimate(test.users, test.items), test.values) < 0.97 * rmse(
        blind.estimate(test.users, test.items), test.values
    )


def test_a_plot_given_later_is_scored_as_one_that_was_in_the_catalogue(data, model_file):
    model, item = plotrec.Recommender.load(model_file), data.items.loc["11"]
    later = model.predict_plot(
        item["plot"], attributes=item[["title", "genres", "year"]].to_dict(), user=model.user_ids
    )
    stored = model.predict(model.user_ids, "11")
    assert set(stored["basis"]) == set(later["basis"]) == {"new-item"}
    np.testing.assert_allclose(later["prediction"], stored["prediction"], atol=0.01)


def test_taste_space_keeps_every_prediction():
    rng = np.random.default_rng(0)
    users, items = rng.normal(size=(40, 6)), rng.normal(size=(30, 6))
    tastes, qualities = taste_space(users, items, rng.integers(1, 9, 40), rng.integers(1, 9, 30))
    before, after = (u[:, :1] + v[:, 0] + u[:, 1:] @ v[:, 1:].T for u, v in ((users, items), (tastes, qualities)))
    np.testing.assert_allclose(after, before, atol=1e-4)


def test_another_process_with_other_threads_agrees_and_another_seed_does_not(folder):
    settings = [f"--set={key}={value}" for key, value in QUICK["mkcnn-nmf"].items()]
    subprocess.run([sys.executable, "-m", "plotrec", "train", "--data", folder, "--threads=1", *settings], check=True)
    theirs, data = everything(plotrec.Recommender.load("model.plotrec")), plotrec.load(folder)
    assert rmse(theirs, everything(fit(data, threads=3))) < 0.01 < rmse(theirs, everything(fit(data, seed=1)))


def test_threads_never_outnumber_the_cores(data):
    """BLAS threads inside our own, or more threads than cores, can make a fit a hundred times slower."""
    seen = set()

    def look(stage, done, total):
        if stage.startswith("CNN"):
            blas = max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
            seen.add((blas, torch.get_num_threads()))

    fit(data, threads=500, progress=look)
    assert seen == {(1, available_cores())}


def test_time_offsets_learn_a_session_and_ignore_other_days(data):
    days = np.random.default_rng(0).integers(2, size=len(data.ratings))
    moody = data.with_events(
        dataclasses.replace(data.events, ratings=data.events.values + np.float32(days), times=days * 9e4)
    )
    model = fit(moody, "nmf", settings={"time": True})
    low, high, later = (model.scorer.predict(*np.array([[5], [5]]), np.array([time])) for time in (0.0, 9e4, 9e8))
    assert high - low > 0.6
    assert later == model.scorer.predict(*np.array([[5], [5]]))
    with pytest.raises(plotrec.InputError, match="needs timestamps"):
        fit(plotrec.Dataset(data.to_frame().drop(columns="timestamp")), settings={"time": True})


def test_two_items_with_one_plot_and_opposite_ratings_differ(data):
    twins = pd.DataFrame(
        [(u, i, r) for u in range(1, 40) for i, r in (("good", 5), ("bad", 1))], columns=["user", "item", "rating"]
    )
    items = pd.concat([data.items, data.items.iloc[[0, 0]].set_axis(["good", "bad"])]).rename_axis("item")
    model = fit(plotrec.Dataset(pd.concat([data.to_frame(), twins]), items))
    for user in ("100", "a stranger"):
        good, bad = model.predict(user, ["good", "bad"])["prediction"]
        assert good > bad + 2


def test_ids_match_however_they_are_typed(trained):
    table = trained.predict([7, "7", 7.0, np.int64(7), "07"], 12)
    assert table["prediction"][:4].nunique() == 1
    assert table["basis"].tolist() == ["known"] * 4 + ["new-user"]
    assert trained.predict([], []).empty
    with pytest.raises(plotrec.InputError, match="2 users and 3 items"):
        trained.predict([1, 2], [1, 2, 3])
