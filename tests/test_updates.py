"""`add` and `remove`."""

import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plotrec
from plotrec import InputError
from plotrec.core.history import History
from plotrec.recommender.retries import not_yet_stored
from plotrec.storage.model_file import read_model
from tests.support import QUICK, rmse, write
from tests.test_lists import DAY, fashions
from tests.test_queries import GOOD, SPACE, of_genre

CRIME = "A cynical detective hunts a smuggler through the docks, and uncovers a bribe. "


def rows(*cells, columns="user item rating timestamp"):
    return pd.DataFrame(cells, columns=columns.split()[: len(cells[0])])


def rating_of(model, user, item):
    return model.ratings_of(user).set_index("item")["rating"][str(item)]


def arrays_of(tree, path=""):
    if isinstance(tree, dict | list) and not (
        tree and all(isinstance(text, str) for text in tree) and isinstance(tree, list)
    ):
        for name, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from arrays_of(child, f"{path}/{name}")
    else:
        yield path, np.asarray(tree)


@pytest.fixture(scope="module")
def clicks(data):
    return plotrec.train(plotrec.Dataset(data.to_frame()[["user", "item"]], data.items), "nmf", settings=QUICK["nmf"])


@pytest.mark.parametrize(
    "events", [rows((1, 12, 5)), rows((1, 12, 5, 1.7e9)), rows((1, 12, 2), (1, 12, 5), (1, 13, None))]
)
def test_a_retried_job_changes_nothing(trained, events):
    trained.add(ratings=events).save("once")
    once = plotrec.Recommender.load("once")
    assert rating_of(once, 1, 12) == 5
    assert once.add(ratings=events) is once


def test_the_whole_log_and_catalogue_again_change_nothing(trained, clicks, data):
    log = data.take(data.ratings.items % 10 != 0).to_frame()
    assert trained.add(data.items.rename_axis("item").reset_index(), log) is trained
    assert clicks.add(ratings=data.to_frame()[["user", "item"]]) is clicks


def test_a_rating_that_is_taken_back_leaves_little_trace(trained, data):
    item, _, stars = trained.ratings_of(1).iloc[0]
    changed = trained.add(ratings=rows((1, item, 1)))
    restored = changed.add(ratings=rows((1, item, stars)))
    first, second, third = (m.predict(1, data.items.index)["prediction"] for m in (trained, changed, restored))
    assert rmse(first, third) < 0.2 * rmse(first, second)


def test_the_later_rating_stays_in_whatever_order_they_come(trained):
    later, earlier = rows((1, 12, 5, 1.8e9)), rows((1, 12, 1, 1.7e9))
    assert rating_of(trained.add(ratings=later).add(ratings=earlier), 1, 12) == 5
    undated = trained.add(ratings=later).add(ratings=rows((1, 12, 3)))
    assert rating_of(undated.add(ratings=earlier), 1, 12) == 3


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(1, 2), st.integers(0, 2)), max_size=12),
    st.integers(0, 12),
    st.sets(st.sampled_from(["ratings", "weights", "times"])),
)
def test_whatever_is_given_is_stored_once(events, split, kinds):
    def history(events):
        items, values, times = np.array(events, int).reshape(-1, 3).T
        columns = {
            "ratings": values.astype(np.float32),
            "weights": values.astype(np.float32),
            "times": times.astype(float),
        }
        return History.of(np.array([len(items)]), items, **{kind: columns[kind] for kind in kinds}).in_time()

    stored, batch = history(events[:split]), history(events[split:])
    after = stored.extended(not_yet_stored(stored, batch)).in_time()
    assert not len(not_yet_stored(after, batch).items)
    both = stored.extended(batch).in_time().latest_ratings()
    assert set(after.items) == set(both.items)
    if "ratings" in kinds and "times" not in kinds:
        latest = after.latest_ratings()
        assert dict(zip(latest.items, latest.values, strict=True)) == dict(zip(both.items, both.values, strict=True))


def test_clicks_without_times_add_up_unless_they_repeat_the_last_ones(clicks):
    grown = clicks.add(ratings=rows(("di", 2), ("di", 3))).add(ratings=rows(("di", 2)))
    assert len(grown.users.log.items) == len(clicks.users.log.items) + 3


