"""What a researcher is told, and what they can take away."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plotrec
from corpora.events import Events
from corpora.vocabulary import Vocabulary
from plotrec.evaluation.list_metrics import item_influences
from plotrec.evaluation.report import words
from plotrec.evaluation.report.charts import charts
from plotrec.evaluation.report.tables import tables
from plotrec.evaluation.splits import make_folds
from plotrec.models.base import ListScorer
from tests.support import QUICK, rmse, write


def titles(results):
    return {table.title: table for table in tables(results)}


@given(st.integers(0, 99))
def test_an_items_influence_is_the_fall_without_it(seed):
    rng = np.random.default_rng(seed)
    scores, is_liked = rng.random((8, 25)), rng.random((8, 25)) < rng.uniform(0.05, 0.7, (8, 1))
    is_liked[:, :2] = True

    def ndcg(kept):
        hits = np.take_along_axis(is_liked[:, kept], np.argsort(-scores[:, kept]), axis=1)
        discounts = 1 / np.log2(np.arange(10) + 2)
        return np.mean(hits[:, :10] @ discounts / (np.sort(hits)[:, :-11:-1] @ discounts))

    falls = -np.array([ndcg(np.arange(25) != item) for item in range(25)])
    lists = np.argsort(-scores)[:, :11]
    found = item_influences(
        lists, np.take_along_axis(is_liked, lists, 1), Events(*is_liked.nonzero()), np.ones(25, bool)
    )
    np.testing.assert_allclose(found, falls - falls.mean(), atol=1e-12)


def test_intervals_for_new_items_are_as_wide_as_the_luck_of_the_split():
    data = plotrec.sample(users=1500, items=300, ratings=40_000)
    runs = [plotrec.evaluate(data, ["popular"], split="new-items", holdout="80/20", seed=seed) for seed in range(12)]
    found = pd.concat(run.intervals() for run in runs)
    assert 0.6 < (found["high"] - found["low"]).mean() / (2 * 1.96 * found["value"].std()) < 2


def test_fallback_lists_are_marked_and_known_users_scored_apart(data):
    results = plotrec.evaluate(data, ["popular", "ease", "gmf"], split="new-users", folds=2, settings={"epochs": 1})
    assert results.lists_by_group()["fallback"][:3].tolist() == [0, 0, 1]
    assert [row[0] for row in titles(results)["Lists of ten"].rows[1:]] == ["popular", "ease", "gmf †"]
    assert any(note.startswith("† gmf: 100.0% of the lists") for note in words.notes(results))
    assert list(titles(results)) == ["Lists of ten", next(t for t in titles(results) if "against" in t)]

    log = data.to_frame()
    log["timestamp"] = log["timestamp"].mask(log["user"].astype(int) <= 15, log["timestamp"].max())
    results = plotrec.evaluate(plotrec.Dataset(log), ["popular", "ease"], split="time")
    groups, (known, unseen) = results.lists_by_group(), results.lists_by_group().loc["lists"][:2]
    assert (unseen > 0, groups["fallback"]["ease"]) == (True, unseen / (known + unseen))
    assert groups["unseen users"]["ease"] == groups["unseen users"]["popular"]
    assert "NDCG@10 ↑ by user" in titles(results)


def test_ablations_only_take_away_and_are_defined(data):
    results = plotrec.evaluate(data, ablate=True, holdout="80/20", settings={"preset": "fast", "sweeps": 8})
    whole = set(results.settings["mkcnn-nmf"]["kernels"])
    assert list(results.variants) == ["no plots", "shuffled plots", "no content neighbours", "text as start only"]
    assert all(set(results.settings[label]["kernels"]) <= whole for label in results.variants)
    assert "Each plot is given to another item." in results._repr_html_()
    drawn = dict(charts(results, []))
    assert len(drawn["RMSE against mkcnn-nmf: paired differences, with 95% intervals"].axes[0].get_yticks()) == 4
    assert len(drawn["ROC curves"].axes[0].lines) == 1


def test_the_report_says_who_won_and_by_which_protocol(data):
    results = plotrec.evaluate(data, ["mean", "bias", "popular"], folds=2)
    errors, ratings = results.table()["rmse"], titles(results)["Predicted ratings"]
    lead = f"bias has the best RMSE, {errors['bias']:.4f}: {errors['mean'] - errors['bias']:.4f} ("
    assert words.verdicts(results)[0].startswith(lead)
    assert ([row[0] for row in ratings.rows], ratings.rows[0][1]) == (["model", "mean", "bias"], "RMSE ↓")
    assert {(2, 1), (2, 6)} <= ratings.best
    assert f"<strong>{errors['bias']:.4f}</strong>" in results._repr_html_()

    sampled = plotrec.evaluate(data, ["popular"], split="leave-one-out")
    assert ("among 100 sampled" in words.heading(sampled), list(charts(sampled, []))) == (True, [])
    assert list(titles(sampled)) == ["One item among 100 sampled items"]
    assert not any("or more" in note for note in words.notes(sampled))


@pytest.mark.parametrize(
    ("model", "space", "trials", "scale", "lines"),
    [
        ("pmf", {"penalty": [0.001, 0.1, 1, 1000]}, None, "log", 1),
        ("pmf", {"penalty": "1.0:3.0", "factors": "2:9"}, 4, "linear", 0),
        ("nmf", {"time": [True, False]}, None, "linear", 0),
    ],
)
def test_a_sweep_is_drawn_as_what_it_is(data, model, space, trials, scale, lines):
    tuned, key = plotrec.tune(data, model, space, trials=trials, settings=QUICK[model]), next(iter(space))
    drawn = dict(charts(plotrec.evaluate(data, ["popular"], folds=1), [json.loads(json.dumps(tuned.to_dict()))]))
    (axes,) = drawn[f"{model}: each trial's validation score, by {key}"].axes
    points, star = (dots.get_offsets() for dots in axes.collections)
    assert (axes.get_xscale(), len(axes.lines), len(points)) == (scale, lines, len(tuned.trials))
    assert star[0, 1] == pytest.approx(tuned.trials["rmse"].min())
    if key == "time":
        assert {label.get_text() for label in axes.get_xticklabels()} == {"True", "False"}


def test_the_fingerprint_covers_all_the_data_and_a_foreign_sweep_is_refused(cli, folder, data):
    log, items = data.to_frame(), data.items.rename_axis("item").reset_index()
    others = [(log, items.assign(plot="")), (log, items.assign(year=1999)), (log.assign(timestamp=1e9), items)]
    assert len({plotrec.Dataset(*tables).fingerprint() for tables in [(log, items), (log, items), *others]}) == 4
    cli("tune", "--data", folder, "--model", "pmf", "--search", "penalty=1,2", "--json", "sweep.json")
    ran = cli("eval", "--data", folder / "ratings.csv", "--sweep", "sweep.json", "--report", "report.html")
    assert (ran.code, "is not from this data" in ran.err, Path("report.html").exists()) == (2, True, False)


def test_predictions_has_every_test_row(cli, folder, data):
    cli("eval", "--data", folder, "--models=pmf,popular", "--folds=3", "--predictions=rows.csv", "--json=r.json")
    rows = pd.read_csv("rows.csv", dtype={"user": str, "item": str})
    assert list(rows) == ["model", "fold", "user", "item", "rating", "prediction", "basis"]
    assert (len(rows), len(rows.merge(data.to_frame().astype({"user": str, "item": str})))) == (10_000, 10_000)
    errors = [rmse(own["prediction"], own["rating"]) for _, own in rows.query("model == 'pmf'").groupby("fold")]
    assert np.mean(errors) == pytest.approx(json.loads(Path("r.json").read_text())["models"]["pmf"]["rmse"])
    assert rows.query("model == 'popular'")["prediction"].isna().all()

    test = write("test.csv", "user,item,rating\nstranger,1,3\n1,2,\n1,unheard-of,4\n")
    plotrec.evaluate(data, ["bias"], test=test, predictions="rows.csv")
    found = pd.read_csv("rows.csv", dtype=str)[["user", "item", "basis"]].to_numpy().tolist()
    assert found == [["stranger", "1", "new-user"], ["1", "unheard-of", "unknown"]]


@dataclass(frozen=True)
class CountScorer(ListScorer):
    counts: np.ndarray

    def score_all(self, users):
        return np.tile(self.counts, (len(users), 1))


class Counts(plotrec.Model, frozen=True):
    scorer = CountScorer
    needs = ()

    sign: int = 1

    def fit(self, train, features, runtime):
        return CountScorer(self.sign * train.item_counts.astype(np.float32))


def test_classes_and_configs_stand_side_by_side(data):
    models = [Counts, Counts(sign=-1), "pmf", plotrec.configure("pmf", factors=2)]
    results = plotrec.evaluate(data, models, folds=2, settings={"rounds": 3}, resume=True)
    assert list(results.table().index) == ["Counts", "Counts(sign=-1)", "pmf", "pmf(factors=2)"]
    assert results.table()["ndcg"]["Counts"] > 2 * results.table()["ndcg"]["Counts(sign=-1)"]
    assert [results.settings[label]["rounds"] for label in ("pmf", "pmf(factors=2)")] == [3, 12]
    assert plotrec.evaluate(data, models, folds=2, settings={"rounds": 3}, resume=True).reused == 4
    with pytest.raises(plotrec.InputError, match="entry point"):
        plotrec.train(data, Counts).save("model")
    with pytest.raises(plotrec.InputError, match="subclass of plotrec"):
        plotrec.evaluate(data, [len])


def test_added_items_are_read_by_what_training_learned_without_them(data, monkeypatch):
    (fold,), fitted, fit = make_folds(data, "added-items", 1, 1), [], Vocabulary.fit
    marked, is_held = data.take(data.events.users >= 0), fold.tested_items(len(data.items))
    marked.items = data.items.assign(plot=data.items["plot"] + np.where(is_held, " zeppelin", ""))
    monkeypatch.setattr(Vocabulary, "fit", lambda plots: fitted.extend(plots) or fit(plots))
    scores = plotrec.evaluate(
        marked, ["user-mean", "nmf", "mkcnn-nmf"], split="added-items", folds=1, seed=1, settings=QUICK
    )
    assert fitted
    assert not any("zeppelin" in plot for plot in fitted)
    baseline, without_text, with_text = scores.table()["rmse"]
    assert with_text + 0.05 < without_text < baseline


@pytest.mark.system
def test_no_library_is_first_loaded_while_a_fit_is_timed():
    """In a new process, as the first model's fit would load them."""
    script = """
import sys, plotrec
from plotrec.evaluation import tasks
def watched(*arguments, fit=tasks.fit):
    before = set(sys.modules)
    model = fit(*arguments)
    print(*{name.partition(".")[0] for name in sys.modules} - before)
    return model
tasks.fit = watched
plotrec.evaluate(plotrec.sample(100, 80, 2000), ["pmf", "gmf", "mkcnn-nmf"], folds=1)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b"\n" * 3


@pytest.mark.system
def test_jobs_write_the_same_files_as_one_process(folder):
    for jobs in "12":
        outputs = [f"--predictions={jobs}.csv", f"--report={jobs}.html", f"--jobs={jobs}", "--threads=2", "--fresh"]
        command = [sys.executable, "-m", "plotrec", "eval", "--data", folder, "--models=bias,pmf,ease", *outputs]
        assert "has the best RMSE" in subprocess.run(command, capture_output=True, check=True).stdout.decode()
    pd.testing.assert_frame_equal(pd.read_csv("1.csv"), pd.read_csv("2.csv"), atol=0.002)
    assert Path("1.html").read_text().count("<figure>") == Path("2.html").read_text().count("<figure>") > 0


@pytest.mark.system
def test_a_scripts_own_model_runs_beside_jobs():
    own = Path(__file__).read_text().partition("@dataclass")[2].partition("def test_")[0]
    script = f"""
from dataclasses import dataclass
import numpy as np, plotrec
from plotrec.models.base import ListScorer
@dataclass{own}
if __name__ == "__main__":
    print(*plotrec.evaluate(plotrec.sample(50, 50, 900), [Counts, "bias"], folds=2, jobs=2).table().index)
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert ran.stdout == "Counts bias\n", ran.stderr
