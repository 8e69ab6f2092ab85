"""What users stored with a release opens whole. Never remake these fixtures."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plotrec
from plotrec.models import registry
from scrapers.omdb import Omdb
from scrapers.store import open_store
from tests.support import write

FIXTURES = Path(__file__).parent / "fixtures/format-1"
ANSWERS = json.loads((FIXTURES / "answers.json").read_text())
answers = runpy.run_path(FIXTURES / "make.py")["answers"]


def test_every_released_model_has_a_fixture():
    assert len(set(ANSWERS) & set(registry.names())) == 28


@pytest.mark.parametrize("label", ANSWERS)
def test_a_model_of_format_1_gives_its_answers_also_once_saved_again(label):
    plotrec.Recommender.load(FIXTURES / f"{label}.plotrec").save("again")
    for path in (FIXTURES / f"{label}.plotrec", "again"):
        found, expected = answers(plotrec.Recommender.load(path)), dict(ANSWERS[label])
        assert found.pop("listed") == expected.pop("listed")
        assert found.keys() == expected.keys()
        # What `add` makes of more ratings is not stored in the file, and improves from release to release.
        assert np.isfinite(found.pop("added", 0)).all()
        expected.pop("added", None)
        for question, answer in expected.items():
            np.testing.assert_allclose(found[question], answer, atol=0.002, err_msg=question)


@pytest.mark.parametrize("label", sorted(set(ANSWERS) - {"added", "clicks"}))
def test_a_model_of_format_1_keeps_its_users_items_ratings_and_plots(label):
    model = plotrec.Recommender.load(FIXTURES / f"{label}.plotrec")
    data = plotrec.load(FIXTURES)
    pd.testing.assert_frame_equal(
        model.items.table(np.arange(24)), data.items, check_dtype=False, check_index_type=False, check_names=False
    )
    held = {(user, item, rating) for user in model.user_ids for item, _, rating in model.ratings_of(user).to_numpy()}
    assert held == set(map(tuple, data.to_frame().to_numpy()))
    assert len(model.recommend(model.user_ids, 3)) == 3 * len(model.user_ids)


def test_the_first_fixture_still_predicts():
    model, expected = (
        plotrec.Recommender.load(FIXTURES / "first.plotrec"),
        pd.read_csv(FIXTURES / "first.csv", dtype=str),
    )
    found = model.recommend(["1", "2"], 40).sort_values(["user", "item"])
    expected = expected.sort_values(["user", "item"])
    assert found["item"].tolist() == expected["item"].tolist()
    np.testing.assert_allclose(found["prediction"], expected["prediction"].astype(float), atol=1e-4)
    unrated = found[found["basis"] == "new-item"].iloc[0]
    (at,) = model.items.ids.find([unrated["item"]])
    details = {"genres": model.items.genres[at], "year": int(model.items.years[at]), "user": unrated["user"]}
    assert model.predict_plot(model.items.plots[at], **details)["prediction"].item() == pytest.approx(
        unrated["prediction"], abs=0.01
    )


def test_a_plot_store_of_format_1_opens_whole(data):
    with open_store(write("plots.sqlite", (FIXTURES / "plots.sqlite").read_bytes())) as store:
        answers = store.answers(Omdb)
    assert {key: answer.status for key, answer in answers.items()} == {
        "tt0000001": "found",
        "tt0000002": "none",
        "tt0000003": "failed",
    }
    assert "Meanwhile" in answers["tt0000001"].plot
