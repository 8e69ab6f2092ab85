"""GroupLens's MovieLens releases, and where this machine keeps them."""

from pathlib import Path

from corpora.home import home

DEFAULT_RELEASE = "ml-1m"
RELEASES = ("ml-100k", "ml-1m", "ml-10m", "ml-20m", "ml-25m", "ml-32m", "ml-latest-small")


def archive_path(release: str) -> Path:
    return home() / f"{release}.zip"


def plots_path(release: str) -> Path:
    return home() / "plots" / f"{release}.csv"
