"""Finds each item's neighbours by counting: in the order of histories, by shared users, or by shared words."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from scipy.sparse import csr_matrix

from plotrec.core.arrays import Floats, Positions, compact
from plotrec.core.history import History
from plotrec.core.log import Log
from plotrec.core.runtime import pool
from plotrec.solvers.item_neighbours import ItemNeighbours
from plotrec.solvers.pair_counts import best_followers, best_of_both, best_products
from plotrec.solvers.rows import counting_order

_MOST_HOLDERS, _MOST_PLACES = 1000, 3000
_DAMPING = 3  # in events: a pair of rare items met once says little
_SOURCE_POWER, _TARGET_POWER = 0.5, 0.3
_SPARE = 2  # a share names so many times the neighbours wanted, as the best of all need not be among its own best
BACKWARD_SHARE = 0.35  # what came just before an item is also evidence of what may follow it


def by_order(log: Log, counts: Positions, decay: float, backward: float, size: int, threads: int) -> ItemNeighbours:
    """What comes soon after an item, and at the weight `backward`, what comes before it."""
    after, most_places = by_distance(decay), _MOST_PLACES // len(log.shares)
    before = np.float32(backward) * after[: len(after) * bool(backward)]
    by_offset = np.concatenate([before[::-1], [1], after], dtype=np.float32)

    def count(share: History, size: int, threads: int) -> ItemNeighbours:
        items, owners = (
            share.items.astype(np.int32, copy=False),
            np.repeat(np.arange(len(share), dtype=np.int32), share.counts),
        )
        starts, places = counting_order(items, len(counts))
        shared = (
            places,
            starts,
            items,
            owners,
            share.starts,
            by_offset,
            len(before),
            _damped(counts, _TARGET_POWER),
            most_places,
        )
        return _best(best_followers, shared, len(counts), size, threads, _damped(counts, _SOURCE_POWER))

    return _over_shares(log, count, size, threads)


def by_users(
    log: Log, counts: Positions, strengths: Callable[[History], Floats], size: int, threads: int
) -> ItemNeighbours:
    """What the same users have."""
    most_holders = _MOST_HOLDERS // 4

    def count(share: History, size: int, threads: int) -> ItemNeighbours:
        by_user = csr_matrix((strengths(share), share.items, share.starts), (len(share), len(counts)))
        by_item = by_user.T.tocsr()
        by_item.data *= share.counts.clip(1).astype(np.float32)[by_item.indices] ** -0.5  # a busy user's pairs say less
        by_user.data *= _damped(counts, _TARGET_POWER)[by_user.indices]
        shared = *_arrays(by_item), *_arrays(by_user), most_holders
        return _best(best_products, shared, len(counts), size, threads, _damped(counts, _SOURCE_POWER))

    return _over_shares(log, count, size, threads)


def by_words(words: csr_matrix, size: int, threads: int) -> ItemNeighbours:
    """The largest entries in each row of `words @ words.T`."""
    return _best(
        best_products, (*_arrays(words), *_arrays(words.T.tocsr()), _MOST_HOLDERS), words.shape[0], size, threads
    )


def by_distance(decay: float) -> Floats:
    """1, decay, decay squared and so on, for as long as it matters."""
    return (decay ** np.arange(1 + int(np.log(0.004) / np.log(decay)))).astype(np.float32)


def _damped(counts: Positions, power: float) -> Floats:
    return ((counts + _DAMPING) ** -power).astype(np.float32)


def _arrays(matrix: csr_matrix) -> tuple[Positions, Positions, Floats]:
    return (
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data.astype(np.float32, copy=False),
    )


def _over_shares(
    log: Log, count: Callable[[History, int, int], ItemNeighbours], size: int, threads: int
) -> ItemNeighbours:
    found = log.shares.each(count, size * min(_SPARE, len(log.shares)), log.threads(threads))
    merged = reduce(partial(_added, threads=threads), found)
    return ItemNeighbours(np.ascontiguousarray(merged.items[:, :size]), np.ascontiguousarray(merged.weights[:, :size]))


def _added(ours: ItemNeighbours, theirs: ItemNeighbours, threads: int) -> ItemNeighbours:
    both = (
        np.hstack([ours.items, theirs.items], dtype=np.int32),
        np.hstack([ours.weights, theirs.weights], dtype=np.float32),
    )
    return _best(best_of_both, both, len(ours.items), ours.items.shape[1], threads)


def _best(
    run: Callable[..., None],
    shared: tuple[object, ...],
    rows: int,
    size: int,
    threads: int,
    scales: Floats | None = None,
) -> ItemNeighbours:
    near, values = np.zeros((rows, min(size, rows)), np.int32), np.zeros((rows, min(size, rows)), np.float32)
    edges = np.linspace(0, rows, 8 * threads + 1).astype(int).tolist()
    list(pool(threads).map(lambda first, last: run(first, last, *shared, near, values), edges[:-1], edges[1:]))
    if scales is not None:
        values *= scales[:, None]
    return ItemNeighbours(compact(near), values.astype(np.float16))
