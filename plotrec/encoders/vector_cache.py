"""Keeps what a pretrained network made of each text, so that a later fit reads only the texts that have changed."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from corpora.home import home

log = logging.getLogger(__name__)

_FILE = "vectors.sqlite"


class VectorCache:
    """It only saves time. If it cannot be read or written, the fit goes on without it."""

    def __init__(self, network: str) -> None:
        self._network, self._is_usable = network, True

    def _key(self, text: str) -> bytes:
        return hashlib.sha256((self._network + text).encode(errors="surrogatepass")).digest()

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self._is_usable = False
            log.warning("Cannot use %s: %s. The next fit will read every text again.", home() / _FILE, error)

    def find(self, texts: Sequence[str]) -> dict[str, bytes]:
        found = {}
        with self._forgiving(), closing(_connect()) as database:
            for text in texts:
                for (vector,) in database.execute("SELECT vector FROM vectors WHERE key = ?", [self._key(text)]):
                    found[text] = vector
        return found

    def keep(self, vectors: dict[str, bytes]) -> None:
        if self._is_usable:
            with self._forgiving(), closing(_connect()) as database, database:
                rows = ((self._key(text), vector) for text, vector in vectors.items())
                database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)


def _connect() -> sqlite3.Connection:
    home().mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(home() / _FILE, timeout=60)
    database.executescript("PRAGMA synchronous = NORMAL; CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)")
    return database
