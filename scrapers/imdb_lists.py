"""Streams IMDb's published plot and aka lists, without unpacking them."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from corpora.errors import InputError
from corpora.progress import Progress

MAX_RECORD_BYTES = 2**22
MAX_LIST_BYTES = 2**32
_BLOCK = 2**22
_FILM = re.compile(rb'\nMV: ([^"\n][^\n]{0,1000})')  # a quote starts a series
_AKA_BLOCK = re.compile(rb'\n([^"\s][^\n]{0,1000})((?:\n +\(aka [^\n]+)+)')
_AKA = re.compile(r"\(aka (.+?) \([\d?]{4}(?:/[IVXL]+)?\)")
_TITLE_LINK = re.compile(r"_([^_]{1,300}?) \([\d?]{4}(?:/[IVXL]+)?\)[^_]{0,200}_ ?\(qv\)")
_NAME_LINK = re.compile(r"(?<!\w)(['#])((?:(?!\1).|(?<=\w)'(?=\w)){1,100}?)(?: \([IVXL]+\))?\1 ?\(qv\)")


def read_plots(path: Path, is_wanted: Callable[[str], bool], progress: Progress) -> dict[str, bytes]:
    """The record of each wanted title. `plot_of` reads one."""
    records, has_films = {}, False
    for block in _blocks(path, b"\nMV: ", progress):
        for film in _FILM.finditer(block):
            title, has_films = film[1].decode("latin-1").strip(), True
            if is_wanted(title):
                end = block.find(b"\nMV: ", film.end())
                records[title] = block[film.end() : end if end >= 0 else None]
    if not has_films:
        raise InputError(f"{path} holds no `MV:` records, so it is not IMDb's plot list. Remove it, or give another.")
    return records


def plot_of(record: bytes) -> str:
    """All of a film's summaries, without markup, and without the `BY:` lines that may hold an e-mail address."""
    text = " ".join(line[3:] for line in record.decode("latin-1").split("\n") if line.startswith("PL:"))
    text = _NAME_LINK.sub(r"\2", _TITLE_LINK.sub(r"\1", " ".join(text.split())))
    return text.replace(" (qv)", "").replace("(qv)", "")


def read_aliases(path: Path, progress: Progress) -> Iterator[tuple[str, list[str]]]:
    """Each film's title in IMDb's notation, and its other names."""
    for block in _blocks(path, b"\n\n", progress):
        for film in _AKA_BLOCK.finditer(block):
            yield film[1].decode("latin-1").strip(), _AKA.findall(film[2].decode("latin-1"))


def _blocks(path: Path, boundary: bytes, progress: Progress) -> Iterator[bytes]:
    """Runs of whole records. The next run is unpacked on another thread while this one is searched."""
    size, rest, total = path.stat().st_size, b"\n", 0
    try:
        with path.open("rb") as file, ThreadPoolExecutor(1) as unpacker:
            stream = gzip.GzipFile(fileobj=file) if path.suffix == ".gz" else file
            coming = unpacker.submit(stream.read, _BLOCK)
            while chunk := coming.result():
                progress(path.name, min(file.tell(), size - 1), size)
                coming = unpacker.submit(stream.read, _BLOCK)
                text, total = rest + chunk.replace(b"\r", b""), total + len(chunk)
                cut = max(text.rfind(boundary), 0)
                rest = text[cut:]
                if len(rest) > MAX_RECORD_BYTES or total > MAX_LIST_BYTES:
                    raise InputError(f"{path} is past the limits of an IMDb list: 4 MB a record, and 4 GB in all.")
                yield text[:cut]
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}. Remove it, and download it again.") from error
    progress(path.name, size, size)
    yield rest
