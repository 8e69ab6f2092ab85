"""The options that several commands share, and what they turn into."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from corpora.errors import InputError

if TYPE_CHECKING:
    from corpora.dataset import Dataset
    from plotrec.recommender import Recommender

_DATA, _COLUMNS, _FITTING = "Data", "Column names, where the usual ones are not used", "Fitting"

Data = Annotated[
    str | None,
    Option(
        metavar="NAME|PATH",
        help="A MovieLens release, `sample`, a folder, a zip or a ratings file. "
        "Default: ml-1m once fetched, else sample.",
        rich_help_panel=_DATA,
    ),
]
Items = Annotated[Path | None, Option(help="Items: item, and any of title, genres, year, plot.", rich_help_panel=_DATA)]
Users = Annotated[Path | None, Option(help="Users: user, and any attributes.", rich_help_panel=_DATA)]
Plots = Annotated[Path | None, Option(help="Plots: item, plot.", rich_help_panel=_DATA)]
Column = Annotated[str | None, Option(metavar="NAME", rich_help_panel=_COLUMNS)]

Seed = Annotated[int, Option(help="The same seed gives the same result.", rich_help_panel=_FITTING)]
Threads = Annotated[int | None, Option(help="Default: every core.", rich_help_panel=_FITTING)]
Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="Where networks train.", rich_help_panel=_FITTING)]
Set = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="A model setting; MODEL.KEY=VALUE for one model only.",
        rich_help_panel=_FITTING,
    ),
]
Config = Annotated[Path | None, Option(help="Settings in a TOML file. --set wins over it.", rich_help_panel=_FITTING)]

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `plotrec train` wrote.")]
TableOut = Annotated[Path | None, Option("--out", help="Write the CSV here, and not to standard output.")]


def column_names(
    user: str | None, item: str | None, rating: str | None = None, time: str | None = None, plot: str | None = None
) -> dict[str, str]:
    named = {"user": user, "item": item, "rating": rating, "timestamp": time, "plot": plot}
    return {column: name for column, name in named.items() if name}


def load_data(
    data: str | None, items: Path | None, users: Path | None, plots: Path | None, columns: dict[str, str]
) -> "Dataset":
    """Load the data, and show what it holds before any fitting starts."""
    from corpora.sources import load
    from plotrec.cli.display import describe, note, progress_bars

    with progress_bars() as progress:
        dataset = load(data, items=items, users=users, plots=plots, columns=columns, progress=progress)
    note(describe(dataset.summary()))
    return dataset


def load_model(path: Path) -> "Recommender":
    from plotrec.cli.display import SAMPLE_WARNING, note
    from plotrec.recommender import Recommender

    recommender = Recommender.load(path)
    if recommender.info["data"]["generated"]:
        note(SAMPLE_WARNING)
    return recommender


def read_settings(config: Path | None, assignments: list[str] | None) -> dict[str, Any]:
    try:
        settings = tomllib.loads(config.read_text(encoding="utf-8-sig")) if config else {}
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read {config}: {cause}. It should be TOML, with lines like `factors = 32`."
        ) from error
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, as in `--set factors=32`, not {assignment!r}.")
        model, _, key = name.strip().rpartition(".")
        if not model:
            for own in (values for values in settings.values() if isinstance(values, dict)):
                own.pop(key, None)
        (settings.setdefault(model, {}) if model else settings)[key] = value.strip()
    return settings


def check_outputs(*outputs: Path | None, inputs: tuple[Path | str | None, ...] = ()) -> None:
    """Refuse, before the work starts, a path that cannot be written or that would replace an input."""
    from corpora.atomic import check_writable

    for output in filter(None, outputs):
        check_writable(output)
        if any(output.resolve() == Path(source).resolve() for source in filter(None, inputs)):
            raise InputError(f"{output} is one of this command's inputs. Write the result to another file.")
