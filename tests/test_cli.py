import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

import plotrec
from plotrec.models import registry
from tests.support import write


def test_train_with_no_data_uses_the_sample_and_says_so(cli):
    ran = cli("train", "--set", "sweeps=8", "--set", "cnn_epochs=1", "--set", "word_dimensions=8")
    assert ran.code == 0
    assert "600 users, 400 items" in ran.err
    assert "plotrec fetch-plots" in ran.err
    assert "convolution" in ran.out
    assert "generated sample" in ran.out
    assert "generated sample" in cli("predict", "model.plotrec", write("p.csv", "1,1\n")).err


def test_predict_keeps_order_and_ids(cli, model_file, trained):
    pairs = write("pairs.csv", "item;user\n12;9\n1;9\n12;007\nNA;9\n")
    printed = cli("predict", model_file, pairs).out
    table = pd.read_csv(io.StringIO(printed), dtype={"user": str, "item": str}, keep_default_na=False)
    assert list(table) == ["user", "item", "prediction", "std", "basis"]
    expected = trained.predict(["9", "9", "007", "9"], ["12", "1", "12", "NA"])
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=1e-5)
    assert cli("predict", model_file, pairs, "--out", "out.csv").out == ""
    assert Path("out.csv").read_text() == printed


def test_eval_prints_and_writes_the_same_figures(cli, folder):
    ran = cli("eval", "--data", folder, "--models", "mean,bias", "--folds", 3, "--json", "r.json", "--relevant", 5)
    report = json.loads(Path("r.json").read_text())
    bias = report["models"]["bias"]
    assert {"rmse", "mae", "precision", "recall", "accuracy", "auc", "fit_seconds", "folds"} <= set(bias)
    assert bias["rmse"] == pytest.approx(sum(fold["rmse"] for fold in bias["folds"]) / 3)
    assert report["models"]["mean"]["precision"] is None
    assert (report["split"], report["seed"], report["data"]["ratings"]) == ("random", 0, 5000)
    assert f"{bias['rmse']:.4f}" in ran.out
    assert "a rating of 5 or more is relevant, and a prediction of 4.5 or more" in ran.out


def test_a_closed_pipe_does_not_lose_the_results(folder):
    command = [sys.executable, "-u", "-m", "plotrec", "eval", "--data", folder, "--models=bias", "--json=r.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert "bias" in json.loads(Path("r.json").read_text())["models"]


def test_set_wins_over_the_config_file(cli, folder):
    config = write("c.toml", 'model = "pmf"\nrounds = 2\n[pmf]\nfactors = 3\npenalty = 0.5\n')
    assert cli("train", "--data", folder, "--config", config, "--set", "factors=4").code == 0
    assert plotrec.Recommender.load("model.plotrec").info["settings"] == {"factors": 4, "rounds": 2, "penalty": 0.5}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data", "bad.csv"], "bad.csv, line 3: the rating 'five' is not a number. Correct it"),
        (["--data", "clicks.csv", "--model", "pmf"], "needs ratings, but the data has no rating column"),
        (["--data", "nowhere"], "There is no nowhere"),
        (["--plots", "bad.csv"], "--data PATH"),
        (["--model", "svd"], "There is no model 'svd'"),
        (["--set", "factors=0"], "Bad setting for mkcnn-nmf"),
        (["--set", "colour=red"], "There is no setting 'colour'"),
        (["--set", "factors"], "KEY=VALUE"),
        (["--config", "bad.csv"], "should be TOML"),
        (["--threads", "0"], "Threads must be 1 or more"),
        (["--out", "missing/model"], "Cannot write missing/model"),
        (["--data", "clicks.csv", "--out", "clicks.csv"], "one of this command's inputs"),
        pytest.param(
            ["--device", "cuda"], "no CUDA GPU", marks=pytest.mark.skipif(torch.cuda.is_available(), reason="has a GPU")
        ),
    ],
)
def test_bad_input_exits_with_2_and_leaves_the_earlier_model(cli, arguments, message):
    write("bad.csv", "user,item,rating\n1,1,5\n1,2,five\n")
    write("clicks.csv", "user,item\n1,1\n")
    earlier = write("model.plotrec", "earlier")
    ran = cli("train", *arguments)
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err
    assert earlier.read_text() == "earlier"


def test_models_lists_every_model_and_its_settings(cli):
    assert [line.split()[0] for line in cli("models").out.splitlines()[2:]] == registry.names()
    assert "sweeps" in cli("models", "nmf").out


def test_help_imports_nothing_heavy():
    program = "import sys, plotrec.cli.main; print(*{'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
