"""Takes users and items out of a model for good."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from corpora.errors import InputError
from corpora.ids import ABSENT, as_id
from plotrec.core.arrays import Mask, Positions
from plotrec.core.catalogue import Items, Users
from plotrec.core.history import History
from plotrec.core.runtime import one_blas_thread
from plotrec.models.predictor import Predictor
from plotrec.models.protocols import Updates
from plotrec.ranking.constraints import listed, named_items
from plotrec.recommender.updating import RATINGS_A_CHANGE, with_logs

log = logging.getLogger(__name__)


def without[M: Predictor](model: M, users: Any, items: Any) -> tuple[M, Mask]:
    """Also says which of the users are kept."""
    if users is None and items is None:
        raise InputError("There is nothing to remove. Give users, items, or both.")
    if not isinstance(model.scorer, Updates):
        raise model.cannot("forget users or items without retraining")
    kept_users, events = ~_named_users(model.users, users), model.users.log
    kept_items = ~named_items(model.items, [] if items is None else items, "items to remove")
    if kept_users.all() and kept_items.all():
        return model, kept_users
    stays = np.repeat(kept_users, events.counts) & kept_items[events.items]
    if np.isnan(events.values[stays]).all():
        raise InputError("That would leave the model without any ratings. Train a new one.")
    if not kept_users.all():
        kept_items &= ~_known_only_through(model.items, events, stays)
        model = _without_histories(model, np.flatnonzero(~kept_users))

    remaining = Users.of(
        model.users.ids.at(np.flatnonzero(kept_users)).tolist(), model.users.log.among(kept_users, kept_items)
    )
    catalogue = model.items if kept_items.all() else model.items.where(kept_items)
    scorer: Any = model.scorer
    with one_blas_thread():
        scorer = scorer.among(kept_users, kept_items, catalogue)
        scorer = scorer if kept_users.all() else scorer.forgetting(remaining.log, catalogue)
    return replace(model, scorer=scorer, users=remaining, items=catalogue, prepared={}), kept_users


def _named_users(users: Users, given: Any) -> Mask:
    names = [] if given is None else [as_id(name) for name in listed(given)]
    places = users.ids.find(names)
    if unknown := [name for name, place in zip(names, places, strict=True) if place == ABSENT]:
        log.warning("The model does not know %d of the users to remove, such as %r.", len(unknown), unknown[0][:80])
    return np.isin(np.arange(len(users)), places)


def _known_only_through(items: Items, events: History, stays: Mask) -> Mask:
    """The items that have no description, and only events that go. Their very ids would tell of those."""
    had, have = (np.bincount(own, minlength=len(items)) > 0 for own in (events.items, events.items[stays]))
    is_telling = had & ~have
    table = items.table(np.flatnonzero(is_telling))
    is_telling[is_telling] = (table.isna() | (table == "")).all(axis="columns")
    return is_telling


def _without_histories[M: Predictor](model: M, users: Positions) -> M:
    """Every rarely rated item is fitted again, and not only theirs, so that nothing marks those out."""
    nothing = History.of(np.zeros(len(users), int), np.zeros(0, int))
    model = with_logs(model, model.users.names, users, nothing, fewest_ratings=RATINGS_A_CHANGE)
    return replace(model, items=replace(model.items, unlearned=np.zeros_like(model.items.unlearned)))