@pytest.mark.parametrize("kind", ["trained", "clicks"])
def test_an_added_item_follows_its_audience(kind, data, request):
    """Its text is of space, and only those who like crime have it."""
    model, crime, log = request.getfixturevalue(kind), of_genre(data, "Crime"), data.to_frame()
    keenness = log["item"].isin(crime).groupby(log["user"], observed=True).mean().sort_values(ascending=False)
    fans = keenness.index[:30].astype(str)
    grown = model.add(pd.DataFrame({"item": ["hit"], "title": "Hit", "plot": SPACE + GOOD}))
    grown = grown.add(ratings=pd.DataFrame({"user": fans[::2].append(fans[1::4]), "item": "hit", "rating": 5}))
    lists = (grown.recommend(users.astype(str).tolist(), 200) for users in (fans[3::4], keenness.index[-7:]))
    for_fans, for_others = (own["rank"][own["item"] == "hit"] for own in lists)
    assert for_fans.max() < for_others.min()
    assert grown.similar("hit", 5)["item"].isin(crime).sum() >= 3
    assert "hit" not in set(grown.recommend(fans[3], 99, only_new=True)["item"])


def test_lists_after_many_adds_follow_the_season():
    log = fashions()
    log, days = log.assign(user=log["user"].astype(str)), (log["timestamp"] - 1.6e9) / DAY
    settings, wanted = QUICK["nmf"] | {"queries": 0}, log[days > 760].astype({"item": str})
    stale = current = plotrec.train(plotrec.Dataset(log[days <= 600]), "nmf", settings=settings)
    for first in range(600, 760, 40):
        current = current.add(ratings=log[(first < days) & (days <= first + 40)])
    retrained = plotrec.train(plotrec.Dataset(log[days <= 760]), "nmf", settings=settings)
    old, new, best = (len(m.recommend(stale.user_ids, 3).merge(wanted)) for m in (stale, current, retrained))
    assert new > 0.95 * best > 3 * old


def test_add_corrects_an_item_and_keeps_what_is_not_given(trained, data, caplog):
    item = next(name for name in of_genre(data, "Crime") if not trained.items.counts[trained.items.ids.find([name])])
    fixed = trained.add(pd.DataFrame({"item": [item, "2"], "title": ["", "Renamed"], "plot": [SPACE + GOOD, None]}))
    expected = data.items.copy()
    expected.loc[item, "plot"], expected.loc["2", "title"] = SPACE + GOOD, "Renamed"
    pd.testing.assert_frame_equal(
        fixed.items.table(np.arange(120)), expected, check_dtype=False, check_index_type=False, check_names=False
    )
    assert fixed.search("Renamed")["item"][0] == "2"
    assert fixed.similar(plot=SPACE + GOOD, only_new=True)["item"][0] == item
    details = expected.loc[item]
    as_new = trained.predict_plot(
        SPACE + GOOD,
        genres=details["genres"],
        year=int(details["year"]),
        attributes={"title": details["title"]},
        user=5,
    )
    assert fixed.predict(5, item)["prediction"].item() == pytest.approx(as_new["prediction"].item(), abs=0.01)
    pd.testing.assert_frame_equal(fixed.predict(5, ["2", "3"]), trained.predict(5, ["2", "3"]))


def test_memory_for_added_items_does_not_grow_with_the_catalogue_times_them():
    model = plotrec.train(
        plotrec.sample(users=300, items=3000, ratings=20_000),
        "nmf",
        settings=QUICK["nmf"] | {"queries": 0, "watched_items": 300},
    )
    items, peaks = pd.DataFrame({"item": np.arange(8000) + 10**6, "genres": "Crime"}), []
    for size in (4000, 8000):
        tracemalloc.start()
        assert len(model.add(items.head(size)).items) == 3000 + size
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[1] - peaks[0]) / 4000 < 3000 * 3  # a float for each item of the catalogue would take more


@pytest.mark.system
def test_two_adds_at_once_are_both_kept(trained):
    trained.save("model")
    commands = (
        ["add", "model", "--ratings", write(f"{name}.csv", f"user,item,rating\n{name},2,5\n"), "--out", "model"]
        for name in ("ann", "bo")
    )
    running = [subprocess.Popen([sys.executable, "-m", "plotrec", *command]) for command in commands]
    assert [process.wait() for process in running] == [0, 0]
    assert {"ann", "bo"} <= set(plotrec.Recommender.load("model").user_ids)


@pytest.fixture(scope="module", params=["ratings", "clicks"])
def watched(request, data):
    """One user alone has three items, two of which are described, and shares some others."""
    log = data.to_frame().astype({"user": str, "item": str})
    log, items = log[~log["item"].isin(["7", "8", "9", "10"])], data.items.copy()
    items.loc[["7", "8", "9", "10"], "title"] = ["Zither", "Quokka", "Yurt", "Xylem"]
    secret = pd.DataFrame({"user": "zelda", "item": ["7", "8", "bare", "1", "2", "3"], "rating": 5, "timestamp": 1.5e9})
    log = pd.concat([log, secret]).drop(columns=["rating"] * (request.param == "clicks"))
    users = (
        pd.concat([data.users, pd.DataFrame({"age": "30", "gender": "F"}, ["zelda"])]).rename_axis("user").reset_index()
    )
    settings = QUICK["mkcnn-nmf"] | {
        "time": True,
        "kernels": ["tf-idf", "title", "genres", "neighbours"],
        "goal": "next",
    }
    return plotrec.train(plotrec.Dataset(log, items.rename_axis("item").reset_index(), users), settings=settings)


