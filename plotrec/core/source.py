"""Tells one state of plotrec's own code from another."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path


@cache
def source_version() -> str:
    root = Path(__file__).parents[2]
    files = sorted(path for package in ("corpora", "scrapers", "plotrec") for path in (root / package).rglob("*.py"))
    digest = hashlib.sha256("\0".join(path.read_text(encoding="utf-8") for path in files).encode())
    return f"{version('plotrec')}+{digest.hexdigest()[:12]}"
