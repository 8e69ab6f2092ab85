"""Lists, new users, new items, similarity and reasons."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from sklearn.metrics import ndcg_score

import plotrec
from corpora.ids import Ids
from corpora.title_index import TitleIndex, series_codes
from plotrec import InputError, UnknownId
from plotrec.core.history import History
from plotrec.evaluation.list_metrics import score_lists
from plotrec.solvers.ease import ease_weights
from tests.checks import check_parts_add_up
from tests.support import QUICK, rmse, write

SPACE = "Ada, a weary astronaut, intercepts an alien signal near the frozen moon. The pilot charts a wormhole. "
GOOD, BAD = "A stunning revelation redeems every wrong.", "Nothing much comes of it, and a tedious sequel beckons."


def table(ran):
    assert ran.code == 0, ran.err
    return pd.read_csv(io.StringIO(ran.out), dtype={"user": str, "item": str})


def of_genre(data, genre):
    return data.items.index[data.items["genres"] == genre]


def test_ease_matches_one_ridge_regression_for_each_item():
    watched = (np.random.default_rng(0).random((50, 7)) < 0.4).astype(np.float32)
    weights = ease_weights(watched.T @ watched, 3.0)
    for item in range(7):
        others = np.delete(watched, item, axis=1)
        expected = np.linalg.solve(others.T @ others + 3 * np.eye(6), others.T @ watched[:, item])
        np.testing.assert_allclose(weights[:, item], np.insert(expected, item, 0), atol=1e-5)


def test_ease_survives_a_penalty_that_single_precision_loses():
    twins = np.full((2, 2), 1e6, np.float32)
    np.testing.assert_allclose(ease_weights(twins, 1e-3), [[0, 1], [1, 0]], atol=1e-4)
    with pytest.raises(InputError, match="penalty 1e-12 is too small"):
        ease_weights(twins, 1e-12)


@pytest.mark.parametrize("n", [1, 10, 16, 17, 60])
def test_ties_fall_to_the_more_popular_item(data, n):
    model = plotrec.train(data, "mean")
    unseen = [
        item for item in model.items.ids.at(model.items.by_popularity) if item not in set(model.ratings_of(5)["item"])
    ]
    assert model.recommend(5, n)["item"].tolist() == unseen[:n]


@given(st.integers(1, 150), st.integers(1, 119), st.sampled_from([None, 1]), st.sampled_from(["auto", "rating"]))
def test_a_shorter_list_is_the_start_of_a_longer_one(trained, user, n, per_series, by):
    short, long = (trained.recommend(user, size, by=by, max_per_series=per_series) for size in (n, 120))
    pd.testing.assert_frame_equal(short, long.head(n))


def test_list_metrics_match_scikit_learn(data):
    is_test = np.arange(5000) % 4 == 0
    model, test = plotrec.train(data.take(~is_test), "pmf"), data.ratings.take(is_test)
    truth, scores = np.zeros(data.shape), model.scorer.score_all(np.arange(150))
    truth[test.users, test.items] = test.values >= 4
    scores[data.ratings.users[~is_test], data.ratings.items[~is_test]] = -99
    expected = ndcg_score(truth[truth.any(axis=1)], scores[truth.any(axis=1)], k=10)
    assert score_lists(model, test, 4, None).means["ndcg"] == pytest.approx(expected)


def test_default_lists_beat_stars_and_popularity():
    models = ["popular", "nmf"]
    joined, stars = (
        plotrec.evaluate(plotrec.sample(), models, folds=2, settings=QUICK["nmf"] | {"watched_items": size}).table()[
            "ndcg"
        ]
        for size in (2500, 0)
    )
    assert joined["nmf"] > 1.1 * max(joined["popular"], stars["nmf"])


def test_one_user_and_many_get_the_same_lists(trained):
    alone = pd.concat([trained.recommend(user) for user in trained.user_ids], ignore_index=True)
    pd.testing.assert_frame_equal(trained.recommend(trained.user_ids), alone, atol=1e-5)


@given(
    st.integers(1, 200), st.sets(st.integers(1, 120)), st.sampled_from(["auto", "rating"]), st.sampled_from([5, "x"])
)
def test_a_list_holds_exactly_what_is_left(trained, n, excluded, by, user):
    found = trained.recommend(user, n, exclude=excluded, by=by)
    barred = set(map(str, excluded)) | set(trained.ratings_of(user)["item"] if user == 5 else ())
    assert len(set(found["item"]) - barred) == len(found) == min(n, 120 - len(barred))


def test_a_catalogue_larger_than_the_watched_items_is_still_listed_whole(data):
    model = plotrec.train(data, "nmf", settings=QUICK["nmf"] | {"watched_items": 30})
    assert model.ranker.sources.tables["ease"].table.shape == (30, 30)
    assert len(model.recommend(5, 500)) == 120 - len(model.ratings_of(5))


def test_filters(trained, data):
    found = data.items.loc[trained.recommend(5, 99, genres="crime,HORROR", min_year=1980, max_year=2000)["item"]]
    assert set(found["genres"]) == {"Crime", "Horror"}
    assert found["year"].between(1980, 2000).all()
    assert set(trained.recommend(5, include=["11", 21, "no such"])["item"]) == {"11", "21"}
    assert set(trained.recommend(5, only_new=True)["basis"]) == {"new-item"}
    assert trained.recommend(5, include=[]).empty
    with pytest.raises(InputError, match="The genres: Crime, Horror"):
        trained.recommend(5, genres="Opera")


def test_by_rating_is_the_order_of_the_predictions(trained):
    found, unseen = trained.recommend(5, by="rating"), trained.recommend(5, 999)
    np.testing.assert_allclose(found["prediction"], unseen["prediction"].nlargest(10), atol=1e-5)


def test_series(trained):
    titles = [
        "Kettle (1990)",
        "Kettle II (1992)",
        "Kettle: The Boiling",
        "Kettle Returns",
        "Kettles",
        "Up",
        "Up Hill",
        "",
        "",
    ]
    assert series_codes(titles, [""] * 9).tolist() == [0, 0, 0, 0, 1, 2, 3, 4, 5]
    assert series_codes(["A", "B", "A 2"], ["x", "X", ""]).tolist() == [0, 0, 1]
    assert trained.recommend(5, 80)["title"].str[:-7].duplicated().any()
    assert not trained.recommend(5, 80, max_per_series=1)["title"].str[:-7].duplicated().any()


def test_groups(trained, data):
    found, top = trained.recommend(5, groups=3), trained.recommend(5, 50)
    weights = top["prediction"].groupby(data.items["genres"][top["item"]].to_numpy()).sum()
    weights *= np.log(120 / data.items["genres"].value_counts())
    assert found["group"].tolist() == np.repeat(weights.nlargest(3).index, 4).tolist()
    assert data.items["genres"][found["item"]].tolist() == found["group"].tolist()
    assert found.attrs["retention"] == found["item"].isin(top["item"]).mean()


def test_a_new_users_tastes_decide(trained, data):
    crime, horror = of_genre(data, "Crime")[:8], of_genre(data, "Horror")[:8]
    for loved, hated, genre in ((crime, horror, "Crime"), (horror, crime, "Horror")):
        found = trained.recommend(ratings=dict.fromkeys(loved, 5) | dict.fromkeys(hated, 1), n=5, by="rating")
        assert data.items["genres"][found["item"]].mode().item() == genre
    with pytest.raises(InputError, match="off the model's scale"):
        trained.recommend(ratings={"2": 9})


def test_titles_match_loosely_and_doubt_lists_the_candidates():
    titles = [
        "Kettle, The (1999)",
        "Kettle Returns, The (2003)",
        "Gull (1950)",
        "Gull (1990)",
        "Baker, The (Fornaio, Il) (1994)",
        "3 (2001)",
    ]
    years = np.array([int(title[-5:-1]) for title in titles])
    index = TitleIndex(Ids(list("123456")), titles, years, np.ones(6))
    wanted = {"the kettle": 0, "KETTLE": 0, "returns": 1, "gull 1990": 3, "Gull (1950)": 2, "il fornaio": 4, 3: 2}
    assert {text: index.find(text) for text in wanted} == wanted
    assert index.titled("3") == [5]
    with pytest.raises(InputError, match=r"could be 2 items.*\n  3: Gull \(1950\)\n  4: Gull \(1990\)"):
        index.find("gull")
    with pytest.raises(UnknownId, match="Did you mean:\n  1: Kettle"):
        index.find("the ketle")
    assert index.search("kettle ret", 5) == [1]


def test_a_new_plot(trained, caplog):
    good, bad = (trained.predict_plot(SPACE + ending, genres="Sci-Fi", n=3) for ending in (GOOD, BAD))
    assert good["user"][0] == "(audience)"
    assert good["prediction"][0] > bad["prediction"][0] + 0.3
    assert good["prediction"][1:].min() > good["prediction"][0]
    for empty in ("", "zzz qqq"):
        caplog.clear()
        flagged = trained.predict_plot(empty, user=5)
        assert (flagged["known_words"].item(), 1 <= flagged["prediction"].item() <= 5) == (0, True)
        assert "no word that the model knows" in caplog.text
        with pytest.raises(InputError, match="no word"):
            trained.similar(plot=empty)


def test_similar(trained, data):
    assert set(data.items["genres"][trained.similar(plot=SPACE, n=4)["item"]]) == {"Sci-Fi"}
    for item in ("2", "11"):
        found = trained.similar(item, n=5)
        assert item not in set(found["item"])
        assert data.items["genres"][found["item"]].mode()[0] == data.items["genres"][item]
    assert "5" not in set(trained.similar(user=5, n=999)["user"])
    assert set(trained.similar(user=5, liked=True)["item"]).isdisjoint(trained.ratings_of(5)["item"])


@given(st.integers(1, 151), st.integers(1, 120))
def test_the_parts_of_an_explanation_add_up(trained, user, item):
    check_parts_add_up(trained, user, item)


def test_a_ratings_effect_is_what_its_surprise_adds(data):
    model = plotrec.train(data, "pmf", settings={"factors": 6})
    prior, items = model.scorer.user_prior(model.users.rated), np.arange(8)

    def fit_with_item_20_and_error_on_item_0(first):
        scorer = model.scorer.with_users(
            prior, History.of(np.array([8]), items), np.float32([first, 1, 2, 3, 4, 5, 4, 3])
        )
        return scorer.gain * scorer.users.centred[0] @ scorer.items.centred[20], scorer.score_all(np.array([0]))[
            0, 0
        ] - first

    expected = optimize.brentq(lambda stars: fit_with_item_20_and_error_on_item_0(stars)[1], -5, 15)
    added = fit_with_item_20_and_error_on_item_0(1)[0] - fit_with_item_20_and_error_on_item_0(expected)[0]
    assert prior.influences(items, np.float32([1, 1, 2, 3, 4, 5, 4, 3]), 20)[0] == pytest.approx(added, rel=1e-2)


def test_the_rating_that_counts_most_is_of_a_similar_item(trained, data):
    hated, item = [item for item in of_genre(data, "Crime") if not item.endswith("1")][:2]
    ratings = dict.fromkeys(of_genre(data, "Horror")[:6], 3) | {hated: 1}
    name, _, _, effect = trained.explain(item=item, ratings=ratings, phrases=False).ratings.iloc[0]
    assert (name, effect < 0) == (hated, True)


def test_the_telling_phrase_is_the_ending(trained):
    assert trained.phrases(SPACE + GOOD).nlargest(1, "effect")["phrase"].item() == GOOD[:-1]


def test_intervals_hold_and_are_wider_for_new_items():
    data = plotrec.sample()
    is_test = (np.arange(30_000) % 10 == 0) | (data.ratings.items % 8 == 0)
    test = data.take(is_test).to_frame()
    found = plotrec.train(data.take(~is_test), settings=QUICK["mkcnn-nmf"]).predict(test["user"], test["item"])
    found["held"] = (found["prediction"] - test["rating"]).abs() < 1.645 * found["std"]
    by_basis = found.groupby("basis")[["held", "std"]].mean()
    assert by_basis["held"].between(0.85, 0.95).all()
    assert by_basis["std"]["new-item"] > by_basis["std"]["known"]


def test_a_new_users_call_leaves_no_trace(model_file):
    asked, fresh = plotrec.Recommender.load(model_file), plotrec.Recommender.load(model_file)
    asked.explain(item="11", ratings={"2": 5})
    asked.recommend(ratings={})
    for call in (lambda model: model.predict_plot(SPACE), lambda model: model.recommend([5, "nobody"])):
        pd.testing.assert_frame_equal(call(asked), call(fresh))


def test_add(trained, data):
    items = pd.DataFrame({"item": ["hit", "flop"], "title": ["Hit", "Flop"], "genres": "Sci-Fi", "plot": SPACE + GOOD})
    grown = trained.add(items)
    expected = trained.predict_plot(SPACE + GOOD, genres="Sci-Fi", user=5)["prediction"].item()
    assert grown.predict(5, "hit")["prediction"].item() == pytest.approx(expected, abs=1e-3)
    assert "hit" in set(grown.recommend(5, 999)["item"])

    crime = dict.fromkeys(of_genre(data, "Crime")[:8], 5)
    rows = [(user, "flop", 1) for user in range(20, 50)] + [("newbie", *pair) for pair in crime.items()] + [(6, "2", 1)]
    grown.add(ratings=pd.DataFrame(rows, columns=["user", "item", "rating"])).save("grown")
    after = plotrec.Recommender.load("grown")
    hit, flop = after.predict(5, ["hit", "flop"])["prediction"]
    assert flop < hit - 1
    assert set(after.ratings_of("newbie")["item"]) == set(crime)
    assert after.recommend("newbie")["item"].tolist() == after.recommend(ratings=crime)["item"].tolist()
    assert after.ratings_of(6).set_index("item")["rating"]["2"] == 1
    pd.testing.assert_frame_equal(after.ratings_of(7), trained.ratings_of(7))
    for user, tolerance in ((7, 0.08), (20, 0.3)):
        assert rmse(*(m.predict(user, data.items.index)["prediction"] for m in (after, trained))) < tolerance
    assert len(trained.items) == 120


def test_memory_for_lists_does_not_grow_with_users_times_items():
    model = plotrec.train(plotrec.sample(users=12_000, items=2000, ratings=40_000), "bias")
    tracemalloc.start()
    model.recommend(model.user_ids)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12_000 * 2000 * 4 * 0.75


def test_commands(cli, model_file, trained, data):
    found = table(cli("recommend", model_file, "--user", "5,stranger", "-n", 3))
    assert list(found) == ["user", "rank", "item", "title", "score", "prediction", "basis"]
    assert found["item"].tolist() == trained.recommend(["5", "stranger"], 3)["item"].tolist()
    assert len(table(cli("recommend", model_file, "--all"))) == 1500
    assert "Retention" in cli("recommend", model_file, "--user", 5, "--groups", 2).err
    for listing in ("11\n\n21\n", "Stock\nprice;itemId\n3,5;11\n1;21\n"):
        assert set(table(cli("recommend", model_file, "--user", 5, "--include", write("in", listing)))["item"]) == {
            "11",
            "21",
        }
    mine = write("me.csv", f"Title;Rating\n{data.items['title']['2'].lower()};4,5\n")
    assert (
        table(cli("recommend", model_file, "--ratings", mine))["item"].tolist()
        == trained.recommend(ratings={2: 4.5})["item"].tolist()
    )
    assert table(cli("predict", model_file, "--plot", SPACE, "--year", 2030, "--user", 5))["basis"].item() == "new-item"
    assert len(table(cli("similar", model_file, "--plot", SPACE, "-n", 2))) == 2
    assert "phrases that the text model responds to" in cli("explain", model_file, "--user", 5, "--item", 11).out
    assert cli("export", model_file, "--items", "v.csv").code == 0
    np.testing.assert_allclose(pd.read_csv("v.csv", index_col="item"), trained.item_vectors(), atol=1e-5)
    assert cli("recommend", model_file).code == cli("similar", model_file, "--item", "no such film").code == 2


def test_exported_vectors_keep_awkward_ids(cli, model_file):
    names = ["007", 'a "b", c', "é"]
    pd.DataFrame({"item": names, "plot": SPACE}).to_csv("i.csv", index=False)
    assert cli("add", model_file, "--items", "i.csv", "--out", "m").code == 0
    assert cli("export", "m", "--items", "v [1].csv.gz").code == 0
    assert set(pd.read_csv("v [1].csv.gz", dtype=str, compression=None)["item"][-3:]) == set(names)


def test_a_title_cannot_become_a_formula(cli, model_file):
    assert cli("add", model_file, "--items", write("i.csv", "item,title\n-1,=1+1\n"), "--out", "m").code == 0
    found = table(cli("recommend", "m", "--user", 5, "--include", write("in", "-1\n")))
    assert found[["item", "title"]].to_numpy().tolist() == [["-1", "'=1+1"]]
