"""Turns a cut's queries into lists for the second stage to learn from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from corpora.ids import ABSENT
from plotrec.core.arrays import Floats, Halves, Mask, Positions
from plotrec.core.runtime import Runtime, pool
from plotrec.ranking.cuts import Cut
from plotrec.ranking.profiles import Profiles
from plotrec.ranking.rankers import Signals
from plotrec.ranking.second_stage import SecondStage, with_relative
from plotrec.ranking.sources import Sources

_QUERIES_AT_ONCE = (64, 256)
_CELLS_AT_ONCE = 2**22
_KEPT = 48
_MOST_TARGETS = 16
_CERTAIN = 12  # the best by the prior, which decide the top of a list, are always kept


@dataclass(frozen=True)
class SampledLists:
    """A row for each list that holds a target, and a column for each candidate that was kept of it."""

    users: Positions
    signals: dict[str, Floats]
    stands_for: Floats
    """How many candidates: one that was kept by lot stands for those that were not."""
    is_target: Mask


@dataclass(frozen=True)
class Examples:
    """A row for each list, and a column for each candidate that was kept of it."""

    features: Halves
    """With the signals as the last axis."""
    offsets: Floats
    """The prior, plus the log of how many candidates this one stands for."""
    targets: Floats
    """The weight of a candidate that the user went on to use, and otherwise 0."""
    users: Positions

    @classmethod
    def of(cls, lists: list[SampledLists], busy_power: float) -> tuple[SecondStage, Examples]:
        """Also a second stage without weights, which scales the signals as these are. It empties `lists`.

        A list counts as `busy_power` of the number of its targets.
        """
        names = list(lists[0].signals)
        some = np.array([np.concatenate([part.signals[name][:8].ravel() for part in lists]) for name in names])
        spreads = some.std(axis=1)
        blank, columns = SecondStage(names, np.median(some, axis=1), np.where(spreads > 1e-6, spreads, np.inf), []), []
        while lists:
            part = lists.pop()
            features = blank.features(part.signals).transpose(1, 2, 0).astype(np.float16, order="C")
            total = (hits := part.stands_for * part.is_target).sum(axis=1, keepdims=True)
            weights = hits / total * total**busy_power
            columns.append([features, part.signals["prior"] + np.log(part.stands_for + 1e-12), weights, part.users])
        return blank, cls(*map(np.concatenate, zip(*columns, strict=True)))


def in_batches[T](
    work: Callable[[Positions, np.random.Generator], T], queries: int, catalogue_size: int, runtime: Runtime
) -> list[T]:
    size = int(np.clip(_CELLS_AT_ONCE // catalogue_size, *_QUERIES_AT_ONCE))
    parts = np.array_split(np.arange(queries), max(1, queries // size))
    return list(pool(runtime.threads).map(work, parts, runtime.rng().spawn(len(parts))))


def first_pages(cut: Cut, sources: Sources, allowed: Mask, runtime: Runtime) -> list[SampledLists]:
    """Of the items that had events before the cut."""

    def sample(rows: Positions, rng: np.random.Generator) -> SampledLists:
        histories, targets = cut.histories.select(rows), cut.targets.select(rows)
        is_open, is_wanted = (
            np.tile(allowed & ~sources.is_unused, (len(rows), 1)),
            np.zeros((len(rows), len(allowed)), bool),
        )
        is_open[histories.owners, histories.items], is_wanted[targets.owners, targets.items] = False, True
        profiles = Profiles(sources, histories)
        is_real = (page := profiles.candidates(is_open)) != ABSENT
        is_hit = np.take_along_axis(is_wanted, page, axis=1) & is_real
        return sampled(
            cut.users[rows], with_relative(profiles.signals(page), is_real), is_real, is_hit, rng, _KEPT, _CERTAIN
        )

    return in_batches(sample, len(cut.users), len(allowed), runtime)


def sampled(
    users: Positions, signals: Signals, is_real: Mask, is_hit: Mask, rng: np.random.Generator, size: int, certain: int
) -> SampledLists:
    """`size` candidates of each list: its targets, the `certain` best by the prior, and others by lot."""
    lots, priors = rng.random(is_real.shape), np.where(is_real, signals["prior"], -np.inf)
    is_certain = is_real & ~is_hit & (priors >= np.sort(priors, axis=1)[:, [-min(certain, is_real.shape[1])]])
    is_kept_hit = is_hit & (np.where(is_hit, lots, 2).argsort(axis=1).argsort(axis=1) < _MOST_TARGETS)
    is_drawable = is_real & ~is_hit & ~is_certain
    queries = np.flatnonzero(is_hit.any(axis=1))
    kept = (
        queries[:, None],
        np.where(is_certain | is_kept_hit, lots - 1 - is_kept_hit, np.where(is_drawable, lots, 2))[queries].argsort(
            axis=1
        )[:, :size],
    )
    stands_for = is_certain[kept].astype(np.float32)
    for kind, drawn in ((is_drawable, is_drawable[kept]), (is_hit, is_kept_hit[kept])):
        stands_for += drawn * kind[queries].sum(axis=1, keepdims=True) / drawn.sum(axis=1, keepdims=True).clip(1)
    chosen = {name: np.broadcast_to(values, is_real.shape)[kept] for name, values in signals.items()}
    return SampledLists(users[queries], chosen, stands_for, is_kept_hit[kept])
