"""The `plotrec` command. Each subcommand imports its libraries when it runs, so that help is quick."""

import logging
import sys
from typing import Annotated

import typer

from corpora.errors import InputError, PlotrecError
from plotrec import __version__
from plotrec.cli import evaluate, fetch, predict, train

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(fetch.fetch_plots)
app.command()(train.train)
app.command("eval")(evaluate.evaluate)
for command in (predict.predict, predict.recommend, predict.similar, predict.explain, predict.add, predict.export):
    app.command()(command)
app.command()(train.models)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"plotrec {__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """A recommender that reads plots."""
    from plotrec.cli.display import NoteHandler

    for package in ("corpora", "scrapers", "plotrec"):
        logger = logging.getLogger(package)
        logger.handlers = [NoteHandler()]
        logger.setLevel(logging.INFO)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="plotrec")
    except PlotrecError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
