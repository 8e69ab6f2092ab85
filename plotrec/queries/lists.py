"""Each user's best items.

A quick score ranks every item, and the model then predicts a short list. By default the quick score is the chance of
watching, and the final score is that times the chance of liking: stars alone rank worse than popularity does.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from corpora.errors import InputError
from corpora.ids import ABSENT
from plotrec.fitted import Fitted, at
from plotrec.models.base import Floats, Positions
from plotrec.runtime import available_cores, one_blas_thread, pool

ORDERS = ("auto", "rating")
_CELLS_AT_ONCE = 2**20
_SHORT_LIST = 3  # times n
_TIE_BREAK = 1e-7
_LOGISTIC = 1.702  # makes the logistic curve follow the normal one


@dataclass(frozen=True)
class Lists:
    """A row for each user, best first. A list that runs short ends in `ABSENT`."""

    items: Positions
    scores: Floats
    stars: Floats

    @classmethod
    def empty(cls, users: int, n: int) -> "Lists":
        return cls(np.full((users, n), ABSENT), *(np.full((users, n), np.nan, np.float32) for _ in range(2)))

    def put(self, rows: Positions | slice, theirs: "Lists") -> None:
        for name, table in vars(theirs).items():
            getattr(self, name)[rows, : table.shape[1]] = table


def best_items(
    model: Fitted,
    users: Positions,
    n: int,
    allowed: NDArray[np.bool_] | None = None,
    by: str = "auto",
    max_per_series: int | None = None,
) -> Lists:
    """Never an item that the user has rated. A user whom the model does not know gets the most liked items."""
    if n < 1 or (max_per_series is not None and max_per_series < 1):
        raise InputError("n and max_per_series must be 1 or more.")
    if by not in ORDERS:
        raise InputError(f"Lists cannot be ordered by {by!r}. Choose from {', '.join(ORDERS)}.")
    if by == "rating" and not model.predicts_stars:
        raise model.cannot("order by rating: it only ranks")
    n = min(n, len(model.items))
    lists, is_known = Lists.empty(len(users), n), model.knows(users)
    for method, rows in (
        (by, np.flatnonzero(is_known)),
        ("popular" if by == "auto" else by, np.flatnonzero(~is_known)),
    ):
        # A narrow search is quick, and nearly always fills the list. The users whom it fails get a whole one.
        for is_narrow in (True, False):
            if len(rows):
                ranker = _ranker(model, allowed, method, is_narrow)
                for part, found in ranker.in_batches(users[rows], n, max_per_series):
                    lists.put(rows[part], found)
                rows = rows[lists.items[rows, -1] == ABSENT]
    return lists


def _ranker(model: Fitted, allowed: NDArray[np.bool_] | None, method: str, is_narrow: bool) -> "_Ranker":
    if allowed is not None:
        return _Ranker(model, _Pool(model, allowed, method, is_narrow))
    return _Ranker(model, model.once(f"{method} {is_narrow}", lambda: _Pool(model, None, method, is_narrow)))


class _Pool:
    """The items that take part, in the order of the quick scores' columns."""

    def __init__(self, model: Fitted, allowed: NDArray[np.bool_] | None, method: str, is_narrow: bool) -> None:
        self.method, self.is_narrow, self.chances = method, is_narrow, None
        items = model.items.by_popularity
        items = items[(model.items.is_listed if allowed is None else allowed)[items]]
        if method == "auto" and model.watching:
            if is_narrow:  # a rated item past the most rated ones has been tried, and is seldom watched
                items = items[(np.arange(len(items)) < len(model.watching.items)) | (model.items.counts[items] == 0)]
            self.chances = model.watching.chances_among(items)
        self.items = self.chances.items if self.chances else items
        self.column_of = np.full(len(model.items), ABSENT)
        self.column_of[self.items] = np.arange(len(self.items))
        self.popularity = (model.items.likes[self.items] / model.info["data"]["users"]).astype(np.float32)
        self.tie_break = np.float32(_TIE_BREAK) * (self.popularity + np.float32(1e-3))


