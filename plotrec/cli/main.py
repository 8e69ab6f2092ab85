"""The `plotrec` command. Each subcommand imports its libraries when it runs, so that help is quick."""

import io
import logging
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from corpora.errors import COMMAND_LINE, InputError, PlotrecError
from plotrec import __version__
from plotrec.cli import evaluate, fetch, saved_model, serve, train, update
from plotrec.cli.options import with_groups

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
_COMMANDS: dict[str, Callable[..., None]] = {
    "fetch-plots": fetch.fetch_plots,
    "train": train.train,
    "eval": evaluate.evaluate,
    "tune": evaluate.tune,
    "predict": saved_model.predict,
    "recommend": saved_model.recommend,
    "similar": saved_model.similar,
    "explain": saved_model.explain,
    "add": update.add,
    "remove": update.remove,
    "export": saved_model.export,
    "serve": serve.serve,
    "models": train.models,
}
for name, command in _COMMANDS.items():
    app.command(name)(with_groups(command))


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
    if isinstance(sys.stdout, io.TextIOWrapper):  # whatever the locale, every title can be written
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    outside = COMMAND_LINE.set(sys.argv[1:] if arguments is None else arguments)
    try:
        app(arguments, prog_name="plotrec")
    except (PlotrecError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        COMMAND_LINE.reset(outside)
