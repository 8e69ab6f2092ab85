"""Items without events in lists and searches, and the strengths that held-out ratings set. The data is generated."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

import plotrec
from corpora.clauses import clauses
from plotrec.ranking.new_item_fitting import fit_ties
from plotrec.ranking.trends import ItemCounts
from plotrec.solvers.neighbour_weights import Weighting, squared_error
from tests.support import QUICK, client_of
from tests.test_lists import SETTINGS, fashions

SPACE = "An astronaut charts a wormhole near the frozen moon. The pilot repairs a dying reactor."


@pytest.fixture(scope="module")
def launched(trained):
    return trained.add(
        pd.DataFrame({"item": list("abc"), "title": list("ABC"), "genres": "Sci-Fi", "year": 2027, "plot": SPACE})
    )


@given(user=st.integers(1, 150), n=st.integers(1, 25), share=st.sampled_from([0.1, 0.2, 0.5, 1.0]))
def test_a_share_of_every_start_of_a_list_is_new(launched, user, n, share):
    plain, longer = (launched.recommend(user, 60, new_share=s) for s in (0, share))
    found = launched.recommend(user, n, new_share=share)
    is_new = found["basis"] == "new-item"
    assert is_new.sum() >= min(int(n * share + 0.5), 15)
    assert found["item"].tolist() == longer["item"][:n].tolist()
    assert found["item"].is_unique
    assert found["item"][~is_new].tolist() == plain["item"][plain["basis"] == "known"][: (~is_new).sum()].tolist()


def test_the_share_over_http_and_its_limits(launched):
    client = client_of(launched)
    rows = client.post("/recommend", json={"user": 5, "new_share": 0.2}).json()
    assert sum(row["item"] in "abc" for row in rows) >= 2
    assert client.post("/recommend", json={"user": 5, "new_share": 20}).status_code == 422
    with pytest.raises(plotrec.InputError, match="from 0 to 1"):
        launched.recommend(5, new_share=20)


def test_by_rating_an_old_item_that_drew_nobody_comes_last_and_a_new_release_does_not(launched, data):
    lists = launched.recommend(data.user_ids.at(np.flatnonzero(data.user_counts < 80)), by="rating")
    stale = data.items.index[(np.arange(120) % 10 == 0) & (data.items["year"] < 2019)]
    assert (lists["item"].isin(stale).any(), lists["item"].isin(list("abc")).any()) == (False, True)
    assert set(launched.recommend(5, 999, by="rating")["item"][-len(stale) :]) == set(stale)


def test_the_odds_of_new_items_are_learned_from_how_they_fared_at_the_cuts():
    """Where fashion moves on, an arrival takes much of the interest. An item that nobody ever wanted takes none."""
    items = pd.DataFrame(
        {"item": range(240), "genres": np.array(list("WXYZ"))[np.arange(240) % 4], "year": [2022] * 200 + [1990] * 40}
    )
    log = fashions()
    log = log[log["item"] // 4 <= (log["timestamp"] - 1.6e9) / 86_400 / 16]  # none before its release
    model = plotrec.train(plotrec.Dataset(log, items), "nmf", settings=SETTINGS)
    odds = model.ranker.new_items.odds
    assert odds["added"] > 2 > 0.01 > odds["stale"]
    larger = model.add(pd.DataFrame({"item": ["new"], "genres": ["X"], "year": [2022]}))
    lists = larger.recommend(larger.user_ids)
    assert set(lists["user"][lists["item"] == "new"].astype(int) % 4) == {1}
    assert not lists["item"].isin(map(str, range(200, 240))).any()


def test_from_clicks_new_items_are_ranked_by_their_content():
    data = plotrec.sample()
    log = data.to_frame(data.events.take(data.events.values > 3))[["user", "item"]]
    results = plotrec.evaluate(
        plotrec.Dataset(log, data.items),
        ["popular", "mkcnn-nmf"],
        split="new-items",
        holdout="80/20",
        settings={"preset": "fast", "queries": 3000},
    )
    blind, ours = results.table()["ndcg"]
    assert ours > 1.5 * blind
    assert "second stage's validation loss, for new items" in results.tallies["mkcnn-nmf"].curves


def test_an_items_own_events_have_no_part_in_its_ties(trained):
    log, columns, items = trained.users.log, trained.ranker.sources.counts.columns, np.array([3, 4, 5])
    changed = {
        name: np.where(np.isin(np.arange(120), items), 9, column).astype(np.float32) for name, column in columns.items()
    }
    without = log.where(~np.isin(log.items, items))
    first, second = (
        fit_ties(items, events, ItemCounts(known, items), trained.reader(), 1).to_arrays()
        for events, known in ((log, columns), (without, changed))
    )
    np.testing.assert_equal(first, second)


def test_loving_an_added_item_brings_its_kind_and_a_reason(launched, data):
    found = launched.recommend(ratings={"a": 5, "b": 5}, n=5, exclude="c", reasons=True)
    assert (data.items["genres"][found["item"]] == "Sci-Fi").sum() >= 4
    assert "a" in set(launched.recommend(ratings={"a": 5, "2": 3}, reasons=True)["because"])


def test_similar_takes_filters_and_batches(trained, data, cli, model_file):
    both = trained.similar([7, 8], 4, genres="Crime", max_year=2000)
    assert both["query"].tolist() == ["7"] * 4 + ["8"] * 4
    assert both["item"][4:].tolist() == trained.similar(8, 4, genres="Crime", max_year=2000)["item"].tolist()
    assert (set(data.items["genres"][both["item"]]), data.items["year"][both["item"]].max() <= 2000) == (
        {"Crime"},
        True,
    )
    ran = cli("similar", model_file, "--plot", SPACE, "--plot", "a daring heist", "--only-new", "-n", 3)
    assert set(pd.read_csv(io.StringIO(ran.out))["item"] % 10) == {1}
    rows = (
        client_of(trained).post("/similar", json={"item": [7, 8], "n": 4, "genres": ["Crime"], "max_year": 2000}).json()
    )
    assert [row["item"] for row in rows] == both["item"].tolist()
    with pytest.raises(plotrec.InputError, match="Filters choose among items"):
        trained.similar(user=5, genres="Crime")


def test_a_name_in_a_search_does_not_outweigh_the_story(trained, data):
    plain, named = (
        trained.similar(plot=f"{name} cracks a safe", n=8)["item"] for name in ("Someone", "Greta Hugo Keiko")
    )
    assert len(set(plain) & set(named)) >= 6
    assert data.items["plot"][trained.similar(plot="Keiko", n=3)["item"]].str.contains("Keiko").all()


def test_the_keenest_users_depend_on_the_film(trained):
    space, love = (
        set(trained.predict_plot(plot, n=5)["user"][1:])
        for plot in (SPACE, "A florist falls for a stranger and ruins a wedding.")
    )
    assert len(space & love) <= 1


def test_phrases_are_whole_clauses():
    plot = (
        "Ann takes $40,000 from Mr. Lowe, and flees to St. Ives. J. R. "
        "follows her along the coast in a borrowed van while the police search the wrong town!"
    )
    assert clauses(plot) == [
        "Ann takes $40,000 from Mr. Lowe",
        "and flees to St. Ives",
        "J. R. follows her along the coast in a borrowed van",
        "while the police search the wrong town",
    ]


@given(st.text(max_size=200))
def test_a_clause_stands_in_its_plot(plot):
    assert all(clause and clause in plot for clause in clauses(plot))


def test_the_slopes_of_a_weighting_agree_with_finite_differences():
    rng = np.random.default_rng(0)
    given = [rng.uniform(0.2, 1, shape) for shape in ((30, 5, 3), (30, 5), (30, 5, 2), (30, 2), 30)]

    def error(x):
        return squared_error(Weighting(np.exp(x[:3]), *np.exp(x[3:5]), x[5]), *given)

    point = np.array([-0.5, -1, 0, 1, 0.5, 0.7])
    np.testing.assert_allclose(error(point)[1], approx_fprime(point, lambda x: error(x)[0], 1e-4), rtol=0.01, atol=0.01)


@pytest.mark.parametrize("has_series", [False, True])
def test_neighbours_are_believed_as_far_as_held_out_ratings_bear_them_out(has_series):
    """A dense table of 100 items. Only with series is there something that the factors leave to the neighbours."""
    rng, series = np.random.default_rng(0), np.arange(100) // 3
    table = rng.normal(size=(400, 4)) @ rng.normal(size=(4, 100)) + rng.normal(0, 2, (400, 100))
    user, item = np.nonzero(rng.random(table.shape) < 0.9)
    table += has_series * rng.normal(0, 2, (400, 34))[:, series]
    log = pd.DataFrame({"user": user, "item": item, "rating": table[user, item].clip(-10, 10)})
    data = plotrec.Dataset(log, pd.DataFrame({"item": range(100), "maker": [f"m{n}" for n in series]}))
    with_them, without = (
        plotrec.evaluate(data, ["nmf"], holdout="80/20", settings=QUICK["nmf"] | more).table()["rmse"].item()
        for more in ({}, {"neighbours": 0})
    )
    assert with_them < without * (0.99 if has_series else 1.002)


def test_what_a_kernel_explains_is_printed(cli, folder):
    ran = cli("train", "--data", folder, "--fast")
    gains = plotrec.Recommender.load("model.plotrec").kernel_gains
    assert "explains alone" in ran.out
    assert gains["alone"]["tf-idf"] > 0.2 > 0.05 > gains["alone"]["year"]
    assert gains["adds"]["year"] < gains["alone"]["tf-idf"] / 5


def test_neighbours_and_categories_that_say_nothing_do_no_harm():
    """A mean that leaves the item out must not be turned, by the kernels beside it, into the item's own target."""
    data, rng = plotrec.sample(300, 900, 25_000), np.random.default_rng(0)
    items = data.items[["genres", "year"]].assign(
        colour=rng.choice(list("abcdef"), 900), shelf=rng.choice(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), 900)
    )
    data, plain = plotrec.Dataset(data.to_frame(), items), "genres,year,genres-x-year"
    without, with_them = (
        plotrec.evaluate(
            data, ["mkcnn-nmf"], split="new-items", folds=2, settings=QUICK["mkcnn-nmf"] | {"kernels": kernels}
        )
        .table()["rmse"]
        .item()
        for kernels in (plain, f"{plain},column,neighbours")
    )
    assert with_them < without + 0.004
