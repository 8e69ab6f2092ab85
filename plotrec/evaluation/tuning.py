"""Searches a model's settings on a validation slice."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import tomli_w

from corpora.atomic import PathLike, write_text
from corpora.dataset import Dataset
from corpora.errors import InputError, option, worded
from corpora.progress import Progress
from plotrec.core.runtime import Runtime
from plotrec.encoders.features import Features
from plotrec.evaluation.experiment import Execution, run, thresholds_for
from plotrec.evaluation.lineups import predicts_ratings
from plotrec.evaluation.report.tables import LOWER_IS_BETTER
from plotrec.evaluation.splits import LIST_SPLITS, validation_fold
from plotrec.evaluation.tasks import ModelSpec
from plotrec.models import registry
from plotrec.recommender.training import check_dataset

_METRICS = ("rmse", "mae", "auc", "ndcg", "hit_rate")
_SEARCHED_BY_DEFAULT = ("factors", "penalty", "learning_rate", "neighbours")
_RANDOM_TRIALS = 20
_MOST_TRIALS = 10_000
_LOGARITHMIC_RATIO = 20


@dataclass(frozen=True)
class Tuning:
    """What `tune` found."""

    model: str
    metric: str
    searched: list[str]
    trials: pd.DataFrame
    """A row for each trial, best first: the searched settings, the metric and the seconds."""
    best: dict[str, Any]
    """Every setting of the best trial, as `plotrec.train` takes them."""
    fingerprint: str
    """Of the data."""

    def save_config(self, path: PathLike) -> None:
        """TOML that `--config` reads."""
        given = {key: value for key, value in self.best.items() if value is not None}
        write_text(path, tomli_w.dumps({"model": self.model, self.model: given}))

    def to_dict(self) -> dict[str, Any]:
        """What `plotrec tune --json` writes, and `Results.save_report` charts."""
        trials = json.loads(self.trials.to_json(orient="records"))
        return {
            "model": self.model,
            "metric": self.metric,
            "searched": self.searched,
            "trials": trials,
            "best": self.best,
            "fingerprint": self.fingerprint,
        }


def tune(
    data: Dataset,
    model: str = registry.DEFAULT,
    space: Mapping[str, Sequence[Any] | str] | None = None,
    *,
    trials: int | None = None,
    metric: str | None = None,
    split: str = "random",
    holdout: str = "8:1:1",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    jobs: int = 1,
    scheduler: str | None = None,
    resume: bool = False,
    progress: Progress | None = None,
) -> Tuning:
    """Train on the first part of `holdout` and judge on the second. The last is what `evaluate` tests on, given the
    same hold-out and seed, and is never looked at.

    Args:
        space: for each setting, a list of values, or a range "low:high" to draw from. By default, half and twice the
            model's factors, penalty and learning rate.
        trials: draw so many settings at random. Without it, lists make a whole grid.
    """
    check_dataset(data)
    execution = Execution(Runtime.of(seed, device, threads, progress), jobs, scheduler, resume)
    (base,) = registry.configure_all([model], settings)
    has_ratings = predicts_ratings(ModelSpec(model, model, base), data)
    metric = metric or ("rmse" if has_ratings and split not in LIST_SPLITS[1:] else "ndcg")
    if metric not in (_METRICS if has_ratings else _METRICS[3:]):
        raise InputError(
            f"{model} cannot be tuned on {metric!r}. Choose from {', '.join(_METRICS)}; a ranker has the last two."
        )
    space = {key.replace("-", "_"): values for key, values in (space or _usual_space(model, base.settings())).items()}
    configs = (registry.configure(model, **base.settings() | point) for point in _points(space, trials, seed))
    labelled = {", ".join(f"{key}={getattr(config, key)}" for key in space): config for config in configs}
    chosen = [ModelSpec(label, model, config) for label, config in labelled.items()]
    fold = validation_fold(data, split, holdout, seed)
    results = run(
        data,
        chosen,
        [fold],
        split,
        metric in _METRICS[3:],
        thresholds_for(data),
        execution,
        Features.of(data, execution.runtime),
    )
    scores = (
        results.table()
        .reindex(columns=[metric, "fit_seconds"])
        .sort_values(metric, ascending=metric in LOWER_IS_BETTER, kind="stable")
    )
    if scores[metric].isna().all():
        raise InputError(f"The validation ratings leave {metric} undefined. Choose another metric.")
    tried = pd.DataFrame([{key: results.settings[label][key] for key in space} for label in scores.index])
    return Tuning(
        model,
        metric,
        list(space),
        tried.join(scores.reset_index(drop=True)),
        labelled[scores.index[0]].settings(),
        results.data["fingerprint"],
    )


def _usual_space(model: str, settings: dict[str, Any]) -> dict[str, list[Any]]:
    values = {key: settings[key] for key in _SEARCHED_BY_DEFAULT if settings.get(key)}
    if not values:
        example = worded("--search penalty=1,10,100", 'space={"penalty": [1, 10, 100]}')
        raise InputError(f"Say what to search for {model}, as in `{example}`.")
    return {key: [type(value)(value / 2) or value, value, 2 * value] for key, value in values.items()}


def _points(space: Mapping[str, Sequence[Any] | str], trials: int | None, seed: int) -> list[dict[str, Any]]:
    from sklearn.model_selection import ParameterGrid, ParameterSampler

    axes = {key: _axis(key, values) for key, values in space.items()}
    grid = ParameterGrid(axes) if all(isinstance(axis, list) for axis in axes.values()) else None
    count = trials if trials is not None else len(grid) if grid else _RANDOM_TRIALS
    if not 1 <= count <= _MOST_TRIALS:
        raise InputError(f"A search has 1 to {_MOST_TRIALS:,} trials, not {count:,}. Set {option('trials')}.")
    return list(grid if grid and count >= len(grid) else ParameterSampler(axes, count, random_state=seed))


def _axis(key: str, values: Sequence[Any] | str) -> Any:
    """A range is of whole numbers if both ends are, and is drawn on a log scale if it is wide."""
    from scipy import stats

    if not isinstance(values, str) and len(values):
        return list(values)
    if ":" not in values:
        return str(values).split(",")
    try:
        low, high = map(json.loads, str(values).split(":"))
        is_ordered = low < high
    except ValueError, TypeError:
        is_ordered = False
    if not is_ordered:
        raise InputError(f"Cannot read the range {values!r} for {key}. Write it as low:high, as in 0.001:0.1.")
    if isinstance(low, int) and isinstance(high, int):
        return stats.randint(low, high + 1)
    return stats.loguniform(low, high) if 0 < low * _LOGARITHMIC_RATIO <= high else stats.uniform(low, high - low)
