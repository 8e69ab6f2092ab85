"""A user who is given in the call, and whom training never saw."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from corpora.errors import InputError
from corpora.reading import Reading
from plotrec.core.arrays import Floats
from plotrec.core.catalogue import Users
from plotrec.core.history import History
from plotrec.models.predictor import Predictor

if TYPE_CHECKING:
    from corpora.tables import Source


NEW = "new"
"""The id of a user or an item that is given in the call."""


def with_new_user[M: Predictor](model: M, ratings: Mapping[Any, float] | Source, reading: Reading) -> M:
    """The model with one user, who gave `ratings` to items named by id or by title. A list is of clicks."""
    if model.fold_in is None:
        raise model.cannot("take a new user without retraining")
    scale = model.scale if model.info["data"]["scale"] else None
    if isinstance(ratings, list | tuple) or (isinstance(ratings, Mapping | pd.Series) and not scale):
        named = ratings if isinstance(ratings, list | tuple) else dict(ratings)
        items, columns = np.array([model.items.index.find(name, partly=False) for name in named], int), {}
    elif isinstance(ratings, Mapping | pd.Series) and not reading.scale:
        given = dict(ratings)
        items = np.array([model.items.index.find(name, partly=False) for name in given], int)
        try:
            columns = {"ratings": np.array(list(given.values()), np.float32)}
        except (TypeError, ValueError) as error:
            raise InputError('Each rating must be a number, as in {"The Matrix": 5}.') from error
        check_scale(model, columns["ratings"])
    else:
        from corpora.own_ratings import read_own_ratings

        if isinstance(ratings, Mapping | pd.Series):
            ratings = pd.DataFrame(list(ratings.items()), columns=["item", "rating"])
        table = read_own_ratings(ratings, reading, model.items.ids, model.items.index, scale)
        names = {"ratings": "rating", "weights": "weight", "times": "timestamp"}
        items, columns = (
            table["item"].to_numpy(),
            {ours: table[n].to_numpy() for ours, n in names.items() if n in table},
        )
    if scale and "ratings" not in columns:
        columns["ratings"] = np.full(len(items), np.nan, np.float32)
    return model.with_users(Users.of([NEW], History.of(np.array([len(items)]), items, **columns)))


def check_scale(model: Predictor, values: Floats) -> None:
    outside = values[~((np.float32(model.scale.low) <= values) & (values <= np.float32(model.scale.high)))]
    if len(outside):
        raise InputError(f"The rating {outside[0]:g} is off the model's scale, which runs from {model.scale}.")
