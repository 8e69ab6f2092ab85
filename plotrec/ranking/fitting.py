"""Fits the default's ranker: sources before each cut, the second stage on what came after, and the sources again."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from corpora.dataset import Dataset
from corpora.events import Events
from plotrec.core.arrays import Mask, Positions, compact
from plotrec.core.history import History
from plotrec.core.runtime import Runtime, available_cores, pool
from plotrec.encoders.features import Features
from plotrec.models.predictor import Predictor
from plotrec.models.protocols import HasVectors, KnowsNeighbours, LearnsLists
from plotrec.ranking.audiences import Audiences
from plotrec.ranking.cuts import Cut, cuts
from plotrec.ranking.examples import Examples, SampledLists, sampled_lists
from plotrec.ranking.second_stage import SecondStage
from plotrec.ranking.settings import ListSettings
from plotrec.ranking.source_fitting import SourceFit, content_neighbours, stand_ins
from plotrec.ranking.sources import Sources, genre_rows, is_liked
from plotrec.ranking.tastes import Tastes
from plotrec.ranking.trends import ItemCounts
from plotrec.ranking.two_stage import TwoStageRanker
from plotrec.solvers.biases import fit_biases
from plotrec.solvers.item_neighbours import ItemNeighbours

_DAY = 86_400
_FEWEST_HORIZONS = 8  # in a log; a shorter log gets a shorter horizon
_FEWEST_LISTS = 800
_QUERIES_AT_ONCE = (64, 256)
_CELLS_AT_ONCE = 2**22


def fit_ranker(
    config: LearnsLists, model: Predictor, data: Dataset, features: Features, runtime: Runtime
) -> TwoStageRanker:
    log, scorer = model.users.log.distinct(), model.scorer
    assert isinstance(scorer, HasVectors)
    settings = list_settings(config, data, log)
    fit = SourceFit(settings, model.items, data.scale if data.has_ratings else None, features, runtime)
    stage = _fit_second_stage(config, fit, data, model.users.log)
    runtime.progress("Signals", 0, 1)
    tastes = Tastes.fit(*scorer.vectors(), model.biases, model.users.rated) if fit.scale else None
    sources = fit.fit(log, _now(log, settings), tastes, scorer.nearest if isinstance(scorer, KnowsNeighbours) else None)
    attributes, liked = list(features.user_levels.values()), log.where(is_liked(log, fit.scale))
    runtime.progress("Signals", 1, 1)
    return TwoStageRanker(sources, stage, Audiences.fit(attributes, liked, sources.row_of) if attributes else None)


def list_settings(config: LearnsLists, data: Dataset, log: History) -> ListSettings:
    events, horizon = data.events, 0.0
    if events.times is not None and events.has_dates:
        horizon = min(config.days * _DAY, float(np.nanmax(events.times) - np.nanmin(events.times)) / _FEWEST_HORIZONS)
    goal = config.goal or ("future" if horizon else "any")
    unit = float(np.median(log.weights[log.weights > 0])) if log.weights is not None and log.weights.any() else 1.0
    is_ordered = events.times is not None or goal != "any"
    return ListSettings(goal, config.watched_items, config.reads_plots, horizon, is_ordered, weight_unit=unit)


def _now(log: History, settings: ListSettings) -> float | None:
    return float(np.nanmax(log.times)) if settings.horizon and log.times is not None else None


def sources_before(cut: Cut, config: LearnsLists, fit: SourceFit, data: Dataset, log: History) -> Sources:
    """The model's own factors have seen what comes after the cut, so a quick factorisation stands in for them."""
    log, tastes = log.where(cut.is_before).distinct(), None
    if fit.scale:
        recent = fit.of_recent_users(log)
        rated = recent.where(~np.isnan(recent.values))
        ratings = Events(rated.owners.astype(np.int32), rated.items.astype(np.int32), rated.values).by_pair()
        quiet = replace(fit.runtime, curves={}, progress=lambda *_: None)
        scorer = config.quick().fit(data.with_events(ratings), fit.features, quiet)
        assert isinstance(scorer, HasVectors)
        tastes = Tastes.fit(
            *scorer.vectors(), fit_biases(ratings.users, ratings.items, ratings.values, data.shape), rated
        )
    return fit.fit(log, cut.now, tastes)


