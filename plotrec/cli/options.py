"""The options that several commands share, and what they turn into."""

import inspect
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from corpora.errors import InputError

if TYPE_CHECKING:
    from corpora import shares
    from corpora.dataset import Dataset
    from plotrec.recommender.recommender import Recommender

_DATA, _READING, _FITTING, _WORKERS = "Data", "Reading", "Fitting", "Long runs"
FILTERS = "Filters"
_COLUMNS = "Column names, where the usual ones are not used. Repeat one if the tables differ"

Items = Annotated[
    Path | None, Option(help="Items: item, and any title, genres, year, plot, other columns.", rich_help_panel=_DATA)
]
ItemVectors = Annotated[Path | None, Option(help="Your own embeddings: item, then numbers.", rich_help_panel=_DATA)]
Column = Annotated[list[str] | None, Option(metavar="NAME", rich_help_panel=_COLUMNS)]
Genres = Annotated[list[str] | None, Option(metavar="A,B", rich_help_panel=FILTERS)]
Year = Annotated[int | None, Option(rich_help_panel=FILTERS)]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `plotrec train` wrote.")]
ModelName = Annotated[str | None, Option(help="One that `plotrec models` lists. Default: mkcnn-nmf.")]
TableOut = Annotated[Path | None, Option("--out", help="Write the CSV here, and not to standard output.")]
Split = Annotated[
    str,
    Option(
        metavar="KIND",
        help="random, new-items, added-items, new-series, new-users, time, leave-one-out, next-item or future.",
    ),
]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of a dataclass parameter as an option of its own."""
    parameters = inspect.signature(command).parameters.values()
    groups = {
        p.name: inspect.signature(p.annotation) for p in parameters if hasattr(p.annotation, "__dataclass_fields__")
    }

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = command.__annotations__[name](**{field: given.pop(field) for field in group.parameters})
        command(**given)

    flat = [p for p in parameters if p.name not in groups] + [
        p for group in groups.values() for p in group.parameters.values()
    ]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


@dataclass(frozen=True)
class Columns:
    """How to read the tables."""

    user_column: Column = None
    item_column: Column = None
    rating_column: Column = None
    weight_column: Column = None
    timestamp_column: Column = None
    title_column: Column = None
    genres_column: Column = None
    year_column: Column = None
    series_column: Column = None
    plot_column: Column = None
    ignore_columns: Annotated[
        str | None, Option(metavar="A,B", help="Item columns to leave out.", rich_help_panel=_READING)
    ] = None
    scale: Annotated[
        str | None, Option(metavar="LOW:HIGH", help="The scale of the ratings in the file.", rich_help_panel=_READING)
    ] = None
    unrated: Annotated[
        float | None, Option(metavar="VALUE", help="A rating that means: seen, not rated.", rich_help_panel=_READING)
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252.", rich_help_panel=_READING)
    ] = None

    def arguments(self) -> dict[str, Any]:
        """Those that were given, as the library takes them."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        names = {name.removesuffix("_column"): given.pop(name) for name in list(given) if name.endswith("_column")}
        return given | ({"columns": names} if names else {})


@dataclass(frozen=True)
class Data:
    data: Annotated[
        str | None,
        Option(
            metavar="NAME|PATH",
            help="A MovieLens release, `sample`, a folder, a zip or a ratings file. "
            "Default: ml-1m once fetched, else sample.",
            rich_help_panel=_DATA,
        ),
    ] = None
    items: Items = None
    users: Annotated[Path | None, Option(help="Users: user, and any attributes.", rich_help_panel=_DATA)] = None
    plots: Annotated[Path | None, Option(help="Plots: item, plot.", rich_help_panel=_DATA)] = None
    item_vectors: ItemVectors = None

    def files(self) -> list[Path | str | None]:
        """Including the tables in a folder."""
        from corpora.sources import files_in

        folder = Path(self.data or "")
        found = files_in(folder).values() if self.data and folder.is_dir() else ()
        return [*vars(self).values(), *map(str, found)]

    def load(self, columns: Columns, workers: shares.Workers | None = None) -> Dataset:
        """Load the data, and show what it holds before any fitting starts."""
        from plotrec.cli.display import describe, note, progress_bars
        from scrapers.datasets import load

        with progress_bars() as progress:
            dataset = load(**vars(self), **columns.arguments(), progress=progress, workers=workers)
        note(describe(dataset.summary()))
        return dataset


