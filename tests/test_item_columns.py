"""The items' other columns, and the user's own vectors. All the data is generated."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plotrec
from corpora.attributes import given_vectors, numbers_in
from plotrec.encoders.base import Targets
from plotrec.encoders.names import NameCoding
from tests.support import QUICK, rmse, write

SETTINGS = QUICK["nmf"] | {"watched_items": 0}


@pytest.fixture(scope="module")
def world():
    """Ratings follow each item's makers, its length and its vector. Every fifth item is held out."""
    rng, size = np.random.default_rng(0), 300
    makers, minutes, vectors = rng.integers(40, size=(size, 2)), rng.integers(60, 180, size), rng.normal(size=(size, 3))
    user, item = np.nonzero(rng.random((120, size)) < rng.uniform(0.05, 0.5, size))
    quality = rng.normal(0, 0.5, 40)[makers].sum(axis=1) + np.cos((minutes - 120) / 20) / 2 + rng.normal(0, 0.2, size)
    fit = np.vecdot(rng.normal(0, 0.4, (120, 3))[user], vectors[item])
    log = pd.DataFrame(
        {"user": user, "item": item, "rating": (5 + quality[item] + fit + rng.normal(0, 0.3, len(user))).round(1)}
    )
    items = pd.DataFrame(
        {"item": range(size), "Made by": [f"Maker {a}|Maker {b}" for a, b in makers], "minutes": minutes}
    )
    return log[log["item"] % 5 > 0], log[log["item"] % 5 == 0], items, pd.DataFrame(vectors).rename_axis("item"), log


def error(model, test):
    return rmse(model.predict(test)["prediction"], test["rating"])


def fit(train, items=None, **more):
    return plotrec.train(plotrec.Dataset(train, items, **more), "nmf", settings=SETTINGS)


def test_names_numbers_and_vectors_each_help_new_items_now_and_later(world, cli):
    train, test, items, vectors, _ = world
    steps = [fit(train, items[columns]) for columns in (["item"], ["item", "Made by"], list(items))]
    whole = fit(train, items, item_vectors=vectors)
    errors = [error(model, test) for model in [*steps, whole]]
    assert (np.diff(errors) < -0.02).all()
    assert {"column/madeby", "column/minutes", "vectors"} <= set(whole.kernel_weights)

    is_old = items["item"] % 5 > 0
    fit(train, items[is_old], item_vectors=vectors[is_old]).save("model")
    items[~is_old].to_csv("new.csv", index=False)
    vectors[~is_old].iloc[:, ::-1].to_csv("v.csv")
    assert cli("add", "model", "--items", "new.csv", "--item-vectors", "v.csv", "--out", "model").code == 0
    assert error(plotrec.Recommender.load("model"), test) == pytest.approx(errors[-1], abs=0.02)
    with pytest.raises(plotrec.InputError, match="have 2 numbers each, and the model's had 3"):
        whole.add(item_vectors=pd.DataFrame({"item": ["x"], "a": [1], "b": [2]}))


def test_a_plot_can_come_with_attributes(data, cli):
    quality = data.to_frame().groupby("item", observed=True)["rating"].mean().reindex(data.items.index)
    items = data.items.assign(studio=np.where(quality > quality.median(), "North", "South"))
    plotrec.train(plotrec.Dataset(data.to_frame(), items), settings={"preset": "fast"}).save("model")
    good, bad = (
        float(cli("predict", "model", "--plot", "A pilot.", "--attribute", given).out.splitlines()[1].split(",")[2])
        for given in ("Studio=north", "studio=South")
    )
    assert good > bad + 0.2
    ran = cli("predict", "model", "--plot", "A pilot.", "--attribute", "studo=North")
    assert (ran.code, "Choose from title, genres, year, studio" in ran.err) == (2, True)


