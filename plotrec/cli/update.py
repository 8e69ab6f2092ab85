"""The commands that change a saved model."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from plotrec.cli import options

if TYPE_CHECKING:
    from plotrec.recommender.recommender import Recommender

Out = Annotated[Path, Option(help="Where to save the changed model. It may be MODEL itself.")]


def add(
    columns: options.Columns,
    model: options.ModelFile,
    out: Out,
    items: Annotated[Path | None, Option(help="New items or corrected ones, with the columns of training.")] = None,
    item_vectors: options.ItemVectors = None,
    ratings: Annotated[Path | None, Option(help="New events, by known users or new ones.")] = None,
) -> None:
    """Fold new items, corrections and events into a saved model, without retraining."""
    options.check_outputs(out, inputs=(items, ratings, item_vectors))
    _update(model, out, "Added", lambda before: before.add(items, ratings, item_vectors, **columns.arguments()))


def remove(
    model: options.ModelFile,
    out: Out,
    users: Annotated[Path | None, Option(help="An id on each line, or a table with a user column.")] = None,
    items: Annotated[Path | None, Option(help="An id or a title on each line, or a table with an item column.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252.")] = None,
) -> None:
    """Take users, with their histories, and items out of a saved model."""
    from corpora.schemas import ITEMS, USERS
    from corpora.tables import read_names

    options.check_outputs(out, inputs=(users, items))
    names = [path and read_names(path, encoding, schema) for path, schema in ((users, USERS), (items, ITEMS))]
    _update(model, out, "Removed", lambda before: before.remove(*names))


def _update(model: Path, out: Path, verb: str, change: Callable[[Recommender], Recommender]) -> None:
    from corpora.atomic import locked

    with locked(out):
        before = options.load_model(model)
        after = change(before)
        if after is before and out.resolve() == model.resolve():
            print(f"Nothing changed, so {out} stays as it was.")
            return
        after.save(out)
    sizes = [(len(own.items), len(own.users), len(own.users.log.items)) for own in (before, after)]
    nouns = "item", "user", "rating" if after.predicts_ratings else "click"
    counts = (abs(new - old) for old, new in zip(*sizes, strict=True))
    items, users, events = (f"{n:,} {noun}{'s' * (n != 1)}" for n, noun in zip(counts, nouns, strict=True))
    print(f"{verb} {items}, {users} and {events}. Saved {out}.")
