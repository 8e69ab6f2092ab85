"""From a data set to a `Recommender`."""

import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpora.attributes import CORE_COLUMNS
from corpora.dataset import Dataset
from corpora.errors import InputError, column_option, needing, option, worded
from corpora.progress import Progress
from corpora.shares import Workers
from plotrec import __version__
from plotrec.core.catalogue import Items, Users, are_old
from plotrec.core.history import History
from plotrec.core.log import Log
from plotrec.core.runtime import Runtime, one_blas_thread
from plotrec.encoders.features import Features
from plotrec.models import registry
from plotrec.models.base import Model
from plotrec.models.protocols import FitsInShares, LearnsLists, ReadsItems, Unfinished
from plotrec.recommender.recommender import Recommender
from plotrec.solvers.biases import Biases, fit_biases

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


def connect(scheduler: str) -> AbstractContextManager[Workers]:
    """The workers of a Dask cluster, for `load` or `Dataset` to keep the events on. Train inside the `with` block.

    Args:
        scheduler: its address, such as `tcp://10.0.0.1:8786`.
    """
    with needing("cluster"):
        from plotrec.core.cluster import workers_at
    return workers_at(scheduler)


def check_dataset(data: object) -> None:
    if not isinstance(data, Dataset):
        raise InputError(f"Got a {type(data).__name__} as data. Wrap it: plotrec.Dataset(frame) or plotrec.load(path).")


def unfit_for_shares(name: str, model: Model) -> str | None:
    cure = f"Leave {worded('--scheduler', 'workers=')} out."
    problem = f"{name} cannot be trained on a cluster, as mkcnn-nmf and nmf can. {cure}"
    return None if isinstance(model, FitsInShares) else problem


def unmet_need(name: str, model: Model, data: Dataset, features: Features) -> str | None:
    """Why `model` cannot run on this data, if it cannot."""
    if not data.shares.is_whole and (problem := unfit_for_shares(name, model)):
        return problem
    checks = {
        "stars": lambda: data.has_ratings,
        "plots": lambda: features.describes(data.item_counts),
        "dates": lambda: data.has_dates,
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
    counts, summary, runtime = data.item_counts, data.summary(), replace(runtime, notes=[])
    import scipy.sparse  # noqa: F401  (two threads must not race to import it)

    shares, read = (data.shares, History.in_order) if for_lists else (data.rating_shares, History.of_events)

    def plain_work() -> tuple[Biases, Log, NDArray[np.uint8]]:
        """It fills the time in which a fit has work for only one core."""
        biases = fit_biases(data.rating_shares, data.shape) if data.has_ratings else Biases.of_clicks(data.shape)
        return biases, Log(shares.map(read, data.shape[0])), features.packed_plots

    with one_blas_thread():
        beside = runtime.beside(plain_work)
        if isinstance(model, FitsInShares) and not data.shares.is_whole:
            fitted = model.fit_in_shares(data, features, runtime)
        else:
            fitted = Unfinished(whole := model.fit(data, features, runtime), lambda: whole)
        scorer, (biases, events, plots) = fitted.scorer, beside.result()
        if model.scores_new_items and not scorer.ranks_only:
            biases = biases.with_unrated(np.flatnonzero(counts == 0), scorer.predict, data.user_counts)
    info = {
        "model": name,
        "settings": model.settings(),
        "seed": runtime.seed,
        "version": __version__,
        "data": summary,
        "notes": list(dict.fromkeys(runtime.notes)),
    }
    described = data.items if isinstance(scorer, ReadsItems) else data.items[list(CORE_COLUMNS)]
    now = data.time_span[1] if data.time_span and data.has_dates else None
    was_old = are_old(data.items["year"].to_numpy(), counts, now)
    items = Items.of(described, counts, data.item_likes, plots, was_old)
    users = Users(data.user_ids.names, History.of(np.zeros(data.shape[0], int), np.zeros(0, int)), data.user_counts)
    trained, ranker = Recommender(info, type(model), scorer, users, items, data.scale, biases, prepared={}), None
    if for_lists and isinstance(model, LearnsLists) and model.watched_items:
        from plotrec.ranking.fitting import fit_ranker

        with one_blas_thread():
            ranker = fit_ranker(model, trained, events, data, features, runtime)
    # Only now does anything of each event leave the shares.
    return replace(
        trained, scorer=fitted.finished(), users=replace(users, log=events.whole()), ranker=ranker, prepared={}
    )
