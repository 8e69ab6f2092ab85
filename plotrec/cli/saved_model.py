"""The commands that use a saved model."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from corpora.errors import InputError
from plotrec.cli import options

if TYPE_CHECKING:
    import pandas as pd

_USERS_AT_ONCE = 20_000

Count = Annotated[int, Option("-n", help="How many.")]
OwnRatings = Annotated[
    Path | None,
    Option(help="A new user's items or titles, oldest first, with any ratings. A site's export will do."),
]


def predict(
    columns: options.Columns,
    model: options.ModelFile,
    pairs: Annotated[Path | None, Argument(help="A file of user, item and optionally timestamp.")] = None,
    plot: Annotated[
        str | None, Option(help="In place of PAIRS: the plot of an item that the model has not met.")
    ] = None,
    genres: Annotated[str | None, Option(metavar="A,B", help="That item's genres.")] = None,
    year: Annotated[int | None, Option(help="That item's year.")] = None,
    attribute: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Its title, or another column that the model learned from.")
    ] = None,
    user: Annotated[
        str | None, Option(help="Whose rating of it. Default: the audience, and its keenest users.")
    ] = None,
    n: Count = 10,
    out: options.TableOut = None,
) -> None:
    """Predict ratings, for pairs of user and item, or for a new plot."""
    from corpora.reading import Reading
    from corpora.schemas import PAIRS
    from corpora.tables import check_named_columns, open_table
    from plotrec.cli.display import write_csv

    if (pairs is None) == (plot is None) or (pairs and (genres or year or attribute or user)):
        raise InputError(
            "Give either a PAIRS file, or --plot TEXT with any of --genres, --year, --attribute and --user."
        )
    options.check_outputs(out, inputs=(model, pairs))
    recommender = options.load_model(model)
    if pairs is None:
        attributes = dict[str, list[str]]()
        for assignment in attribute or ():  # a key may come again, for each name of a list
            ((key, value),) = options.split_assignments("--attribute", [assignment], "title=Heat").items()
            attributes.setdefault(key, []).append(value)
        item: dict[str, Any] = {
            "genres": genres,
            "year": year,
            "attributes": {key: "|".join(own) for key, own in attributes.items()},
        }
        write_csv([recommender.predict_plot(plot or "", user=user, n=n, **item)], out)
        return
    given = open_table(pairs, PAIRS.with_reading(reading := Reading.of(**columns.arguments())))
    check_named_columns(reading, [given])
    table = given.frame
    write_csv([recommender.predict(table["user"], table["item"], table.get("timestamp"))], out)


def recommend(
    columns: options.Columns,
    filters: options.Filters,
    model: options.ModelFile,
    user: Annotated[list[str] | None, Option(metavar="ID", help="Repeat it, or use commas, for several.")] = None,
    ratings: OwnRatings = None,
    everyone: Annotated[bool, Option("--all", help="For every user who has ratings.")] = False,
    n: Count = 10,
    by: Annotated[
        str, Option(metavar="auto|rating", help="auto: likely to be watched and liked. rating: stars.")
    ] = "auto",
    groups: Annotated[int | None, Option(help="So many genres, of four items each, in place of -n.")] = None,
    allow_seen: Annotated[bool, Option("--allow-seen", help="Let the items of the user's history return.")] = False,
    new_share: Annotated[float, Option(help="Keep this share of the places for items that nobody has rated.")] = 0,
    reasons: Annotated[bool, Option("--reasons", help="Add what in the history does most for each item.")] = False,
    out: options.TableOut = None,
    max_per_series: Annotated[
        int | None, Option(help="At most so many of one series.", rich_help_panel=options.FILTERS)
    ] = None,
) -> None:
    """List the items that a user has not rated, and is likeliest to watch and like."""
    from corpora.ids import ABSENT
    from plotrec.cli.display import note, write_csv

    if bool(user) + bool(ratings) + everyone != 1:
        raise InputError("Say who is asking: give one of --user ID, --ratings FILE and --all.")
    options.check_outputs(out, inputs=(model, ratings, filters.include, filters.exclude))
    recommender = options.load_model(model)
    users = recommender.user_ids if everyone else []
    for text in user or ():  # an id may itself hold a comma
        users += text.split(",") if recommender.users.ids.find([text])[0] == ABSENT else [text]
    wishes = {
        "by": by, "groups": groups, "max_per_series": max_per_series, "allow_seen": allow_seen, "new_share": new_share,
        "reasons": reasons, **filters.arguments(columns.encoding), **columns.arguments(),
    }  # fmt: skip
    kept = total = 0

    def tables() -> Iterator[pd.DataFrame]:
        nonlocal kept, total
        for start in range(0, len(users) or 1, _USERS_AT_ONCE):
            table = recommender.recommend(users[start : start + _USERS_AT_ONCE] or None, n, ratings=ratings, **wishes)
            kept, total = kept + table["score"].count(), total + len(table)
            yield table

    write_csv(tables(), out)
    if strangers := [name for name, known in zip(users, recommender.has_view_of(users), strict=True) if not known]:
        note(f"The model has no ratings by {', '.join(strangers[:5])}, so that list is the same for anyone.")
    if groups and total:
        note(f"Retention: {kept / total:.1%} of the grouped items were in the top 50.")


def similar(
    filters: options.Filters,
    model: options.ModelFile,
    item: Annotated[list[str] | None, Option(metavar="ID|TITLE", help="Items like this one.")] = None,
    plot: Annotated[list[str] | None, Option(help="Items that fit this plot, or these few words.")] = None,
    user: Annotated[list[str] | None, Option(metavar="ID", help="Users like this one.")] = None,
    liked: Annotated[bool, Option("--liked", help="With --user: what those users liked.")] = False,
    n: Count = 10,
    out: options.TableOut = None,
) -> None:
    """Find items like an item or a plot, or users like a user. Repeat the option to ask about several."""
    from plotrec.cli.display import note, write_csv

    options.check_outputs(out, inputs=(model, filters.include, filters.exclude))
    recommender = options.load_model(model)
    given = {"item": item, "plot": plot, "user": user}
    asked = {name: queries if len(queries) > 1 else queries[0] for name, queries in given.items() if queries}
    table = recommender.similar(n=n, liked=liked, **asked, **filters.arguments())
    if item:
        note(
            f"Like {'; '.join(recommender.items.titles[recommender.items.index.find(name)] or name for name in item)}:"
        )
    write_csv([table], out)


def explain(
    columns: options.Columns,
    model: options.ModelFile,
    item: Annotated[str, Option(metavar="ID|TITLE")],
    user: Annotated[str | None, Option(metavar="ID")] = None,
    ratings: OwnRatings = None,
    phrases: Annotated[bool, Option(help="Reading the plot takes a few seconds.")] = True,
    out: Annotated[Path | None, Option(help="Write it as CSV here.")] = None,
) -> None:
    """Say why a user gets a prediction, and what moves the item in their list."""
    from plotrec.cli.display import print_table, write_csv

    options.check_outputs(out, inputs=(model, ratings))
    recommender = options.load_model(model)
    found = recommender.explain(user, item, ratings=ratings, phrases=phrases, **columns.arguments())
    if out:
        write_csv([found.to_frame()], out)
        return
    title = recommender.items.titles[recommender.items.index.find(item)] or f"item {item}"
    is_stranger = user is not None and not recommender.has_view_of([user])[0]
    who = "The new user" if user is None else f"User {user}{', of whom the model knows nothing,' * is_stranger}"
    if len(found.parts):
        print(f"{who} would give {title} {found.prediction:.3f}.\n")
        print_table(("part", "value"), ((part, f"{value:+.3f}") for part, value in found.parts.to_numpy()))
    else:
        print(f"{who} and {title}:")
    if found.reason:
        print(f"\nIn their list: {found.reason}.")
    if len(found.causes):
        print()
        print_table(
            ("what moves it in their list", "effect"),
            ((title or name, f"{effect:+.3f}") for name, title, _, effect in found.causes.to_numpy()),
        )
    if len(found.ratings):
        print()
        rows = (
            (title or name, f"{stars:g}", f"{effect:+.3f}") for name, title, stars, effect in found.ratings.to_numpy()
        )
        print_table(("their ratings that count most", "rating", "effect"), rows)
    if len(found.phrases):
        print()
        print_table(
            ("phrases that the text model responds to", "effect"),
            ((p, f"{e:+.3f}") for p, e in found.phrases.to_numpy()),
        )


def export(
    model: options.ModelFile,
    users: Annotated[Path | None, Option(help="Write the users' vectors here.")] = None,
    items: Annotated[Path | None, Option(help="Write the items' vectors here.")] = None,
) -> None:
    """Write user and item vectors as CSV."""
    from plotrec.cli.display import write_vectors

    if not (users or items):
        raise InputError("Say where the vectors go: give --users FILE, --items FILE, or both.")
    options.check_outputs(users, items, inputs=(model,))
    recommender = options.load_model(model)
    for path, vectors in ((users, recommender.user_vectors), (items, recommender.item_vectors)):
        if path:
            write_vectors(vectors(), path)