class _Ranker:
    def __init__(self, model: Fitted, pool: _Pool) -> None:
        self._model, self._pool = model, pool

    def in_batches(self, users: Positions, n: int, per_series: int | None) -> Iterator[tuple[slice, Lists]]:
        if not len(self._pool.items):
            return
        size = max(1, _CELLS_AT_ONCE // len(self._pool.items))
        parts = [slice(start, start + size) for start in range(0, len(users), size)]
        yield parts[0], self._rank(users[parts[0]], n, per_series)  # alone, as it also fills the model's caches
        if parts[1:]:
            with one_blas_thread():
                found = pool(available_cores()).map(lambda part: self._rank(users[part], n, per_series), parts[1:])
                yield from zip(parts[1:], found, strict=True)

    def _rank(self, users: Positions, n: int, per_series: int | None) -> Lists:
        model, among = self._model, self._pool
        quick = self.quick_scores(users)
        has_history = np.flatnonzero(users != ABSENT)
        owners, entries = model.users.history.entries(users[has_history])
        seen = among.column_of[model.users.history.items[entries]]
        quick[has_history[owners[seen != ABSENT]], seen[seen != ABSENT]] = -np.inf

        wanted = n * (_SHORT_LIST if among.chances else 1) * (4 if per_series else 1)
        size = min(wanted, len(among.items)) if among.is_narrow else len(among.items)
        columns = np.argpartition(quick, -size, axis=1)[:, -size:]
        columns.sort(axis=1)  # so that ties fall to the more popular item
        items, scores = among.items[columns], np.take_along_axis(quick, columns, axis=1)
        is_seen, pairs = scores == -np.inf, (np.repeat(users, size), items.ravel())
        stars = model.stars(*pairs).reshape(items.shape) if model.predicts_stars else np.full_like(scores, np.nan)
        if among.chances:
            liking = _liking(model, stars.ravel(), *pairs).reshape(items.shape)
            scores = np.where(is_seen, -np.inf, (scores.clip(0) + among.tie_break[columns]) * liking)

        if per_series:
            scores = _capped(scores, model.items.series_codes[items], per_series)
        best = np.arange(len(users))[:, None], np.argsort(-scores, axis=1, kind="stable")[:, :n]
        return Lists(np.where(scores[best] == -np.inf, ABSENT, items[best]), scores[best], stars[best])

    def quick_scores(self, users: Positions) -> Floats:
        model, among = self._model, self._pool
        if among.chances:
            return among.chances(model.users.history, users, users >= model.users.trained)
        if among.method == "popular":
            return np.tile(among.popularity, (len(users), 1))
        biases = model.biases
        plain = biases.items[among.items] + np.float32(biases.mean) + at(biases.users, users)[:, None]
        if not model.knows(users).all():
            return plain
        scores = model.scorer.score_all(users)[:, among.items]
        if not model.kind.scores_new_items:
            is_new = model.items.counts[among.items] == 0
            scores[:, is_new] = plain[:, is_new] if model.predicts_stars else scores.min(axis=1, keepdims=True) - 1
        return scores


def _liking(model: Fitted, stars: Floats, users: Positions, items: Positions) -> Floats:
    """The chance of a relevant rating."""
    margin = (stars - np.float32(model.scale.midpoint_below(model.scale.relevant))) / model.std(users, items).clip(1e-6)
    return 1 / (1 + np.exp(np.float32(-_LOGISTIC) * margin.clip(-30, 30)))


def list_scores(model: Fitted, users: Positions, items: Positions) -> Floats:
    """What a default list would order by, for a row of `items` to each of `users`, whom the model must know."""
    pairs = np.repeat(users, items.shape[1]), items.ravel()
    if not model.watching:
        is_scored = model.is_scored(*pairs) | model.predicts_stars
        return np.where(is_scored, model.unclipped(*pairs), -np.inf).reshape(items.shape)
    among = _Pool(model, np.ones(len(model.items), bool), "auto", is_narrow=False)
    parts = np.array_split(np.arange(len(users)), 1 + len(users) * len(among.items) // _CELLS_AT_ONCE)
    columns, ranker = among.column_of[items], _Ranker(model, among)
    chances = np.vstack([np.take_along_axis(ranker.quick_scores(users[part]), columns[part], axis=1) for part in parts])
    liking = _liking(model, model.stars(*pairs), *pairs).reshape(items.shape)
    return (chances.clip(0) + among.tie_break[columns]) * liking


def _capped(scores: Floats, series: Positions, most: int) -> Floats:
    """Strike out each item that has `most` better ones of its own series."""
    for row, codes in zip(scores, series, strict=True):
        taken: Counter[int] = Counter()
        for column in np.argsort(-row, kind="stable"):
            taken[codes[column]] += 1
            if taken[codes[column]] > most:
                row[column] = -np.inf
    return scores
