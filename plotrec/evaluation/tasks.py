"""One fit of one model on one fold: the unit of work that is run here or on a cluster, and kept."""

import copy
import time
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corpora.attributes import VECTOR
from corpora.dataset import Dataset
from corpora.errors import PlotrecError
from plotrec.core.arrays import Floats, Mask
from plotrec.core.catalogue import Users
from plotrec.core.history import History
from plotrec.core.runtime import Runtime
from plotrec.encoders.features import Features
from plotrec.evaluation.list_metrics import ListScores, score_among_negatives, score_lists
from plotrec.evaluation.splits import ITEM_SPLITS, Fold
from plotrec.evaluation.warm_up import warm_up
from plotrec.models.base import Model
from plotrec.models.protocols import Updates
from plotrec.recommender.recommender import Recommender
from plotrec.recommender.training import fit


@dataclass(frozen=True)
class ModelSpec:
    """A model under the label that the results give it."""

    label: str
    name: str
    config: Model
    shuffles_plots: bool = False
    change: str = ""
    """For an ablation: how it differs from the default model."""


@dataclass(frozen=True)
class Task:
    spec: ModelSpec
    fold: int


@dataclass(frozen=True)
class Outcome:
    predictions: Floats | None
    lists: ListScores | None
    fit_seconds: float
    text_seconds: float
    """Spent on features that later fits in the same process share."""
    kernel_names: list[str]
    kernel_weights: NDArray[np.float64]
    kernel_gains: NDArray[np.float64]
    """What each explains alone."""
    curves: dict[str, NDArray[np.float64]]
    notes: list[str]


@dataclass(frozen=True)
class Plan:
    """All that a worker needs, besides its tasks."""

    data: Dataset
    folds: list[Fold]
    split: str
    seed: int
    device: str
    relevant: float
    scores_lists: bool


@dataclass
class Runner:
    """Runs the tasks of a plan one after another, sharing text features among them."""

    plan: Plan
    runtime: Runtime
    features: dict[bool, Features] = field(default_factory=dict)
    _last_fold: int | None = None

    @cached_property
    def _shuffled(self) -> Dataset:
        data = copy.copy(self.plan.data)
        plots = data.items["plot"].to_numpy(copy=True)
        plots[data.has_plot] = self.runtime.rng().permutation(plots[data.has_plot])
        data.items = data.items.assign(plot=plots)
        return data

    def attempt(self, task: Task) -> Outcome | Exception:
        """A model that fails must not take the others with it."""
        try:
            return self._run(task)
        except PlotrecError as error:
            return error
        except Exception as error:
            failure = PlotrecError(f"{type(error).__name__}: {error}")
            failure.__cause__ = error
            return failure

    def _inputs(self, task: Task) -> tuple[Dataset, Features]:
        """The one place where a fold's test events are kept from a model."""
        shuffles, fold = task.spec.shuffles_plots, self.plan.folds[task.fold]
        train = self._data(task.spec).take(fold.is_training)
        if self.plan.split == "added-items":
            train.items = without_details(train.items, fold.tested_items(len(train.items)))
            if task.fold != self._last_fold:
                self.features.clear()
        self._last_fold = task.fold
        return train, self.features.setdefault(shuffles, Features.of(train, self.runtime))

    def fitted(self, task: Task) -> Recommender:
        spec = task.spec
        return fit(spec.name, spec.config, *self._inputs(task), self.runtime, self.plan.scores_lists)

    def _data(self, spec: ModelSpec) -> Dataset:
        return self._shuffled if spec.shuffles_plots else self.plan.data

    def _with_held_out(self, model: Recommender, task: Task) -> Recommender:
        """What the split tells a model after training."""
        data, fold = self._data(task.spec), self.plan.folds[task.fold]
        if (given := fold.given) is not None and len(given):
            return model.with_users(Users.of(data.user_ids.names, History.of_events(given.by_time(), data.shape[0])))
        if self.plan.split != "added-items":
            return model
        if isinstance(model.scorer, Updates):
            return model.add(**as_additions(data.items[fold.tested_items(len(data.items))]))
        note = f"{task.spec.label} cannot take items after training, so it knows nothing of the held-out ones."
        return replace(model, info=model.info | {"notes": model.notes + [note] * ("plots" in task.spec.config.needs)})

    def _run(self, task: Task) -> Outcome:
        plan, fold, runtime = self.plan, self.plan.folds[task.fold], replace(self.runtime, curves={})
        spec, (train, features) = task.spec, self._inputs(task)
        warm_up(spec.config, train.has_ratings, plan.scores_lists, runtime)
        started, shared_before = time.perf_counter(), features.seconds
        model = fit(spec.name, spec.config, train, features, runtime, plan.scores_lists)
        shared = features.seconds - shared_before
        seconds, weights, test = time.perf_counter() - started - shared, model.kernel_weights, fold.test

        model = self._with_held_out(model, task)
        lists = None
        if fold.negatives is not None:
            lists = score_among_negatives(model, test, fold.negatives)
        elif plan.scores_lists:
            among = fold.tested_items(len(model.items)) if plan.split in ITEM_SPLITS else None
            lists = score_lists(model, test, -np.inf if plan.split == "next-item" else plan.relevant, among)
        predictions = model.estimate(test.users, test.items, test.times) if model.predicts_ratings else None
        if predictions is not None and not np.isfinite(predictions).all():
            raise PlotrecError("Its predictions are not finite. Lower its learning rate, or raise its penalty.")
        curves = {name: np.array(curve) for name, curve in runtime.curves.items() if curve}
        kernels = list(weights), np.array([*weights.values()]), model.kernel_gains["alone"].to_numpy(float)
        return Outcome(predictions, lists, seconds, shared, *kernels, curves, model.notes)


def without_details(items: pd.DataFrame, is_hidden: Mask) -> pd.DataFrame:
    """The items keep their places, and nothing else of them is left to learn from."""
    blanks = dict.fromkeys(items.select_dtypes(exclude="number"), "")
    return items[~is_hidden].reindex(items.index).fillna(blanks).astype(items.dtypes)


def as_additions(items: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The tables that `add` takes."""
    vectors = items.filter(like=VECTOR)
    tables = {
        "items": items.drop(columns=vectors.columns),
        "item_vectors": vectors.dropna().set_axis(range(vectors.shape[1]), axis="columns"),
    }
    return {name: table.rename_axis("item").reset_index() for name, table in tables.items() if table.size}
