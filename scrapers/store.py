"""Every answer that a source has given, in one SQLite file, so that no question is asked twice."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple
from pathlib import Path

from corpora.errors import InputError, PlotrecError
from scrapers.films import Answer, Source

FORMAT = 1
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS answers (
    source TEXT, key TEXT, status TEXT, plot TEXT, url TEXT, note TEXT, licence TEXT, PRIMARY KEY (source, key)
);
PRAGMA user_version = {FORMAT};
"""


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def answers(self, source: Source) -> dict[str, Answer]:
        rows = self._database.execute(
            "SELECT key, status, plot, url, note FROM answers WHERE source = ?", [source.name]
        )
        return {key: Answer(*answer) for key, *answer in rows}

    def keep(self, source: Source, answers: Iterable[tuple[str, Answer]]) -> None:
        """All of `answers` or none. A plot that another run has found meanwhile stays."""
        with self._database:
            self._database.executemany(
                """INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                status = excluded.status, plot = excluded.plot, url = excluded.url, note = excluded.note
                WHERE status <> 'found'""",
                [(source.name, key, *astuple(answer), source.licence) for key, answer in answers],
            )


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise InputError(
                    f"{path} has format {version}, and this plotrec reads up to {FORMAT}. Upgrade plotrec."
                )
            if not version:
                database.executescript(_SCHEMA)
            yield Store(database)
    except (sqlite3.Error, OSError) as error:
        raise PlotrecError(
            f"Cannot use {path}: {error}. If the disk is full, make room and run this again: nothing is lost. "
            "If the file is damaged, move it away."
        ) from error
