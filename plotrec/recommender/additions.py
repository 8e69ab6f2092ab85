"""What `add` is given: new items, corrections of known ones, and events."""

import logging
import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corpora import schemas
from corpora.attributes import VECTOR
from corpora.errors import InputError, column_option
from corpora.ids import ABSENT, Ids
from corpora.reading import Reading
from plotrec.core.history import History
from plotrec.models.predictor import Predictor
from plotrec.models.protocols import Updates
from plotrec.recommender.new_items import with_items
from plotrec.recommender.retries import not_yet_stored
from plotrec.recommender.updating import with_logs

if TYPE_CHECKING:
    from corpora.tables import Source

log = logging.getLogger(__name__)


def read(
    model: Predictor, items: Source | None, ratings: Source | None, vectors: Source | None, reading: Reading
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The items' details, with an empty row for a new one that only the events name; and the events."""
    from corpora.item_vectors import open_vectors
    from corpora.logs import open_events, refuse_totals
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
    is_new = model.items.ids.find(named) == ABSENT
    rows = [name for name, new in zip(named, is_new, strict=True) if new or name in details.index]
    return details.reindex(rows), None if events is None or events.empty else events


def _respelt(table: pd.DataFrame, **known: Ids) -> pd.DataFrame:
    """A data frame's file has 7.0 for 7. A new id is spelt without the point too, unless the model's are not."""
    for key, ids in known.items():
        names = ids.respelt(given := table[key].cat.remove_unused_categories().cat.categories)
        if all(re.fullmatch(r"\d+\.0", name) for name in given) and not ids.names[0].endswith(".0"):
            names = [name if at != ABSENT else name[:-2] for name, at in zip(names, ids.find(names), strict=True)]
        table = table.assign(**{key: table[key].cat.remove_unused_categories().cat.rename_categories(names)})
    return table


def with_details[M: Predictor](model: M, details: pd.DataFrame) -> M:
    """Only the new items are read, and those of which something has changed."""
    from corpora.dataset import catalogue_table

    if not len(details):
        return model
    table, at = catalogue_table(details, vectors=details.filter(like=VECTOR)), model.items.ids.find(details.index)
    is_new, width = at == ABSENT, model.items.vectors.shape[1]
    if width and (given := table.filter(like=VECTOR).shape[1]) not in (0, width):
        raise InputError(f"These vectors have {given} numbers each, and the model's had {width}.")
    stored = model.items.table(at[~is_new])
    corrected = _corrected(stored, table[~is_new], details.get("year"))
    if len(corrected):
        log.info("Corrected %d of the model's items.", len(corrected))
    elif not is_new.any():
        return model
    table = pd.concat([part for part in (corrected, table[is_new]) if len(part)]).reindex(columns=stored.columns)
    table = table.fillna(dict.fromkeys(stored.select_dtypes(object), "")).astype(stored.dtypes)
    at = np.append(model.items.ids.find(corrected.index), len(model.items) + np.arange(np.count_nonzero(is_new)))
    model, known_words = with_items(model, at, table)
    unread = np.count_nonzero(known_words[len(corrected) :] == 0)
    if unread and model.info["data"]["plot_share_of_ratings"]:
        log.warning("%d of the %d new items have no plot with words that the model knows.", unread, is_new.sum())
    return model


def _corrected(stored: pd.DataFrame, given: pd.DataFrame, years: pd.Series | None) -> pd.DataFrame:
    """The stored rows that change, with the cells that are given. A title's year counts only if the title is new."""
    given = given.reindex(columns=stored.columns).set_axis(stored.index)
    is_stated = False if years is None else years.reindex(stored.index).notna()
    given["year"] = given["year"].where(is_stated | (given["title"] != stored["title"]))
    differs = given.notna() & (given != "") & (given != stored)
    return stored.mask(differs, given.astype(stored.dtypes))[differs.any(axis="columns")]


def with_events[M: Predictor](model: M, table: pd.DataFrame) -> M:
    from corpora.logs import events_of

    raters, old = Ids.union(table["user"].cat.categories), model.users
    events = events_of(table, raters, model.items.ids).by_time()
    if model.predicts_ratings and events.ratings is None:
        events = replace(events, ratings=np.full(len(events), np.nan, np.float32))
    stored = old.log.select(places := old.ids.find(raters.names))
    fresh = not_yet_stored(stored, History.of_events(events, len(raters)))
    if known := len(events) - len(fresh.items):
        log.info("The model had %s of the %s events already.", f"{known:,}", f"{len(events):,}")
    if not len(changed := np.flatnonzero(fresh.counts)):
        return model
    newcomers = np.flatnonzero(places == ABSENT)
    places[newcomers] = len(old) + np.arange(len(newcomers))
    logs = stored.extended(_dated(fresh, old.log)).select(changed).in_time()
    return with_logs(model, old.names + raters.at(newcomers).tolist(), places[changed], logs)


def _dated(fresh: History, log: History) -> History:
    """In a log with times, an event that comes without one is of the log's last moment."""
    known = [side.times for side in (log, fresh) if side.times is not None and not np.isnan(side.times).all()]
    if not known:
        return fresh
    times = np.full(len(fresh.items), np.nan) if fresh.times is None else fresh.times
    return replace(fresh, times=np.nan_to_num(times, nan=float(max(map(np.nanmax, known)))))
