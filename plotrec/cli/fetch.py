"""`plotrec fetch-plots`."""

import hashlib
import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from corpora.errors import InputError, PlotrecError
from corpora.progress import Progress
from plotrec.cli import options

if TYPE_CHECKING:
    from scrapers.films import Film, Source
    from scrapers.harvest import Harvest

_MISSES_SHOWN = 10


def fetch_plots(
    columns: options.Columns,
    source: Annotated[str, Option(metavar="imdb,wikipedia,omdb", help="Each fills what the last left.")] = "imdb",
    credits: Annotated[bool, Option("--credits", help="Also get directors, writers and cast from Wikidata.")] = False,
    imdb_lists: Annotated[str | None, Option(metavar="DIR|URL", help="IMDb's plot.list.gz, of any edition.")] = None,
    contact: Annotated[str | None, Option(envvar="PLOTREC_CONTACT", help="Your e-mail or URL, for Wikimedia.")] = None,
    links: Annotated[Path | None, Option(help="IMDb ids: item, imdbId. For wikipedia and omdb.")] = None,
    corrections: Annotated[
        Path | None, Option(help="Your own matches: item, imdb. The list of misses will do.")
    ] = None,
    out: Annotated[Path | None, Option(help="The plots file. Default: in plotrec's data folder.")] = None,
    data: Annotated[str | None, Option(metavar="NAME|PATH", help="As for `train`. Default: ml-1m.")] = None,
    items: options.Items = None,
    users: Annotated[Path | None, Option(hidden=True)] = None,
    plots: Annotated[Path | None, Option(help="Plots that you have already; only the rest are fetched.")] = None,
) -> None:
    """Download MovieLens, and find a plot for each film. A stopped run goes on where it was."""
    from corpora.home import home
    from corpora.reading import Reading
    from plotrec.cli.display import progress_bars
    from scrapers import catalogue, movielens
    from scrapers.datasets import SAMPLE, open_source
    from scrapers.harvest import harvest
    from scrapers.store import open_store
    from scrapers.wikidata import Wikidata

    options.check_outputs(out, inputs=(data, items, users, plots, links, corrections))
    if data == SAMPLE:
        raise InputError("The sample's films are invented, and have their plots already. Give other --data.")
    if data and not items and Path(data).is_file() and Path(data).suffix.lower() != ".zip":
        items, data = Path(data), None  # one file by itself is of use here only if it lists titles
    data = data or (None if items else movielens.DEFAULT_RELEASE)
    data = data and (movielens.adopt_release(Path(data)) or data)
    for_credits = Wikidata(contact) if credits else None
    with progress_bars() as progress:
        sources = [_source(name, imdb_lists, contact, progress) for name in dict.fromkeys(source.split(","))]
        with (
            open_source(data, progress) as found,
            open_store(home() / "plots.sqlite") as store,
        ):
            if not (items or "items" in found):
                raise InputError(f"{data} has no titles to look up. Give --items FILE, with item, title and year.")
            listed = catalogue.read_films(
                items or found["items"], found.get("ratings"), Reading.of(**columns.arguments())
            )
            films = catalogue.corrected(listed, corrections) if corrections else listed
            is_release = data in movielens.RELEASES and not items
            target = out or movielens.plots_path(str(data) if is_release else _name(Path(items or str(data)), listed))
            target.parent.mkdir(parents=True, exist_ok=True)
            result = harvest(
                films, sources, lambda: catalogue.imdb_ids(listed, links or found.get("links"), progress),
                store, target, progress, plots, for_credits,
            )  # fmt: skip
    if result.plots or not result.errors:
        _report(result, target)
    if result.errors:
        kind = InputError if isinstance(result.errors[0], InputError) else PlotrecError
        raise kind("\n".join([*map(str, result.errors), "Nothing is lost: the same command goes on from here."]))
    if not (result.plots or result.credits):
        raise InputError("No film got a plot. Check that the items have titles and years, or give --links.")
    given = [] if data in (None, movielens.DEFAULT_RELEASE) else ["--data", str(data)]
    if data:
        print(
            "Next:",
            shlex.join(["plotrec", "train", *given, *([] if is_release and not out else ["--plots", str(target)])]),
        )


def _source(name: str, imdb_lists: str | None, contact: str | None, progress: Progress) -> Source:
    from scrapers.imdb import Imdb
    from scrapers.omdb import Omdb
    from scrapers.wikipedia import Wikipedia

    match name.strip().lower():
        case "imdb":
            return Imdb(imdb_lists, progress)
        case "wikipedia":
            return Wikipedia(contact)
        case "omdb":
            return Omdb()
    raise InputError(f"There is no source {name!r}. Choose from imdb, wikipedia, omdb.")


def _name(origin: Path, films: list[Film]) -> str:
    """Two catalogues in files of one name must not share their plots."""
    titles = sorted((film.item, film.title) for film in films)
    return f"{origin.resolve().stem}-{hashlib.sha256(repr(titles).encode()).hexdigest()[:8]}"


def _report(result: Harvest, target: Path) -> None:
    from plotrec.cli.display import print_table
    from scrapers.harvest import write_misses

    if misses := result.misses:
        rows = [
            (film.item, film.title, str(film.ratings), "; ".join(result.reasons.get(film.item, ()))) for film in misses
        ]
        print_table(("item", "most rated without a plot", "ratings", "why"), rows[:_MISSES_SHOWN], wrap=True)
        listing = target.with_name(f"{target.stem}-misses.csv")
        write_misses(listing, rows)
        print(f"\nAll {len(misses):,} are in {listing}.")
        print("To correct some, fill in its imdb column, and give it as --corrections.\n")

    def outcome(film: Film) -> str:
        if film.item in result.plots:
            return result.plots[film.item].source
        return "request failed" if film.item in result.unsettled else "no plot"

    films, ratings = Counter[str](), Counter[str]()
    for film in result.films:
        films[outcome(film)] += 1
        ratings[outcome(film)] += film.ratings
    print_table(
        ("source", "films", "share of films", "share of ratings"),
        (
            (
                name,
                f"{films[name]:,}",
                f"{films[name] / films.total():.1%}",
                f"{ratings[name] / ratings.total():.1%}" if ratings.total() else "-",
            )
            for name in sorted(films, key=lambda name: (name in ("no plot", "request failed"), -films[name]))
        ),
    )
    if result.plots:
        print(f"\nSaved {len(result.plots):,} plots in {target}")
    if result.credits:
        print(f"{len(result.credits):,} films have credits there.")
