"""Fits each model on each fold, and scores the `Recommender` that a user would get."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from corpora.atomic import PathLike, check_writable
from corpora.dataset import Dataset
from corpora.errors import InputError, needing
from corpora.progress import Progress
from corpora.tables import Source
from plotrec.core.runtime import Runtime
from plotrec.encoders.features import Features
from plotrec.encoders.sentences import WITHOUT_ENCODER
from plotrec.evaluation import splits
from plotrec.evaluation.checkpoints import Checkpoints, versions
from plotrec.evaluation.lineups import Models, model_specs, predicts_ratings, with_aim
from plotrec.evaluation.metrics import Thresholds
from plotrec.evaluation.predictions import Predictions
from plotrec.evaluation.results import Results
from plotrec.evaluation.tally import FoldFacts, Tally
from plotrec.evaluation.tasks import ModelSpec, Outcome, Plan, Runner, Task
from plotrec.models import registry
from plotrec.recommender.training import check_dataset

log = logging.getLogger(__name__)

_STAGE = "Fits"


@dataclass(frozen=True)
class Execution:
    """Where fits run, and whether they are kept."""

    runtime: Runtime
    jobs: int = 1
    scheduler: str | None = None
    resume: bool = False

    def __post_init__(self) -> None:
        if self.jobs < 1 or (self.scheduler and self.jobs > 1):
            raise InputError("Give either a scheduler, or a number of jobs from 1 up.")


def evaluate(
    data: Dataset,
    models: Models | None = None,
    *,
    folds: int = 5,
    split: str = "random",
    holdout: str | None = None,
    days: float = 60,
    test: Source | None = None,
    lists: bool = False,
    ablate: bool = False,
    relevant: float | None = None,
    recommended: float | None = None,
    settings: Mapping[str, Any] | None = None,
    write_folds: PathLike | None = None,
    predictions: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    jobs: int = 1,
    scheduler: str | None = None,
    resume: bool = False,
    progress: Progress | None = None,
) -> Results:
    """Compare `models` on the same folds.

    Args:
        models: names, subclasses of `Model`, or instances of those; or a dict from labels to any of these. `default`,
            `lists`, `paper` and `all` stand for line-ups.
        split: `random`, `new-items`, `added-items`, `new-series`, `new-users`, `time`, `leave-one-out`, `next-item` or
            `future`. Unless `settings` gives a `goal` for lists, the split sets it.
        days: how long the `future` is.
        holdout: one split, such as "80/20" or "8:1:1", in place of folds.
        test: ratings to test on, in place of folds.
        lists: also score top-10 lists. This is on if a model only ranks.
        ablate: add the default model with each of its parts changed in turn.
        relevant: the lowest rating that counts as liked. By default 4 of 5 stars, or 8 of 10.
        recommended: the lowest prediction that counts as a recommendation. By default half a step below `relevant`.
        settings: a plain key sets every model that has it; `{"pmf": {"factors": 8}}` sets one.
        write_folds: a folder to write the folds to, for other tools.
        predictions: a CSV file to write every test row to: model, fold, user, item, rating, prediction and basis.
        jobs, scheduler: run fits on so many local processes, or on the Dask cluster at that address.
        resume: keep each finished fit, and reuse those that an earlier run kept.
    """
    check_dataset(data)
    execution = Execution(Runtime.of(seed, device, threads, progress), jobs, scheduler, resume)
    features, thresholds = Features.of(data, execution.runtime), thresholds_for(data, relevant, recommended)
    if test is not None and (split != "random" or holdout or write_folds):
        raise InputError("A test file takes the place of folds, so it goes with no split or hold-out.")
    chosen = model_specs(models, ablate, settings, data, features, split)
    if predictions:
        check_writable(predictions)
    fold, ids = (None, None) if test is None else splits.given_fold(data, test)
    parts = [fold] if fold else splits.make_folds(data, split, folds, seed, holdout, days)
    if split == "future":
        chosen = [with_aim(spec, days=days) for spec in chosen]
    if write_folds:
        splits.write_folds(data, parts, write_folds)
    rows = Predictions(predictions, ids) if predictions else None
    return run(data, chosen, parts, "test" if fold else split, lists, thresholds, execution, features, rows)


def thresholds_for(data: Dataset, relevant: float | None = None, recommended: float | None = None) -> Thresholds:
    scale = data.scale
    for name, value in (("relevant", relevant), ("recommended", recommended)):
        if value is not None and not scale.low <= value <= scale.high:
            raise InputError(f"{name} is {value:g}, but the ratings run from {scale}. Choose a value in that range.")
    level = scale.relevant if relevant is None else relevant
    return Thresholds(level, scale.midpoint_below(level) if recommended is None else recommended)


def run(
    data: Dataset,
    chosen: list[ModelSpec],
    folds: list[splits.Fold],
    split: str,
    lists: bool,
    thresholds: Thresholds,
    execution: Execution,
    features: Features,
    rows: Predictions | None = None,
) -> Results:
    runtime, scale = execution.runtime, data.scale
    lists = lists or split in splits.LIST_SPLITS or not all(predicts_ratings(spec, data) for spec in chosen)
    aim = splits.goal_for(split, data, folds[0])
    chosen = [with_aim(spec, goal=aim) for spec in chosen] if lists else chosen
    plan = Plan(data, folds, split, runtime.seed, runtime.device, thresholds.relevant, lists)
    facts = [FoldFacts.of(plan, fold) for fold in folds]
    tasks = [Task(spec, number) for number in range(len(folds)) for spec in chosen]
    tallies, failures, reused = {spec.label: Tally() for spec in chosen}, dict[str, Exception](), 0
    runtime.progress(_STAGE, 0, len(tasks))
    for done, (task, outcome, is_reused) in enumerate(_outcomes(plan, tasks, execution, features), 1):
        if isinstance(outcome, Exception):
            failures.setdefault(task.spec.label, outcome)
        else:
            tallies[task.spec.label].add(plan, task.fold, facts[task.fold], outcome, thresholds, scale)
            if rows:
                rows.found[task.spec.label, task.fold] = outcome.predictions
        reused += is_reused
        runtime.progress(_STAGE, done, len(tasks))
    if len(failures) == len(chosen):
        raise next(iter(failures.values()))
    for label, error in failures.items():
        log.warning("%s failed, and is left out. %s", label, error)
        del tallies[label]
    settings = {spec.label: spec.config.settings() for spec in chosen}
    if rows:
        rows.write(list(tallies), data, folds, facts)
    variants = {spec.label: spec.change for spec in chosen if spec.change and spec.label in tallies}
    sizes = [fact.sizes for fact in facts]
    return Results(
        data.summary(),
        split,
        runtime.seed,
        thresholds,
        settings,
        sizes,
        tallies,
        failures,
        reused,
        versions(),
        variants,
    )


def _outcomes(
    plan: Plan, tasks: list[Task], execution: Execution, features: Features
) -> Iterator[tuple[Task, Outcome | Exception, bool]]:
    checkpoints, pending = Checkpoints(plan) if execution.resume else None, []
    for task in tasks:
        if kept := checkpoints and checkpoints.find(task):
            yield task, kept, True
        else:
            pending.append(task)
    runtime, runner = execution.runtime, Runner(plan, execution.runtime, {False: features})
    # A notebook's or a script's own class cannot be sent to another process.
    sent = [task for task in pending if registry.is_installed(type(task.spec.config))]
    jobs = min(execution.jobs, runtime.threads, len(sent))
    sent = sent if execution.scheduler or jobs > 1 else []
    fresh: Iterator[tuple[Task, Outcome | Exception]] = ((t, runner.attempt(t)) for t in pending if t not in sent)
    if sent:
        with needing("cluster"):
            from plotrec.evaluation.cluster import run_on_workers
        fresh = chain(run_on_workers(plan, sent, execution.scheduler, jobs, runtime.threads), fresh)
    for task, outcome in fresh:
        # A fit that went without its encoder must not stand in for one that could have it.
        if checkpoints and isinstance(outcome, Outcome) and not any(WITHOUT_ENCODER in n for n in outcome.notes):
            checkpoints.keep(task, outcome)
        yield task, outcome, False
