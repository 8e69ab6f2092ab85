"""Tells the events that a model has already from fresh ones, so that a job that is run again changes nothing."""

import numpy as np
import pandas as pd

from corpora.ids import ABSENT
from plotrec.core.arrays import Mask
from plotrec.core.history import History


def not_yet_stored(stored: History, given: History) -> History:
    """Both have a row for each of the same users, oldest first."""
    is_timed = np.zeros(len(given.items), bool) if given.times is None else ~np.isnan(given.times)
    # A rating is a state, which saying again does not change. Clicks and plays add up.
    is_state = ~is_timed & _are_states(given, given)
    is_tally, is_known = ~is_timed & ~is_state, np.zeros(len(given.items), bool)
    is_known[is_timed] = _are_among(given.where(is_timed), stored)
    is_known[is_state] = _change_nothing(given.where(is_state), stored)
    is_known[is_tally] = _repeat_the_end(given.where(is_tally), stored.where(~_are_states(stored, given)))
    return given.where(~is_known)


def _are_states(events: History, given: History) -> Mask:
    return ~np.isnan(events.values) & (given.ratings is not None and given.weights is None)


def _as_frame(events: History) -> pd.DataFrame:
    weights = np.float32(1) if events.weights is None else events.weights
    return pd.DataFrame({"user": events.owners, "item": events.items, "rating": events.values, "weight": weights})


def _are_among(given: History, stored: History) -> Mask:
    """In every cell, time included. Of three equal events, one is fresh if two are stored."""
    if stored.times is None or given.times is None:
        return np.zeros(len(given.items), bool)
    stored = stored.where(np.isin(stored.times, given.times))
    ours, theirs = (_as_frame(side).assign(time=side.times) for side in (given, stored))
    ours, theirs = (side.assign(turn=side.groupby([*side], dropna=False).cumcount()) for side in (ours, theirs))
    return (ours.merge(theirs, "left", indicator=True)["_merge"] == "both").to_numpy()


def _change_nothing(given: History, stored: History) -> Mask:
    """Whether the last rating that is given of the pair is the one that it has."""
    latest, known = given.latest_ratings(), stored.latest_ratings()
    found = known.find(latest)
    return ((found != ABSENT) & (np.append(known.values, np.nan)[found] == latest.values))[latest.find(given)]


def _repeat_the_end(given: History, stored: History) -> Mask:
    """All of a user's, if their history ends with just these. Or the first of them, if those are their whole
    history."""
    shared = np.minimum(given.counts, stored.counts)
    is_first = np.arange(len(given.items)) - np.repeat(given.starts[:-1], given.counts) < np.repeat(
        shared, given.counts
    )
    first, last = given.where(is_first), stored.where(stored.steps_back < np.repeat(shared, stored.counts))
    ours, theirs = _as_frame(first), _as_frame(last)
    differs = ~((ours == theirs) | (ours.isna() & theirs.isna())).all(axis="columns").to_numpy()
    return is_first & np.repeat(first.totals(differs.astype(int)) == 0, given.counts)
