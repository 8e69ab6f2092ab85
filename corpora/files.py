"""A file's bytes, within a limit, and those bytes as text."""

import glob
import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
from charset_normalizer import from_bytes

from corpora.errors import InputError, option

MAX_UNPACKED_BYTES = 2 * 2**30
_CHUNK = 2**26
_ENCODINGS = ("utf_8", "utf_16", "cp1252")
# Any bytes are Windows-1252. No Western text has these: UTF-8 among them, a run of letters of another script, Shift
# JIS,
# or a Polish letter.
_NOT_WESTERN = re.compile(
    rb"[\xc2-\xc5][\x80-\xbf]|\xe2\x80|(?!(.)\1)[\xa1-\xff]{4}|\x83[@-\x96]|[a-z][\xb3\xb9\xbf][a-z]"
)

File = Path | zipfile.Path


def read_bytes(file: File) -> bytes:
    chunks, size = [], 0
    try:
        with file.open("rb") as stream:
            check_size(file, file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size)
            if not file.name.lower().endswith(".gz"):
                return stream.read()
            unpacked = gzip.GzipFile(fileobj=stream)
            while chunk := unpacked.read(_CHUNK):
                chunks.append(chunk)
                check_size(file, size := size + len(chunk))
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {file}: {cause}. Check the path, and that the file is whole.") from error
    return b"".join(chunks)


def check_size(file: File, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{file} holds over {MAX_UNPACKED_BYTES:,} bytes, which is the limit. Save it as Parquet.")


def decoded(content: bytes, file: File, encoding: str | None = None) -> str:
    """With plain line ends. A named encoding serves each file that is not UTF-8, as fetched plots always are."""
    allowed = ("utf_8", encoding) if encoding else _ENCODINGS
    matches = from_bytes(content, cp_isolation=list(allowed), threshold=np.inf, preemptive_behaviour=False)
    # The first that decodes, not the library's favourite: that can be Windows-1252 for UTF-8 with a rare symbol.
    match = min(matches, key=lambda found: "utf_8" not in found.could_be_from_charset, default=None)
    if match is None or (match.encoding == "cp1252" and not encoding and _NOT_WESTERN.search(content)):
        known = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise InputError(
            f"{file} is not text in {known} throughout. "
            f"Name its encoding with {option('encoding', 'NAME')}, or save it as UTF-8."
        )
    if "\0" in (text := str(match)):
        raise InputError(
            f"{file} is not a kind of table that we read, or has NUL bytes in it. Save it as CSV, in UTF-8."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(file: File, encoding: str | None = None) -> str:
    return decoded(read_bytes(file), file, encoding)


@contextmanager
def scratch_database() -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """And a path for a copy of the table: DuckDB knows neither zips nor other encodings."""
    with TemporaryDirectory() as folder, duckdb.connect(config={"temp_directory": folder}) as database:
        database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        yield database, Path(folder, "table")


def readable_path(file: File, content: bytes, copy: Path) -> str:
    """Where DuckDB finds `content`: in the file itself if that is a plain one, and otherwise in `copy`."""
    if isinstance(file, Path) and file.is_file() and file.suffix.lower() != ".gz":
        return literal_path(file)
    copy.write_bytes(content)
    return literal_path(copy)


def literal_path(path: Path) -> str:
    """DuckDB takes * and [ in a name as a pattern, and a name with a scheme as an address."""
    return glob.escape(str(path.absolute()))
