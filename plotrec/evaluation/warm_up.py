"""Keeps the process's start-up out of a model's seconds, so that they do not depend on which model came first."""

from contextlib import suppress
from dataclasses import replace

from corpora.progress import silent
from corpora.sample import sample
from plotrec.core.runtime import Runtime
from plotrec.encoders.features import Features
from plotrec.models import registry
from plotrec.models.base import Model
from plotrec.recommender.training import fit

_BRIEF = {"epochs": 1, "rounds": 2, "sweeps": 8, "cnn_epochs": 1, "word_dimensions": 8, "encoder": "none"}
_warm = set[tuple[type[Model], bool, bool]]()


def warm_up(config: Model, has_ratings: bool, for_lists: bool, runtime: Runtime) -> None:
    """A brief fit on generated data imports the libraries and loads the compiled loops. A model that is being written
    in a notebook is spared it."""
    if (key := (kind := type(config), has_ratings, for_lists)) in _warm or not registry.is_installed(kind):
        return
    _warm.add(key)
    data, runtime = sample(60, 40, 900), replace(runtime, progress=silent, curves={})
    data = data if has_ratings else data.with_events(replace(data.events, ratings=None))
    with suppress(Exception):  # if it matters, the real fit says so
        brief = registry.configure(kind, **{key: _BRIEF.get(key, value) for key, value in config.settings().items()})
        fit("", brief, data, Features.of(data, runtime), runtime, for_lists)
