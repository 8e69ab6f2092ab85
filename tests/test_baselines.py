"""What the baselines choose for themselves."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plotrec
from corpora.events import Events
from plotrec.models.baselines.popularity import _gain
from tests.test_lists import DAY


def test_user_mean_is_each_users_plain_mean(data):
    means = data.to_frame().groupby("user", observed=True)["rating"].mean()
    found = plotrec.train(data, "user-mean").predict(means.index.astype(str), "3")["prediction"]
    np.testing.assert_allclose(found, means, atol=1e-5)


def test_every_event_counts_when_every_event_is_a_target():
    log = pd.DataFrame(
        [(user, "hated", 1) for user in range(9)] + [(9, "loved", 5)], columns=["user", "item", "rating"]
    )
    for goal, first in (("next", "hated"), ("any", "loved")):
        model = plotrec.train(plotrec.Dataset(log), "popular", settings={"goal": goal})
        assert model.recommend("nobody")["item"][0] == first


def test_ease_learns_from_every_event_and_forgets_when_order_tells():
    """Each user goes round a ring of items, and hates most of them."""
    rng, steps = np.random.default_rng(0), np.tile(np.arange(30), 300)
    items = (np.repeat(rng.integers(100, size=300), 30) + steps) % 100
    log = pd.DataFrame({"user": np.repeat(np.arange(300), 30), "item": items, "timestamp": steps})
    data = plotrec.Dataset(log.assign(rating=rng.choice([1, 1, 1, 5], len(log))))
    models = {"chosen": "ease", "likes": plotrec.configure("ease", learns_from="likes", decay=1)}
    scores = plotrec.evaluate(data, models, split="next-item").table()["ndcg"]
    assert scores["chosen"] > max(0.9, 2 * scores["likes"])


@pytest.mark.parametrize(("lifetime", "is_fresh_first"), [(5, True), (10_000, False)])
def test_trending_learns_how_far_back_to_look(lifetime, is_fresh_first):
    """Item n comes out on day n and soon fades; or else the first items are always the likeliest."""
    rng = np.random.default_rng(0)
    days = rng.integers(400, size=6000)
    items = days - rng.integers(lifetime, size=6000) if is_fresh_first else rng.geometric(0.02, 6000)
    log = pd.DataFrame({"user": rng.integers(300, size=6000), "item": items, "timestamp": 1.6e9 + days * DAY})
    lists = {
        window: plotrec.train(plotrec.Dataset(log), "trending", settings={"days": 5, "window": window})
        .recommend("nobody")["item"]
        .astype(int)
        for window in (None, 3, 365)
    }
    right, wrong = (3, 365) if is_fresh_first else (365, 3)
    assert abs(lists[None].mean() - lists[right].mean()) < abs(lists[None].mean() - lists[wrong].mean())


@given(st.integers(0, 99))
def test_the_gain_of_a_common_list_agrees_with_lists_made_one_by_one(seed):
    rng = np.random.default_rng(seed)
    scores, cells, expected = rng.random(30).astype(np.float32), rng.integers(4, size=(6, 30)), 0.0
    for row in cells:
        ranked, discounts = row[np.argsort(-scores)], 1 / np.log2(np.arange(10) + 2)
        hits = (ranked[ranked != 0] == 1)[:10]
        expected += hits @ discounts[: len(hits)] / discounts[: max(1, (row == 1).sum())].sum()
    seen, wanted = (Events(*np.nonzero(cells == kind)) for kind in (0, 1))
    assert _gain(scores, seen, wanted) == pytest.approx(expected)
