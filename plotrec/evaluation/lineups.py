"""Which models an evaluation compares."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from msgspec import structs

from corpora.dataset import Dataset
from corpora.errors import InputError
from plotrec.encoders.features import Features
from plotrec.evaluation.ablations import ablations
from plotrec.evaluation.splits import LIST_SPLITS
from plotrec.evaluation.tasks import ModelSpec
from plotrec.models import registry
from plotrec.models.base import Model
from plotrec.models.protocols import LearnsLists
from plotrec.recommender.training import unmet_need

log = logging.getLogger(__name__)

Models = registry.Choice | Sequence[registry.Choice] | Mapping[str, registry.Choice]

_LINE_UPS = {
    "default": lambda: ["bias", "pmf", "lda-pmf", "nmf", "mkcnn-nmf"],
    "lists": lambda: ["popular", "trending", "ease", "mkcnn-nmf"],
    "paper": lambda: ["lda-pmf", "convmf", "lstm-mf", "bayes-dnn", "dbn", "paper-cnn-nmf", "paper-mkcnn-nmf"],
    "all": registry.names,
}


def model_specs(
    models: Models | None,
    ablate: bool,
    settings: Mapping[str, Any] | None,
    data: Dataset,
    features: Features,
    split: str,
) -> list[ModelSpec]:
    """A model that the data cannot feed is an error if it was named, and is left out of a line-up."""
    if models is None:
        models = [] if ablate else ["lists" if split in LIST_SPLITS[1:] or not data.has_ratings else "default"]
    elif isinstance(models, str | type | Model):
        models = [models]
    if isinstance(models, Mapping):
        named, given = list(models.values()), [(str(label), model) for label, model in models.items()]
    else:
        named = list(models)
        given = [("", member) for word in named for member in _members(word)]
    given += [("", registry.DEFAULT)] * ablate
    if not given:
        raise InputError("No model was named. `plotrec models` lists them.")
    configs, specs = registry.configure_all([model for _, model in given], settings), dict[str, ModelSpec]()
    for (label, model), config in zip(given, configs, strict=True):
        name = registry.name_of(model)
        label = label or name + _changed_settings(model)
        if specs.setdefault(label, ModelSpec(label, name, config)).config != config:
            raise InputError(f"Two different models go by {label!r}. Give a dict from labels to models.")
    problems = {label: unmet_need(spec.name, spec.config, data, features) for label, spec in specs.items()}
    for label, problem in problems.items():
        if problem and (label not in registry.names() or label in named or all(problems.values())):
            raise InputError(problem)
        if problem:
            log.warning("Leaving out a model: %s", problem)
    found = [spec for label, spec in specs.items() if not problems[label]]
    return found + (ablations(specs[registry.DEFAULT], data, features, split) if ablate else [])


def _members(word: registry.Choice) -> Sequence[registry.Choice]:
    return _LINE_UPS[word]() if isinstance(word, str) and word in _LINE_UPS else [word]


def _changed_settings(model: registry.Choice) -> str:
    if not isinstance(model, Model):
        return ""
    values = ((field, getattr(model, field.name)) for field in structs.fields(model))
    changed = ", ".join(f"{field.name}={value}" for field, value in values if value != field.default)
    return f"({changed})" if changed else ""


def predicts_ratings(spec: ModelSpec, data: Dataset) -> bool:
    return "stars" in spec.config.requirements() or (data.has_ratings and isinstance(spec.config, LearnsLists))


def with_aim(spec: ModelSpec, **aim: Any) -> ModelSpec:
    """Gives a model the split's `goal` or `days`, if it has such a setting and the user has left it alone."""
    defaults = {field.name: field.default for field in structs.fields(spec.config)}
    left_open = {
        key: value for key, value in aim.items() if key in defaults and getattr(spec.config, key) == defaults[key]
    }
    return replace(spec, config=structs.replace(spec.config, **left_open))