def test_what_only_the_past_can_fill_changes_nothing_whatever_it_is_called(world):
    train, test, items, _, log = world
    past = log.groupby("item")["rating"].agg(["mean", "count"]).reindex(items["item"])
    known = items.assign(vote_count=past["count"], x1=past["mean"], x2=past["count"] * 7)
    model = fit(train, known)
    assert model.predict(test).equals(fit(train, items).predict(test))
    assert [note.split()[2] for note in model.notes] == ["x1", "x2"]


def test_ids_addresses_dates_and_prose_are_not_used(world):
    train, _, items, _, _ = world
    n = items["item"]
    more = items.assign(
        tmdbId=n * 7,
        ref=n + 9000,
        poster=[f"https://example.org/{i % 5}.jpg" for i in n],
        added="2024-01-" + (n % 9 + 10).astype(str),
        tagline=[f"The one where, at last, thing number {i} comes to an end" for i in n],
        brand_id=n % 6,
        rating=np.where(n % 2, "PG", "R"),
        shop="ours",
    )
    columns = plotrec.Dataset(train, more, ignore_columns="minutes").summary()["columns"]["items"]
    assert columns["read"] == {"item": "item", "Made by": "names", "brand_id": "names", "rating": "names"}
    assert len(columns["unused"]) == 7


def test_rows_of_one_item_may_differ_in_the_other_columns():
    items = pd.DataFrame({"item": [1, 1, 2, 3], "title": list("AABC"), "size": [5, 6, 7, 8]})
    ratings = pd.DataFrame({"user": [1, 2], "item": [1, 2]})
    assert [plotrec.Dataset(ratings, rows).items["size"].tolist() for rows in (items, items[::-1])] == [
        ["", "7", "8"]
    ] * 2


def test_numbers_as_people_write_them():
    cells = pd.Series(["142 min", "$1,200.50", "1 200,50 €", "7,5", "8.3/10", "87%", "-3e2", "12,000", "R", ""])
    np.testing.assert_equal(numbers_in(cells), [142, 1200.5, 1200.5, 7.5, 8.3, 87, -300, 12_000, np.nan, np.nan])
    np.testing.assert_equal(numbers_in(pd.Series(["1.200.000", "350.000", "2,5"])), [1_200_000, 350_000, 2.5])


@pytest.mark.parametrize(
    "text",
    [
        "item,v1,v2\n1,0.5,2\n2,3,-4\n",
        "1 0.5 2\n2 3 -4\n",
        "V2;Item;V1;Title\n2;1;0,5;A\n\n-4;2;3;B\n",
        'item,embedding\n1,"[0.5, 2]"\n2,[3. -4.]\n',
        '{"item": 1, "vector": [0.5, 2]}\n{"item": 2, "vector": [3, -4]}\n',
    ],
)
def test_vectors_as_people_save_them(text):
    data = plotrec.Dataset(pd.DataFrame({"user": [1, 1, 2], "item": [1, 2, 3]}), item_vectors=write("v.txt", text))
    np.testing.assert_equal(given_vectors(data.items), [[0.5, 2], [3, -4], [np.nan, np.nan]])


def test_a_broken_vector_names_its_line():
    with pytest.raises(plotrec.InputError, match="line 3: the vector of item '2'"):
        plotrec.Dataset(
            pd.DataFrame({"user": [1], "item": [1]}), item_vectors=write("v.csv", "item,a,b\n1,1,2\n2,3,\n")
        )


@given(st.lists(st.lists(st.sampled_from("abcde"), max_size=3), min_size=3, max_size=12).filter(any))
def test_an_items_names_are_coded_as_if_it_had_no_ratings(lists):
    rng = np.random.default_rng(0)
    targets = Targets(rng.normal(size=(len(lists), 2)).astype(np.float32), rng.uniform(0.1, 1, len(lists)), None)
    coding, block = NameCoding.fit(lists, targets)
    rows = coding.rows(lists).toarray()
    for item, row in enumerate(rows):
        weights = targets.weights * (np.arange(len(rows)) != item)
        means = (rows.T * weights) @ targets.centred / (rows.T**2 @ weights + 1)[:, None]
        np.testing.assert_allclose(block[item], row @ means, atol=1e-4)
