"""The default's lists: from clicks, in time, for visitors, and with reasons. All the data is generated."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import plotrec
from plotrec.core.log import Log
from plotrec.core.runtime import Runtime
from plotrec.encoders.features import Features
from plotrec.evaluation.splits import make_folds
from plotrec.models import registry
from plotrec.ranking.cuts import cuts
from plotrec.ranking.fitting import list_settings, sources_before
from plotrec.ranking.source_fitting import SourceFit
from tests.support import QUICK, client_of, write
from tests.test_cases import CASES

DAY = 86_400
SETTINGS = QUICK["nmf"] | {"queries": 3000}


def chains(users=900, items=150):
    """Each user mostly goes on from an item to the next one."""
    rng = np.random.default_rng(0)
    walks = np.cumsum(np.where(rng.random((users, 16)) < 0.8, 1, rng.integers(2, 20, (users, 16))), axis=1)
    walks = (walks + rng.integers(items, size=(users, 1))) % items
    return pd.DataFrame(
        {"user": np.repeat(np.arange(users), 16), "item": walks.ravel(), "timestamp": np.tile(np.arange(16), users)}
    )


def fashions(users=700, items=200):
    """Each item has its season, and each user one of four tastes."""
    rng, user = np.random.default_rng(0), np.repeat(np.arange(users), 30)
    days = rng.uniform(0, 800, len(user))
    item = (days / 800 * items / 4 - rng.exponential(5, len(user))).astype(int) % (items // 4) * 4 + user % 4
    return pd.DataFrame({"user": user, "item": item, "timestamp": 1.6e9 + days * DAY})


@pytest.fixture(scope="module")
def learned():
    model = plotrec.train(plotrec.sample(), "nmf", settings=SETTINGS)
    assert (model.goal, model.ranker.second_stage is not None) == ("future", True)
    return model


@pytest.fixture(scope="module")
def clicks(data, tmp_path_factory):
    log = data.to_frame(data.events.take((data.events.values > 3) & (data.events.items % 10 != 0))).drop(
        columns="rating"
    )
    path = tmp_path_factory.mktemp("clicks") / "model"
    plotrec.train(plotrec.Dataset(log, data.items), settings=QUICK["mkcnn-nmf"]).save(path)
    return path


def test_the_next_item_is_learned_from_order_and_the_second_stage_beats_fixed_weights():
    data = plotrec.Dataset(chains())
    results = plotrec.evaluate(data, split="next-item", settings=QUICK)
    fixed = (
        plotrec.evaluate(data, ["nmf"], split="next-item", settings=SETTINGS | {"queries": 0}).table()["ndcg"].item()
    )
    scores = results.table()["ndcg"]
    assert (list(scores.index), results.settings["mkcnn-nmf"]["goal"]) == (["popular", "ease", "mkcnn-nmf"], "next")
    assert scores["mkcnn-nmf"] > max(0.75, scores["ease"] + 0.03, fixed)


def test_the_coming_weeks_need_both_trends_and_tastes(cli):
    fashions().to_csv("log.csv", index=False)
    ran = cli("eval", "--data", "log.csv", "--split", "future", "--days", 40, "--fast", "--table", "t.csv")
    scores = pd.read_csv("t.csv", index_col="model")["ndcg"]
    assert "goal=future" in ran.out
    assert scores["mkcnn-nmf"] > 1.5 * max(scores["trending"], scores["ease"])
    assert scores["trending"] > 2 * scores["popular"]


def test_places_in_a_history_give_order_and_no_trends():
    data = plotrec.Dataset(chains(60))
    model = plotrec.train(data, "nmf", settings=SETTINGS)
    sources = model.ranker.sources
    assert (model.goal, sources.settings.is_ordered, "season" in sources.counts.columns) == ("any", True, False)
    for call in (lambda: plotrec.train(data, "trending"), lambda: make_folds(data, "future", 1, 0)):
        with pytest.raises(plotrec.InputError, match="dates"):
            call()


def test_the_new_splits_hold_out_what_they_say():
    log = pd.DataFrame(
        {"user": list("aaabbc"), "item": [3, 1, 2, 1, 2, 1], "timestamp": 1.6e9 + DAY * np.array([0, 99, 99, 0, 1, 99])}
    )
    data = plotrec.Dataset(log)
    for split, expected in (("next-item", [["a", "2"], ["b", "2"]]), ("future", [["a", "1"], ["a", "2"]])):
        (fold,) = make_folds(data, split, 1, 0)
        assert data.to_frame(fold.test)[["user", "item"]].to_numpy().tolist() == expected
    assert data.events.times[fold.is_training].max() == 1.6e9 + DAY


@pytest.mark.parametrize("goal", ["future", "next", "any"])
def test_events_after_a_cut_change_nothing_fitted_before_it(data, goal):
    config, runtime = registry.configure("nmf", **SETTINGS | {"goal": goal}), Runtime()
    model = plotrec.train(data, "bias")
    log = model.users.log
    settings = list_settings(config, data, Log.of(log))
    cut = next(cuts(Log.of(log), data.scale, settings, float(log.times.max()), 3000, runtime.rng()))
    (is_before,) = cut.is_before(Log.of(log)).handles

    def fitted(is_changed):
        changed = replace(
            log, items=np.where(is_changed, 7, log.items), ratings=np.where(is_changed, np.float32(1), log.values)
        )
        fit = SourceFit(settings, model.items, data.scale, None, runtime)
        earlier = Log.of(changed.distinct(is_before))
        return sources_before(cut.now, earlier, config, fit, data, Features.of(data, runtime)).to_arrays()

    clean = fitted(False)
    np.testing.assert_equal(fitted(~is_before), clean)
    with pytest.raises(AssertionError):
        np.testing.assert_equal(fitted(np.arange(5000) == np.argmax(is_before)), clean)
    known = set(zip(log.owners[is_before], log.items[is_before], strict=True))
    assert len(cut.targets.items)
    assert known.isdisjoint(zip(cut.users[cut.targets.owners], cut.targets.items, strict=True))


def test_a_visitor_gets_what_a_known_user_with_that_history_would(learned):
    log = plotrec.sample().to_frame().sort_values("timestamp", kind="stable")
    for user in ("3", "42", "500"):
        history, known = log[log["user"] == user], learned.recommend(user)[["item", "score"]]
        for ratings in (history, dict(zip(history["item"], history["rating"], strict=True))):
            pd.testing.assert_frame_equal(learned.recommend(ratings=ratings)[["item", "score"]], known)


def test_a_learned_list_is_the_same_alone_in_a_batch_filtered_saved_or_longer(learned):
    learned.save("model")
    whole = plotrec.Recommender.load("model").recommend(learned.user_ids[:70], 400)
    for user in learned.user_ids[:5]:
        longest = whole[whole["user"] == user].reset_index(drop=True)
        assert len(longest) == 400 - len(learned.ratings_of(user))
        for n in (1, 10, 200):
            pd.testing.assert_frame_equal(learned.recommend(user, n), longest.head(n), atol=1e-5)
        assert learned.recommend(user, 3, exclude=longest["item"][:2])["item"].tolist() == longest["item"][2:5].tolist()


@pytest.mark.parametrize("genre", ["Crime", "Horror", "Romance", "Sci-Fi"])
def test_three_ratings_of_a_genre_push_it_away_or_bring_it(learned, genre):
    items = learned.items.ids.at(learned.items.genre_members[genre])
    low, high = (learned.recommend(ratings=dict.fromkeys(items[:3], r))["item"].isin(items).sum() for r in (1, 5))
    assert (low <= 1, high >= 4) == (True, True)


def test_any_item_can_be_a_candidate():
    rng, users = np.random.default_rng(0), np.arange(1200)
    items = rng.random((1200, 20)).argsort(axis=1)[:, :8] + 20 * (users % 100)[:, None]
    data = plotrec.Dataset(pd.DataFrame({"user": np.repeat(users, 8), "item": items.ravel()}))
    lists = plotrec.train(data, "nmf", settings=SETTINGS | {"watched_items": 50}).recommend(users)
    assert np.mean(lists["item"].astype(int) // 20 == lists["user"].astype(int) % 100) > 0.95


def test_a_reason_names_the_item_that_leads_to_it():
    model = plotrec.train(plotrec.Dataset(chains(300)), "nmf", settings=SETTINGS | {"goal": "next", "queries": 0})
    found = model.recommend(ratings=[90, 10, 40], reasons=True).set_index("item")
    assert found.loc["41", ["rank", "because", "reason"]].tolist() == [1, "40", "Because of item 40"]
    why = model.explain(item=11, ratings=[90, 10, 40])
    assert (why.reason, why.causes["item"][0]) == ("Because of item 10", "10")
    assert set(model.recommend("nobody", reasons=True)["reason"]) == {"Popular"}


def test_plays_and_repeats_count():
    log = pd.DataFrame(
        [(u, i) for u in range(40) for i in (("a", "a2") if u % 2 else ("b", "b2"))], columns=["user", "item"]
    )
    model = plotrec.train(plotrec.Dataset(log), "nmf")
    for first, second in ("ab", "ba"):
        weighted = pd.DataFrame({"item": [first, second], "weight": [9, 1]})
        for history in (weighted, [first, first, first, second]):
            assert model.recommend(ratings=history)["item"][0] == f"{first}2"
    assert {"a", "a2"} <= set(model.recommend(1, allow_seen=True)["item"])


def test_a_log_with_some_ratings_uses_all_its_rows(data):
    log = data.to_frame()
    model = plotrec.train(
        plotrec.Dataset(log.assign(rating=log["rating"].where(log["user"].astype(int) % 3 == 0))),
        "nmf",
        settings=SETTINGS,
    )
    first, second = (model.recommend(user)["item"].tolist() for user in ("1", "2"))
    assert (first != second, set(first).isdisjoint(log["item"][log["user"] == "1"])) == (True, True)
    assert model.predict([3, 1], 2)["basis"].tolist() == ["known", "new-user"]


def test_a_user_known_only_by_attributes():
    model = plotrec.train(plotrec.load(CASES / "new-user-attributes"), settings={"preset": "fast"})
    for user, parity in (("nora", 0), ("sue", 1)):
        liked, other = model.predict(user, [f"i{parity}", f"i{1 - parity}"])["prediction"]
        assert liked > other + 1.5
        assert {int(item[1:]) % 2 for item in model.recommend(user, 3)["item"]} == {parity}


def test_all_but_stars_works_on_clicks(cli, clicks, data):
    def genres(*command):
        ran = cli(command[0], clicks, *command[1:])
        assert ran.code == 0, ran.err
        return data.items["genres"][pd.read_csv(io.StringIO(ran.out), dtype=str)["item"]].mode()[0]

    crime, space = (
        data.items.index[data.items["genres"] == "Crime"],
        "An astronaut charts a wormhole near the frozen moon.",
    )
    assert genres("recommend", "--ratings", write("me.csv", "\n".join(["item", *crime[:8]])), "-n", 5) == "Crime"
    assert genres("similar", "--plot", space, "-n", 4) == "Sci-Fi"
    assert genres("similar", "--item", 2, "-n", 4) == data.items["genres"]["2"]
    assert "what moves it in their list" in cli("explain", clicks, "--user", 5, "--item", 2).out
    assert cli("export", clicks, "--users", "u.csv", "--items", "i.csv").code == 0
    for command in (
        ["predict", write("p.csv", "1,1\n")],
        ["predict", "--plot", space],
        ["recommend", "--user", 1, "--by", "rating"],
    ):
        assert "only ranks" in cli(command[0], clicks, *command[1:]).err

    new, more = (
        write("new.csv", f"item,genres,plot\nnew,Sci-Fi,{space}\n"),
        "".join(f"di,{item}\n" for item in crime[:8]),
    )
    assert (
        cli("add", clicks, "--items", new, "--ratings", write("more.csv", f"user,item\n{more}"), "--out", "m").code == 0
    )
    larger = plotrec.Recommender.load("m")
    assert data.items["genres"][larger.recommend("di", 5)["item"]].mode()[0] == "Crime"
    assert "new" in set(larger.recommend(5, 99, only_new=True)["item"])

    client = client_of(larger)
    rows = client.post("/recommend", json={"ratings": crime[:8].tolist(), "n": 5, "reasons": True}).json()
    assert (rows[0]["prediction"], rows[0]["because"] in crime) == (None, True)
    assert client.post("/explain", json={"user": "di", "item": rows[0]["item"]}).json()["reason"] == rows[0]["reason"]
