"""Writes that either finish or leave the earlier file whole."""

import glob
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from corpora.errors import InputError, PlotrecError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Refuse an output path now, so that no work is done for a result that cannot be kept."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    try:
        with _scratch_beside(target):
            pass
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose a folder that exists and that you may write to."
        ) from error


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` once the block has ended without an error."""
    check_writable(path)
    target = Path(path).resolve()
    try:
        with _scratch_beside(target) as (scratch, held):
            if target.exists():  # first, so that a private file's next version is never open to others
                scratch.chmod(target.stat().st_mode | 0o200)
            yield scratch
            os.fsync(held.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            if sys.platform == "win32":  # which cannot rename an open file
                held.close()
            scratch.replace(target)
    except OSError as error:
        raise PlotrecError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file there is unchanged."
        ) from error


@contextmanager
def _scratch_beside(target: Path) -> Iterator[tuple[Path, IO[bytes]]]:
    """A plain file: on Windows, `tempfile` hangs in a denied folder, and makes what only its owner can read.

    It is held while in use, so one that nobody holds was left by a killed writer, and is cleared.
    """
    prefix = f".partial-{target.name[:50]}-"
    for stale in target.parent.glob(f"{glob.escape(prefix)}{'?' * 16}"):
        with suppress(OSError):
            with stale.open("r+b") as file:
                _hold(file)
            stale.unlink()
    scratch = target.with_name(prefix + secrets.token_hex(8))
    try:
        with scratch.open("xb") as file:
            with suppress(OSError):  # some network folders have no locks
                _hold(file)
            yield scratch, file
    finally:
        scratch.unlink(missing_ok=True)


def _hold(file: IO[bytes]) -> None:
    """Raises if another writer holds it. On Windows, being open is enough to keep a file from being removed."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Hold this while you load, change and save a model. Whoever else does, such as `plotrec add`, waits their turn."""
    from filelock import FileLock

    check_writable(path)
    target = Path(path).resolve()
    with FileLock(target.with_name(f".{target.name[:50]}.lock")):
        yield


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
