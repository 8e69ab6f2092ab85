"""Predicted ratings as users get them: for pairs of ids, for a table of pairs, and for a described item."""

import logging
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from corpora.errors import InputError
from corpora.reading import Reading
from corpora.schemas import PAIRS
from plotrec.core.arrays import Floats, Positions
from plotrec.models.predictor import BASES, Predictor
from plotrec.recommender.new_items import with_items
from plotrec.recommender.visitors import NEW

log = logging.getLogger(__name__)


def for_table(model: Predictor, pairs: Any, reading: Reading) -> Any:
    from corpora.frames import like_frame
    from corpora.tables import check_named_columns, open_table

    table = open_table(pairs, PAIRS.with_reading(reading))
    check_named_columns(reading, [table])
    found = for_pairs(model, table.frame["user"], table.frame["item"], table.frame.get("timestamp"))
    return like_frame(found, pairs, table)


def for_pairs(model: Predictor, users: Any, items: ArrayLike, timestamps: ArrayLike | None) -> pd.DataFrame:
    (user_names, user_at), (item_names, item_at) = model.users.ids.resolve(users), model.items.ids.resolve(items)
    times = None
    if timestamps is not None:
        from corpora import values

        times = values.timestamps(pd.Series(timestamps), lambda row: f"Pair {row}")
    try:
        pairs = np.broadcast_arrays(user_names, item_names, user_at, item_at, *([] if times is None else [times]))
    except ValueError:
        counts = f"{len(user_at)} users and {len(item_at)} items"
        counts += "" if times is None else f" at {len(times)} times"
        raise InputError(f"Got {counts}. Give as many of each, or a single one to pair with all.") from None
    return _table(model, *pairs)


def for_new_item(model: Predictor, item: pd.DataFrame, user: object, n: int) -> pd.DataFrame:
    """Without a user, the audience's row and then those of its `n` keenest users."""
    larger, (known_words,) = with_items(model, np.array([len(model.items)]), item, for_good=False)
    if not known_words:
        log.warning("The plot has no word that the model knows. The prediction rests mostly on the attributes.")
    everyone = np.flatnonzero(model.users.counts)
    names, users = (model.users.ids.at(everyone), everyone) if user is None else model.users.ids.resolve(user)
    table = _table(larger, names, NEW, users, np.full(len(users), len(model.items)))
    if user is None:
        spread = np.sqrt(np.mean(table["std"] ** 2) + table["prediction"].var(ddof=0))
        audience = table.head(1).assign(user="(audience)", prediction=table["prediction"].mean(), std=spread)
        keenest = _keenest(model, users, table["prediction"].to_numpy())
        table = pd.concat([audience, table.iloc[keenest[: max(n, 0)]]], ignore_index=True)
    return table.assign(known_words=known_words)


def _table(
    model: Predictor, users: Any, items: Any, user_at: Positions, item_at: Positions, times: Any = None
) -> pd.DataFrame:
    figures = {"prediction": model.estimate(user_at, item_at, times), "std": model.std(user_at, item_at)}
    return pd.DataFrame({"user": users, "item": items, **figures, "basis": BASES[model.basis(user_at, item_at)]})


def _keenest(model: Predictor, users: Positions, predictions: Floats) -> Positions:
    """Places in `users`: those who would rate an item above the audience first, by the lift over their usual rating."""
    rated, biases = model.users.rated, model.biases
    sums = rated.totals(rated.values - np.float32(biases.mean))
    # Whoever has met only bad items has a low mean, and is not keen on all the rest for that.
    usual = np.maximum(sums / (model.users.counts + biases.user_shrinkage), biases.users)[users]
    return np.lexsort((usual - predictions, predictions < predictions.mean()))
