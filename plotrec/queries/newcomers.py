"""A user or an item that is given in the call, and that training never saw."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from corpora import schemas
from corpora.errors import InputError
from plotrec.catalogue import Items, Users, pack_plots
from plotrec.fitted import Fitted
from plotrec.history import History
from plotrec.models.base import Floats, Positions
from plotrec.models.nmf_scorer import NmfScorer

if TYPE_CHECKING:
    from corpora.tables import Source
    from plotrec.models.nmf_reading import ItemReader, Reading

M = TypeVar("M", bound=Fitted)

NEW = "new"
"""The id of a user or an item that is given in the call."""


def with_new_user(model: M, ratings: "Mapping[Any, float] | Source") -> M:
    """The model with one user, who gave `ratings` to items named by id or by title."""
    if model.fold_in is None:
        raise model.cannot("take a new user without retraining")
    if isinstance(ratings, Mapping | pd.Series):
        given = dict(ratings)
        items = np.array([model.items.index.find(name, tell=True) for name in given], int)
        try:
            stars = np.array(list(given.values()), np.float32)
        except (TypeError, ValueError) as error:
            raise InputError('Each rating must be a number, as in {"The Matrix": 5}.') from error
    else:
        items, stars = _read_own_ratings(model, ratings)
    check_scale(model, stars)
    return model.with_users(users_of([NEW], np.zeros(len(items), int), items, stars))


def _read_own_ratings(model: Fitted, source: "Source") -> tuple[Positions, Floats]:
    from corpora.tables import name_of, read_table

    table, name = read_table(source, schemas.OWN_RATINGS), name_of(source, schemas.OWN_RATINGS)
    if not {"item", "title"} & set(table):
        raise InputError(f"{name} has no item or title column. Give it one, beside the rating.")
    if "user" in table and table["user"].nunique() > 1:
        raise InputError(f"{name} holds several users' ratings. Give one user's, or use `plotrec add`.")
    names = table.reindex(columns=["item", "title"], fill_value="").to_numpy()
    try:
        items = [model.items.index.find(item or title, title_first=not item, tell=True) for item, title in names]
    except InputError as error:
        raise type(error)(f"{name}: {error}") from error
    return np.array(items, int), table["rating"].to_numpy()


def check_scale(model: Fitted, stars: Floats) -> None:
    outside = stars[~((np.float32(model.scale.low) <= stars) & (stars <= np.float32(model.scale.high)))]
    if len(outside):
        raise InputError(f"The rating {outside[0]:g} is off the model's scale, which runs from {model.scale}.")


def users_of(names: list[str], owners: Positions, items: Positions, stars: Floats) -> Users:
    """Of two ratings of one item, the later in the arrays counts."""
    _, reversed_first = np.unique((owners.astype(np.int64) << 32 | items)[::-1], return_index=True)
    kept = len(items) - 1 - reversed_first
    return Users.of(names, History.of(np.bincount(owners[kept], minlength=len(names)), items[kept]), stars[kept])


def reader_of(model: Fitted, needs_plots: bool = False) -> "ItemReader":
    scorer = model.original.scorer
    reader = model.once("reader", lambda: scorer.reader(model.items.plots)) if isinstance(scorer, NmfScorer) else None
    if reader is None or (needs_plots and not reader.reads_plots):
        raise model.cannot(
            "read a plot: train mkcnn-nmf, with plots" if needs_plots else "take new items without retraining"
        )
    return reader


def described(plot: str, genres: Any = None, year: int | None = None) -> pd.DataFrame:
    """One new item as a row of a catalogue, cleaned as any other."""
    from corpora.dataset import catalogue_table
    from corpora.tables import read_table

    row = pd.DataFrame({"item": [NEW], "plot": [plot], "genres": [genres or ""], "year": [year]})
    return catalogue_table(read_table(row, schemas.ITEMS).set_index("item"), pd.DataFrame())


def read(model: Fitted, table: pd.DataFrame) -> "Reading":
    return reader_of(model).read(table["plot"].tolist(), table["genres"].tolist(), table["year"].to_numpy())


def with_items(model: M, table: pd.DataFrame, reading: "Reading", keep_plots: bool = True) -> M:
    """The model with the rows of `table` after its own items."""
    old, size = model.items, len(model.items) + len(table)
    scorer, nothing = reader_of(model).with_items(reading), np.zeros(len(table), int)
    new = Items.of(table, nothing, nothing, old.packed_plots)
    items = Items(
        old.names + new.names, old.titles + new.titles, old.genres + new.genres, old.series + new.series,
        np.append(old.years, new.years),
        pack_plots(old.plots + table["plot"].tolist()) if keep_plots else old.packed_plots,
        np.append(old.counts, nothing), np.append(old.likes, nothing), np.append(old.is_listed, nothing == 0),
    )  # fmt: skip
    biases = model.biases.judging(np.arange(len(old), size), scorer.predict, model.users.counts)
    watching = model.watching and model.watching.covering(items.counts, scorer)
    return replace(model, scorer=scorer, items=items, biases=biases, watching=watching, prepared={})
