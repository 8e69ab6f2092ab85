"""What the benchmarks share. A benchmark takes the data folder, and yields the docs' blocks of figures by name."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import pandas as pd

import plotrec
from plotrec.evaluation.report.tables import markdown

Blocks = Iterator[tuple[str, str]]

ROOT = Path(__file__).resolve().parents[1]
DAY = 86_400
DEFAULT = "mkcnn-nmf"
_BLOCK = re.compile(r"<!-- figures: (\S+) -->\n(.*?)<!-- end -->", re.DOTALL)


@cache
def load(folder: Path, name: str) -> plotrec.Dataset:
    if name == "ml-1m-credits":
        return plotrec.load(folder / "ml-1m", items=folder / name / "items.csv", plots=folder / "plots/imdb.csv")
    plots = folder / "plots" / ("imdb-ml-100k.csv" if name == "ml-100k" else "imdb.csv")
    return plotrec.load(folder / name, plots=plots if name.startswith("ml-") else None)


@cache
def trained_on_ml_1m(folder: Path) -> plotrec.Recommender:
    return plotrec.train(load(folder, "ml-1m"))


def evaluate(data: plotrec.Dataset, models, **options) -> plotrec.Results:
    """Finished fits are kept, so a stopped run goes on. A figure may not rest on a fit that went without a part."""
    results = plotrec.evaluate(data, models, resume=True, **options)
    if results.failures or any("without the sentence encoder" in note for note in results.notes):
        raise RuntimeError(results.failures or results.notes)
    return results


def table(corner: str, rows: Mapping[str, Mapping[str, object]]) -> str:
    """A number gets four decimals."""
    cells = pd.DataFrame.from_dict({name: dict(row) for name, row in rows.items()}, "index").reindex(list(rows))
    cells = cells.map(lambda cell: "" if pd.isna(cell) else cell if isinstance(cell, str) else f"{cell:.4f}")
    lines = markdown([[corner, *cells], *map(list, cells.itertuples())])
    return re.sub(r"-{4,}", "---", re.sub(r" {2,}", " ", lines))


def _pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks() -> dict[str, str]:
    return {name: text for page in _pages() for name, text in _BLOCK.findall(page.read_text(encoding="utf-8"))}


def read_table(name: str) -> pd.DataFrame:
    """A block's table as text, for the figures that are worked out from others."""
    lines = (line.strip("|").split("|") for line in blocks()[name].splitlines() if line.startswith("|"))
    header, _, *rows = ([cell.strip() for cell in line] for line in lines)
    return pd.DataFrame(rows, columns=header).set_index(header[0])


def write_block(name: str, text: str) -> None:
    (page,) = (page for page in _pages() if f"<!-- figures: {name} -->" in page.read_text(encoding="utf-8"))
    fresh = f"<!-- figures: {name} -->\n\n{text.strip()}\n\n<!-- end -->"
    content = _BLOCK.sub(lambda found: fresh if found[1] == name else found[0], page.read_text(encoding="utf-8"))
    page.write_text(content, encoding="utf-8")
