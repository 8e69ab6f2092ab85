"""Events, catalogue and users, with ids mapped to positions once."""

import copy
import hashlib
import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corpora import schemas
from corpora.attributes import attribute_columns, kind_of
from corpora.census import Census
from corpora.cleaning import year_in_title
from corpora.errors import InputError, worded
from corpora.events import Events
from corpora.ids import Ids
from corpora.item_vectors import open_vectors
from corpora.joins import joined
from corpora.logs import EVENT_COLUMNS, open_log
from corpora.reading import Bounds, ColumnNames, Reading
from corpora.scale import Scale
from corpora.shares import HERE, Shares, Workers
from corpora.tables import Source, check_named_columns, open_table

log = logging.getLogger(__name__)

_LONGEST_HISTORY = 1e7
_NONE = pd.DataFrame()


class Dataset:
    """What a model learns from. Each table is a path, or a pandas, polars or Arrow frame.

    Args:
        ratings: the log of events: user, item, and any of rating, weight and timestamp. Repeats stay. Or a scipy
            sparse matrix, with a row for each user.
        items: item, any of title, genres, year, series and plot, and any other names, categories or numbers.
        users: user, and any attributes.
        plots: item, plot and any credits. These take the place of those in `items`.
        item_vectors: item, and then numbers: the user's own embeddings.
        columns: header names that plotrec would not guess, such as `{"user": "reader"}`.
        scale: the lowest and the highest rating, such as `(1, 5)`. Without it, the ratings show them.
        unrated: a value in the rating column that means "seen, and not rated", as an empty cell does.
        encoding: that of the text files, if it is not UTF-8, UTF-16 or Windows-1252.
        ignore_columns: columns of `items` to leave out.
        name: what results and saved models call this data.
        workers: those of `plotrec.connect`. They keep the events, and read them too from a folder of Parquet parts.
    """

    def __init__(
        self,
        ratings: Source,
        items: Source | None = None,
        users: Source | None = None,
        plots: Source | None = None,
        *,
        item_vectors: Source | None = None,
        columns: ColumnNames | None = None,
        scale: Bounds | None = None,
        unrated: float | None = None,
        encoding: str | None = None,
        ignore_columns: Iterable[str] | None = None,
        name: str = "data",
        workers: Workers | None = None,
    ) -> None:
        self.name, self.is_generated = name, False
        self.reading = Reading.of(columns, scale, unrated, encoding, ignore_columns)
        opened = open_log(ratings, self.reading, workers or HERE)
        tables, self.user_ids, self.item_ids = (
            {"ratings": opened.table},
            Ids.union(opened.users),
            Ids.union(opened.items),
        )
        sides = (schemas.CATALOGUE, schemas.PLOTS, schemas.VECTORS, schemas.USERS)
        beside = {schema.name: pd.DataFrame() for schema in sides}
        for source, schema in zip((items, plots, item_vectors, users), sides, strict=True):
            if source is not None:
                read = open_vectors if schema is schemas.VECTORS else open_table
                table = tables[schema.name] = read(source, schema.with_reading(self.reading))
                known = self.user_ids if schema is schemas.USERS else self.item_ids
                beside[schema.name] = joined(table, schema, known)
                if schema is not schemas.USERS:
                    self.item_ids = Ids.union(known.names, beside[schema.name].index)
        check_named_columns(self.reading, tables.values())
        self.user_ids = Ids.union(self.user_ids.names, beside["users"].index)
        found = catalogue_table(*(beside[schema.name].reindex(self.item_ids.names) for schema in sides[:3]))
        kinds = {column: kind_of(column, found[column]) for column in attribute_columns(found)}
        self.items = found.drop(columns=[column for column, kind in kinds.items() if not kind])
        roles = {"items": kinds, "plots": kinds}
        if "item vectors" in tables:
            roles["item vectors"] = dict.fromkeys(tables["item vectors"].columns.keys() - {"item"}, "number")
        self.columns_read = {name: table.report(roles.get(name, {})) for name, table in tables.items()}
        self.users = beside["users"].reindex(self.user_ids.names).fillna("").sort_index(axis="columns")
        self.shares = opened.shares(self.user_ids, self.item_ids)
        if self.census.is_filled_in:
            log.warning("Every user has a 0 or a 1 for every item. So a 1 is read as a click, and a 0 as no event.")
            self._hold(self.shares.map(lambda events: replace(events.take(events.values == 1), ratings=None)))

    def take(self, chosen: NDArray[np.bool_]) -> Dataset:
        """The same catalogue and users, with only the events that the mask marks."""
        return self.with_events(self.events.take(chosen))

    def with_events(self, events: Events) -> Dataset:
        return self.with_shares(Shares.of(events))

    def with_shares(self, shares: Shares[Events]) -> Dataset:
        changed = copy.copy(self)
        changed._hold(shares)
        return changed

    def _hold(self, shares: Shares[Events]) -> None:
        self.shares = shares
        for name, member in vars(Dataset).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)

    @property
    def events(self) -> Events:
        return self._whole(self.shares)

    @property
    def ratings(self) -> Events:
        """The latest rating of each pair, sorted by user and then by item."""
        return self._whole(self.rating_shares)

    def _whole(self, shares: Shares[Events]) -> Events:
        if not shares.is_whole:
            raise InputError(
                "These events lie on a cluster's workers, where mkcnn-nmf and nmf can be trained. For all else, leave "
                f"{worded('--scheduler', 'workers=')} out."
            )
        return next(shares.each(lambda events: events))

    @cached_property
    def rating_shares(self) -> Shares[Events]:
        return self.shares.map(Events.latest_ratings)

    @cached_property
    def census(self) -> Census:
        return self.shares.total(Census.of, self.shape)

    @cached_property
    def time_span(self) -> tuple[float, float] | None:
        """The first and the last time, if any event has one."""
        firsts, lasts = zip(*self.shares.each(_time_span), strict=True)
        return (float(min(firsts)), float(max(lasts))) if min(firsts) <= max(lasts) else None

    @cached_property
    def has_dates(self) -> bool:
        """Whether the times lie on one clock. If most users start at the same one, they are places in a history."""
        first, last = self.time_span or (0, 0)
        if first == last or last > _LONGEST_HISTORY:
            return first < last
        sizes = self.shares.total(lambda e: np.array([len(np.unique(u)) for u in (e.users[e.times == first], e.users)]))
        return bool(2 * sizes[0] <= sizes[1])

    @property
    def has_ratings(self) -> bool:
        return self.census.has_ratings

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_ids), len(self.item_ids)

    @property
    def scale(self) -> Scale:
        census = self.census
        return Scale.of_levels(census.levels, census.level_counts, self.reading.scale if self.has_ratings else None)

    @property
    def user_counts(self) -> NDArray[np.intp]:
        return self.census.user_counts.copy()

    @property
    def item_counts(self) -> NDArray[np.intp]:
        return self.census.item_counts.copy()

    @property
    def item_likes(self) -> NDArray[np.intp]:
        if not self.has_ratings:
            return self.item_counts
        return self.rating_shares.total(_likes, self.scale.relevant, len(self.item_ids))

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
            **dict(zip(EVENT_COLUMNS, (events.ratings, events.weights, events.times), strict=True)),
        }
        return pd.DataFrame({name: column for name, column in columns.items() if column is not None})

    def fingerprint(self) -> str:
        """Differs if any event does, or anything that is known of an item or a user. The name plays no part."""
        digest = hashlib.sha256(self.shares.total(_digest))
        for table in (self.items, self.users):
            numbers = table.select_dtypes("number")
            digest.update(numbers.to_numpy(np.float32).tobytes())
            for texts in (table.columns, table.index, *(table[name] for name in table.columns.drop(numbers.columns))):
                digest.update("\0".join([*texts.tolist(), ""]).encode(errors="surrogatepass"))
        return digest.hexdigest()[:16]

    def summary(self) -> dict[str, Any]:
        """Sizes, the scale, how much has plots, how the columns were read, and the fingerprint."""
        counts, scale, has_plot = self.item_counts, self.scale, self.has_plot
        return {
            "name": self.name,
            "generated": self.is_generated,
            "users": int(np.count_nonzero(self.user_counts)),
            "items": len(self.item_ids),
            "rated_items": int(np.count_nonzero(counts)),
            "ratings": self.census.ratings,
            "events": self.census.events,
            "repeats": self.census.repeats,
            "scale": {"low": scale.low, "high": scale.high, "step": scale.step} if self.has_ratings else None,
            "plot_share_of_rated_items": float(has_plot[counts > 0].mean()),
            "plot_share_of_ratings": float(counts[has_plot].sum() / counts.sum()),
            "unrated_events": self.census.unrated,
            "columns": self.columns_read,
            "fingerprint": self.fingerprint(),
        }

    def __repr__(self) -> str:
        sizes = f"{len(self.user_ids):,} users, {len(self.item_ids):,} items, {self.census.ratings:,} ratings"
        return f"<Dataset {self.name}: {sizes}>"