def test_nothing_in_the_file_tells_a_removed_users_items_from_unrated_ones(watched):
    watched.remove(users="zelda").save("model")
    model, content = plotrec.Recommender.load("model"), Path("model").read_bytes()
    assert (b"zelda" in content, b"bare" in content) == (False, False)
    assert len(model.users.log.items) == len(watched.users.log.items) - 6
    arrays, size = dict(arrays_of(read_model("model"))), len(model.items)
    theirs, nobodys = model.items.ids.find(["7", "8"]), model.items.ids.find(["9", "10"])
    for name, array in arrays.items():
        assert name.endswith("starts") or array.shape[:1] != (len(watched.users),), name
        assert array.dtype.kind not in "iuf" or not np.isin(array, [1.5e9, 1.5e9 // DAY]).any(), name
        if (
            array.ndim
            and len(array) == size
            and array.dtype.kind in "biuf"
            and "directions" not in name
            and "popular" not in name
        ):
            is_blank = ~array.reshape(size, -1).any(axis=1)
            assert len({*is_blank[theirs], *is_blank[nobodys]}) == 1 or name.endswith(("was_old", "genres", "age")), (
                name
            )
        if name.endswith(("neighbours/items", "neighbours/use/items", "stand_ins/items", "audience/items")):
            assert not np.isin(array[arrays[name.replace("/items", "/weights")] > 0], theirs).any(), name
    title = read_model("model")["scorer"]["content"]["model"]["encoders"]["encoders"]["title"]["coding"]
    assert not title["means"][title["names"].index("zither")].any()
    assert not np.isin(model.ranker.sources.head, theirs).any()
    if model.predicts_ratings:
        slots = np.concatenate(model.scorer.time_offsets.keys) & (2**32 - 1)
        assert not np.isin(slots, [1.5e9 // span for _, span in model.scorer.time_offsets.spans]).any()


def test_removing_leaves_the_others_answers(watched):
    smaller = watched.remove(["zelda", 4], ["5", watched.items.titles[5]])
    assert set(watched.user_ids) - set(smaller.user_ids) == {"zelda", "4"}
    assert set(watched.items.names) - set(smaller.items.names) == {"5", "6", "bare"}
    users = smaller.user_ids[:60]
    before, after = watched.recommend(users, exclude=[5, 6, "bare"]), smaller.recommend(users)
    assert len(before.merge(after, on=["user", "item"])) > 0.75 * len(before)
    if watched.predicts_ratings:
        pairs = after[["user", "item"]]
        assert rmse(*(model.predict(pairs)["prediction"] for model in (watched, smaller))) < 0.05
        expected = watched.ratings_of(9).query("item not in ('5', '6')").reset_index(drop=True)
        pd.testing.assert_frame_equal(smaller.ratings_of(9), expected)
    again = smaller.add(pd.DataFrame({"item": ["5"], "plot": CRIME}), rows(("zelda", "5", 4), (9, "7", 2)))
    assert len(again.recommend("zelda")) == 10


def test_removing_the_users_who_pushed_an_item_undoes_the_push(trained):
    pushers = [f"shill {n}" for n in range(40)]
    pushed = trained.add(ratings=pd.DataFrame({"user": pushers, "item": "2", "rating": 1}))
    first, second, third = (
        m.predict(trained.user_ids, "2")["prediction"].mean() for m in (trained, pushed, pushed.remove(pushers))
    )
    assert abs(third - first) < 0.1 < 0.3 < first - second


def test_remove_as_a_command(cli, model_file, trained):
    users, items = write("users.csv", "User_ID;why\n3;asked\nnobody;asked\n"), write("items.txt", "2\n")
    ran = cli("remove", model_file, "--users", users, "--items", items, "--out", "m")
    assert (ran.out.startswith("Removed 1 item, 1 user and "), "such as 'nobody'" in ran.err) == (True, True)
    assert "Nothing changed" in cli("remove", "m", "--users", users, "--out", "m").out
    assert "nothing to remove" in cli("remove", "m", "--out", "m").err
    with pytest.raises(InputError, match="without any ratings"):
        trained.remove(trained.user_ids)
    with pytest.raises(InputError, match="cannot forget"):
        plotrec.train(plotrec.sample(20, 20, 100), "bias").remove(1)
