"""Holds events out of the training log, as the goal would have them, for the second stage to learn from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from plotrec.core.arrays import Mask, Positions
from plotrec.core.history import History
from plotrec.ranking.settings import ListSettings

_MOST_LAST_EVENTS = 8
_HELD_SHARE = 0.13
_VISITOR_SHARE = 0.14
_GLIMPSES = (1, 3, 5, 10, 10, 15, 20)  # how many events a visitor is known by
_TIME_CUTS = 3
_ENOUGH_USERS = 1000
_UNTIMED_SHARE = 0.1
_GLIMPSED_SHARE = 0.5
_LONGEST_HISTORY = 10_000


@dataclass(frozen=True)
class Cut:
    is_before: Mask
    """Over the log: the events that the signals may be fitted on."""
    now: float | None
    users: Positions
    histories: History
    """What each query knows. Like `targets`, it has a row for each of `users`."""
    targets: History
    until: float = np.inf
    """When the targets of a cut in time end."""


def cuts(
    log: History, is_target: Mask, settings: ListSettings, now: float | None, most: int, rng: np.random.Generator
) -> Iterator[Cut]:
    """The earliest first, with about `most` queries in all. Without `now`, a user's future is their history's end."""
    if settings.goal == "next":
        yield _last_events(log, now, 2 * most, rng)
    elif settings.goal == "future" and now is not None:
        window = _window(log, now, settings.horizon)
        for back in range(_TIME_CUTS, 0, -1):
            yield _in_time(log, is_target, now - back * window, window, most // _TIME_CUTS, rng)
    else:
        count = 1 if settings.goal == "future" or 3 * np.count_nonzero(log.counts) > most else 2
        for _ in range(count):
            yield _shares(log, is_target, now, settings.goal == "future", most // count, rng)


def _window(log: History, now: float, horizon: float) -> float:
    """The horizon, or longer where a log ends so quietly that the cuts would have few users to learn from."""
    assert log.times is not None
    lasts, window = log.times[log.starts[1:][log.counts > 0] - 1], horizon
    while np.count_nonzero(lasts > now - _TIME_CUTS * window) < min(_ENOUGH_USERS, len(lasts) / 4):
        if np.mean(log.times > now - _TIME_CUTS * 1.5 * window) > 1 / 3 or now - _TIME_CUTS * window < np.nanmin(lasts):
            break
        window *= 1.5
    return window


def _last_events(log: History, now: float | None, most: int, rng: np.random.Generator) -> Cut:
    """Each of a user's last few events is the target of a query that knows all before it."""
    each = int(np.clip(min(log.counts.mean() / 8, most / np.count_nonzero(log.counts)), 1, _MOST_LAST_EVENTS))
    held = np.flatnonzero((log.steps_back < each) & (log.steps_back < np.repeat(log.counts, log.counts) // 2))
    held = np.sort(rng.permutation(held)[:most])
    users, is_before = log.owners[held], np.ones(len(log.items), bool)
    first_held = log.starts[1:].copy()
    np.minimum.at(first_held, users, held)
    is_before[np.arange(len(log.items)) >= first_held[log.owners]] = False
    # Some queries are a visitor's, who may tell little, and no times.
    is_visitor = rng.random(len(held)) < _UNTIMED_SHARE
    lengths = np.where(is_visitor & (rng.random(len(held)) < 0.5), rng.choice(_GLIMPSES, len(held)), _LONGEST_HISTORY)
    histories = _spans(log, np.maximum(log.starts[users], held - lengths), held)
    if histories.times is not None:
        histories = replace(histories, times=np.where(is_visitor[histories.owners], np.nan, histories.times))
    return Cut(is_before, now, users, histories, _spans(log, held, held + 1))


def _shares(
    log: History, is_target: Mask, now: float | None, at_the_end: bool, most: int, rng: np.random.Generator
) -> Cut:
    """Some users lose a share of their events. Others are left out whole, and come back as visitors."""
    active, owners = rng.permutation(np.flatnonzero(log.counts > 1))[: most // 2], log.owners
    visitors, known = np.split(active, [int(_VISITOR_SHARE * len(active))])
    is_visitor, is_known = (np.isin(np.arange(len(log)), users)[owners] for users in (visitors, known))
    if at_the_end:
        is_held = is_known & (log.steps_back < np.ceil(_HELD_SHARE * log.counts[owners]))
    else:
        is_held = is_known & (rng.random(len(owners)) < _HELD_SHARE)
    parts = [(known, log.where(~is_held).select(known), log.where(is_held & is_target).select(known))]
    for length in _GLIMPSES:
        theirs = log.where(is_visitor).select(visitors)
        turns = (
            np.arange(len(theirs.items))
            if at_the_end
            else np.lexsort((rng.random(len(theirs.items)), theirs.owners)).argsort()
        )
        is_given = turns - theirs.starts[theirs.owners] < np.minimum(length, theirs.counts // 2)[theirs.owners]
        parts.append((visitors, theirs.where(is_given), theirs.where(~is_given & is_target[log.entries(visitors)[1]])))
    return _joined(~is_held & ~is_visitor, now, parts, most, rng)


def _in_time(log: History, is_target: Mask, now: float, horizon: float, most: int, rng: np.random.Generator) -> Cut:
    """What each user went on to do within a horizon: as seen from the cut, and from a few places after it.

    The later places give many more queries from the same signals, and are all that a user who came since can give. Some
    users also ask as visitors, with only their last few events.
    """
    assert log.times is not None
    is_before, is_within = ~(log.times > now), (log.times > now) & (log.times <= now + horizon)
    before, within = log.totals(is_before.astype(int)), log.totals(is_within.astype(int))
    users = np.flatnonzero(within)
    firsts, cut, ends = log.starts[users], (log.starts[:-1] + before)[users], (log.starts[:-1] + before + within)[users]
    marked = History(log.starts, log.items, is_target.astype(np.float32))
    places = [
        cut,
        cut + (rng.random(len(users)) * within[users]).astype(int),
        *(np.where(before[users], -1, cut + n) for n in (3, 10)),
    ]
    glimpsed = np.where(rng.random(len(users)) < _GLIMPSED_SHARE, cut - rng.choice(_GLIMPSES, len(users)), cut)
    parts = []
    for place, first in (*((place, firsts) for place in places), (cut, np.maximum(firsts, glimpsed))):
        is_usable = (first < place) & (place < ends)
        later = _spans(marked, place[is_usable], ends[is_usable])
        parts.append((users[is_usable], _spans(log, first[is_usable], place[is_usable]), later.where(later.values > 0)))
    return replace(_joined(is_before, now, parts, most, rng), until=now + horizon)


def _spans(log: History, starts: Positions, ends: Positions) -> History:
    """A row for each span of entries. They may overlap."""
    edges = np.append(np.column_stack([starts, ends]).ravel(), 0)
    return History(edges, log.items, log.ratings, log.weights, log.times).select(2 * np.arange(len(starts)))


def _joined(
    is_before: Mask,
    now: float | None,
    parts: list[tuple[Positions, History, History]],
    most: int,
    rng: np.random.Generator,
) -> Cut:
    users, histories, targets = parts[0]
    for more_users, more_histories, more_targets in parts[1:]:
        users, histories, targets = (
            np.append(users, more_users),
            histories.followed_by(more_histories),
            targets.followed_by(more_targets),
        )
    kept = np.sort(rng.permutation(np.flatnonzero((histories.counts > 0) & (targets.counts > 0)))[:most])
    return Cut(is_before, now, users[kept], histories.select(kept), targets.select(kept))
