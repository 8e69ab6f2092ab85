"""Finds the tables in a folder or a zip."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from corpora.errors import InputError
from corpora.files import File
from corpora.formats import parquet_parts

_ENDING = r"\.(csv|tsv|txt|dat|parquet|jsonl?|ndjson|xlsx)(\.gz)?"
_COPY = re.compile(r"\.(jsonl?|ndjson|xlsx)(\.gz)?$", re.IGNORECASE)  # beside a text table, most likely its source
_FILE_NAMES = {  # best first
    "ratings": (
        rf"ratings{_ENDING}",
        r"u\.data",
        rf".*[-_]ratings{_ENDING}",
        rf"(rating|events|clicks|interactions){_ENDING}",
        r".*\.inter",
    ),
    "items": (rf"items{_ENDING}", rf"movies{_ENDING}", r".*\.item"),
    "users": (rf"users{_ENDING}", r".*\.user", rf"(users_info|bx-users){_ENDING}"),
    "plots": (rf"plots{_ENDING}",),
    "links": (rf"links{_ENDING}",),
}


@contextmanager
def open_files(path: Path) -> Iterator[dict[str, File]]:
    """The tables at `path`, by kind. A zip is read where it lies, and never unpacked."""
    if path.is_dir():
        yield files_in(path) or ({"ratings": path} if parquet_parts(path) else {})
    elif path.suffix.lower() != ".zip":
        yield {"ratings": path}
    else:
        try:
            archive = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, OSError) as error:
            raise InputError(f"{path} is not a whole zip file. Download it again.") from error
        with archive:
            yield files_in(zipfile.Path(archive))


def files_in(folder: File) -> dict[str, File]:
    entries: list[File] = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    if len(entries) == 1 and entries[0].is_dir() and not entries[0].name.lower().endswith(".parquet"):
        return files_in(entries[0])
    found = {}
    for kind, patterns in _FILE_NAMES.items():
        matches = ([e for e in entries if re.fullmatch(pattern, e.name, re.IGNORECASE)] for pattern in patterns)
        best = next(filter(None, matches), [])
        best = [entry for entry in best if not _COPY.search(entry.name)] or best
        if len(best) > 1:
            listed = " and ".join(sorted(entry.name for entry in best))
            raise InputError(f"{folder} holds {listed}, and either could be the {kind}. Keep one of them there.")
        if best:
            found[kind] = best[0]
    return found


def unread_tables(found: dict[str, File]) -> list[str]:
    """The names of the tables that lie beside the ratings, and were not taken for anything."""
    folder: Any = found["ratings"].parent
    taken = {file.name for file in found.values()}
    return sorted(e.name for e in folder.iterdir() if re.fullmatch(rf"[^.].*{_ENDING}", e.name) and e.name not in taken)
