"""Divides events into training and test sets. Every model sees the same folds, and the ratings' values play no part."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corpora.atomic import PathLike, atomic_path
from corpora.dataset import Dataset
from corpora.errors import InputError, option
from corpora.events import Events
from corpora.ids import ABSENT
from corpora.logs import events_of, open_events, refuse_totals
from corpora.scale_checks import check_ratings
from corpora.tables import Source
from corpora.title_index import series_codes
from plotrec.core.arrays import Mask
from plotrec.models.protocols import Goal

_AMONG_THEMSELVES = "Lists rank those among themselves."
SPLITS = {
    "random": "Pairs of user and item are held out at random.",
    "new-items": f"Whole items are held out. Their text is in the catalogue during training. {_AMONG_THEMSELVES}",
    "added-items": f"Whole items are held out, text and all, and come after training by `add`. {_AMONG_THEMSELVES}",
    "new-series": f"Whole series of items are held out. {_AMONG_THEMSELVES}",
    "new-users": "Whole users are held out. After training, each gives up to ten ratings, and is tested on the rest.",
    "time": "The latest ratings are held out.",
    "leave-one-out": "Each user's latest item, whatever its rating, is ranked among 100 sampled items that they never "
    "had. These figures do not compare with those of ranking the whole catalogue.",
    "next-item": "Each user's last event is the target, whatever its rating.",
    "future": "The log's last days are held out, for the users who had events before them.",
}
"""Each with its protocol, as the results state it."""
LIST_SPLITS = ("leave-one-out", "next-item", "future")
ITEM_SPLITS = ("new-items", "added-items", "new-series")
_GIVEN = 10
_NEGATIVES = 100
_UNIT_NAMES = {"new-items": "rated items", "added-items": "rated items", "new-series": "series", "new-users": "users"}


@dataclass(frozen=True)
class Fold:
    is_training: Mask
    """Over the data set's events."""
    test: Events
    """Of the held-out events, the latest rating of each pair."""
    given: Events | None = None
    """What new users tell the trained model before they are tested."""
    negatives: NDArray[np.int32] | None = None
    """For each test row, the unrated items that it is ranked among, padded with `ABSENT`."""
    validation: Events | None = None

    def tested_items(self, catalogue_size: int) -> Mask:
        return np.bincount(self.test.items[self.test.items != ABSENT], minlength=catalogue_size) > 0


def make_folds(
    data: Dataset, split: str, folds: int, seed: int, holdout: str | None = None, days: float = 60
) -> list[Fold]:
    """With `holdout`, such as "80/20" or "8:1:1", or for a split that goes by time, there is one fold."""
    if split not in SPLITS:
        raise InputError(f"There is no split {split!r}. Choose from {', '.join(SPLITS)}.")
    rng = np.random.default_rng(seed)
    has_validation = holdout is not None and len(_shares(holdout)) == 3
    if split == "leave-one-out":
        return [_leave_one_out(data, rng, has_validation)]
    if split in LIST_SPLITS:
        return [_next_item(data, has_validation) if split == "next-item" else _future(data, days, has_validation)]
    if split == "time" or holdout is not None or folds == 1:
        edges = np.cumsum(_shares(holdout or "80/20"))[:-1] - 1e-9
        places, total = _time_places(data) if split == "time" else _shuffled_places(data, split, rng)
        part = np.searchsorted(edges * total, places, side="right")
        if len(np.unique(part)) <= len(edges):
            raise InputError(f"This {split} split leaves a part empty. It needs more data, or other shares.")
        return [_fold(data, split, part == 0, part == len(edges), rng)]
    places, total = _shuffled_places(data, split, rng)
    if not 2 <= folds <= total:
        raise InputError(f"Cannot make {folds} folds from {total:,} {_UNIT_NAMES.get(split, 'ratings')}.")
    assigned = places % folds
    return [_fold(data, split, assigned != fold, assigned == fold, rng) for fold in range(folds)]


def _shares(holdout: str) -> NDArray[np.float64]:
    """Training, any validation, and test."""
    is_readable = re.fullmatch(r"\d*\.?\d+([/:]\d*\.?\d+){0,2}", str(holdout))
    shares = [float(share) for share in re.split("[/:]", str(holdout))] if is_readable else [0.0]
    shares = [1 - shares[0], *shares] if len(shares) == 1 else shares
    if min(shares) <= 0:
        raise InputError(f"Cannot read the hold-out {holdout!r}. Write it as 80/20, 8:1:1 or 0.2.")
    return np.array(shares) / sum(shares)


