"""Holds events out of the training log, as the goal would have them, for the second stage to learn from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from corpora.scale import Scale
from corpora.shares import Shares
from plotrec.core.arrays import Mask, Positions
from plotrec.core.history import History, is_liked
from plotrec.core.log import Log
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
    withheld: Positions
    """Entries of the log, in order, that the signals may not be fitted on. Nor may they be on any after `now`."""
    now: float | None
    users: Positions
    histories: History
    """What each query knows. Like `targets`, it has a row for each of `users`."""
    targets: History
    until: float = np.inf
    """When the targets of a cut in time end."""

    def is_before(self, log: Log) -> Shares[Mask]:
        ends, now = np.cumsum([*log.shares.each(lambda share: len(share.items))]), self.now
        pieces = np.split(self.withheld, self.withheld.searchsorted(ends[:-1]))

        def mask(share: History, withheld: Positions, end: int) -> Mask:
            is_before = np.ones(len(share.items), bool) if now is None or share.times is None else ~(share.times > now)
            is_before[withheld - end] = False
            return is_before

        return log.shares.map(mask, Shares.of(*pieces), Shares.of(*ends))


def cuts(
    log: Log, scale: Scale | None, settings: ListSettings, now: float | None, most: int, rng: np.random.Generator
) -> Iterator[Cut]:
    """The earliest first, with about `most` queries in all. Without `now`, a user's future is their history's end."""

    def among(is_eligible: Mask, count: int, make: Callable[[History], Cut]) -> Cut:
        """`make` sees no more users than it can use."""
        users = np.sort(rng.permutation(np.flatnonzero(is_eligible))[:count])
        cut = make(theirs := log.select(users))
        shifts = (np.cumsum(log.counts) - log.counts)[users] - theirs.starts[:-1]
        return replace(cut, withheld=cut.withheld + shifts[theirs.owners[cut.withheld]], users=users[cut.users])

    active = np.count_nonzero(log.counts)
    if settings.goal == "next":
        each = int(np.clip(min(log.counts.mean() / 8, 2 * most / active), 1, _MOST_LAST_EVENTS))
        yield among(log.counts > 1, 2 * most, partial(_last_events, now=now, each=each, most=2 * most, rng=rng))
    elif settings.goal == "future" and now is not None:
        window, count = _window(log, now, settings.horizon), most // _TIME_CUTS
        for start in now - window * np.arange(_TIME_CUTS, 0, -1):
            make = partial(_in_time, scale=scale, now=float(start), horizon=window, most=count, rng=rng)
            yield among(log.shares.total(_events_within, start, start + window) > 0, count, make)
    else:
        at_the_end = settings.goal == "future"
        count = 1 if at_the_end or 3 * active > most else 2
        for _ in range(count):
            make = partial(_shares, scale=scale, now=now, at_the_end=at_the_end, most=most // count, rng=rng)
            yield among(log.counts > 1, most // count // 2, make)


def _events_within(log: History, after: float, until: float = np.inf) -> Positions:
    """Each user's."""
    assert log.times is not None
    return np.diff(np.flatnonzero((log.times > after) & (log.times <= until)).searchsorted(log.starts))


def _window(log: Log, now: float, horizon: float) -> float:
    """The horizon, or longer where a log ends so quietly that the cuts would have few users to learn from."""
    lasts, window = log.last_times[log.counts > 0], horizon
    while np.count_nonzero(lasts > now - _TIME_CUTS * window) < min(_ENOUGH_USERS, len(lasts) / 4):
        later = log.shares.total(_events_within, now - _TIME_CUTS * 1.5 * window).sum()
        if later > log.size / 3 or now - _TIME_CUTS * window < lasts[np.isfinite(lasts)].min():
            break
        window *= 1.5
    return window


def _last_events(log: History, now: float | None, each: int, most: int, rng: np.random.Generator) -> Cut:
    """Each of a user's last few events is the target of a query that knows all before it."""
    held = np.flatnonzero((log.steps_back < each) & (log.steps_back < np.repeat(log.counts, log.counts) // 2))
    held = np.sort(rng.permutation(held)[:most])
    users, first_held = log.owners[held], log.starts[1:].copy()
    np.minimum.at(first_held, users, held)
    withheld = np.flatnonzero(np.arange(len(log.items)) >= first_held[log.owners])
    # Some queries are a visitor's, who may tell little, and no times.
    is_visitor = rng.random(len(held)) < _UNTIMED_SHARE
    lengths = np.where(is_visitor & (rng.random(len(held)) < 0.5), rng.choice(_GLIMPSES, len(held)), _LONGEST_HISTORY)
    histories = _spans(log, np.maximum(log.starts[users], held - lengths), held)
    if histories.times is not None:
        histories = replace(histories, times=np.where(is_visitor[histories.owners], np.nan, histories.times))
    return Cut(withheld, now, users, histories, _spans(log, held, held + 1))


def _shares(
    log: History, scale: Scale | None, now: float | None, at_the_end: bool, most: int, rng: np.random.Generator
) -> Cut:
    """Some users lose a share of their events. Others are left out whole, and come back as visitors."""
    active, owners, is_target = rng.permutation(len(log)), log.owners, is_liked(log, scale)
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
    return _joined(np.flatnonzero(is_held | is_visitor), now, parts, most, rng)


def _in_time(log: History, scale: Scale | None, now: float, horizon: float, most: int, rng: np.random.Generator) -> Cut:
    """What each user went on to do within a horizon: as seen from the cut, and from a few places after it.

    The later places give many more queries from the same signals, and are all that a user who came since can give. Some
    users also ask as visitors, with only their last few events.
    """
    assert log.times is not None
    before, within = log.counts - _events_within(log, now), _events_within(log, now, now + horizon)
    users = np.flatnonzero(within)
    firsts, cut, ends = log.starts[users], (log.starts[:-1] + before)[users], (log.starts[:-1] + before + within)[users]
    marked = History(log.starts, log.items, is_liked(log, scale).astype(np.float32))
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
    return replace(_joined(np.zeros(0, int), now, parts, most, rng), until=now + horizon)


def _spans(log: History, starts: Positions, ends: Positions) -> History:
    """A row for each span of entries. They may overlap."""
    edges = np.append(np.column_stack([starts, ends]).ravel(), 0)
    return History(edges, log.items, log.ratings, log.weights, log.times).select(2 * np.arange(len(starts)))


def _joined(
    withheld: Positions,
    now: float | None,
    parts: Sequence[tuple[Positions, History, History]],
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
    return Cut(withheld, now, users[kept], histories.select(kept), targets.select(kept))