@dataclass(frozen=True)
class Filters:
    genres: Annotated[list[str] | None, Option("--genres", "--genre", metavar="A,B", rich_help_panel=FILTERS)] = None
    exclude_genres: Genres = None
    min_year: Year = None
    max_year: Year = None
    include: Annotated[
        Path | None, Option(help="List only these: an id or a title on each line.", rich_help_panel=FILTERS)
    ] = None
    exclude: Annotated[Path | None, Option(help="List none of these.", rich_help_panel=FILTERS)] = None
    only_new: Annotated[
        bool, Option("--only-new", help="Only items that nobody has rated.", rich_help_panel=FILTERS)
    ] = False

    def arguments(self, encoding: str | None = None) -> dict[str, Any]:
        files = {name: path for name in ("include", "exclude") if (path := getattr(self, name))}
        if not files:
            return vars(self)
        from corpora.tables import read_names

        return vars(self) | {name: read_names(path, encoding) for name, path in files.items()}


@dataclass(frozen=True)
class Fitting:
    seed: Annotated[int, Option(help="The same seed gives the same result.", rich_help_panel=_FITTING)] = 0
    threads: Annotated[int | None, Option(help="Default: every core.", rich_help_panel=_FITTING)] = None
    device: Annotated[str, Option(metavar="auto|cpu|cuda", help="Where networks train.", rich_help_panel=_FITTING)] = (
        "auto"
    )
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="A model setting; MODEL.KEY=VALUE for one model.",
            rich_help_panel=_FITTING,
        ),
    ] = None
    config: Annotated[Path | None, Option(help="Settings in TOML. --set wins over them.", rich_help_panel=_FITTING)] = (
        None
    )
    fast: Annotated[
        bool,
        Option(
            "--fast", help="Most of the default model's accuracy, in a fraction of its time.", rich_help_panel=_FITTING
        ),
    ] = False

    def arguments(self) -> tuple[str | None, dict[str, Any]]:
        """The model that the config file names, and the keyword arguments for the library."""
        try:
            settings = tomllib.loads(self.config.read_text(encoding="utf-8-sig")) if self.config else {}
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(
                f"Cannot read {self.config}: {cause}. It should be TOML, with lines like `factors = 32`."
            ) from error
        for name, value in split_assignments("--set", self.assignments).items():
            model, _, key = name.rpartition(".")
            for own in () if model else (values for values in settings.values() if isinstance(values, dict)):
                own.pop(key, None)
            (settings.setdefault(model, {}) if model else settings)[key] = value
        model = settings.pop("model", None)
        settings |= {"preset": "fast"} if self.fast else {}
        return model and str(model), {
            "settings": settings,
            "seed": self.seed,
            "threads": self.threads,
            "device": self.device,
        }


@dataclass(frozen=True)
class Workers:
    jobs: Annotated[int, Option(help="Fit on so many local processes.", rich_help_panel=_WORKERS)] = 1
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Fit on this Dask cluster.", rich_help_panel=_WORKERS)
    ] = None
    resume: Annotated[
        bool,
        Option(
            "--resume/--fresh", help="Keep each finished fit, and reuse those kept before.", rich_help_panel=_WORKERS
        ),
    ] = True


def split_assignments(option: str, assignments: list[str] | None, example: str = "factors=32") -> dict[str, str]:
    for assignment in assignments or ():
        if "=" not in assignment:
            raise InputError(f"{option} takes KEY=VALUE, as in `{option} {example}`, not {assignment!r}.")
    return {key.strip(): value.strip() for key, _, value in (text.partition("=") for text in assignments or ())}


def load_model(path: Path) -> Recommender:
    from corpora.progress import SAMPLE_WARNING
    from plotrec.cli.display import note
    from plotrec.recommender.recommender import Recommender

    recommender = Recommender.load(path)
    if recommender.info["data"]["generated"]:
        note(SAMPLE_WARNING)
    return recommender


def check_outputs(*outputs: Path | None, inputs: Iterable[Path | str | None] = ()) -> None:
    """Refuse, before the work starts, a path that cannot be written or that would replace an input."""
    from corpora.atomic import check_writable

    taken = {Path(source).resolve() for source in inputs if source}
    for output in filter(None, outputs):
        check_writable(output)
        if output.resolve() in taken:
            raise InputError(f"{output} is one of this command's inputs or other outputs. Write to another file.")
        taken.add(output.resolve())
