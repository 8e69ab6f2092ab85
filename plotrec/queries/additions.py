"""Folds new items and ratings into a model for good."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corpora import schemas
from corpora.errors import InputError
from corpora.ids import ABSENT, Ids
from plotrec.catalogue import Users
from plotrec.history import replacing
from plotrec.models.nmf_scorer import NmfScorer
from plotrec.queries.newcomers import M, check_scale, read, reader_of, users_of, with_items

if TYPE_CHECKING:
    from corpora.tables import Source

log = logging.getLogger(__name__)


def add(model: M, items: "Source | None", ratings: "Source | None", columns: Mapping[str, str] | None) -> M:
    from corpora.dataset import catalogue_table
    from corpora.tables import read_table

    if items is None and ratings is None:
        raise InputError("There is nothing to add. Give items, ratings, or both.")
    reader_of(model)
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
        table = catalogue_table(details.reindex(new), pd.DataFrame())
        reading = read(model, table)
        if unread := np.count_nonzero(reading.known_words == 0):
            log.warning("%d of the %d new items have no plot with words that the model knows.", unread, len(new))
        model = with_items(model, table, reading)
    return model if events is None or events.empty else _with_ratings(model, events)


def _with_ratings(model: M, events: pd.DataFrame) -> M:
    """Items move toward the fresh ratings; then each user who gave one is fitted again, on all of theirs."""
    events = events.sort_values("timestamp", kind="stable", na_position="first") if "timestamp" in events else events
    events = events.drop_duplicates(["user", "item"], keep="last")
    stars, items = events["rating"].to_numpy(), model.items.ids.find_column(events["item"])
    check_scale(model, stars)
    raters, old = Ids.union(events["user"].cat.categories), model.users
    owners, places = raters.find_column(events["user"]), old.ids.find(raters.names)
    is_known, scorer = model.knows(places[owners]), model.scorer
    assert isinstance(scorer, NmfScorer)
    scorer = reader_of(model).learning_from(
        scorer, places[owners][is_known], items[is_known], stars[is_known], model.items.counts
    )
    model = replace(model, scorer=scorer, prepared={})

    returning = np.flatnonzero(places != ABSENT)
    earlier, entries = old.history.entries(places[returning])
    theirs = users_of(
        raters.names,
        np.append(returning[earlier], owners),
        np.append(old.history.items[entries], items),
        np.append(old.stars(entries), stars),
    )
    folded = model.with_users(theirs)
    assert isinstance(folded.scorer, NmfScorer)
    if not is_known.all():  # what new users say of an item counts too, now that their own tastes are known
        fresh = ~is_known
        moved = reader_of(model).learning_from(
            folded.scorer, owners[fresh], items[fresh], stars[fresh], model.items.counts
        )
        scorer = scorer.with_items_of(moved)

    names = old.names + [name for name, place in zip(raters.names, places, strict=True) if place == ABSENT]
    places[places == ABSENT] = np.arange(len(old), len(names))
    history, origins = old.history.replacing(places, theirs.history)
    users = Users.of(names, history, np.append(old.stars(), theirs.stars())[origins], old.trained)
    counts, likes = (
        np.bincount(h.items, minlength=len(model.items))
        for h in (history, history.where(users.stars() >= model.scale.relevant))
    )
    biases = replace(model.biases, users=replacing(model.biases.users, places, folded.biases.users))
    return replace(
        model,
        scorer=scorer.replacing_users(places, folded.scorer),
        users=users,
        items=replace(model.items, counts=counts, likes=likes, is_listed=model.items.is_listed | (counts > 0)),
        biases=biases.moved_by(places[owners], items, stars, model.items.counts),
        prepared={},
    )
