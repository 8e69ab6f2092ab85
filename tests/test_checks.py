"""The checks that matter most can fail: each is run here with its fault put in."""

import dataclasses

import numpy as np
import pytest

import plotrec
from plotrec.evaluation.splits import make_folds
from plotrec.models.default.new_users import NmfFoldIn
from plotrec.solvers import shared_rows
from plotrec.testing import ModelContract
from tests import checks
from tests.support import QUICK


def test_the_leak_check_sees_test_ratings_that_reach_a_fit(data, monkeypatch):
    contract, (fold,) = type("Contract", (ModelContract,), {"model": "bias"})(), make_folds(data, "random", 1, 0)
    monkeypatch.setattr(plotrec.Dataset, "take", lambda whole, chosen: whole)
    fitted = contract.fit(data.take(fold.is_training))
    with pytest.raises(AssertionError):
        contract.test_test_ratings_change_nothing_and_a_seed_repeats(fitted, data, fold)


def test_the_sign_check_sees_a_sampler_without_its_bound(data, monkeypatch):
    regress = shared_rows.regress_rows
    monkeypatch.setattr(
        shared_rows, "regress_rows", lambda *given, **named: regress(*given, **named | {"lower": -np.inf})
    )
    model = plotrec.train(data, "nmf", settings=QUICK["nmf"])
    with pytest.raises(AssertionError):
        checks.check_non_negative(model)


@pytest.mark.parametrize(
    ("part", "check"),
    [
        ("as_neighbour", lambda model: checks.check_parts_add_up(model, 5, 12)),
        ("through_factors", checks.check_effects_follow_the_ratings),
    ],
)
def test_the_explanation_checks_see_garbage_influences(trained, monkeypatch, part, check):
    attribute, rng = NmfFoldIn.attribute, np.random.default_rng(0)

    def garbled(*given):
        found = attribute(*given)
        return dataclasses.replace(found, **{part: rng.normal(0, 0.2, len(found.as_neighbour))})

    check(trained)
    monkeypatch.setattr(NmfFoldIn, "attribute", garbled)
    with pytest.raises(AssertionError):
        check(trained)
