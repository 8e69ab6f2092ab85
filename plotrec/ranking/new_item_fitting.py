"""Fits the scores of items without events: their ties, a second stage for them, and their odds against used items."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_matrix

from plotrec.core.arrays import Floats, Halves, Mask, Positions, Reals, compact, largest_columns
from plotrec.core.history import History
from plotrec.core.runtime import Runtime, pool
from plotrec.models.protocols import ItemReader
from plotrec.ranking.cuts import Cut
from plotrec.ranking.examples import Examples, SampledLists, in_batches, sampled
from plotrec.ranking.new_items import Ties, log_lifts
from plotrec.ranking.profiles import Profiles
from plotrec.ranking.second_stage import SecondStage
from plotrec.ranking.sources import Sources
from plotrec.ranking.trends import ItemCounts
from plotrec.solvers.item_neighbours import ItemNeighbours
from plotrec.solvers.products import row_sums
from plotrec.solvers.rows import Rows

_STAND_INS = 64
_AUDIENCE_CELLS, _AUDIENCE_RANGE = 4_000_000, (64, 512)
EVENTS_STUDIED, EVENTS_AT_A_CUT = 1_000_000, 300_000
_AUDIENCES_AT_ONCE = 64
_PRETENDED_SHARE, _MOST_PRETENDED = 0.2, 1800
_MOST_ROUNDS = 3
_KEPT, _CERTAIN = 96, 56  # of a list, and of those the best by the prior
_BUSY_POWER = 0.2
_QUERY_SHARE = 0.2  # of those that the main second stage learns from
_FEWEST_LISTS = 200
_QUERIES_FOR_ODDS = 1500
_STALE_ODDS = 0.1


def fit_ties(items: Positions, sample: History, known: ItemCounts, reader: ItemReader, threads: int) -> Ties:
    """`sample` has some users' distinct items. Neither its events of `items` count, nor what is `known` of them."""
    is_new, columns = np.isin(np.arange(len(reader.descriptions)), items), known.columns
    counts = known.users * ~is_new
    near, weights = reader.stand_ins(items, counts, _STAND_INS, threads)
    shares = weights / weights.sum(axis=1, keepdims=True).clip(1e-9)
    stand_ins, descriptions = ItemNeighbours(compact(near), shares.astype(np.float16)), reader.descriptions

    def centred(name: str) -> Floats:
        return (columns[name] - columns[name][counts > 0].mean()) * (counts > 0)

    # With more figures of the item alone, a network would learn by heart which of a few hundred items were the hits.
    guesses = {"count by stand-ins": stand_ins.gathered(centred("count")[None])[0]}
    for name in filter(columns.__contains__, ("popularity", "liked share")):
        # einsum widens the descriptions a few at a time.
        guesses[f"{name} by ridge"] = np.einsum(
            "id,d", descriptions[items], np.einsum("i,id", centred(name), descriptions)
        )
    audience, usual = _audiences(sample.where(~is_new[sample.items]), stand_ins, counts, threads)
    used = int(np.count_nonzero(counts))
    return Ties(items, stand_ins, audience, usual, reader.descriptions, guesses, used)


