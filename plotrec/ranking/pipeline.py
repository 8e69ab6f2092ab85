"""The one path to a list, for `recommend`, `eval` and the server: query, candidates, signals, score, constraints."""

from collections.abc import Callable, Iterator

import numpy as np

from corpora.errors import InputError, option
from corpora.ids import ABSENT
from plotrec.core.arrays import Floats, Mask, Positions, at
from plotrec.core.history import History
from plotrec.core.runtime import available_cores, one_blas_thread, pool
from plotrec.models.predictor import Predictor
from plotrec.ranking.constraints import within_series_cap
from plotrec.ranking.lists import Lists, reserving
from plotrec.ranking.query import Query
from plotrec.ranking.rankers import Ranker, SingleSignal
from plotrec.ranking.signals import model_score

ORDERS = ("auto", "rating")
_CELLS_AT_ONCE = 2**22
_FEWEST_AT_ONCE, _MOST_AT_ONCE = 64, 256


def best_items(
    model: Predictor,
    ranker: Ranker | None,
    users: Positions,
    n: int,
    allowed: Mask | None = None,
    by: str = "auto",
    max_per_series: int | None = None,
    allow_seen: bool = False,
    new_share: float = 0.0,
) -> Lists:
    """Without a `ranker`, the model's own score orders the list."""
    if n < 1 or (max_per_series is not None and max_per_series < 1):
        raise InputError("n and max_per_series must be 1 or more.")
    if not 0 <= new_share <= 1:
        raise InputError(f"{option('new_share')} is a share of the places, from 0 to 1, and cannot be {new_share:g}.")
    items, n = model.items, min(n, len(model.items))
    is_open, is_new = items.is_listed if allowed is None else allowed, items.counts == 0

    def among(allowed: Mask | None, size: int) -> Lists:
        def rank(ranker: Ranker, query: Query, _: Positions) -> Lists:
            return _rank(ranker, query.allowing_seen() if allow_seen else query, size)

        lists = Lists.empty(len(users), size)
        for rows, found in _in_batches(model, ranker, users, allowed, by, rank):
            lists.items[rows], lists.scores[rows] = found.items, found.scores
        return lists

    def stale_last(allowed: Mask, size: int) -> Lists:
        """An old item that nobody wanted is predicted as a new release would be, which it is not."""
        first = among(allowed & ~items.is_stale, size)
        is_short = (first.items[:, -1] == ABSENT).any() and (allowed & items.is_stale).any()
        return first.followed_by(among(allowed & items.is_stale, size), size) if is_short else first

    def uncapped(size: int) -> Lists:
        lists = stale_last(is_open, size) if by == "rating" and (is_open & ~is_new).any() else among(allowed, size)
        return reserving(lists, stale_last(is_open & is_new, size), is_new, new_share) if new_share else lists

    if not max_per_series:
        return uncapped(n)
    size = 2 * n
    while True:
        lists = uncapped(size)
        capped = lists.where(within_series_cap(items.series_codes[lists.items], max_per_series), n)
        if ((capped.items[:, -1] != ABSENT) | (lists.items[:, -1] == ABSENT)).all():
            return capped
        size *= 4


def score_items(model: Predictor, ranker: Ranker | None, users: Positions, items: Positions) -> Floats:
    """What a list would order by, with a row of `items` as each user's candidates."""
    scores = np.empty(items.shape, np.float32)
    for rows, found in _in_batches(
        model, ranker, users, np.ones(len(model.items), bool), "auto", lambda r, q, rows: _scores(r, q, items[rows])
    ):
        scores[rows] = found
    return scores


def has_own_list(model: Predictor, ranker: Ranker | None, users: Positions) -> Mask:
    """The others get the most liked items. A ranker needs no ratings, and no user that the scorer knows."""
    return at(model.users.log.counts, users) > 0 if ranker else model.knows(users)


def _in_batches[T](
    model: Predictor,
    ranker: Ranker | None,
    users: Positions,
    allowed: Mask | None,
    by: str,
    work: Callable[[Ranker, Query, Positions], T],
) -> Iterator[tuple[Positions, T]]:
    """A user whom the model does not know gets the most liked items, or by rating those of the highest bias."""
    if by not in ORDERS:
        raise InputError(f"Lists cannot be ordered by {by!r}. Choose from {', '.join(ORDERS)}.")
    if by == "rating" and not model.predicts_ratings:
        raise model.cannot("order by rating: it only ranks")
    plain, is_known = SingleSignal(model_score), has_own_list(model, ranker if by == "auto" else None, users)
    size = min(max(_CELLS_AT_ONCE // len(model.items), _FEWEST_AT_ONCE), _MOST_AT_ONCE)
    rankers = ((ranker or plain), SingleSignal((ranker or plain).without_history)) if by == "auto" else (plain, plain)
    by_length = np.argsort(at(model.users.log.counts, users), kind="stable")  # a batch costs more if lengths differ
    batches = [
        (chosen, rows[start : start + size])
        for chosen, rows in zip(rankers, (by_length[is_known[by_length]], by_length[~is_known[by_length]]), strict=True)
        for start in range(0, len(rows), size)
    ]

    def run(batch: tuple[Ranker, Positions]) -> tuple[Positions, T]:
        chosen, rows = batch
        return rows, work(chosen, Query.of(model, users[rows], allowed), rows)

    yield from map(run, batches[:2])  # alone, as they also fill the model's caches
    if batches[2:]:
        with one_blas_thread():
            yield from pool(available_cores()).map(run, batches[2:])


def _scores(ranker: Ranker, query: Query, candidates: Positions) -> Floats:
    return np.where(candidates == ABSENT, -np.inf, ranker.score(query, candidates))


def _rank(ranker: Ranker, query: Query, n: int) -> Lists:
    """A long list goes on in pages, each twice the last. So a shorter list is always the start of a longer one."""
    rows, count = np.arange(len(query))[:, None], ranker.page_size
    items, scores = np.zeros((len(query), 0), int), np.zeros((len(query), 0), np.float32)
    while True:
        candidates = ranker.candidates(query, count)
        found = _scores(ranker, query, candidates)
        order = np.argsort(-found, axis=1, kind="stable")  # candidates come most popular first, which settles ties
        if (arranged := ranker.arrange(query, candidates[rows, order])) is not None:
            order = order[rows, arranged]
        items, scores = np.hstack([items, candidates[rows, order]]), np.hstack([scores, found[rows, order]])
        is_kept = items != ABSENT
        if ((candidates[:, 0] == ABSENT) | (is_kept.sum(axis=1) >= n)).all():
            break
        is_real, count = candidates != ABSENT, 2 * count
        query = query.barring(History.of(is_real.sum(axis=1), candidates[is_real]))
    lists = Lists(items, scores).where(is_kept, n)
    # No item of a later page, or that a constraint has moved down, outscores one that is listed above it.
    return Lists(lists.items, np.minimum.accumulate(lists.scores, axis=1))
