"""Which models an evaluation compares."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from msgspec import structs

from corpora.attributes import CORE_COLUMNS
from corpora.dataset import Dataset
from corpora.errors import InputError, option
from plotrec.encoders.features import Features
from plotrec.encoders.sentences import encoder_for
from plotrec.evaluation.tasks import ModelSpec
from plotrec.models import registry
from plotrec.models.default.model import ABLATIONS
from plotrec.models.protocols import LearnsLists
from plotrec.recommender.training import unmet_need

log = logging.getLogger(__name__)

_LINE_UPS = {
    "default": lambda: ["bias", "pmf", "lda-pmf", "nmf", "mkcnn-nmf"],
    "lists": lambda: ["popular", "trending", "ease", "mkcnn-nmf"],
    "paper": lambda: ["lda-pmf", "convmf", "lstm-mf", "bayes-dnn", "dbn", "paper-cnn-nmf", "paper-mkcnn-nmf"],
    "all": registry.names,
}


def model_specs(
    models: Sequence[str] | None,
    ablate: bool,
    settings: Mapping[str, Any] | None,
    data: Dataset,
    features: Features,
    for_lists: bool = False,
) -> list[ModelSpec]:
    """A model that the data cannot feed is an error if it was named, and is left out of a line-up."""
    named = (
        [models]
        if isinstance(models, str)
        else list(models)
        if models is not None
        else []
        if ablate
        else ["lists" if for_lists or not data.has_ratings else "default"]
    )
    names = [name for word in named for name in (_LINE_UPS[word]() if word in _LINE_UPS else [word])]
    names += [registry.DEFAULT] * ablate
    if not names:
        raise InputError("No model was named. `plotrec models` lists them.")
    configs = registry.configure(list(dict.fromkeys(names)), settings)
    problems = {name: problem for name, c in configs.items() if (problem := unmet_need(name, c, data, features))}
    for name, problem in problems.items():
        if name in named or len(problems) == len(configs):
            raise InputError(problem)
        log.warning("Leaving out a model: %s", problem)
    found = [ModelSpec(name, name, config) for name, config in configs.items() if name not in problems]
    return found + (_ablations(configs[registry.DEFAULT].settings(), data, features) if ablate else [])


def predicts_ratings(spec: ModelSpec, data: Dataset) -> bool:
    return "stars" in spec.config.requirements() or (data.has_ratings and isinstance(spec.config, LearnsLists))


def with_goal(spec: ModelSpec, goal: str) -> ModelSpec:
    """Unless the user has set one."""
    is_open = isinstance(spec.config, LearnsLists) and spec.config.goal is None
    return replace(spec, config=structs.replace(spec.config, goal=goal)) if is_open else spec


def with_days(spec: ModelSpec, days: float) -> ModelSpec:
    is_open = isinstance(spec.config, LearnsLists) and spec.config.days == type(spec.config)().days
    return replace(spec, config=structs.replace(spec.config, days=days)) if is_open else spec


def _ablations(settings: dict[str, Any], data: Dataset, features: Features) -> list[ModelSpec]:
    """Only those that take away something that this data feeds."""
    has_plots, has_text = features.describes(data.item_counts), any(features.texts())
    has_columns = len(data.items.columns) > len(CORE_COLUMNS)
    if not (has_text or has_columns):
        raise InputError(f"The ablations are about plots, and the data has none. Give {option('plots', 'FILE')}.")
    applies = {
        "no plots": has_text,
        "no sentence encoder": has_text
        and encoder_for(settings["encoder"], features, data.item_counts > 0) is not None,
        "no other columns": has_columns,
        "no content neighbours": True,
    }
    name = registry.DEFAULT
    changed = [
        ModelSpec(label, name, registry.configure([name], settings | change)[name])
        for label, change in ABLATIONS.items()
        if applies.get(label, has_plots)
    ]
    shuffled = [ModelSpec("shuffled plots", name, registry.configure([name], settings)[name], True)] * has_plots
    return [changed[0], *shuffled, *changed[1:]]
