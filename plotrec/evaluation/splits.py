"""Divides ratings into training and test sets. Every model sees the same folds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from corpora import schemas
from corpora.dataset import Dataset, Ratings
from corpora.errors import InputError
from corpora.ids import ABSENT
from corpora.tables import Source, name_of, read_table


@dataclass(frozen=True)
class Fold:
    is_training: NDArray[np.bool_]
    """Over the data set's ratings."""
    test: Ratings


def _each_rating(data: Dataset) -> NDArray[np.integer]:
    return np.arange(len(data.ratings))


def _each_item(data: Dataset) -> NDArray[np.integer]:
    return data.ratings.items


# What a split keeps together, and the word for those units.
_UNITS: dict[str, tuple[Callable[[Dataset], NDArray[np.integer]], str]] = {
    "random": (_each_rating, "ratings"),
    "new-items": (_each_item, "rated items"),
}


def make_folds(data: Dataset, split: str, folds: int, seed: int) -> list[Fold]:
    """Each rating is tested once. The stars play no part in the division."""
    if split not in _UNITS:
        raise InputError(f"There is no split {split!r}. Choose from {', '.join(_UNITS)}.")
    unit_of, word = _UNITS[split]
    units = unit_of(data)
    present = np.flatnonzero(np.bincount(units))
    if not 2 <= folds <= len(present):
        raise InputError(
            f"Cannot make {folds} folds from {len(present):,} {word}. Ask for 2 or more, and at most one each."
        )
    fold_of = np.zeros(present[-1] + 1, np.int32)
    fold_of[present] = np.random.default_rng(seed).permutation(len(present)) % folds
    assigned = fold_of[units]
    return [Fold(assigned != fold, data.ratings.take(assigned == fold)) for fold in range(folds)]


def given_fold(data: Dataset, source: Source) -> Fold:
    """Test on every row of `source`. A pair that is also in `data` is left out of training."""
    schema = schemas.RATINGS.naming(data.columns)
    table, name = read_table(source, schema), name_of(source, schema)
    if table.empty or (data.has_stars and "rating" not in table):
        raise InputError(f"{name} holds no ratings to test on. Add rows of user, item, rating.")
    test = Ratings.from_table(table, data.user_ids, data.item_ids)
    known = test.take((test.users != ABSENT) & (test.items != ABSENT))
    is_training = ~np.isin(data.ratings.pairs, known.pairs)
    if not is_training.any():
        raise InputError(f"{name} holds every rating of the data, which leaves none to train on. Give other ratings.")
    return Fold(is_training, test)