def _shuffled_places(data: Dataset, split: str, rng: np.random.Generator) -> tuple[NDArray[np.intp], int]:
    """Each event's unit, which the split keeps together, as a place in a random order of the units."""
    events = data.events
    units: NDArray[np.integer] = events.users if split == "new-users" else events.items
    if split == "random":  # a pair's events stay together, or a repeat would give the test rating away
        units = np.cumsum(events.is_last_of_pair) - events.is_last_of_pair
    if split == "new-series":
        units = series_codes(data.items["title"].tolist(), data.items["series"].tolist())[units]
    present = np.flatnonzero(np.bincount(units))
    place_of = np.zeros(present[-1] + 1, np.intp)
    place_of[present] = rng.permutation(len(present))
    return place_of[units], len(present)


def _times(data: Dataset, split: str) -> NDArray[np.float64]:
    if data.events.times is None or np.isnan(data.events.times).any():
        raise InputError(f"The {split} split needs a timestamp for every rating. Add them, or choose another split.")
    return data.events.times


def _time_places(data: Dataset) -> tuple[NDArray[np.intp], int]:
    """Events of one moment share a place, so no cut falls among them."""
    _, moments, counts = np.unique(_times(data, "time"), return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts)[moments], len(moments)


def _fold(data: Dataset, split: str, is_training: Mask, is_test: Mask, rng: np.random.Generator) -> Fold:
    rest = data.events.take(~is_training & ~is_test).latest_ratings()
    test, given = data.events.take(is_test).latest_ratings(), None
    if not len(test) or np.isnan(data.events.values[is_training]).all():
        raise InputError(f"This {split} split leaves a part without ratings. It needs more data, or other shares.")
    if split == "new-users":
        test, given = given_and_tested(test, rng)
    return Fold(is_training, test, given, validation=rest if len(rest) else None)


