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
    credits: dict[str, dict[str, str]]
    """By item, and then by column."""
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
    for_credits: Source | None = None,
) -> Harvest:
    """Plots that `out` already holds stay, unless a correction overrules them or one of `sources` now answers.

    `for_credits` is asked about every film, and fills in the credits that `sources` did not send.
    """
    find_imdb_ids = cache(find_imdb_ids)
    overruled = {film.item for film in films if film.imdb_title or film.imdb_id}
    (earlier, credits), names = _read_plots(out), {source.name for source in sources}
    barred = {film.item for film in films if film.imdb_title == NO_PLOT}
    result = Harvest(films, {i: p for i, p in earlier.items() if p.source not in names and i not in overruled}, {})
    if own_plots:
        rows = read_table(own_plots, schemas.PLOTS)[["item", "plot"]].to_numpy()
        result.plots |= {item: Plot(item, as_spreadsheet_text(plot), "given", "", "") for item, plot in rows if plot}
    result.reasons = {item: ["corrected to none"] for item in barred}
    try:
        for source in filter(None, [*sources, for_credits]):
            missing = [film for film in (films if source is for_credits else result.misses) if film.item not in barred]
            try:
                if source.needs_imdb_ids and missing:
                    missing = [replace(f, imdb_id=f.imdb_id or find_imdb_ids().get(f.item, "")) for f in missing]
                _ask(source, missing, store, progress)
            except PlotrecError as error:
                result.errors.append(error)
                result.unsettled |= {film.item for film in missing if not source.key(film)}
            finally:
                answers = store.answers(source)
                for film in (film for film in missing if source.key(film) in answers):
                    result.credits[film.item] = answers[source.key(film)].credits | result.credits.get(film.item, {})
                if source is not for_credits:
                    _collect(result, source, missing, answers)
    finally:
        # The store is the record; this also runs on Ctrl-C, so that what has come in can be used at once.
        kept = {item: plot for item, plot in earlier.items() if item not in overruled - result.unsettled}
        result.plots = kept | result.plots
        for item in credits.keys() - (overruled - result.unsettled):
            result.credits[item] = credits[item] | result.credits.get(item, {})
        result.credits = {item: own for item, own in result.credits.items() if own}
        if result.plots or result.credits or earlier or credits:
            _write_plots(out, result)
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


def _read_plots(path: Path) -> tuple[dict[str, Plot], dict[str, dict[str, str]]]:
    if not (path.exists() and path.stat().st_size):
        return {}, {}
    table = read_table(path, replace(schemas.PLOTS, keeps_others=True))
    if set(table) - set(schemas.CREDITS) != set(Plot._fields):
        raise InputError(f"{path} was not written by fetch-plots, and would be lost. Give another --out.")
    rows = table.to_dict("records")
    plots = {row["item"]: Plot(*map(row.get, Plot._fields)) for row in rows if row["plot"]}
    return plots, {row["item"]: {name: row[name] for name in schemas.CREDITS if row.get(name)} for row in rows}


def _write_plots(path: Path, result: Harvest) -> None:
    """The columns of credits are there only if a film has some."""
    columns, rows = schemas.CREDITS if result.credits else (), []
    for item in sorted({*result.plots, *result.credits}, key=lambda item: (len(item), item)):
        credits = (as_spreadsheet_text(result.credits.get(item, {}).get(column, "")) for column in columns)
        rows.append([*result.plots.get(item, Plot(item, "", "", "", "")), *credits])
    _write_rows(path, [*Plot._fields, *columns], rows)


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
