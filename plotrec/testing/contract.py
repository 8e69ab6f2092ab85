"""The contract that every model keeps. Subclass `ModelContract` in a pytest module, and name the model."""

import dataclasses
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pytest

from corpora.dataset import Dataset
from corpora.errors import InputError
from corpora.sample import sample
from plotrec.core.runtime import Runtime
from plotrec.evaluation.experiment import evaluate
from plotrec.evaluation.list_metrics import score_lists
from plotrec.evaluation.splits import Fold, make_folds
from plotrec.evaluation.tasks import ModelSpec, Plan, Runner, Task
from plotrec.models import registry
from plotrec.recommender.recommender import Recommender
from plotrec.recommender.training import train


class ModelContract:
    model: ClassVar[str]
    settings: ClassVar[dict[str, Any]] = {}
    learns: ClassVar[bool] = True
    """Whether the model should beat the mean rating."""

    @classmethod
    def fit(cls, data: Dataset, **options: Any) -> Recommender:
        return train(data, cls.model, settings=cls.settings, **options)

    @pytest.fixture(scope="class")
    @classmethod
    def data(cls) -> Dataset:
        return sample(users=150, items=120, ratings=5000)

    @pytest.fixture(scope="class")
    @classmethod
    def fold(cls, data: Dataset) -> Fold:
        """Random test rows, and all the ratings of one user and of one item."""
        is_training = make_folds(data, "random", 5, 0)[0].is_training
        is_training &= (data.ratings.users != 0) & (data.ratings.items != 0)
        return Fold(is_training, data.ratings.take(~is_training))

    @pytest.fixture(scope="class")
    @classmethod
    def fitted(cls, data: Dataset, fold: Fold) -> Recommender:
        return cls.fit(data.take(fold.is_training))

    def test_learns(self, fitted: Recommender, fold: Fold) -> None:
        if not fitted.predicts_ratings:
            assert _list_means(fitted, fold)["hit_rate"] > 0.55  # chance gives about 0.3
            return
        errors = fitted.estimate(fold.test.users, fold.test.items) - fold.test.values
        assert np.sqrt(np.mean(errors**2)) < (0.93 if self.learns else 1.01) * fold.test.values.std()

    def test_lists_are_full_ordered_and_new_to_the_user(self, fitted: Recommender) -> None:
        rated = set(fitted.ratings_of("2")["item"])
        for n in (10, 1000):
            table = fitted.recommend("2", n)
            assert table["item"].nunique() == len(table) == min(n, 120 - len(rated))
            assert table["score"].is_monotonic_decreasing
            assert rated.isdisjoint(table["item"])
        assert fitted.recommend("nobody", 3)["basis"].tolist() == ["new-user"] * 3

    def test_a_new_user_gets_a_list_or_a_refusal(self, fitted: Recommender) -> None:
        ratings = {"2": 5, "3": 1, "4": 4, "5": 2, "6": 5}
        if fitted.fold_in is None:
            with pytest.raises(InputError, match="cannot take a new user"):
                fitted.recommend(ratings=ratings)
        else:
            assert len(set(fitted.recommend(ratings=ratings)["item"]) - set(ratings)) == 10

    def test_scores_flags_and_explains_every_pair(self, fitted: Recommender) -> None:
        if not fitted.predicts_ratings:
            with pytest.raises(InputError, match="only ranks"):
                fitted.predict("2", "2")
            return
        parts = fitted.explain("2", "3", phrases=False).parts
        assert parts["value"].sum() == pytest.approx(fitted.predict("2", "3")["prediction"].item(), abs=1e-5)
        table = fitted.predict(["2", "2", "1", "nobody", "2", "nobody"], ["2", "1", "2", "2", "nothing", "nothing"])
        assert table["basis"].tolist() == ["known", "new-item", "new-user", "new-user", "unknown", "unknown"]
        assert table["prediction"].between(1, 5).all()
        assert (table["std"] > 0).all()

    def test_scores_all_items_as_it_scores_pairs(self, fitted: Recommender, data: Dataset) -> None:
        users, items = np.array([3, 140, 7]), np.arange(data.shape[1])
        pairs = fitted.scorer.predict(np.repeat(users, len(items)), np.tile(items, len(users)))
        np.testing.assert_allclose(fitted.scorer.score_all(users).ravel(), pairs, atol=1e-4)

    def test_test_ratings_change_nothing_and_a_seed_repeats(
        self, fitted: Recommender, data: Dataset, fold: Fold
    ) -> None:
        """The whole log goes in, with the test ratings turned upside down. It is for `eval` to keep them out."""
        values = np.where(fold.is_training, data.events.values, 6 - data.events.values)
        altered = data.with_events(dataclasses.replace(data.events, ratings=values))
        test, config = (
            altered.events.take(~fold.is_training),
            registry.configure_all([self.model], self.settings)[0],
        )
        plan = Plan(altered, [Fold(fold.is_training, test)], "random", 0, "auto", 4, scores_lists=True)
        again, users = (
            Runner(plan, Runtime()).fitted(Task(ModelSpec(self.model, self.model, config), 0)),
            fitted.user_ids,
        )
        np.testing.assert_equal(again.scorer.to_arrays(), fitted.scorer.to_arrays())
        pd.testing.assert_frame_equal(again.recommend(users), fitted.recommend(users))

    def test_the_saved_model_predicts_what_eval_scored(
        self, fitted: Recommender, data: Dataset, fold: Fold, tmp_path: Path
    ) -> None:
        test = data.take(~fold.is_training).to_frame()
        fitted.save(tmp_path / "model")
        loaded = Recommender.load(tmp_path / "model")
        pd.testing.assert_frame_equal(loaded.recommend(loaded.user_ids), fitted.recommend(fitted.user_ids))
        settings = self.settings | ({"goal": fitted.goal} if fitted.goal else {})
        scored = evaluate(data, [self.model], test=test, settings=settings, lists=True).table().iloc[0]
        assert scored["ndcg"] == pytest.approx(_list_means(loaded, fold)["ndcg"])
        if loaded.predicts_ratings:
            errors = loaded.predict(test["user"], test["item"])["prediction"] - test["rating"]
            assert scored["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-5)

    @pytest.mark.parametrize("ratings", [[-10.0, 0.0, 0.25, 100.0], [3.0]], ids=["wide", "all equal"])
    def test_twenty_ratings_on_any_scale_stay_finite(self, ratings: list[float]) -> None:
        tiny = sample(users=30, items=12, ratings=20)
        tiny = tiny.with_events(dataclasses.replace(tiny.events, ratings=np.resize(np.array(ratings, np.float32), 20)))
        users, items = np.indices(tiny.shape).reshape(2, -1)
        fitted = self.fit(tiny)
        assert np.isfinite(fitted.recommend(fitted.user_ids)["score"]).all()
        if fitted.predicts_ratings:
            found = fitted.estimate(users, items)
            assert ((min(ratings) <= found) & (found <= max(ratings))).all()


def _list_means(model: Recommender, fold: Fold) -> dict[str, float]:
    scores = score_lists(model, fold.test, 4, None)
    assert scores
    return scores.means