def _audiences(
    log: History, stand_ins: ItemNeighbours, counts: Positions, threads: int
) -> tuple[ItemNeighbours, Floats]:
    """The largest entries of N'N B, where N is who has what over the roots of both counts, and B has the stand-ins."""
    by_item = Rows.group(log.items.astype(np.int32), log.owners.astype(np.int32), len(counts))
    used, scales = compact(np.flatnonzero(by_item.counts)), counts.clip(1).astype(np.float32) ** -0.5
    graph = csr_matrix((np.repeat(scales, by_item.counts), by_item.partners, by_item.starts), (len(counts), len(log)))
    by_item = replace(by_item, starts=np.append(by_item.starts[used], len(log.items)))
    size = min(int(np.clip(_AUDIENCE_CELLS // (len(stand_ins.items) + 1), *_AUDIENCE_RANGE)), len(used))
    shares, busyness = stand_ins.as_matrix(len(counts)), log.counts.clip(1).astype(np.float32)[:, None]
    unit = np.float32(np.count_nonzero(counts))  # in half precision, weights as small as these would be lost

    def through(users: Floats) -> Floats:
        return row_sums(by_item, users / busyness) * scales[used, None]

    def largest(first: int) -> tuple[Positions, Halves]:
        users = (shares[first : first + _AUDIENCES_AT_ONCE] @ graph).T.toarray(order="C")
        best = largest_columns(weights := np.ascontiguousarray(through(users).T), size)
        return used[best], (unit * np.take_along_axis(weights, best, axis=1)).clip(max=6e4).astype(np.float16)

    parts = pool(threads).map(largest, range(0, shares.shape[0] or 1, _AUDIENCES_AT_ONCE))
    usual = np.zeros(len(counts), np.float32)
    usual[used] = through(np.asarray(graph.sum(axis=0)).T)[:, 0]
    return ItemNeighbours(*map(np.vstack, zip(*parts, strict=True))), usual


@dataclass(frozen=True)
class AtCut:
    """What was known at a cut, and what came of it."""

    cut: Cut
    sources: Sources
    sample: History
    """Some users' events before it, with each pair once."""
    is_listed: Mask
    page_recall: float
    """The share of the targets among used items that the first page holds."""


def fit_stage(
    at: AtCut, reader: ItemReader, queries: int, train: Callable[..., SecondStage | None], runtime: Runtime
) -> SecondStage | None:
    """A fifth of the used items pass for new ones, and in a small catalogue some more fifths after them."""
    used = runtime.rng().permutation(np.flatnonzero(~at.sources.is_unused))
    size = int(np.clip(_PRETENDED_SHARE * len(used), 1, _MOST_PRETENDED))
    rounds = min(_MOST_PRETENDED // size, _MOST_ROUNDS, len(used))
    parts = np.split(used[: rounds * size], rounds)
    lists = [
        own
        for part in parts
        for own in _pretending(np.sort(part), at, reader, int(_QUERY_SHARE * queries / rounds), runtime)
    ]
    if sum(len(own.users) for own in lists) < _FEWEST_LISTS:
        return None
    blank, examples = Examples.of(lists, _BUSY_POWER)
    return train(blank, replace(examples, offsets=examples.offsets - np.float32(np.log(size))), runtime, True)


def _pretending(items: Positions, at: AtCut, reader: ItemReader, queries: int, runtime: Runtime) -> list[SampledLists]:
    """Lists of `items`, which no history has, and whose events no tie knows."""
    columns, histories, targets = np.full(len(at.sources.is_unused), -1), at.cut.histories, at.cut.targets
    columns[items] = np.arange(len(items))
    known, wanted = histories.where(columns[histories.items] < 0), targets.where(columns[targets.items] >= 0)
    usable = np.sort(runtime.rng().permutation(np.flatnonzero(known.counts * wanted.counts))[:queries])
    if not len(usable):
        return []
    ties = fit_ties(items, at.sample, at.sources.counts, reader, runtime.threads)

    def sample(rows: Positions, rng: np.random.Generator) -> SampledLists:
        rows, marks = usable[rows], np.zeros((2, len(rows), len(items) + 1), bool)
        for marked, events in zip(marks, (histories.select(rows), wanted.select(rows)), strict=True):
            marked[events.owners, columns[events.items]] = True
        is_seen, is_hit = marks[..., :-1]
        signals = ties.signals(Profiles(at.sources, known.select(rows)))
        return sampled(at.cut.users[rows], signals, ~is_seen, is_hit & ~is_seen, rng, _KEPT, _CERTAIN)

    return in_batches(sample, len(usable), len(columns), runtime)


def fit_odds(
    cuts: list[AtCut], stage: SecondStage | None, is_stale: Callable[[float | None], Mask], first_times: Reals | None,
    reader: ItemReader, runtime: Runtime,
) -> dict[str, float]:  # fmt: skip
    """How much of users' interest went to the items that were new at the cuts, over how much their content promised.

    Each kind starts with one query's worth of belief: that stale items do badly, and others as they promise. Only
    cuts in time, for which `first_times` are given, have items that arrive.
    """
    sums = {"stale": np.array([_STALE_ODDS, 1]), "waiting": np.ones(2), "added": np.ones(2)}
    for at in cuts:
        for kind, found, promised in _outcomes(at, stage, is_stale(at.cut.now), first_times, reader, runtime):
            sums[kind] += found, promised
    recall = float(np.mean([at.page_recall for at in cuts])) if cuts else 1.0
    return {kind: float(found / promised / recall) for kind, (found, promised) in sums.items()}


def _outcomes(
    at: AtCut,
    stage: SecondStage | None,
    is_stale: Mask,
    first_times: Reals | None,
    reader: ItemReader,
    runtime: Runtime,
) -> Iterator[tuple[str, float, float]]:
    is_new, has_arrived = at.sources.is_unused & at.is_listed, np.zeros(len(is_stale), bool)
    if first_times is not None:
        has_arrived = first_times <= at.cut.until
        is_new = is_new & (has_arrived | np.isinf(first_times))  # the others were not yet on offer
    if not is_new.any():
        return
    rng = runtime.rng()
    items = np.sort(rng.permutation(np.flatnonzero(is_new))[:_MOST_PRETENDED])
    ties = fit_ties(items, at.sample, at.sources.counts, reader, runtime.threads)
    asking = np.sort(rng.permutation(len(at.cut.users))[:_QUERIES_FOR_ODDS])

    def promise(rows: Positions, _: np.random.Generator) -> Floats:
        profiles = Profiles(at.sources, at.cut.histories.select(asking[rows]))
        return np.exp(log_lifts(ties.signals(profiles), stage)).sum(axis=0) / ties.used

    promised, targets = np.sum(in_batches(promise, len(asking), len(is_new), runtime), axis=0), at.cut.targets
    found = np.bincount(targets.items, np.repeat(1 / targets.counts, targets.counts), len(is_new))[items]
    promised *= len(targets) / len(asking)
    for kind, is_of in (("stale", is_stale), ("waiting", ~is_stale), ("added", ~is_stale & has_arrived)):
        yield kind, found[is_of[items]].sum(), promised[is_of[items]].sum()
