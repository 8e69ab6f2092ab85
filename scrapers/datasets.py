"""Loads data by a release's name, which may need a download, or from a path."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from corpora.atomic import PathLike
from corpora.dataset import Dataset
from corpora.errors import InputError, option
from corpora.files import File
from corpora.logs import placed
from corpora.progress import Progress, silent
from corpora.reading import Bounds, ColumnNames, Reading
from corpora.sample import sample
from corpora.schemas import USERS
from corpora.shares import Workers
from corpora.sources import open_files, unread_tables
from corpora.tables import Source, read_cells
from scrapers import movielens

log = logging.getLogger(__name__)

SAMPLE = "sample"


def load(
    data: PathLike | None = None,
    *,
    items: Source | None = None,
    users: Source | None = None,
    plots: Source | None = None,
    item_vectors: Source | None = None,
    columns: ColumnNames | None = None,
    scale: Bounds | None = None,
    unrated: float | None = None,
    encoding: str | None = None,
    ignore_columns: Iterable[str] | None = None,
    progress: Progress | None = None,
    workers: Workers | None = None,
) -> Dataset:
    """Load a MovieLens release by name, `"sample"`, a folder, a zip, or one ratings file.

    `items`, `users` and `plots` take the place of the tables found there. With no arguments this loads ml-1m once it
    has been fetched, and the generated sample until then. The other arguments are as for `Dataset`.
    """
    given = {"items": items, "users": users, "plots": plots, "item_vectors": item_vectors}
    given = {kind: source for kind, source in given.items() if source is not None}
    if data is None:
        release = movielens.DEFAULT_RELEASE
        data = release if movielens.archive_path(release).exists() or movielens.plots_path(release).exists() else SAMPLE
    reading: dict[str, Any] = {
        "columns": columns,
        "scale": scale,
        "unrated": unrated,
        "encoding": encoding,
        "ignore_columns": ignore_columns,
    }
    if data == SAMPLE:
        for name in (*given, *(name for name, value in reading.items() if value not in (None, {}))):
            raise InputError(
                f"{option(name)} does not go with the sample. Say which ratings it is for: {option('data', 'PATH')}."
            )
        whole = sample()
        return whole.with_shares(placed(whole.events, workers)) if workers else whole
    with open_source(data, progress or silent) as found:
        if "ratings" not in found:
            raise InputError(
                f"{data} holds no ratings file. Call it ratings.csv, or give the file itself as {option('data')}."
            )
        if data in movielens.RELEASES and (fetched := movielens.plots_path(str(data))).exists():
            found.setdefault("plots", fetched)
        if found["ratings"].name.upper().startswith("BX-") and unrated is None:
            log.info("In Book-Crossing a rating of 0 means that none was given.")
            reading["unrated"] = 0
        if (
            found["ratings"] != Path(data).expanduser()
            and not {"items", "plots"} & {*found, *given}
            and (others := unread_tables(found))
        ):
            log.warning(
                "Not read: %s. If one describes the items, give it as %s.", ", ".join(others[:8]), option("items")
            )
        if "users" in found and "users" not in given:
            _drop_if_unreadable(found, Reading.of(**reading))
        tables = {kind: given.get(kind, found.get(kind)) for kind in ("items", "users", "plots", "item_vectors")}
        return Dataset(found["ratings"], **tables, **reading, name=Path(data).resolve().name, workers=workers)


def _drop_if_unreadable(found: dict[str, File], reading: Reading) -> None:
    """Nobody asked for the users file, and a model loses little without it."""
    try:
        read_cells(found["users"], USERS.with_reading(reading))
    except InputError as error:
        log.warning("Going on without %s. %s", found.pop("users").name, error)


def is_release(data: PathLike) -> bool:
    """A folder of the same name in the working directory wins, as an unpacked release usually is one."""
    return data in movielens.RELEASES and not Path(data).exists()


@contextmanager
def open_source(data: PathLike | None, progress: Progress) -> Iterator[dict[str, File]]:
    """The files of `data`, by kind."""
    if data is None:
        yield {}
        return
    path = movielens.fetch_release(str(data), progress) if is_release(data) else Path(data).expanduser()
    if not path.exists():
        raise InputError(
            f"There is no {path}. Give {option('data')} a file, a folder, a zip, {SAMPLE}, "
            f"or one of {', '.join(movielens.RELEASES)}."
        )
    with open_files(path) as found:
        yield found
