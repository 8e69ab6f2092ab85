"""`fetch-plots` on stand-ins for IMDb's list: its time on a generated one of the real size, and its matching."""

import csv
import gzip
import tempfile
from pathlib import Path

import numpy as np
from figures import Blocks, table
from timing import PLOTREC, measure

from corpora.progress import silent
from corpora.titles import words_of
from scrapers.catalogue import read_films
from scrapers.imdb import Imdb

UNPACKED_BYTES = 432_000_000
SERIES_SHARE = 0.35


def generate(path: Path, titles: list[str]) -> None:
    """Records of about 730 bytes. Titles reuse the catalogue's words, so that they resemble its films."""
    rng = np.random.default_rng(0)
    title_words = [word.title() for title in titles for word in words_of(title) if not word.isdigit()]
    letters = rng.choice(list("eeettaaooinnsshrdlcumwfgypb"), (30_000, 8))
    words = np.array(["".join(row[: 2 + n % 7]) for n, row in enumerate(letters)], dtype=object)
    written = records = 0
    with gzip.open(path, "wb", compresslevel=4) as file:
        while written < UNPACKED_BYTES:
            name = " ".join(title_words[n] for n in rng.integers(len(title_words), size=rng.integers(1, 5)))
            year = max(1900, 2017 - int(rng.exponential(18)))
            title = f'"{name}" ({year}) {{(#1.{records})}}' if rng.random() < SERIES_SHARE else f"{name} ({year})"
            lines = words[(len(words) ** rng.random((9, 11))).astype(int)]
            plot = "".join(f"PL: {' '.join(line)}\n" for line in lines)
            written += file.write(f"{'-' * 79}\nMV: {title}\n\n{plot}\nBY: Generated\n\n".encode("latin-1", "replace"))
            records += 1


def plot_list(folder: Path) -> Blocks:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "plot.list.gz")
        generate(path, [film.title for film in read_films(folder / "ml-1m/movies.dat", None)])
        zcat = measure("zcat", path)
        ours = measure(
            *PLOTREC, "fetch-plots", "--data", folder / "ml-1m", "--imdb-lists", scratch, PLOTREC_HOME=scratch
        )
    yield "plot-list", f"`fetch-plots` takes {ours}: {ours.seconds / zcat.seconds:.1f} times as long as `zcat`."


def title_matching(folder: Path) -> Blocks:
    lists, rows = folder.parent / "replies/imdb/standin", {}
    truth = dict(csv.reader((lists / "truth.csv").read_text(encoding="utf-8").splitlines()))
    films = read_films(folder / "ml-1m/movies.dat", folder / "ml-1m/ratings.dat")
    rated = [film.ratings for film in films if film.ratings]
    for label, name in (("With made-up decoys", "plot.list.gz"), ("With real namesakes", "plot-namesakes.list.gz")):
        answers = next(Imdb(str(lists / name), silent).fetch(films))
        found = {film: answer.note for film, answer in answers if film.ratings and answer.plot}
        right = [film.ratings for film, title in found.items() if truth.get(film.item) == title]
        rows[label] = {
            "Films right": f"{len(right) / len(rated):.1%}",
            "Their share of ratings": f"{sum(right) / sum(rated):.1%}",
            "Films wrong": str(sum(truth.get(film.item, title) != title for film, title in found.items())),
            "Matched, but not in the key": str(sum(film.item not in truth for film in found)),
        }
    yield "title-matching", table("List", rows)
