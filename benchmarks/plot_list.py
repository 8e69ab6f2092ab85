"""Times `fetch-plots` on a generated list of the real one's size, beside `zcat`.

python benchmarks/plot_list.py path/to/ml-1m
"""

import gzip
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import PLOTREC, measure

from corpora.titles import words_of
from scrapers.catalogue import read_films

UNPACKED_BYTES = 432_000_000
SERIES_SHARE = 0.35


def generate(path: Path, titles: list[str]) -> int:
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
    return records


if __name__ == "__main__":
    movies = Path(sys.argv[1], "movies.dat")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plot.list.gz")
        records = generate(path, [film.title for film in read_films(movies, None)])
        print(f"{records:,} generated records, {path.stat().st_size / 1e6:.0f} MB packed")
        zcat = measure("zcat", path)
        ours = measure(*PLOTREC, "fetch-plots", "--data", sys.argv[1], "--imdb-lists", folder, PLOTREC_HOME=folder)
        print(f"zcat {zcat}; fetch-plots {ours}; ratio {ours.seconds / zcat.seconds:.1f}")
