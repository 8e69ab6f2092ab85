"""A fit on several shares against the same fit on one."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plotrec
from corpora.events import Events
from corpora.shares import Shares, Workers
from plotrec.core import history
from plotrec.core.history import History
from plotrec.core.log import Log
from plotrec.solvers.neighbour_counts import by_order, by_users
from plotrec.solvers.priors import singular_vectors
from plotrec.solvers.shared_rows import SharedRows
from tests.clusters import cluster
from tests.support import QUICK, rmse, tiny_encoder


class Three(Workers):
    """They stand for a cluster's, in this process."""

    count, are_remote = 3, True


def in_shares(data):
    """One of them is empty."""
    users = data.shape[0]
    return data.with_shares(Shares.of(*data.events.divided([0, users // 5, users // 5, users // 2, users])))


def write_parts(frame, folder="log", parts=5):
    Path(folder).mkdir()
    for n, rows in enumerate(np.array_split(np.arange(len(frame)), parts)):
        frame.iloc[rows].to_parquet(f"{folder}/part-{n}.parquet")
    return folder


def random_log(seed, events=300):
    rng = np.random.default_rng(seed)
    columns = {"user": rng.integers(25, size=events), "item": rng.integers(15, size=events)}
    stars = rng.choice([1, 2, 3, 4, 5, np.nan], events)
    return pd.DataFrame(columns | {"rating": stars, "timestamp": 1.6e9 + rng.integers(9, size=events)})


def rows(events):
    return np.column_stack([events.users, events.items, events.values, events.times])[events.time_order()]


@pytest.mark.parametrize("settings", [{}, {"time": True}])
def test_the_number_of_shares_does_not_change_the_sampler(data, settings):
    settings = QUICK["nmf"] | settings | {"sweeps": 12, "watched_items": 0}
    whole, divided = (plotrec.train(own, "nmf", settings=settings) for own in (data, in_shares(data)))
    pairs = data.to_frame()
    pd.testing.assert_frame_equal(divided.predict(pairs), whole.predict(pairs), atol=0.01)


@pytest.mark.parametrize(
    ("goal", "dropped"),
    [("future", {}), ("next", {"ratings": None}), ("any", {}), ("any", {"ratings": None, "times": None})],
)
def test_lists_from_shares_are_those_from_one(goal, dropped):
    data = plotrec.sample(900, 100, 14_000)
    data, settings = data.with_events(replace(data.events, **dropped)), QUICK["nmf"] | {"goal": goal, "queries": 1500}
    models = [plotrec.train(own, "nmf", settings=settings) for own in (data, in_shares(data))]
    models[1].save("model")
    whole, divided = (model.recommend(model.user_ids) for model in (models[0], plotrec.Recommender.load("model")))
    assert len(whole.merge(divided, on=["user", "item"])) > 0.93 * len(whole)
    np.testing.assert_equal(*(model.users.to_arrays() for model in models))
    assert models[1].add(ratings=data.to_frame().head(3).assign(user="new")).user_ids[-1] == "new"


@given(st.integers(0, 99))
def test_neighbours_and_singular_vectors_add_up_over_shares(seed):
    data = plotrec.Dataset(random_log(seed, 120).drop(columns="rating"))
    counts, found = data.item_counts, []
    for own in (data, in_shares(data)):
        log = Log(own.shares.map(History.in_order, data.shape[0])).map(History.distinct)
        tables = by_order(log, counts, 0.6, 0.3, 15, 2), by_users(log, counts, lambda own: own.values, 15, 2)
        found.append([table.as_matrix(len(counts)).toarray() for table in tables])
    np.testing.assert_allclose(*found, atol=4e-3)

    graph = np.zeros(data.shape)
    graph[data.ratings.users, data.ratings.items] = 1
    _, values, right = np.linalg.svd(graph / np.sqrt(np.outer(data.user_counts, counts)), full_matrices=False)
    vectors = singular_vectors(SharedRows.of_users(in_shares(data).shares, data.user_counts, 2), counts, 6, seed)
    np.testing.assert_allclose(vectors @ vectors.T, right[:6].T * values[:6] ** 2 @ right[:6], atol=5e-3)


@given(st.integers(0, 99))
def test_working_in_blocks_changes_nothing(seed):
    def views():
        data = plotrec.Dataset(random_log(seed))
        log = History.in_order(data.events, data.shape[0])
        log = log.distinct(log.items % 5 > 0)
        return data.summary(), data.user_counts, log.to_arrays(), Log.of(log).item_counts(15)

    at_once = views()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("corpora.events.BLOCK", 40)
        patch.setattr(history, "BLOCK", 40)
        np.testing.assert_equal(views(), at_once)


@pytest.mark.parametrize("parts", [1, 7])
def test_workers_read_a_folder_as_one_process_does(parts):
    """The times count up, so that one part alone would pass for a spreadsheet's days."""
    frame = random_log(0).assign(timestamp=np.arange(300) * 500, user=lambda own: "u" + own["user"].astype(str))
    write_parts(frame, parts=parts)
    frame.head(0).to_parquet("log/part-8.parquet")
    frame.head(4).drop(columns="rating").assign(weight=3.0).to_parquet("log/part-9.parquet")
    whole, divided = plotrec.load("log"), plotrec.load("log", workers=Three())
    assert (len(divided.shares), divided.user_ids.names) == (3, whole.user_ids.names)
    assert divided.summary() | {"fingerprint": ""} == whole.summary() | {"fingerprint": ""}
    np.testing.assert_array_equal(np.vstack([*divided.shares.each(rows)]), rows(whole.events))
    np.testing.assert_array_equal(Events.joined(*divided.shares.handles).weights, whole.events.weights)


@pytest.mark.parametrize(
    ("cell", "message"), [({"rating": 55.0}, "far from the rest"), ({"user": np.nan}, "the user id is empty")]
)
def test_a_bad_row_is_named_by_its_part(cell, message):
    frame = random_log(0, 3000).astype(float)
    frame.loc[1205, list(cell)] = list(cell.values())
    with pytest.raises(plotrec.InputError, match=rf"part-2\.parquet, row 6: .*{message}"):
        plotrec.load(write_parts(frame), workers=Three())


def test_what_needs_the_whole_log_says_so(data, cli):
    assert "Leave --scheduler out" in cli("train", "--model", "ease", "--scheduler", "never asked").err
    with pytest.raises(plotrec.InputError, match="pmf cannot be trained on a cluster"):
        plotrec.train(in_shares(data), "pmf")
    with pytest.raises(plotrec.InputError, match="lie on a cluster's workers"):
        plotrec.evaluate(in_shares(data), "nmf")


@pytest.mark.system
def test_training_on_a_real_cluster_survives_the_loss_of_a_worker(cli):
    data = plotrec.sample(900, 100, 14_000)
    write_parts(pairs := data.to_frame())
    data.items.rename_axis("item").to_csv("items.csv")
    tiny_encoder(data, "encoder")
    settings = QUICK["nmf"] | {"queries": 1500, "kernels": ("sentence", "genres"), "encoder": "encoder"}
    with cluster(3) as (address, workers, client):

        def kill_one(stage, done, total):
            if (stage, done) == ("Factors", 5):
                assert all(client.has_what().values())
                workers[0].kill()

        with plotrec.connect(address) as remote:
            spread = plotrec.load("log", items="items.csv", workers=remote)
            survivor = plotrec.train(spread, settings=settings, progress=kill_one)
        assert workers[0].wait() == -9
        assert client.run(lambda: "torch" in __import__("sys").modules) == dict.fromkeys(client.nthreads(), True)
        assert cli("train", "--data", "log", "--model", "nmf", "--fast", "--scheduler", address).code == 0
        pairs.head(1).assign(rating=77).to_parquet("log/part-7.parquet")
        refusal = cli("train", "--data", "log", "--scheduler", address).err
        assert re.search(r"part-7.parquet, row 1: the rating '77' is far .* --unrated", refusal)
    Path("log/part-7.parquet").unlink()
    local = plotrec.train(plotrec.load("log", items="items.csv"), settings=settings)
    assert rmse(*(model.predict(pairs)["prediction"] for model in (survivor, local))) < 0.03
    lists = [model.recommend(model.user_ids) for model in (survivor, local)]
    assert len(lists[0].merge(lists[1], on=["user", "item"])) > 0.9 * len(lists[1])
    assert plotrec.Recommender.load("model.plotrec").user_ids == local.user_ids