def _fit_second_stage(config: LearnsLists, fit: SourceFit, data: Dataset, log: History) -> SecondStage | None:
    runtime, has_rating = fit.runtime, ~np.isnan(log.values)
    found = cuts(log, is_liked(log, fit.scale), fit.settings, _now(log, fit.settings), config.queries, runtime.rng())
    usable = [cut for cut in found if len(cut.users) and (cut.is_before & has_rating).any()] if config.queries else []
    if sum(len(cut.users) for cut in usable) < _FEWEST_LISTS:
        return None
    trainer = runtime.beside(_trainer)
    lists = []
    for number in runtime.steps("Cuts", len(usable)):
        lists += _lists(
            usable[number], sources_before(usable[number], config, fit, data, log), fit.items.is_listed, runtime
        )
    train = trainer.result()
    return (
        train(*Examples.of(lists, fit.settings), runtime)
        if sum(len(part.users) for part in lists) >= _FEWEST_LISTS / 2
        else None
    )


def _trainer() -> Callable[[SecondStage, Examples, Runtime], SecondStage | None]:
    """Importing torch takes seconds, which can pass beside other work."""
    import torch._dynamo  # noqa: F401  (the first optimiser needs it)

    from plotrec.ranking.second_stage_training import train_second_stage

    return train_second_stage


def _lists(cut: Cut, sources: Sources, allowed: Mask, runtime: Runtime) -> list[SampledLists]:
    size = int(np.clip(_CELLS_AT_ONCE // len(allowed), *_QUERIES_AT_ONCE))
    parts = np.array_split(np.arange(len(cut.users)), max(1, len(cut.users) // size))

    def sample(rows: Positions, rng: np.random.Generator) -> SampledLists:
        return sampled_lists(
            sources, cut.users[rows], cut.histories.select(rows), cut.targets.select(rows), allowed, rng
        )

    return list(pool(runtime.threads).map(sample, parts, runtime.rng().spawn(len(parts))))


def updated(ranker: TwoStageRanker, model: Predictor) -> TwoStageRanker:
    """For a model that has taken in more items or events. What is counted is counted again, and what was solved
    stays."""
    old, items, scorer, log = (
        ranker.sources,
        model.items,
        model.scorer,
        model.users.log.select(np.arange(len(model.users))).distinct(),
    )
    assert isinstance(scorer, HasVectors)
    assert isinstance(scorer, KnowsNeighbours)
    counts = ItemCounts.fit(log, is_liked(log, old.scale), items.years, _now(log, old.settings), old.settings)
    counts = replace(counts, period_edges=old.counts.period_edges, by_period=old.counts.by_period)
    sources = replace(old, counts=counts, tastes=old.tastes and old.tastes.covering(scorer.vectors()[1], model.biases))
    if len(new := np.arange(len(old.genres), len(items))):
        neighbours = {name: table.padded(len(items)) for name, table in old.neighbours.items()}
        if "content" in neighbours:
            neighbours |= content_neighbours(
                Features(items.table(np.arange(len(items)))), old.settings, available_cores()
            )
        theirs = stand_ins(
            *scorer.nearest(new),
            np.ones(len(new), bool),
            np.pad(old.row_of, (0, len(new)), constant_values=-1),
            old.settings,
        )
        borrowed = ItemNeighbours(
            compact(np.vstack([old.stand_ins.items, theirs.items])), np.vstack([old.stand_ins.weights, theirs.weights])
        )
        sources = replace(sources, neighbours=neighbours, stand_ins=borrowed, genres=genre_rows(items))
    return replace(ranker, sources=sources)
