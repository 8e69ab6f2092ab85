"""Folds new items and ratings into a model for good."""

import logging
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from corpora import schemas
from corpora.attributes import VECTOR
from corpora.errors import InputError, column_option
from corpora.ids import ABSENT, Ids
from corpora.reading import Reading
from plotrec.core.arrays import replacing
from plotrec.core.catalogue import Users
from plotrec.core.history import History
from plotrec.models.protocols import Updates
from plotrec.recommender.new_items import with_items
from plotrec.recommender.visitors import M

if TYPE_CHECKING:
    from corpora.tables import Source

log = logging.getLogger(__name__)


def add(model: M, items: "Source | None", ratings: "Source | None", vectors: "Source | None", reading: Reading) -> M:
    from corpora.dataset import catalogue_table, open_events, refuse_totals
    from corpora.item_vectors import open_vectors
    from corpora.scale_checks import check_ratings
    from corpora.tables import check_named_columns, open_table

    if items is None and ratings is None and vectors is None:
        raise InputError("There is nothing to add. Give items, ratings, or both.")
    if not isinstance(model.scorer, Updates):
        raise model.cannot("take new items or ratings without retraining")
    if reading.scale and reading.scale != (model.scale.low, model.scale.high):
        raise InputError(f"Ratings to add must be on the model's scale, which runs from {model.scale}.")
    details, events, tables = pd.DataFrame(), None, []
    if items is not None:
        tables.append(open_table(items, schemas.CATALOGUE.with_reading(reading)))
        details = _respelt(tables[-1].frame, item=model.items.ids).astype({"item": object}).set_index("item")
    if vectors is not None:
        tables.append(open_vectors(vectors, schemas.VECTORS.with_reading(reading)))
        numbers = _respelt(tables[-1].frame, item=Ids.union(model.items.names, details.index))
        details = details.join(numbers.astype({"item": object}).set_index("item"), how="outer")
    if ratings is not None:
        tables.append(given := open_events(ratings, reading))
        if not model.predicts_ratings:
            given = replace(given, frame=given.frame.drop(columns="rating", errors="ignore"))
        elif "rating" in given.frame:
            check_ratings(given.frame["rating"], given.locate, (model.scale.low, model.scale.high))
        else:
            log.warning(
                "%s has no rating column, so its rows count as seen. To name one, give %s.",
                given.name,
                column_option("rating"),
            )
        refuse_totals(given)
        events = _respelt(given.frame, user=model.users.ids, item=Ids.union(model.items.names, details.index))
    check_named_columns(reading, tables)
    named = Ids.union(details.index, [] if events is None else events["item"].cat.categories).names
    new = [name for name, place in zip(named, model.items.ids.find(named), strict=True) if place == ABSENT]
    if known := len(details) - len(details.index.intersection(new)):
        log.warning("%d of the items are in the model already, and stay as they were.", known)
    if new:
        rows = details.reindex(new)
        model, known_words = with_items(model, catalogue_table(rows, vectors=rows.filter(like=VECTOR)))
        if model.info["data"]["plot_share_of_ratings"] and (unread := np.count_nonzero(known_words == 0)):
            log.warning("%d of the %d new items have no plot with words that the model knows.", unread, len(new))
    return model if events is None or events.empty else _with_events(model, events)


def _respelt(table: pd.DataFrame, **known: Ids) -> pd.DataFrame:
    """A data frame's file has 7.0 for 7. A new id is spelt without the point too, unless the model's are not."""
    for key, ids in known.items():
        names = ids.respelt(given := table[key].cat.remove_unused_categories().cat.categories)
        if all(re.fullmatch(r"\d+\.0", name) for name in given) and not ids.names[0].endswith(".0"):
            names = [name if at != ABSENT else name[:-2] for name, at in zip(names, ids.find(names), strict=True)]
        table = table.assign(**{key: table[key].cat.remove_unused_categories().cat.rename_categories(names)})
    return table


def _with_events(model: M, table: pd.DataFrame) -> M:
    """Items move toward the fresh ratings; then each user who gave one is fitted again, on all of theirs."""
    from corpora.dataset import events_of

    raters, old, counts = Ids.union(table["user"].cat.categories), model.users, model.items.counts
    events = events_of(table, raters, model.items.ids).by_pair()
    if model.predicts_ratings and events.ratings is None:
        events = replace(events, ratings=np.full(len(events), np.nan, np.float32))
    fresh, places = events.latest_ratings(), old.ids.find(raters.names)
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
