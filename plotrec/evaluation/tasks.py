"""One fit of one model on one fold: the unit of work that is run here or on a cluster, and kept."""

import copy
import time
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from corpora.dataset import Dataset
from corpora.errors import PlotrecError
from corpora.ids import ABSENT
from plotrec.core.arrays import Floats
from plotrec.core.catalogue import Users
from plotrec.core.history import History
from plotrec.core.runtime import Runtime
from plotrec.encoders.features import Features
from plotrec.evaluation.list_metrics import ListScores, score_among_negatives, score_lists
from plotrec.evaluation.splits import ITEM_SPLITS, Fold
from plotrec.models.base import Model
from plotrec.recommender.recommender import Recommender
from plotrec.recommender.training import fit


@dataclass(frozen=True)
class ModelSpec:
    """A model under the label that the results give it."""

    label: str
    name: str
    config: Model
    shuffles_plots: bool = False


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

    def _inputs(self, spec: ModelSpec) -> tuple[Dataset, Features]:
        data = self._shuffled if spec.shuffles_plots else self.plan.data
        return data, self.features.setdefault(spec.shuffles_plots, Features.of(data, self.runtime))

    def fitted(self, task: Task, runtime: Runtime | None = None) -> Recommender:
        """The one place where a fold's test events are kept from a model."""
        spec, (data, features) = task.spec, self._inputs(task.spec)
        train = data.take(self.plan.folds[task.fold].is_training)
        return fit(spec.name, spec.config, train, features, runtime or self.runtime, self.plan.scores_lists)

    def _run(self, task: Task) -> Outcome:
        plan, fold, runtime = self.plan, self.plan.folds[task.fold], replace(self.runtime, curves={})
        data, features = self._inputs(task.spec)
        started, shared_before = time.perf_counter(), features.seconds
        model = self.fitted(task, runtime)
        shared = features.seconds - shared_before
        seconds, weights, test = time.perf_counter() - started - shared, model.kernel_weights, fold.test

        if fold.given is not None and len(fold.given):
            model = model.with_users(
                Users.of(data.user_ids.names, History.of_events(fold.given.by_time(), data.shape[0]))
            )
        lists = None
        if fold.negatives is not None:
            lists = score_among_negatives(model, test, fold.negatives)
        elif plan.scores_lists:
            held_out = np.bincount(test.items[test.items != ABSENT], minlength=data.shape[1]) > 0
            lists = score_lists(
                model,
                test,
                -np.inf if plan.split == "next-item" else plan.relevant,
                held_out if plan.split in ITEM_SPLITS else None,
            )
        predictions = model.estimate(test.users, test.items, test.times) if model.predicts_ratings else None
        if predictions is not None and not np.isfinite(predictions).all():
            raise PlotrecError("Its predictions are not finite. Lower its learning rate, or raise its penalty.")
        curves = {name: np.array(curve) for name, curve in runtime.curves.items() if curve}
        kernels = list(weights), np.array([*weights.values()]), model.kernel_gains["alone"].to_numpy(float)
        return Outcome(predictions, lists, seconds, shared, *kernels, curves, model.notes)
