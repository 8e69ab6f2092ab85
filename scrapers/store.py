"""Every answer that a source has given, in one SQLite file, so that no question is asked twice."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from corpora.errors import InputError, PlotrecError
from scrapers.films import Answer, Source

FORMAT = 1
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS answers (
    source TEXT, key TEXT, status TEXT, plot TEXT, url TEXT, note TEXT, licence TEXT, PRIMARY KEY (source, key)
);
CREATE TABLE IF NOT EXISTS credits (source TEXT, key TEXT, credits TEXT, PRIMARY KEY (source, key));
PRAGMA user_version = {FORMAT};
"""


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def answers(self, source: Source) -> dict[str, Answer]:
        rows = self._database.execute(
            """SELECT key, status, plot, url, note, coalesce(credits, '{}')
            FROM answers LEFT JOIN credits USING (source, key) WHERE source = ?""",
            [source.name],
        )
        return {
            key: Answer(status, plot, url, note, json.loads(credits)) for key, status, plot, url, note, credits in rows
        }

    def keep(self, source: Source, answers: Sequence[tuple[str, Answer]]) -> None:
        """All of `answers` or none. A plot that another run has found meanwhile stays."""
        with self._database:
            self._database.executemany(
                """INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                status = excluded.status, plot = excluded.plot, url = excluded.url, note = excluded.note
                WHERE status <> 'found'""",
                [(source.name, key, a.status, a.plot, a.url, a.note, source.licence) for key, a in answers],
            )
            self._database.executemany(
                "INSERT OR REPLACE INTO credits VALUES (?, ?, ?)",
                [(source.name, key, json.dumps(answer.credits)) for key, answer in answers if answer.credits],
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
            if not database.execute("PRAGMA table_info(credits)").fetchall():  # a store may be from before credits
                database.executescript(_SCHEMA)
            yield Store(database)
    except (sqlite3.Error, OSError) as error:
        raise PlotrecError(
            f"Cannot use {path}: {error}. If the disk is full, make room and run this again: nothing is lost. "
            "If the file is damaged, move it away."
        ) from error
