"""From a data set to a `Recommender`."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from corpora.attributes import CORE_COLUMNS
from corpora.dataset import Dataset
from corpora.errors import InputError, column_option, option
from corpora.progress import Progress
from plotrec import __version__
from plotrec.core.catalogue import Items, Users, are_old
from plotrec.core.history import History
from plotrec.core.runtime import Runtime, one_blas_thread
from plotrec.encoders.features import Features
from plotrec.models import registry
from plotrec.models.base import Model
from plotrec.models.protocols import LearnsLists, ReadsItems
from plotrec.recommender.recommender import Recommender
from plotrec.solvers.biases import fit_biases

log = logging.getLogger(__name__)


def train(
    data: Dataset,
    model: registry.Choice = registry.DEFAULT,
    *,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Recommender:
    """Fit `model` on all of `data`. `settings` changes its defaults, as in `{"factors": 32}`.

    Args:
        model: a name, a subclass of `Model`, or an instance of one.
        progress: is called with a stage's name, the steps done and the steps in all.
    """
    check_dataset(data)
    runtime = Runtime.of(seed, device, threads, progress)
    (config,) = registry.configure_all([model], settings)
    trained = fit(registry.name_of(model), config, data, Features.of(data, runtime), runtime)
    for note in trained.notes:
        log.warning("%s", note)
    return trained


def check_dataset(data: object) -> None:
    if not isinstance(data, Dataset):
        raise InputError(f"Got a {type(data).__name__} as data. Wrap it: plotrec.Dataset(frame) or plotrec.load(path).")


def unmet_need(name: str, model: Model, data: Dataset, features: Features) -> str | None:
    """Why `model` cannot run on this data, if it cannot."""
    checks = {
        "stars": lambda: data.has_ratings,
        "plots": lambda: features.describes(data.item_counts),
        "dates": lambda: data.events.has_dates,
        "titles": lambda: bool(data.items["title"].any()),
        "user attributes": lambda: bool(features.user_levels),
    }
    cures = {
        "stars": f"ratings, but the data has no rating column. Name it with {column_option('rating')} if it has one",
        "plots": (
            "plots, but no rated item has one with usable words. "
            f"Give {option('plots', 'FILE')}, or run `plotrec fetch-plots`"
        ),
        "dates": "times that are dates, but the data has none. Add a timestamp column",
        "titles": f"titles, but the items have none. Give {option('items', 'FILE')} with a title column",
        "user attributes": f"user attributes, but the data has none. Give {option('users', 'FILE')}",
    }
    return next((f"{name} needs {cures[need]}." for need in model.requirements() if not checks[need]()), None)


def fit(
    name: str, model: Model, data: Dataset, features: Features, runtime: Runtime, for_lists: bool = True
) -> Recommender:
    """Without `for_lists`, the model is fit only for predicting ratings, none of which depends on what is left out."""
    if problem := unmet_need(name, model, data, features):
        raise InputError(problem)
    ratings, counts, runtime = data.ratings, data.item_counts, replace(runtime, notes=[])
    history = History.of_events(data.events.by_time() if for_lists else ratings, data.shape[0])
    users = Users(data.user_ids.names, history, data.user_counts)
    with one_blas_thread():
        scorer = model.fit(data, features, runtime)
        biases = fit_biases(ratings.users, ratings.items, ratings.values, data.shape)
        if model.scores_new_items and not scorer.ranks_only:
            biases = biases.with_unrated(np.flatnonzero(counts == 0), scorer.predict, users.counts)
    info = {
        "model": name,
        "settings": model.settings(),
        "seed": runtime.seed,
        "version": __version__,
        "data": data.summary(),
        "notes": list(dict.fromkeys(runtime.notes)),
    }
    now = float(np.nanmax(data.events.times)) if data.events.times is not None and data.events.has_dates else None
    described = data.items if isinstance(scorer, ReadsItems) else data.items[list(CORE_COLUMNS)]
    was_old = are_old(data.items["year"].to_numpy(), counts, now)
    items = Items.of(described, counts, data.item_likes, features.packed_plots, was_old)
    trained = Recommender(info, type(model), scorer, users, items, data.scale, biases, prepared={})
    if not (for_lists and isinstance(model, LearnsLists) and model.watched_items):
        return trained
    from plotrec.ranking.fitting import fit_ranker

    with one_blas_thread():
        return replace(trained, ranker=fit_ranker(model, trained, data, features, runtime), prepared={})
