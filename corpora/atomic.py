"""Writes that either finish or leave the earlier file whole."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from corpora.errors import InputError, PlotrecError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Refuse an output path now, so that no work is done for a result that cannot be kept."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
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
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
            scratch = Path(folder, target.name)
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
    except OSError as error:
        raise PlotrecError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file there is unchanged."
        ) from error


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
