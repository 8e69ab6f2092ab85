"""Fits each model on each fold, and scores the `Recommender` that a user would get."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from corpora.dataset import Dataset
from corpora.errors import InputError
from corpora.progress import Progress
from corpora.tables import Source
from plotrec.evaluation.metrics import Thresholds, rating_metrics
from plotrec.evaluation.ranking import list_metrics
from plotrec.evaluation.results import Results
from plotrec.evaluation.splits import Fold, given_fold, make_folds
from plotrec.fitting import check_dataset, fit, unmet_need
from plotrec.models import registry
from plotrec.models.base import Model
from plotrec.runtime import Runtime
from plotrec.text.features import Features

log = logging.getLogger(__name__)

DEFAULT_MODELS = ("bias", "pmf", "lda-pmf", "nmf", "mkcnn-nmf")


def evaluate(
    data: Dataset,
    models: Sequence[str] | None = None,
    *,
    folds: int = 5,
    split: str = "random",
    test: Source | None = None,
    lists: bool = False,
    relevant: float | None = None,
    recommended: float | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Results:
    """Compare `models` on the same folds.

    Args:
        split: `random`, or `new-items`, which holds whole items out.
        test: ratings to test on, in place of folds.
        relevant: the lowest rating that counts as liked. By default 4 of 5 stars, or 8 of 10.
        recommended: the lowest prediction that counts as a recommendation. By default half a step below `relevant`.
        settings: a plain key sets every model that has it; `{"pmf": {"factors": 8}}` sets one.
    """
    check_dataset(data)
    runtime = Runtime.of(seed, device, threads, progress)
    features = Features(data, runtime)
    configs = _runnable(models, settings, data, features)
    lists = lists or any("stars" not in config.requirements() for config in configs.values())
    thresholds = _thresholds(data, relevant, recommended)
    if test is not None and split != "random":
        raise InputError(f"A test file takes the place of a split. Give either it or the {split} split.")
    parts = make_folds(data, split, folds, seed) if test is None else [given_fold(data, test)]

    scores: dict[str, list[dict[str, float]]] = {name: [] for name in configs}
    for step in runtime.steps("Models and folds", len(parts) * len(configs)):
        fold, name = parts[step // len(configs)], list(configs)[step % len(configs)]
        train = data.take(fold.is_training)
        started, shared_before = time.perf_counter(), features.seconds
        recommender = fit(name, configs[name], train, features, runtime, lists)
        seconds = time.perf_counter() - started - (features.seconds - shared_before)
        figures: dict[str, float] = {}
        if recommender.predicts_stars:
            predictions = recommender.stars(fold.test.users, fold.test.items, fold.test.times)
            figures |= rating_metrics(fold.test.values, predictions, thresholds)
        if lists:
            among = np.bincount(fold.test.items, minlength=data.shape[1]) > 0 if split == "new-items" else None
            figures |= list_metrics(recommender, fold.test, thresholds.relevant, among)
        scores[name].append(figures | {"fit_seconds": seconds})
    return Results(
        data.summary(),
        split if test is None else "test",
        seed,
        thresholds,
        {name: config.settings() for name, config in configs.items()},
        [_sizes(data, fold) for fold in parts],
        scores,
        features.seconds,
    )


def _runnable(
    models: Sequence[str] | None, settings: Mapping[str, Any] | None, data: Dataset, features: Features
) -> dict[str, Model]:
    """A model that the data cannot feed is an error if it was asked for, and is left out of the default line-up."""
    names = [models] if isinstance(models, str) else DEFAULT_MODELS if models is None else models
    if not names:
        raise InputError("No model was named. `plotrec models` lists them.")
    configs = registry.configure(names, settings)
    problems = {name: problem for name, c in configs.items() if (problem := unmet_need(name, c, data, features))}
    for name, problem in problems.items():
        if models is not None or len(problems) == len(configs):
            raise InputError(problem)
        log.warning("Leaving out a model: %s", problem)
        del configs[name]
    return configs


def _thresholds(data: Dataset, relevant: float | None, recommended: float | None) -> Thresholds:
    scale = data.scale
    for name, value in (("relevant", relevant), ("recommended", recommended)):
        if value is not None and not scale.low <= value <= scale.high:
            raise InputError(f"{name} is {value:g}, but the ratings run from {scale}. Choose a value in that range.")
    level = scale.relevant if relevant is None else relevant
    return Thresholds(level, scale.midpoint_below(level) if recommended is None else recommended)


def _sizes(data: Dataset, fold: Fold) -> dict[str, int]:
    train, test = data.take(fold.is_training), fold.test
    # The appended zero is what `ABSENT`, as an index, finds.
    return {
        "train": len(train.ratings),
        "test": len(test),
        "test_with_unseen_user": int(np.count_nonzero(np.append(train.user_counts, 0)[test.users] == 0)),
        "test_with_unseen_item": int(np.count_nonzero(np.append(train.item_counts, 0)[test.items] == 0)),
    }
