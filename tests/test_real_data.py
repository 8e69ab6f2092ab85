"""Accuracy on real data, on the first of five folds."""

import pandas as pd
import pytest

import plotrec
from plotrec.evaluation.splits import make_folds
from tests.support import rmse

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


def test_the_sentence_encoder_and_credits_help_new_films_and_search(real, monkeypatch):
    monkeypatch.delenv("PLOTREC_ENCODER")
    data = plotrec.load(real / "data/ml-1m", items=real / "data/ml-1m-credits/items.csv")
    plots = pd.read_csv(real / "data/plots/imdb.csv", dtype=str)
    data.items["plot"] = plots.set_index("movieId")["plot"].reindex(data.items.index).fillna("")
    (fold, *_), settings = make_folds(data, "new-items", 5, 0), {"watched_items": 0}
    model = plotrec.train(data.take(fold.is_training), settings=settings)
    assert (model.notes, "sentence/6" in model.kernel_weights) == ([], True)
    assert rmse(model.estimate(fold.test.users, fold.test.items), fold.test.values) < 0.935
    assert "Jaws (1975)" in set(model.similar(plot="a big fish eats swimmers at a beach resort", n=5)["title"])


def test_a_multilingual_encoder_searches_german_and_chinese_text():
    stories = {
        "space": "Eine Astronautin strandet auf einem fernen Planeten und muss ihr Raumschiff reparieren.",
        "crime": "Ein Kommissar jagt einen Mörder durch die Gassen von Hamburg.",
        "love": "两个年轻人在咖啡馆相遇，坠入爱河，最后结婚了。",
        "ghost": "一家人搬进一座老房子，夜里总有鬼魂出现。",
    }
    items = pd.DataFrame({"item": list(stories), "plot": list(stories.values())})
    settings = {"encoder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "kernels": "sentence"}
    model = plotrec.train(plotrec.Dataset(items[["item"]].assign(user="ann"), items), settings=settings)
    queries = ["太空旅行", "a police investigation", "eine Liebesgeschichte", "ein Spukhaus"]
    assert model.similar(plot=queries, n=1)["item"].tolist() == list(stories)