def _digest(events: Events) -> bytes:
    digest = hashlib.sha256()
    for name, column in vars(events).items():
        if column is not None:
            digest.update(name.encode())
            digest.update(np.ascontiguousarray(column).data)
    return digest.digest()


def _time_span(events: Events) -> tuple[float, float]:
    times = np.zeros(0) if events.times is None else events.times
    return np.fmin.reduce(times, initial=np.inf), np.fmax.reduce(times, initial=-np.inf)


def _likes(events: Events, relevant: float, size: int) -> NDArray[np.intp]:
    return np.bincount(events.items[events.values >= relevant], minlength=size)


def catalogue_table(
    details: pd.DataFrame, stories: pd.DataFrame = _NONE, vectors: pd.DataFrame = _NONE
) -> pd.DataFrame:
    """From an items, a plots and a vectors table with the same rows. What the plots table has goes first."""
    others = sorted({*attribute_columns(details), *attribute_columns(stories)})
    items = details.reindex(columns=["title", "genres", "series", "plot", *others]).astype(object).fillna("")
    for column in stories:
        items[column] = stories[column].where(stories[column].fillna("") != "", items[column])
    from_titles = items["title"].map(year_in_title).astype(float)
    items.insert(4, "year", details["year"].fillna(from_titles) if "year" in details else from_titles)
    return pd.concat([items, vectors], axis="columns") if len(vectors.columns) else items
