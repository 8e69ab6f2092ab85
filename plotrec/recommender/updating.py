"""Folds new items and ratings into a model for good."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from corpora import schemas
from corpora.errors import InputError
from corpora.ids import ABSENT, Ids
from plotrec.core.arrays import replacing
from plotrec.core.catalogue import Users
from plotrec.core.history import History
from plotrec.models.protocols import Updates
from plotrec.recommender.new_items import with_items
from plotrec.recommender.visitors import M, check_scale

if TYPE_CHECKING:
    from corpora.tables import Source

log = logging.getLogger(__name__)


def add(model: M, items: "Source | None", ratings: "Source | None", columns: Mapping[str, str] | None) -> M:
    from corpora.dataset import catalogue_table
    from corpora.tables import read_table

    if items is None and ratings is None:
        raise InputError("There is nothing to add. Give items, ratings, or both.")
    if not isinstance(model.scorer, Updates):
        raise model.cannot("take new items or ratings without retraining")
    details = (
        pd.DataFrame()
        if items is None
        else read_table(items, schemas.ITEMS.naming(columns)).astype({"item": object}).set_index("item")
    )
    events = None if ratings is None else read_table(ratings, schemas.RATINGS.naming(columns))
    if events is not None and "rating" not in events:
        raise InputError("The ratings to add have no rating column. Call it `rating`, or name it with --rating-column.")
    named = Ids.union(details.index, [] if events is None else events["item"].cat.categories).names
    new = [name for name, place in zip(named, model.items.ids.find(named), strict=True) if place == ABSENT]
    if known := len(details) - len(details.index.intersection(new)):
        log.warning("%d of the items are in the model already, and stay as they were.", known)
    if new:
        model, known_words = with_items(model, catalogue_table(details.reindex(new), pd.DataFrame()))
        if unread := np.count_nonzero(known_words == 0):
            log.warning("%d of the %d new items have no plot with words that the model knows.", unread, len(new))
    return model if events is None or events.empty else _with_events(model, events)


def _with_events(model: M, table: pd.DataFrame) -> M:
    """Items move toward the fresh ratings; then each user who gave one is fitted again, on all of theirs."""
    from corpora.dataset import events_of

    raters, old, counts = Ids.union(table["user"].cat.categories), model.users, model.items.counts
    events = events_of(table, raters, model.items.ids).by_pair()
    fresh, places = events.latest_ratings(), old.ids.find(raters.names)
    check_scale(model, fresh.values)
    is_known = model.knows(places[fresh.users])
    by_known, by_new = fresh.take(is_known), fresh.take(~is_known)
    scorer: Any = model.scorer
    moved = scorer.moved_by(places[by_known.users], by_known.items, by_known.values, counts)

    theirs = Users.of(raters.names, old.log.select(places).extended(History.of_events(events.by_time(), len(raters))))
    folded = replace(model, scorer=moved, prepared={}).with_users(theirs)
    scorer = folded.scorer  # what new users say of an item counts too, now that their own tastes are known
    scorer = scorer.moved_by(by_new.users, by_new.items, by_new.values, counts)

    names = old.names + [name for name, place in zip(raters.names, places, strict=True) if place == ABSENT]
    places[places == ABSENT] = np.arange(len(old), len(names))
    users = Users(
        names, old.log.replacing(places, theirs.log)[0], replacing(old.counts, places, theirs.counts), old.trained
    )
    rated, size = users.rated, len(model.items)
    new_counts, likes = (
        np.bincount(rated.items[kept], minlength=size) for kept in (..., rated.values >= model.scale.relevant)
    )
    biases = replace(model.biases, users=replacing(model.biases.users, places, folded.biases.users))
    return replace(
        model,
        scorer=moved.merged(places, scorer),
        users=users,
        items=replace(model.items, counts=new_counts, likes=likes, is_listed=model.items.is_listed | (new_counts > 0)),
        biases=biases.moved_by(places[fresh.users], fresh.items, fresh.values, counts),
        prepared={},
    )
