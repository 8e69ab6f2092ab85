"""The log, its views, and what a model remembers of it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plotrec
from plotrec.core.history import History
from plotrec.evaluation.splits import make_folds

logs = st.lists(st.tuples(*[st.integers(1, 4)] * 4), min_size=1, max_size=40).map(
    lambda rows: pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"])
)


def rows(data, events):
    users, items = data.user_ids.at(events.users).astype(int), data.item_ids.at(events.items).astype(int)
    return np.column_stack([users, items, events.values, events.times]).tolist()


@given(logs)
def test_the_views_match_pandas(log):
    data, in_time = plotrec.Dataset(log), log.sort_values(["user", "timestamp"], kind="stable")
    latest = in_time.drop_duplicates(["user", "item"], keep="last")
    assert rows(data, data.events.by_time()) == in_time.to_numpy().tolist()
    assert rows(data, data.ratings) == latest.sort_values(["user", "item"]).to_numpy().tolist()
    assert data.to_frame().astype(int).to_numpy().tolist() == log.to_numpy().tolist()
    remembered = History.of_events(data.events.by_time(), data.shape[0]).latest_ratings()
    assert remembered.values.tolist() == latest["rating"].tolist()


def test_a_rewatch_in_the_test_period_leaves_the_first_watch_in_training():
    log = pd.DataFrame({"user": 1, "item": [7, 1, 2, 3, 7], "rating": [2, 3, 3, 3, 5], "timestamp": range(5)})
    data = plotrec.Dataset(log)
    (fold,) = make_folds(data, "time", 1, 0)
    assert rows(data, fold.test) == [[1, 7, 5, 4]]
    assert [1, 7, 2, 0] in rows(data, data.take(fold.is_training).ratings)


def test_a_random_split_keeps_a_pairs_repeats_together(data):
    twice = plotrec.Dataset(pd.concat([data.to_frame()] * 2))
    for fold in make_folds(twice, "random", 3, 0):
        assert not np.isin(fold.test.pairs, twice.events.pairs[fold.is_training]).any()


@pytest.mark.parametrize("times", [[1.7e9, 1.6e9, 1.8e9], [0.5, -3.25, np.nan]])
def test_a_saved_model_has_the_whole_log_in_order(times):
    log = pd.DataFrame({"user": 1, "item": [1, 2, 1], "rating": [1.1, 2, 3], "weight": [9, 300, 0], "timestamp": times})
    plotrec.train(plotrec.Dataset(log), "bias").save("model")
    kept, log = (
        plotrec.Recommender.load("model").users.log.select(np.array([0])),
        log.sort_values("timestamp", na_position="first"),
    )
    np.testing.assert_array_equal(kept.times, log["timestamp"])
    np.testing.assert_allclose([kept.items + 1, kept.ratings, kept.weights], log[["item", "rating", "weight"]].T)
