"""Reads a log of events into shares: a whole table here, or a folder of Parquet parts on the workers."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path

import numpy as np
import pandas as pd

from corpora import schemas
from corpora.cells import Cells
from corpora.errors import InputError
from corpora.events import Events, even_edges
from corpora.formats import parquet_parts, read_part
from corpora.ids import Ids
from corpora.reading import Reading
from corpora.row_checks import totals
from corpora.scale_checks import check_ratings
from corpora.shares import Shares, Workers
from corpora.tables import Source, Table, checked_rows, open_table, table_of
from corpora.values import as_numbers, refuse

log = logging.getLogger(__name__)

EVENT_COLUMNS = ("rating", "weight", "timestamp")


@dataclass(frozen=True)
class OpenLog:
    """What is known of a log before its ids have their positions."""

    table: Table
    """At least its header."""
    users: Sequence[str]
    items: Sequence[str]
    shares: Callable[[Ids, Ids], Shares[Events]]
    """Each is sorted by pair, and has a later range of users than the one before."""


def open_log(source: Source, reading: Reading, workers: Workers) -> OpenLog:
    path = Path(source).expanduser().absolute() if isinstance(source, str | os.PathLike) else None
    if workers.are_remote and path and path.is_dir() and parquet_parts(path):
        return _open_parts(path, reading, workers)
    table = open_events(source, reading)
    _refuse_empty(table.name, len(table.frame))
    if "rating" in table.frame:
        check_ratings(table.frame["rating"], table.locate, reading.scale)
    refuse_totals(table)

    def shares(user_ids: Ids, item_ids: Ids) -> Shares[Events]:
        events = events_of(table.frame, user_ids, item_ids)
        if not workers.are_remote:
            return Shares.of(events.by_pair())
        log.warning("%s is no folder of Parquet parts, so it is read here, and the scheduler keeps a copy.", table.name)
        return placed(events, workers)

    return OpenLog(table, table.frame["user"].cat.categories, table.frame["item"].cat.categories, shares)


def placed(events: Events, workers: Workers) -> Shares[Events]:
    return workers.place(*events.divided(even_edges(np.bincount(events.users), workers.count))).map(Events.by_pair)


def open_events(source: Source, reading: Reading) -> Table:
    return open_table(source, schemas.RATINGS.with_reading(reading))


def refuse_totals(events: Table) -> None:
    for key in schemas.ID_COLUMNS:
        refuse(
            totals(events.frame[key]), events.frame[key], events.locate, "{} is a total, not an event. Remove the row."
        )


def _refuse_empty(name: object, rows: int) -> None:
    if not rows:
        raise InputError(f"{name} holds no ratings. Add rows of user, item, rating.")


def events_of(table: pd.DataFrame, user_ids: Ids, item_ids: Ids) -> Events:
    """In the table's order."""
    optional = (table[name].to_numpy() if name in table and table[name].count() else None for name in EVENT_COLUMNS)
    return Events(user_ids.find_column(table["user"]), item_ids.find_column(table["item"]), *optional)


@dataclass(frozen=True)
class _Survey:
    """What a first reading finds in some parts."""

    header: list[object]
    """Every column that any of them has."""
    tallies: dict[str, pd.Series]
    """How often each user, item and rating occurs."""
    time_extent: list[float]
    """The least and the greatest number in the column of times."""

    @classmethod
    def of(cls, cells: Cells, schema: schemas.Schema, name: str) -> _Survey:
        untimed = replace(cells, frame=cells.frame.drop(columns="timestamp", errors="ignore"))
        refuse_totals(table := table_of(untimed, name, schema))
        tallies = {
            key: table.frame[key].value_counts(sort=False) for key in ("user", "item", "rating") if key in table.frame
        }
        times = cells.frame.get("timestamp")
        numbers = np.zeros(0) if times is None or pd.api.types.is_datetime64_any_dtype(times) else as_numbers(times)
        plain = {key: tally.set_axis(np.asarray(tally.index)) for key, tally in tallies.items()}
        return cls(list(table.header), plain, _extent(numbers[np.isfinite(numbers)]))

    def __add__(self, other: _Survey) -> _Survey:
        both = {
            key: [own.tallies[key] for own in (self, other) if key in own.tallies]
            for key in self.tallies | other.tallies
        }
        return _Survey(
            list(dict.fromkeys(self.header + other.header)),
            {key: pd.concat(tallies).groupby(level=0, sort=False).sum() for key, tallies in both.items()},
            _extent(np.append(self.time_extent, other.time_extent)),
        )


def _extent(numbers: np.ndarray) -> list[float]:
    return [numbers.min(), numbers.max()] if len(numbers) else []


def _open_parts(folder: Path, reading: Reading, workers: Workers) -> OpenLog:
    """Each worker reads a run of the parts, one at a time: once for the ids, and then to hand the events on."""
    schema, parts = schemas.RATINGS.with_reading(reading), np.array([*map(str, parquet_parts(folder))])
    runs = workers.place(*(run.tolist() for run in np.array_split(parts, workers.count)))
    found = runs.total(_surveyed, folder, schema)
    _refuse_empty(folder, len(found.tallies))
    header = Table(pd.DataFrame(), found.header, schema.select(found.header, str(folder)), str, name=str(folder))

    def shares(user_ids: Ids, item_ids: Ids) -> Shares[Events]:
        counts = found.tallies["user"].reindex(user_ids.names, fill_value=0).to_numpy()
        whole = found.tallies.get("rating"), found.time_extent
        divide = partial(_divided, folder=folder, schema=schema, edges=even_edges(counts, workers.count))
        held = runs.exchanged(divide, _sorted, user_ids.names, item_ids.names, *whole)
        return held.map(Events.with_columns, set().union(*held.each(lambda events: events.columns)))

    return OpenLog(header, found.tallies["user"].index, found.tallies["item"].index, shares)


def _cells(parts: list[str], folder: Path, schema: schemas.Schema) -> Iterator[Cells]:
    for part in map(Path, parts):
        if not part.exists():
            raise InputError(f"A worker cannot find {part}. Every machine must have the folder at that path.")
        if len((cells := checked_rows(read_part(part, folder, schema))).frame):
            yield cells


def _surveyed(parts: list[str], folder: Path, schema: schemas.Schema) -> _Survey:
    surveys = (_Survey.of(cells, schema, str(folder)) for cells in _cells(parts, folder, schema))
    return reduce(_Survey.__add__, surveys, _Survey([], {}, []))


def _divided(
    parts: list[str], users: list[str], items: list[str], ratings: pd.Series | None, time_extent: list[float],
    *, folder: Path, schema: schemas.Schema, edges: np.ndarray,
) -> list[list[Events]]:  # fmt: skip
    ids, pieces = (Ids(users), Ids(items)), [[Events(*np.zeros((2, 0), np.int32))] for _ in edges[1:]]
    for cells in _cells(parts, folder, schema):
        table = table_of(cells, str(folder), schema, time_extent)
        if "rating" in table.frame:
            check_ratings(table.frame["rating"], table.locate, schema.reading.scale, ratings)
        events = events_of(table.frame, *ids)
        if min(events.users.min(), events.items.min()) < 0:
            raise InputError(f"{folder} changed while it was being read. Train on a copy that stays as it is.")
        for own, piece in zip(pieces, events.divided(edges), strict=True):
            own.append(piece)
    return pieces


def _sorted(*received: list[Events]) -> Events:
    return Events.joined(*(piece for pieces in received for piece in pieces)).by_pair()
