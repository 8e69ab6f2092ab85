"""Data at the edges gives a sound result or a plain message."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import plotrec
from tests.support import QUICK, write

SCALES = {
    "negative": lambda stars: stars - 8,
    "continuous": lambda stars: stars / 7 + np.random.default_rng(0).normal(0, 0.01, len(stars)),
    "0 or 1": lambda stars: 1 * (stars > 3),
    "0 to 100": lambda stars: 25 * (stars - 1),
    "millions": lambda stars: 1e6 * stars,
}


def compared(data, folds=1, **options):
    return plotrec.evaluate(data, ["bias", "mkcnn-nmf"], folds=folds, settings=QUICK, lists=True, **options).table()[
        "rmse"
    ]


@pytest.mark.parametrize("scale", SCALES)
def test_any_scale(data, scale):
    ratings = data.to_frame()
    errors = compared(
        plotrec.Dataset(ratings.assign(rating=SCALES[scale](ratings["rating"])), data.items.rename_axis("item"))
    )
    assert errors["mkcnn-nmf"] < 0.95 * errors["bias"]


@pytest.mark.parametrize("shape", [(5000, 5, 9000), (5, 5000, 9000)])
def test_a_thousand_times_more_of_one_side(shape):
    errors = compared(plotrec.sample(*shape))
    assert errors["mkcnn-nmf"] < 1.02 * errors["bias"]


@pytest.mark.parametrize("plot", ["", "the of and", "The same story.", "N/A"])
def test_plots_that_say_nothing_cost_nothing(data, plot):
    items = data.items.rename_axis("item")
    without, useless = (
        compared(plotrec.Dataset(data.to_frame(), table))
        for table in (items.drop(columns="plot"), items.assign(plot=plot))
    )
    assert useless["mkcnn-nmf"] == without["mkcnn-nmf"]


def test_chinese_plots_help_new_items(data):
    words = sorted(set(" ".join(data.items["plot"]).split()))
    spelling = {word: chr(0x4E00 + 2 * n) + chr(0x4E01 + 2 * n) for n, word in enumerate(words)}
    plots = data.items["plot"].map(lambda plot: "".join(spelling[word] for word in plot.split())).rename_axis("item")
    errors = compared(plotrec.Dataset(data.to_frame(), plots=plots.to_frame()), folds=3, split="new-items")
    assert errors["mkcnn-nmf"] < 0.9 * errors["bias"]


@pytest.mark.parametrize(
    "rows",
    [
        "007,NA,4\n",
        "007,NA,0\n007,1e5,0\n7,NA,5\n7,100000,3\n",
        "".join(f"{n},{n},{n}\n" for n in range(9)) + "007,NA,2\n",
    ],
    ids=["one rating", "zeros", "no overlap"],
)
def test_every_command_on_almost_nothing(cli, rows):
    write("d/ratings.csv", "user,item,rating\n" + rows)
    write("d/plots.csv", "item,plot\nNA,A pilot sings.\nlater,A baker dances.\n")
    assert cli("train", "--data", "d").code == 0
    line = cli("predict", "model.plotrec", write("p.csv", "user,item\n007,NA\n")).out.splitlines()[1]
    assert line.startswith("007,NA,")
    assert line.endswith(",known")
    for command in (
        ["recommend", "--all"],
        ["recommend", "--ratings", write("me.csv", "item,rating\nNA,4\n")],
        ["similar", "--item", "NA"],
        ["similar", "--user", "007", "--liked"],
        ["explain", "--user", "007", "--item", "later"],
        ["predict", "--plot", "A pilot dances."],
        ["add", "--ratings", write("more.csv", "user,item,rating\nx,y,4\n007,y,4\n"), "--out", "larger"],
    ):
        ran = cli(*command, "model.plotrec")
        assert (ran.code, "nan" in ran.out) == (0, False), ran.err
    assert cli("eval", "--data", "d", "--models", "bias,mkcnn-nmf", "--folds", 2, "--report", "r.html").code == (
        2 if rows.count("\n") == 1 else 0
    )


def test_book_crossings_own_files():
    write("bx/BX-Book-Ratings.csv", '"User-ID";"ISBN";"Book-Rating"\n"1";"034545104X";"0"\n"1";"0155061224";"5"\n')
    write("bx/BX-Users.csv", '"User-ID";"Location";"Age"\n"1";"the \\"old\\" town, españa";NULL\n'.encode("latin-1"))
    data = plotrec.load("bx")
    assert data.to_frame(data.ratings).to_numpy().tolist() == [["1", "0155061224", 5]]
    assert data.users["location"].item() == 'the "old" town, españa'


def test_titles_come_out_whole_in_the_c_locale(monkeypatch):
    write("d/ratings.csv", "1,1,5\n2,2,5\n")
    write("d/items.csv", "item,title\n2,Été\n".encode("latin-1"))
    plotrec.train(plotrec.load("d"), "bias").save("model")
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    for command in (["recommend", "--user", "1"], ["explain", "--user", "1", "--item", "2"]):
        assert "Été" in subprocess.check_output([sys.executable, "-m", "plotrec", *command, "model"]).decode()


def test_two_runs_share_a_data_folder(folder):
    command = [sys.executable, "-m", "plotrec", "eval", "--data", folder, "--models", "mean,bias", "--folds", "20"]
    runs = [subprocess.Popen([*command, "--table", f"{name}.csv"]) for name in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    assert pd.read_csv("a.csv")["rmse"].tolist() == pd.read_csv("b.csv")["rmse"].tolist()


def test_a_forked_child_trains_after_its_parent_has():
    program = f"""
import multiprocessing, plotrec
def train():
    plotrec.train(plotrec.sample(), settings={QUICK["mkcnn-nmf"]!r}).recommend(list(range(1, 600)))
train()
child = multiprocessing.get_context("fork").Process(target=train, daemon=True)
child.start()
child.join(90)
print(child.exitcode)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0\n"
