"""Accuracy on real data, on the first of five folds."""

import pytest

import plotrec
from plotrec.evaluation.splits import make_folds

pytestmark = pytest.mark.realdata


def first_fold(data, models, split="random"):
    test = data.take(~make_folds(data, split, 5, 0)[0].is_training).to_frame()
    return plotrec.evaluate(data, models, test=test).table()


@pytest.fixture(scope="module")
def ml_1m(real):
    return plotrec.load(real / "data/ml-1m", plots=real / "data/plots/imdb.csv")


def test_ml_1m_reads_whole(ml_1m):
    summary = ml_1m.summary()
    assert (summary["users"], summary["rated_items"], summary["ratings"]) == (6040, 3706, 1_000_209)
    assert ml_1m.items["title"]["73"] == "Misérables, Les (1995)"
    assert ml_1m.items["year"]["1001"] == 1982


def test_ml_1m_accuracy(ml_1m):
    limits = {"mkcnn-nmf": 0.822, "nmf": 0.823, "pmf": 0.855, "lda-pmf": 0.855, "paper-mkcnn-nmf": 0.87}
    table = first_fold(ml_1m, list(limits))
    assert {name: score for name, score in table["rmse"].items() if score > limits[name]} == {}
    assert table["auc"]["mkcnn-nmf"] > 0.837


def test_plots_help_new_films(ml_1m):
    scores = first_fold(ml_1m, ["bias", "nmf", "mkcnn-nmf"], "new-items")["rmse"]
    assert scores["mkcnn-nmf"] + 0.003 < scores["nmf"] < scores["bias"] - 0.03


@pytest.mark.parametrize("name", ["ml-100k", "ml-latest-small", "anime", "book-crossing"])
def test_the_default_beats_bias(real, name):
    scores = first_fold(plotrec.load(real / "data" / name), ["bias", "mkcnn-nmf"])["rmse"]
    assert scores["mkcnn-nmf"] < scores["bias"]
