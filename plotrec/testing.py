"""The contract that every model keeps. Subclass `ModelContract` in a pytest module, and name the model."""

import copy
import dataclasses
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pytest

from corpora.dataset import Dataset
from corpora.sample import sample
from plotrec.evaluation.experiment import evaluate
from plotrec.evaluation.splits import Fold, make_folds
from plotrec.fitting import train
from plotrec.recommender import Recommender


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

    def test_beats_the_mean(self, fitted: Recommender, fold: Fold) -> None:
        errors = fitted.stars(fold.test.users, fold.test.items) - fold.test.values
        assert np.sqrt(np.mean(errors**2)) < (0.93 if self.learns else 1.01) * fold.test.values.std()

    def test_scores_and_flags_every_pair(self, fitted: Recommender) -> None:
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
        altered = copy.copy(data)
        values = np.where(fold.is_training, data.ratings.values, np.float32(-40))
        altered.ratings = dataclasses.replace(data.ratings, values=values)
        again = self.fit(altered.take(fold.is_training))
        np.testing.assert_equal(again.scorer.to_arrays(), fitted.scorer.to_arrays())
        assert again.scale == fitted.scale

    def test_the_saved_model_predicts_what_eval_scored(
        self, fitted: Recommender, data: Dataset, fold: Fold, tmp_path: Path
    ) -> None:
        test = data.take(~fold.is_training).to_frame()
        fitted.save(tmp_path / "model")
        loaded = Recommender.load(tmp_path / "model").predict(test["user"], test["item"])
        pd.testing.assert_frame_equal(loaded, fitted.predict(test["user"], test["item"]))
        scored = evaluate(data, [self.model], test=test, settings=self.settings).table()["rmse"].item()
        assert scored == pytest.approx(np.sqrt(np.mean((loaded["prediction"] - test["rating"]) ** 2)), rel=1e-5)

    @pytest.mark.parametrize("ratings", [[-10.0, 0.0, 0.25, 100.0], [3.0]], ids=["wide", "all equal"])
    def test_twenty_ratings_on_any_scale_stay_finite(self, ratings: list[float]) -> None:
        tiny = sample(users=30, items=12, ratings=20)
        tiny.ratings = dataclasses.replace(tiny.ratings, values=np.resize(np.array(ratings, np.float32), 20))
        users, items = np.indices(tiny.shape).reshape(2, -1)
        stars = self.fit(tiny).stars(users, items)
        assert ((min(ratings) <= stars) & (stars <= max(ratings))).all()