def given_and_tested(ratings: Events, rng: np.random.Generator) -> tuple[Events, Events]:
    """What is tested, and what is given: ten of each user's ratings at random, but never over half."""
    is_given = (
        _turns(ratings, rng.random(len(ratings))) < np.minimum(np.bincount(ratings.users) // 2, _GIVEN)[ratings.users]
    )
    return ratings.take(~is_given), ratings.take(is_given)


def _turns(ratings: Events, *keys: NDArray[np.floating]) -> NDArray[np.intp]:
    """Each rating's rank among its user's. The last key counts most."""
    turns = np.empty(len(ratings), np.intp)
    turns[np.lexsort((*keys, ratings.users))] = np.arange(len(ratings)) - np.searchsorted(ratings.users, ratings.users)
    return turns


def _leave_one_out(data: Dataset, rng: np.random.Generator, has_validation: bool) -> Fold:
    """Each user's latest item, or a random one if there are no times. With validation, the one before it as well."""
    ratings, counts = data.events, np.bincount(data.events.users, minlength=data.shape[0])
    times = np.zeros(len(ratings)) if ratings.times is None else _times(data, "leave-one-out")
    from_last = np.where(
        counts[ratings.users] > 1 + has_validation, _turns(ratings, rng.random(len(ratings)), -times), 2
    )
    test = ratings.take(from_last == 0).latest_ratings()
    if not len(test):
        raise InputError("The leave-one-out split needs users with several ratings.")
    negatives, starts = np.full((len(test), _NEGATIVES), ABSENT, np.int32), np.append(0, np.cumsum(counts))
    is_rated = data.item_counts > 0
    for row, user in zip(negatives, test.users, strict=True):
        is_open = is_rated.copy()
        is_open[ratings.items[starts[user] : starts[user + 1]]] = False
        drawn = rng.choice(np.flatnonzero(is_open), min(_NEGATIVES, int(is_open.sum())), replace=False)
        row[: len(drawn)] = drawn
    return Fold(
        from_last > has_validation,
        test,
        None,
        negatives,
        ratings.take(from_last == 1).latest_ratings() if has_validation else None,
    )


def _next_item(data: Dataset, has_validation: bool) -> Fold:
    """Each user's last event. Ties in time, and a log without times, keep the file's order."""
    events, counts = data.events, np.bincount(data.events.users)
    from_last = np.empty(len(events), np.intp)
    from_last[events.time_order()] = np.cumsum(counts)[events.users] - 1 - np.arange(len(events))
    from_last[counts[events.users] <= 1 + has_validation] = 2
    test, validation = (events.take(from_last == turn).latest_ratings() for turn in (0, 1))
    if not len(test):
        raise InputError("The next-item split needs users with several events.")
    return Fold(from_last > has_validation, test, validation=validation if has_validation else None)


def _future(data: Dataset, days: float, has_validation: bool) -> Fold:
    """The log's last days, for the users who were there before them. With validation, as many days before those too."""
    times, events = _times(data, "future"), data.events
    if not (data.has_dates and days > 0):
        raise InputError(
            "The future split needs times that are dates, and days above 0. For places in a history, try next-item."
        )
    window = (times.max() - times) // (days * 86_400)
    is_training = window > has_validation
    is_known = np.isin(events.users, events.users[is_training])
    test, validation = (events.take(is_known & (window == turn)).latest_ratings() for turn in (0, 1))
    if not len(test) or (has_validation and not len(validation)):
        raise InputError(f"No user was active both in the last {days:g} days and before. Give other {option('days')}.")
    return Fold(is_training, test, validation=validation if has_validation else None)


def goal_for(split: str, data: Dataset, fold: Fold) -> Goal:
    """What lists should aim at, to suit a split. Given test events are the future if they all come after training."""
    if split == "test" and data.events.times is not None and fold.test.times is not None:
        return "future" if np.nanmin(fold.test.times) >= np.nanmax(data.events.times[fold.is_training]) else "any"
    goals: dict[str, Goal] = {"time": "future", "future": "future", "next-item": "next", "leave-one-out": "next"}
    return "any" if split == "leave-one-out" and data.events.times is None else goals.get(split, "any")


def validation_fold(data: Dataset, split: str, holdout: str, seed: int) -> Fold:
    """The middle part of a three-part hold-out, as the test set. The last part is never looked at."""
    (fold,) = make_folds(data, split, 1, seed, holdout)
    if fold.validation is None:
        raise InputError(f"Tuning needs a hold-out of three parts, such as 8:1:1, not {holdout!r}.")
    if split == "new-users":
        return Fold(fold.is_training, *given_and_tested(fold.validation, np.random.default_rng(seed)))
    return Fold(fold.is_training, fold.validation, negatives=fold.negatives)


def given_fold(data: Dataset, source: Source) -> tuple[Fold, pd.DataFrame]:
    """Test on every row of `source`. A pair that is also in `data` is left out of training.

    Also gives the rows' ids, which `data` may lack.
    """
    given = open_events(source, data.reading)
    table, name = given.frame, given.name
    if table.empty or (data.has_ratings and "rating" not in table):
        raise InputError(f"{name} holds no ratings to test on. Add rows of user, item, rating.")
    if data.has_ratings:
        check_ratings(table["rating"], given.locate, data.reading.scale)
    refuse_totals(given)
    test = events_of(table, data.user_ids, data.item_ids)
    test, ids = test.take(is_rated := ~np.isnan(test.values)), table[["user", "item"]][is_rated]
    known = test.take((test.users != ABSENT) & (test.items != ABSENT))
    is_training = ~np.isin(data.events.pairs, known.pairs)
    if not is_training.any():
        raise InputError(f"{name} holds every rating of the data, which leaves none to train on. Give other ratings.")
    return Fold(is_training, test), ids


def write_folds(data: Dataset, folds: list[Fold], folder: PathLike) -> None:
    """As `fold-1/train.csv`, `fold-1/test.csv` and so on, for other tools."""

    def tables(fold: Fold) -> Iterator[tuple[str, pd.DataFrame]]:
        parts = {
            "train": data.events.take(fold.is_training),
            "test": fold.test,
            "given": fold.given,
            "validation": fold.validation,
        }
        yield from ((name, data.to_frame(part)) for name, part in parts.items() if part is not None)
        if fold.negatives is not None:
            rows, columns = np.nonzero(fold.negatives != ABSENT)
            pairs = Events(fold.test.users[rows], fold.negatives[rows, columns])
            yield "sampled", data.to_frame(pairs)[["user", "item"]]

    for number, fold in enumerate(folds, 1):
        try:
            Path(folder, f"fold-{number}").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write folds in {folder}: {error.strerror}. Choose another folder.") from error
        for name, table in tables(fold):
            with atomic_path(Path(folder, f"fold-{number}", f"{name}.csv")) as scratch:
                whole = {name: table[name].convert_dtypes() for name in ("timestamp",) if name in table}
                table.assign(**whole).to_csv(scratch, index=False)
