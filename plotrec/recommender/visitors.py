"""A user who is given in the call, and whom training never saw."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from corpora import schemas
from corpora.errors import InputError
from plotrec.core.arrays import Floats, Positions
from plotrec.core.catalogue import Users
from plotrec.core.history import History
from plotrec.models.predictor import Predictor

if TYPE_CHECKING:
    from corpora.tables import Source

M = TypeVar("M", bound=Predictor)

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
            values = np.array(list(given.values()), np.float32)
        except (TypeError, ValueError) as error:
            raise InputError('Each rating must be a number, as in {"The Matrix": 5}.') from error
    else:
        items, values = _read_own_ratings(model, ratings)
    check_scale(model, values)
    return model.with_users(Users.of([NEW], History.of(np.array([len(items)]), items, ratings=values)))


def _read_own_ratings(model: Predictor, source: "Source") -> tuple[Positions, Floats]:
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


def check_scale(model: Predictor, values: Floats) -> None:
    outside = values[~((np.float32(model.scale.low) <= values) & (values <= np.float32(model.scale.high)))]
    if len(outside):
        raise InputError(f"The rating {outside[0]:g} is off the model's scale, which runs from {model.scale}.")
