"""Results go to standard output. Notes and progress go to standard error."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Table

from corpora.atomic import atomic_path
from corpora.cleaning import as_spreadsheet_text
from corpora.progress import SAMPLE_WARNING, Progress

if TYPE_CHECKING:
    import pandas as pd

_UNLIMITED_WIDTH = 1000
_MOST_NAMED = 8
_PROSE_COLUMNS = ("title", "group", "text", "reason", "query")  # not ids, which come back exactly as given

# Users' text is never read as markup.
_errors = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def note(text: str) -> None:
    _errors.print(text)


class NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage in progress. Where standard error is not a terminal, nothing is drawn."""
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(
        *columns, console=_errors, transient=True, disable=not _errors.is_terminal, redirect_stdout=False
    ) as display:
        tasks: dict[str, bars.TaskID] = {}

        def report(stage: str, done: int, total: int) -> None:
            if done >= total and stage not in tasks:
                return
            if stage not in tasks:
                tasks[stage] = display.add_task(stage)
            display.update(tasks[stage], completed=done, total=total)
            if done >= total:
                display.remove_task(tasks.pop(stage))

        yield report


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], wrap: bool = False) -> None:
    """Figures are never cut or folded to fit; prose, with `wrap`, is folded."""
    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*row)
    width = None if wrap and sys.stdout.isatty() else _UNLIMITED_WIDTH
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def write_csv(frames: Iterable[pd.DataFrame], out: Path | None) -> None:
    """Write successive parts of one table, in UTF-8."""

    def write(stream: Any) -> None:
        for number, frame in enumerate(frames):
            figures = frame.select_dtypes("floating").astype(float).round(6)
            prose = {name: frame[name].fillna("").map(as_spreadsheet_text) for name in _PROSE_COLUMNS if name in frame}
            text = frame.assign(**figures, **prose).to_csv(index=False, header=not number, lineterminator="\n")
            stream.write(text.encode())

    if out is None:
        sys.stdout.flush()
        write(sys.stdout.buffer)
    else:
        with atomic_path(out) as scratch, scratch.open("wb") as file:
            write(file)


def write_vectors(vectors: pd.DataFrame, out: Path) -> None:
    """As `write_csv` would. DuckDB prints so many numbers several times as fast as pandas."""
    import duckdb

    from corpora.files import scratch_database

    table = vectors.astype(float).round(6).add_prefix("v").reset_index()
    with atomic_path(out) as scratch, scratch_database() as (database, _):
        try:
            database.from_df(table).write_csv(str(scratch), use_tmp_file=False)
        except duckdb.IOException as error:
            raise OSError("the disk is full or failing") from error


def describe(summary: dict[str, Any]) -> str:
    from corpora.scale import Scale
    from corpora.schemas import listing

    scale = f"from {Scale.between(**summary['scale'])}" if summary["scale"] else "without stars"
    lines = [
        f"{summary['name']}: {summary['users']:,} users, {summary['items']:,} items "
        f"({summary['rated_items']:,} rated), {summary['ratings']:,} ratings {scale}.",
        f"Plots cover {summary['plot_share_of_rated_items']:.1%} of rated items "
        f"and {summary['plot_share_of_ratings']:.1%} of ratings.",
    ]
    if not summary["plot_share_of_ratings"]:
        lines[-1] += " To use text, give --plots FILE, or run `plotrec fetch-plots`."
    for kind, columns in summary["columns"].items() if not summary["generated"] else ():
        roles = dict[str, list[str]]()
        for name, role in columns["read"].items():
            roles.setdefault(role, []).append(name)
        read = (role if [role] == names else f"{_span(names)} as {role}" for role, names in roles.items())
        unused = f" Not used: {listing(columns['unused'])}." if columns["unused"] else ""
        lines.append(f"Columns of the {kind}: {', '.join(read)}.{unused}")
    if summary["unrated_events"]:
        lines.append(f"{summary['unrated_events']:,} events have no rating, and count as seen.")
    if summary["repeats"]:
        lines.append(f"{summary['repeats']:,} events repeat a user and an item. A pair's latest rating counts.")
    return "\n".join([*lines, SAMPLE_WARNING] if summary["generated"] else lines)


def _span(names: list[str]) -> str:
    return " and ".join(names) if len(names) <= _MOST_NAMED else f"{names[0]} and {len(names) - 1} more"
