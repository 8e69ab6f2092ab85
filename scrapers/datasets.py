"""Loads data by a release's name, which may need a download, or from a path."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from corpora.atomic import PathLike
from corpora.dataset import Dataset
from corpora.errors import InputError
from corpora.files import File
from corpora.progress import Progress, silent
from corpora.sample import sample
from corpora.sources import open_files
from corpora.tables import Source
from scrapers import movielens

log = logging.getLogger(__name__)

SAMPLE = "sample"


def load(
    data: PathLike | None = None,
    *,
    items: Source | None = None,
    users: Source | None = None,
    plots: Source | None = None,
    columns: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> Dataset:
    """Load a MovieLens release by name, `"sample"`, a folder, a zip, or one ratings file.

    `items`, `users` and `plots` take the place of the tables found there. With no arguments this loads ml-1m once it
    has been fetched, and the generated sample until then.
    """
    given = {"items": items, "users": users, "plots": plots}
    given = {kind: source for kind, source in given.items() if source is not None}
    if data is None:
        release = movielens.DEFAULT_RELEASE
        data = release if movielens.archive_path(release).exists() or movielens.plots_path(release).exists() else SAMPLE
    if data == SAMPLE:
        if given:
            raise InputError(
                f"The sample has its own {next(iter(given))}. Say which ratings yours go with: --data PATH."
            )
        return sample()
    with open_source(data, progress or silent) as found:
        if "ratings" not in found:
            raise InputError(f"{data} holds no ratings file. Call it ratings.csv, or give the file itself as --data.")
        if data in movielens.RELEASES and (fetched := movielens.plots_path(str(data))).exists():
            found.setdefault("plots", fetched)
        tables = {kind: given.get(kind, found.get(kind)) for kind in ("items", "users", "plots")}
        dataset = Dataset(found["ratings"], **tables, columns=columns, name=Path(data).resolve().name)
        if found["ratings"].name.upper().startswith("BX-"):
            log.info("In Book-Crossing a rating of 0 means that none was given, so those rows are left out.")
            return dataset.take(dataset.events.values > 0)
        return dataset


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
            f"There is no {path}. Give --data a file, a folder, a zip, {SAMPLE}, "
            f"or one of {', '.join(movielens.RELEASES)}."
        )
    with open_files(path) as found:
        yield found
