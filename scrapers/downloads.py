"""Downloads that go on from where they stopped, and that appear only once they are whole and checked."""

import hashlib
import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import requests
from filelock import FileLock

from corpora.errors import InputError, PlotrecError
from corpora.progress import Progress
from scrapers import http

log = logging.getLogger(__name__)

MAX_DOWNLOAD_BYTES = 2 * 2**30
_CHUNK = 2**16

Salvage = Callable[[Path], None]


def download(
    mirrors: Sequence[str],
    target: Path,
    checksum: str | None,
    progress: Progress,
    by_hand: str = "",
    salvage: Salvage | None = None,
) -> Path:
    """Fetch `target`'s name from the first mirror that has it whole, unless it is already there.

    A file of another checksum is deleted, unless `salvage` moves it away and raises.
    """
    if target.exists():
        return target
    failures = []
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f".{target.name}.lock")), http.open_session() as session:
            for mirror in mirrors:
                if target.exists():
                    break
                try:
                    _fetch(session, f"{mirror.rstrip('/')}/{target.name}", target, checksum, progress, salvage)
                except http.RequestFailed as error:
                    failures.append(error)
    except OSError as error:
        raise PlotrecError(f"Cannot write {target}: {error.strerror}. Make room, and run this again.") from error
    if not target.exists():
        is_nowhere = all(isinstance(failure, http.NotThere) for failure in failures)
        raise (http.NotThere if is_nowhere else http.RequestFailed)(
            "\n".join([*map(str, failures), f"Download {target.name} by hand, and save it as {target}{by_hand}."])
        )
    return target


def is_genuine(path: Path, name: str, checksum: str | None) -> bool:
    """PLOTREC_CHECKSUMS, as `NAME=sha256:HEX,...`, takes the place of a checksum that we ship."""
    overrides = dict(entry.strip().partition("=")[::2] for entry in os.environ.get("PLOTREC_CHECKSUMS", "").split(","))
    algorithm, _, expected = (overrides.get(name) or checksum or "").partition(":")
    if not algorithm:
        return True
    if algorithm not in ("md5", "sha256"):
        raise InputError(f"PLOTREC_CHECKSUMS should give {name} as {name}=md5:HEX or {name}=sha256:HEX.")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == expected.lower()


def _fetch(
    session: requests.Session, url: str, target: Path, checksum: str | None, progress: Progress, salvage: Salvage | None
) -> None:
    partial = target.with_name(f"{target.name}.part")
    partial.touch()
    was_begun = bool(partial.stat().st_size)

    def send(address: str, **options: Any) -> requests.Response:
        # Only a checksum can tell that the two halves are of one file.
        start = partial.stat().st_size if checksum else 0
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
        return session.get(address, headers=headers, **options)

    def save(response: requests.Response) -> None:
        if response.status_code == 416:  # nothing is left to send
            return
        response.raise_for_status()
        with partial.open("ab" if response.status_code == 206 else "wb") as file:
            total = file.tell() + int(response.headers.get("Content-Length", 0))
            log.info("Downloading %s%s", http.shown(url), f" ({total / 1e6:,.1f} MB)" if total else "")
            # Undecoded, as some servers label a .gz file as gzip-encoded.
            for chunk in response.raw.stream(_CHUNK, decode_content=False):
                if max(total, file.tell()) > MAX_DOWNLOAD_BYTES:
                    raise http.RequestFailed(f"{http.shown(url)} is over the limit of {MAX_DOWNLOAD_BYTES:,} bytes.")
                file.write(chunk)
                progress(target.name, file.tell(), max(total, file.tell() + (not total)))
            file.flush()
            os.fsync(file.fileno())
            progress(target.name, file.tell(), file.tell())

    http.request(send, url, save)
    if is_genuine(partial, target.name, checksum):
        partial.replace(target)
        return
    if salvage:
        salvage(partial)
    partial.unlink()
    if not was_begun:
        raise http.RequestFailed(f"{http.shown(url)} failed: the file has the wrong checksum.")
    _fetch(session, url, target, checksum, progress, salvage)
