"""Checks that are used twice: on the real code, and in `test_checks.py` on code with the fault put in."""

from itertools import product

import numpy as np
import pytest


def check_non_negative(model):
    factors = model.scorer.rated.factors if hasattr(model.scorer, "rated") else model.scorer
    for side in (factors.users.factors, factors.items.factors):
        assert side.min() >= 0
        assert side.std() > 0.01


def check_parts_add_up(model, user, item):
    """The default's factors and each neighbour's share are worked out apart, so no part takes up the others' errors."""
    parts = model.explain(user, item, phrases=False).parts
    assert parts["value"].sum() == pytest.approx(model.predict(user, item)["prediction"].item(), abs=1e-4)


def check_effects_follow_the_ratings(model):
    """When one rating goes from 1 to 5, its effect moves as the prediction does, apart from the user's generosity.

    An effect is an estimate, which is too large for some items and too small for others. So several are tried.
    """
    others, moves = {"2": 3, "3": 4, "4": 2}, []
    for item, changed in product(("5", "6", "7", "12"), (str(n) for n in range(13, 40) if n % 10 != 1)):
        ends = []
        for rating in (1, 5):
            ratings = others | {changed: rating}
            effect = model.explain(item=item, ratings=ratings, phrases=False).ratings.set_index("item")["effect"]
            scores = model.recommend(ratings=ratings, n=999, by="rating").set_index("item")["score"]
            ends.append((effect[changed], scores[item] - scores.mean()))
        moves.append(np.subtract(ends[1], ends[0]))
    claimed, real = np.transpose(moves)
    assert np.polyfit(claimed, real, 1)[0] == pytest.approx(1, abs=0.25)
    assert np.corrcoef(claimed, real)[0, 1] > 0.9
