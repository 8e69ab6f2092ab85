"""Events, catalogue and users, with ids mapped to positions once."""

import copy
import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corpora import schemas
from corpora.cleaning import year_in_title
from corpora.errors import InputError
from corpora.events import Events
from corpora.ids import Ids
from corpora.scale import Scale
from corpora.tables import Source, name_of, read_table

_EVENT_COLUMNS = ("rating", "weight", "timestamp")


class Dataset:
    """What a model learns from. Each table is a data frame or the path of a file.

    Args:
        ratings: the log of events: user, item, and any of rating, weight and timestamp. Repeats stay.
        items: item, and any of title, genres, year, series and plot.
        users: user, and any attributes.
        plots: item and plot. These take the place of plots in `items`.
        columns: header names that plotrec would not guess, such as `{"user": "reader"}`.
        name: what results and saved models call this data.
    """

    def __init__(
        self,
        ratings: Source,
        items: Source | None = None,
        users: Source | None = None,
        plots: Source | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        name: str = "data",
    ) -> None:
        self.name = name
        self.columns = columns
        self.is_generated = False
        events = read_table(ratings, schemas.RATINGS.naming(columns))
        if events.empty:
            raise InputError(f"{name_of(ratings, schemas.RATINGS)} holds no ratings. Add rows of user, item, rating.")
        details, stories, people = (
            _read_beside(events, source, schema.naming(columns))
            for source, schema in ((items, schemas.ITEMS), (plots, schemas.PLOTS), (users, schemas.USERS))
        )
        self.user_ids = Ids.union(events["user"].cat.categories, people.index)
        self.item_ids = Ids.union(events["item"].cat.categories, details.index, stories.index)
        self.items = catalogue_table(details.reindex(self.item_ids.names), stories.reindex(self.item_ids.names))
        self.users = people.reindex(self.user_ids.names).fillna("").sort_index(axis="columns")
        self.events = events_of(events, self.user_ids, self.item_ids).by_pair()

    def take(self, chosen: NDArray[np.bool_]) -> "Dataset":
        """The same catalogue and users, with only the events that the mask marks."""
        return self.with_events(self.events.take(chosen))

    def with_events(self, events: Events) -> "Dataset":
        changed = copy.copy(self)
        changed.events = events
        vars(changed).pop("ratings", None)
        return changed

    @cached_property
    def ratings(self) -> Events:
        """The latest rating of each pair, sorted by user and then by item."""
        return self.events.latest_ratings()

    @property
    def has_ratings(self) -> bool:
        return self.events.ratings is not None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_ids), len(self.item_ids)

    @property
    def scale(self) -> Scale:
        return Scale.of(self.ratings.values)

    @property
    def user_counts(self) -> NDArray[np.intp]:
        return np.bincount(self.ratings.users, minlength=len(self.user_ids))

    @property
    def item_counts(self) -> NDArray[np.intp]:
        return np.bincount(self.ratings.items, minlength=len(self.item_ids))

    @property
    def item_likes(self) -> NDArray[np.intp]:
        return np.bincount(self.ratings.items[self.ratings.values >= self.scale.relevant], minlength=len(self.item_ids))

    @property
    def has_plot(self) -> NDArray[np.bool_]:
        return (self.items["plot"] != "").to_numpy()

    def to_frame(self, events: Events | None = None) -> pd.DataFrame:
        """The events, or some of them, under their own ids and in the order that they were given in."""
        events = self.events if events is None else events
        events = events if events.rows is None else events.take(np.argsort(events.rows))
        columns = {
            "user": pd.Categorical.from_codes(events.users, pd.Index(self.user_ids.names, dtype=object)),
            "item": pd.Categorical.from_codes(events.items, pd.Index(self.item_ids.names, dtype=object)),
            **dict(zip(_EVENT_COLUMNS, (events.ratings, events.weights, events.times), strict=True)),
        }
        return pd.DataFrame({name: column for name, column in columns.items() if column is not None})

    def summary(self) -> dict[str, Any]:
        counts, scale, has_plot = self.item_counts, self.scale, self.has_plot
        digest = hashlib.sha256()
        for array in (self.ratings.users, self.ratings.items, self.ratings.values):
            digest.update(array.data)
        return {
            "name": self.name,
            "generated": self.is_generated,
            "users": int(np.count_nonzero(self.user_counts)),
            "items": len(self.item_ids),
            "rated_items": int(np.count_nonzero(counts)),
            "ratings": len(self.ratings),
            "events": len(self.events),
            "repeats": int(np.count_nonzero(~self.events.is_last_of_pair)),
            "scale": {"low": scale.low, "high": scale.high, "step": scale.step} if self.has_ratings else None,
            "plot_share_of_rated_items": float(has_plot[counts > 0].mean()),
            "plot_share_of_ratings": float(counts[has_plot].sum() / counts.sum()),
            "fingerprint": digest.hexdigest()[:16],
        }

    def __repr__(self) -> str:
        sizes = f"{len(self.user_ids):,} users, {len(self.item_ids):,} items, {len(self.ratings):,} ratings"
        return f"<Dataset {self.name}: {sizes}>"


def _read_beside(events: pd.DataFrame, source: Source | None, schema: schemas.Schema) -> pd.DataFrame:
    """Read a table that describes the users or the items of `events`, indexed by id."""
    if source is None:
        return pd.DataFrame()
    key = schema.required[0]
    table = read_table(source, schema).astype({key: object}).set_index(key)
    rated = events[key].cat.categories
    if len(table) and not table.index.isin(rated).any():
        raise InputError(
            f"No {key} id in {name_of(source, schema)} occurs in the ratings: it has ids like {table.index[0]!r}, "
            f"and the ratings have ids like {rated[0]!r}. Use the same ids in both, or name the right column "
            f"with --{key}-column."
        )
    return table


def catalogue_table(details: pd.DataFrame, stories: pd.DataFrame) -> pd.DataFrame:
    items = details.reindex(columns=["title", "genres", "series", "plot"]).astype(object).fillna("")
    if "plot" in stories:
        items["plot"] = stories["plot"].where(stories["plot"].fillna("") != "", items["plot"])
    from_titles = items["title"].map(year_in_title).astype(float)
    items["year"] = details["year"].fillna(from_titles) if "year" in details else from_titles
    return items


def events_of(table: pd.DataFrame, user_ids: Ids, item_ids: Ids) -> Events:
    """In the table's order."""
    optional = (table[name].to_numpy() if name in table and table[name].count() else None for name in _EVENT_COLUMNS)
    return Events(user_ids.find_column(table["user"]), item_ids.find_column(table["item"]), *optional)
