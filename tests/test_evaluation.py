import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import plotrec
from corpora import word_vectors
from plotrec.evaluation.metrics import Thresholds, rating_metrics
from plotrec.evaluation.splits import make_folds
from tests.support import QUICK


@given(st.integers(0, 999), st.integers(0, 2))
def test_metrics_match_scikit_learn(seed, decimals):
    rng = np.random.default_rng(seed)
    truth = rng.integers(1, 6, 200).astype(np.float32)
    predictions = (truth + rng.normal(size=200)).round(decimals)
    relevant, recommended = truth >= 4, predictions >= 3.5
    assert rating_metrics(truth, predictions, Thresholds(4, 3.5))[0] == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(truth, predictions),
            "mae": metrics.mean_absolute_error(truth, predictions),
            "precision": metrics.precision_score(relevant, recommended),
            "recall": metrics.recall_score(relevant, recommended),
            "accuracy": metrics.accuracy_score(relevant, recommended),
            "auc": metrics.roc_auc_score(relevant, predictions),
        }
    )


@pytest.mark.parametrize("split", ["random", "new-items"])
def test_each_rating_is_tested_once_and_never_trained_on(data, split):
    folds = make_folds(data, split, 5, seed=3)
    np.testing.assert_array_equal(np.sort(np.concatenate([fold.test.pairs for fold in folds])), data.ratings.pairs)
    for fold in folds:
        training = data.ratings.take(fold.is_training)
        assert len(training) + len(fold.test) == len(data.ratings)
        assert not np.isin(fold.test.pairs, training.pairs).any()
        assert np.isin(fold.test.items, training.items).any() == (split == "random")


def test_plots_help_new_items_and_text_is_prepared_once(data, monkeypatch):
    calls, original = [], word_vectors.word_vectors
    monkeypatch.setattr(word_vectors, "word_vectors", lambda *given: calls.append(given[2]) or original(*given))
    models = ["bias", "nmf", "mkcnn-nmf"]
    table = plotrec.evaluate(data, models, folds=3, split="new-items", settings=QUICK).table()
    assert table["rmse"]["mkcnn-nmf"] + 0.03 < table["rmse"]["nmf"] < table["rmse"]["bias"]
    assert calls.count(24) == 1


def test_a_test_file_is_kept_out_of_training_and_every_row_is_scored(data):
    test = data.to_frame().astype({"user": str, "item": str}).head(100)
    test.loc[100], test.loc[101] = ["stranger", "1", 3, 0], ["100", "unheard-of", 3, 0]
    (sizes,) = plotrec.evaluate(data, ["bias"], test=test).folds
    assert (sizes["train"], sizes["test"], sizes["test_with_unseen_item"]) == (4900, 102, 1)
    assert sizes["test_with_unseen_user"] >= 1


def test_an_empty_test_set_is_a_plain_message(data):
    with pytest.raises(plotrec.InputError, match="no ratings to test on"):
        plotrec.evaluate(data, ["bias"], test=data.to_frame().head(0))


def test_without_plots_the_default_line_up_runs_and_a_text_model_names_the_cure(data, caplog):
    bare = plotrec.Dataset(data.to_frame())
    assert list(plotrec.evaluate(bare, folds=2, settings=QUICK).scores) == ["bias", "pmf", "nmf", "mkcnn-nmf"]
    assert "lda-pmf needs plots" in caplog.text
    with pytest.raises(plotrec.InputError, match="plots="):
        plotrec.evaluate(bare, ["lda-pmf"])


def test_a_catalogue_with_its_hits_first_does_not_flatter_a_model_that_ties_new_items():
    users, items = np.nonzero(np.random.default_rng(0).random((200, 600)) < np.where(np.arange(600) < 20, 0.9, 0.02))
    data = plotrec.Dataset(pd.DataFrame({"user": users, "item": items}))
    assert plotrec.evaluate(data, ["popular"], split="new-items", folds=2).table()["ndcg"].item() < 0.2
