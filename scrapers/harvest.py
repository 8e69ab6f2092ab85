"""Asks each source in turn for the plots that are still missing, and writes the plots file."""

import csv
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from corpora import schemas
from corpora.atomic import atomic_path
from corpora.cleaning import as_spreadsheet_text, clean_plot
from corpora.errors import InputError, PlotrecError
from corpora.progress import Progress
from corpora.tables import read_table
from corpora.values import MAX_PLOT_CHARACTERS
from scrapers.catalogue import NO_PLOT
from scrapers.films import Answer, Film, Source
from scrapers.store import Store


class Plot(NamedTuple):
    """A row of the plots file."""

    item: str
    plot: str
    source: str
    url: str
    licence: str


@dataclass
class Harvest:
    films: Sequence[Film]
    plots: dict[str, Plot]
    reasons: dict[str, list[str]] = field(default_factory=dict)
    """By item, why each source gave no plot."""
    unsettled: set[str] = field(default_factory=set)
    """Items whose request failed or was never sent. The next run asks again."""
    errors: list[PlotrecError] = field(default_factory=list)

    @property
    def misses(self) -> list[Film]:
        return [film for film in self.films if film.item not in self.plots]


def harvest(
    films: Sequence[Film],
    sources: Sequence[Source],
    find_imdb_ids: Callable[[], dict[str, str]],
    store: Store,
    out: Path,
    progress: Progress,
    own_plots: Path | None = None,
) -> Harvest:
    """Plots that `out` already holds stay, unless a correction overrules them or one of `sources` now answers."""
    find_imdb_ids = cache(find_imdb_ids)
    overruled = {film.item for film in films if film.imdb_title or film.imdb_id}
    earlier, names = _read_plots(out), {source.name for source in sources}
    barred = {film.item for film in films if film.imdb_title == NO_PLOT}
    result = Harvest(films, {i: p for i, p in earlier.items() if p.source not in names and i not in overruled})
    if own_plots:
        rows = read_table(own_plots, schemas.PLOTS)[["item", "plot"]].to_numpy()
        result.plots |= {item: Plot(item, as_spreadsheet_text(plot), "given", "", "") for item, plot in rows if plot}
    result.reasons = {item: ["corrected to none"] for item in barred}
    try:
        for source in sources:
            missing = [film for film in result.misses if film.item not in barred]
            try:
                if source.needs_imdb_ids and missing:
                    missing = [replace(f, imdb_id=f.imdb_id or find_imdb_ids().get(f.item, "")) for f in missing]
                _ask(source, missing, store, progress)
            except PlotrecError as error:
                result.errors.append(error)
                result.unsettled |= {film.item for film in missing if not source.key(film)}
            finally:
                _collect(result, source, missing, store.answers(source))
    finally:
        # The store is the record; this also runs on Ctrl-C, so that what has come in can be used at once.
        kept = {item: plot for item, plot in earlier.items() if item not in overruled - result.unsettled}
        result.plots = kept | result.plots
        if result.plots or earlier:
            _write_rows(out, Plot._fields, sorted(result.plots.values(), key=lambda row: (len(row.item), row.item)))
    return result


def _ask(source: Source, films: Sequence[Film], store: Store, progress: Progress) -> None:
    settled = {key for key, answer in store.answers(source).items() if source.is_settled(answer)} | {""}
    pending, done = list({source.key(f): f for f in films if source.key(f) not in settled}.values()), 0
    for answers in source.fetch(pending) if pending else ():
        store.keep(source, [(source.key(film), answer) for film, answer in answers])
        done += len(answers)
        progress(f"Plots from {source.name}", done, len(pending))


def _collect(result: Harvest, source: Source, films: Sequence[Film], answers: dict[str, Answer]) -> None:
    for film in films:
        key = source.key(film)
        answer = answers.get(
            key, Answer("failed", note="not fetched yet") if key else Answer("none", note="no IMDb id")
        )
        if plot := clean_plot(answer.plot)[: MAX_PLOT_CHARACTERS - 1]:
            result.plots[film.item] = Plot(
                film.item, as_spreadsheet_text(plot), source.name, answer.url, source.licence
            )
            continue
        result.reasons.setdefault(film.item, []).append(f"{source.name}: {answer.note}")
        if answer.status == "failed":
            result.unsettled.add(film.item)


def _read_plots(path: Path) -> dict[str, Plot]:
    if not path.exists():
        return {}
    table = read_table(path, replace(schemas.PLOTS, keeps_others=True)) if path.stat().st_size else None
    if table is not None and set(table) != set(Plot._fields):
        raise InputError(f"{path} was not written by fetch-plots, and would be lost. Give another --out.")
    return {} if table is None else {row[0]: Plot(*row) for row in table[list(Plot._fields)].to_numpy()}


def write_misses(path: Path, rows: Sequence[tuple[str, str, str, str]]) -> None:
    """Rows of item, title, ratings and reason. Corrections that the user has typed into the file stay."""
    typed = read_table(path, replace(schemas.CORRECTIONS, keeps_others=True)) if path.exists() else None
    header = ("item", "title", "ratings", "why", "imdb")
    fixes = {} if typed is None else {row[0]: row for row in typed.reindex(columns=header, fill_value="").to_numpy()}
    fixes = {item: row for item, row in fixes.items() if row[-1]}
    fresh = [(item, as_spreadsheet_text(title), *rest, "") for item, title, *rest in rows if item not in fixes]
    _write_rows(path, header, [*fixes.values(), *fresh])


def _write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
