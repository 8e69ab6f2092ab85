"""Fits the scores of items without events: their ties, a second stage for them, and their odds against used items."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from plotrec.core.arrays import Floats, Mask, Positions, Reals, compact
from plotrec.core.history import History
from plotrec.core.runtime import Runtime, pool
from plotrec.models.protocols import ItemReader
from plotrec.ranking.cuts import Cut
from plotrec.ranking.examples import Examples, SampledLists, in_batches, sampled
from plotrec.ranking.new_items import Ties, log_lifts
from plotrec.ranking.profiles import Profiles
from plotrec.ranking.second_stage import SecondStage
from plotrec.ranking.sources import Sources
from plotrec.solvers.item_neighbours import ItemNeighbours
from plotrec.solvers.item_weights import as_matrix

_STAND_INS = 64
_AUDIENCE_CELLS, _AUDIENCE_RANGE = 4_000_000, (64, 512)
_EVENTS_STUDIED = 1_000_000
_CELLS_AT_ONCE = 2**22
_PRETENDED_SHARE, _MOST_PRETENDED = 0.2, 1500
_QUERY_SHARE = 0.2  # of those that the main second stage learns from
_FEWEST_LISTS = 200
_QUERIES_FOR_ODDS = 1500


def fit_ties(items: Positions, log: History, columns: dict[str, Floats], reader: ItemReader, threads: int) -> Ties:
    """`log` has each pair once. Neither its events of `items` count, nor their entries in the `columns` of counts."""
    is_new = np.isin(np.arange(len(reader.descriptions)), items)
    log = log.where(~is_new[log.items])
    counts = np.bincount(log.items, minlength=len(is_new))
    near, weights = reader.stand_ins(items, counts, _STAND_INS, threads)
    closeness = weights.sum(axis=1, keepdims=True)
    stand_ins = ItemNeighbours(compact(near), (weights / closeness.clip(1e-9)).astype(np.float16))

    descriptions, guesses = reader.descriptions.astype(np.float32), {"closeness": np.log(closeness[:, 0] + 1e-3)}
    for name in columns.keys() & {"count", "popularity", "liked share"}:
        centred = (columns[name] - columns[name][counts > 0].mean()) * (counts > 0)
        guesses[f"{name} by stand-ins"] = stand_ins.gathered(centred[None])[0]
        guesses[f"{name} by ridge"] = descriptions[items] @ (centred @ descriptions)
    if "age" in columns:
        guesses["age"] = columns["age"][items].clip(columns["age"][counts > 0].min())
    audience, usual = _audiences(log, stand_ins, counts, threads)
    used = int(np.count_nonzero(counts))
    return Ties(items, stand_ins, audience, usual, reader.descriptions, dict(sorted(guesses.items())), used)


def _audiences(
    log: History, stand_ins: ItemNeighbours, counts: Positions, threads: int
) -> tuple[ItemNeighbours, Floats]:
    """The largest entries of N'N B, where N is who has what over the roots of both counts, and B holds the stand-
    ins."""
    log = log.select(np.arange(0, len(log), len(log.items) // _EVENTS_STUDIED + 1))
    strengths = (np.repeat(log.counts, log.counts) * counts[log.items]) ** -0.5
    graph = as_matrix(History(log.starts, log.items, weights=strengths), np.arange(len(counts)))
    by_item, size = graph.T.tocsr(), int(np.clip(_AUDIENCE_CELLS // (len(stand_ins.items) + 1), *_AUDIENCE_RANGE))
    size, shares = min(size, len(counts)), stand_ins.as_matrix(len(counts))

    def largest(rows: Positions) -> tuple[Positions, Floats]:
        weights = (by_item @ (shares[rows] @ by_item).T.toarray(order="C")).T
        best = np.argpartition(weights, -size, axis=1)[:, -size:]
        return best, np.take_along_axis(weights, best, axis=1)

    rows = np.arange(shares.shape[0])
    parts = np.array_split(rows, max(threads, len(rows) * max(graph.shape) // _CELLS_AT_ONCE))
    near, weights = map(np.vstack, zip(*pool(threads).map(largest, parts), strict=True))
    # In half precision, weights as small as these would be lost.
    unit, usual = np.float32(np.count_nonzero(counts)), by_item @ (graph @ (counts > 0).astype(np.float32))
    return ItemNeighbours(compact(near), (weights * unit).clip(max=6e4).astype(np.float16)), usual


@dataclass(frozen=True)
class AtCut:
    """What was known at a cut, and what came of it."""

    cut: Cut
    sources: Sources
    log: History
    """The events before it, with each pair once."""
    page_recall: float
    """The share of the targets among used items that the first page holds."""


def fit_stage(
    at: AtCut, reader: ItemReader, queries: int, train: Callable[..., SecondStage | None], runtime: Runtime
) -> SecondStage | None:
    """A fifth of the used items pass for new ones: no history has them, and no tie knows their events."""
    rng, used = runtime.rng(), np.flatnonzero(~at.sources.is_unused)
    items = np.sort(rng.permutation(used)[: min(int(_PRETENDED_SHARE * len(used)), _MOST_PRETENDED)])
    columns = np.full(len(at.sources.is_unused), -1)
    columns[items] = np.arange(len(items))
    histories, targets = at.cut.histories, at.cut.targets
    known, wanted = histories.where(columns[histories.items] < 0), targets.where(columns[targets.items] >= 0)
    usable = np.sort(rng.permutation(np.flatnonzero(known.counts * wanted.counts))[: int(_QUERY_SHARE * queries)])
    if len(usable) < _FEWEST_LISTS:
        return None
    ties = fit_ties(items, at.log, at.sources.counts.columns, reader, runtime.threads)

    def sample(rows: Positions, rng: np.random.Generator) -> SampledLists:
        rows, marks = usable[rows], np.zeros((2, len(rows), len(items) + 1), bool)
        for marked, events in zip(marks, (histories.select(rows), wanted.select(rows)), strict=True):
            marked[events.owners, columns[events.items]] = True
        is_seen, is_hit = marks[..., :-1]
        signals = ties.signals(Profiles(at.sources, known.select(rows)))
        return sampled(at.cut.users[rows], signals, ~is_seen, is_hit & ~is_seen, rng)

    blank, examples = Examples.of(in_batches(sample, len(usable), len(columns), runtime), at.sources.settings)
    return train(blank, replace(examples, offsets=examples.offsets - np.float32(np.log(len(items)))), runtime, True)


def fit_odds(
    cuts: list[AtCut], stage: SecondStage | None, is_stale: Callable[[float | None], Mask], first_times: Reals | None,
    reader: ItemReader, runtime: Runtime,
) -> dict[str, float]:  # fmt: skip
    """How much of users' interest went to the items that were new at the cuts, over how much their content promised.

    Each kind starts with one query's worth of belief that its items do as well as they promise. Only cuts in time, for
    which `first_times` are given, have items that arrive.
    """
    sums = {kind: np.ones(2) for kind in ("stale", "waiting", "added")}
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
    is_new, has_arrived = at.sources.is_unused, np.zeros(len(is_stale), bool)
    if first_times is not None:
        has_arrived = first_times <= at.cut.until
        is_new = is_new & (has_arrived | np.isinf(first_times))  # the others were not yet on offer
    if not is_new.any():
        return
    rng = runtime.rng()
    items = np.sort(rng.permutation(np.flatnonzero(is_new))[:_MOST_PRETENDED])
    ties = fit_ties(items, at.log, at.sources.counts.columns, reader, runtime.threads)
    asking = np.sort(rng.permutation(len(at.cut.users))[:_QUERIES_FOR_ODDS])

    def promise(rows: Positions, _: np.random.Generator) -> Floats:
        profiles = Profiles(at.sources, at.cut.histories.select(asking[rows]))
        return np.exp(log_lifts(ties.signals(profiles), stage)).sum(axis=0) / ties.used

    promised, targets = np.sum(in_batches(promise, len(asking), len(is_new), runtime), axis=0), at.cut.targets
    found = np.bincount(targets.items, np.repeat(1 / targets.counts, targets.counts), len(is_new))[items]
    promised *= len(targets) / len(asking)
    for kind, is_of in (("stale", is_stale), ("waiting", ~is_stale), ("added", ~is_stale & has_arrived)):
        yield kind, found[is_of[items]].sum(), promised[is_of[items]].sum()
