"""Fits the default's ranker: sources before each cut, the second stage on what came after, and the sources again."""

from collections.abc import Callable
from functools import partial

import numpy as np

from corpora.dataset import Dataset
from corpora.events import Events
from plotrec.core.arrays import Mask, Positions, Reals
from plotrec.core.catalogue import are_old
from plotrec.core.history import History
from plotrec.core.runtime import Runtime
from plotrec.encoders.features import Features
from plotrec.models.predictor import Predictor
from plotrec.models.protocols import HasVectors, ItemReader, LearnsLists
from plotrec.ranking.audiences import Audiences
from plotrec.ranking.cuts import Cut, cuts
from plotrec.ranking.examples import Examples, SampledLists, first_pages
from plotrec.ranking.new_item_fitting import AtCut, fit_odds, fit_stage, fit_ties
from plotrec.ranking.new_items import NewItems
from plotrec.ranking.second_stage import SecondStage
from plotrec.ranking.settings import ListSettings
from plotrec.ranking.source_fitting import SourceFit, content_neighbours
from plotrec.ranking.sources import Sources, is_liked
from plotrec.ranking.tastes import Tastes
from plotrec.ranking.two_stage import TwoStageRanker
from plotrec.solvers.biases import fit_biases

_DAY = 86_400
_FEWEST_HORIZONS = 8  # in a log; a shorter log gets a shorter horizon
_FEWEST_LISTS = 800
# At a cut in time, most users have few targets and a handful have hundreds.
_BUSY_POWER, _BUSY_POWER_IN_TIME = 0.7, 0.3


def fit_ranker(
    config: LearnsLists, model: Predictor, data: Dataset, features: Features, runtime: Runtime
) -> TwoStageRanker:
    log, scorer = model.users.log.distinct(), model.scorer
    assert isinstance(scorer, HasVectors)
    settings = list_settings(config, data, log)
    may_learn, reader = config.queries and len(log.items) >= _FEWEST_LISTS, model.reader()
    importing = runtime.beside(_trainer) if may_learn else None
    words = features.words(features.plot_words() if settings.reads_plots else None)
    by_content = content_neighbours(words, settings, runtime.threads)
    fit = SourceFit(settings, model.items, data.scale if data.has_ratings else None, by_content, runtime)
    lists, found = _at_cuts(config, fit, data, features, model.users.log)
    trainer = importing and importing.result()  # also if it is not needed, so that no import outlives the fit
    stage = new_stage = None
    is_in_time = settings.goal == "future" and settings.horizon > 0
    if trainer and sum(len(part.users) for part in lists) >= _FEWEST_LISTS / 2:
        stage = trainer(*Examples.of(lists, _BUSY_POWER_IN_TIME if is_in_time else _BUSY_POWER), runtime)
        new_stage = fit_stage(found[-1], reader, config.queries, trainer, runtime)
    first_times = _first_times(log, len(model.items)) if is_in_time else None
    odds = fit_odds(
        found, new_stage, partial(are_old, model.items.years, model.items.counts), first_times, reader, runtime
    )

    runtime.progress("Signals", 0, 1)
    tastes = Tastes.fit(*scorer.vectors(), model.biases, model.users.rated) if fit.scale else None
    ranker = _on_whole_log(fit, log, tastes, list(features.user_levels.values()), reader, stage, new_stage, odds)
    runtime.progress("Signals", 1, 1)
    return ranker


def refitted(ranker: TwoStageRanker, model: Predictor, kept_users: Mask | None, has_same_items: bool) -> TwoStageRanker:
    """For a model whose log or catalogue has changed. All is counted and solved again, and the networks stay."""
    old, items, scorer, runtime = ranker.sources, model.items, model.scorer, Runtime(model.info["seed"])
    assert isinstance(scorer, HasVectors)
    log, reader, by_content = model.users.log.distinct(), model.reader(), old.neighbours.get("content")
    if by_content and not has_same_items:
        features = Features(items.table(np.arange(len(items))))
        words = features.words(reader.plot_words if old.settings.reads_plots else None)
        by_content = content_neighbours(words, old.settings, runtime.threads)
    penalties = [old.tables["ease"].penalty, old.tables.get("smooth", old.tables["ease"]).penalty]
    fit = SourceFit(old.settings, items, old.scale, by_content, runtime, penalties)
    tastes = old.tastes and old.tastes.covering(scorer.vectors()[1], model.biases)
    attributes = ranker.audiences.attributes(kept_users, len(log)) if ranker.audiences else []
    stages = ranker.second_stage, ranker.new_items.stage
    return _on_whole_log(fit, log, tastes, attributes, reader, *stages, ranker.new_items.odds)


def _on_whole_log(
    fit: SourceFit, log: History, tastes: Tastes | None, attributes: list[Positions], reader: ItemReader,
    stage: SecondStage | None, new_stage: SecondStage | None, odds: dict[str, float],
) -> TwoStageRanker:  # fmt: skip
    sources, threads = fit.fit(log, _now(log, fit.settings), tastes), fit.runtime.threads
    ties = fit_ties(np.flatnonzero(sources.is_unused), log, sources.counts.columns, reader, threads)
    audiences = Audiences.fit(attributes, log.where(is_liked(log, fit.scale)), sources.row_of) if attributes else None
    return TwoStageRanker(sources.with_stand_ins(reader, threads), stage, NewItems(ties, new_stage, odds), audiences)


def _first_times(log: History, catalogue_size: int) -> Reals:
    assert log.times is not None
    firsts = np.full(catalogue_size, np.inf)
    np.fmin.at(firsts, log.items, log.times)
    return firsts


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


def sources_before(
    cut: Cut, config: LearnsLists, fit: SourceFit, data: Dataset, features: Features, log: History
) -> Sources:
    """The model's own factors have seen what comes after the cut, so a quick factorisation stands in for them."""
    log, tastes = log.where(cut.is_before).distinct(), None
    if fit.scale:
        recent = fit.of_recent_users(log)
        rated = recent.where(~np.isnan(recent.values))
        ratings = Events(rated.owners.astype(np.int32), rated.items.astype(np.int32), rated.values).by_pair()
        vectors = config.quick_vectors(data.with_events(ratings), features, fit.runtime)
        tastes = Tastes.fit(*vectors, fit_biases(ratings.users, ratings.items, ratings.values, data.shape), rated)
    return fit.fit(log, cut.now, tastes)


def _at_cuts(
    config: LearnsLists, fit: SourceFit, data: Dataset, features: Features, log: History
) -> tuple[list[SampledLists], list[AtCut]]:
    """Nothing, if the cuts would have too few lists to learn from."""
    runtime, has_rating, lists, found = fit.runtime, ~np.isnan(log.values), [], []
    made = cuts(log, is_liked(log, fit.scale), fit.settings, _now(log, fit.settings), config.queries, runtime.rng())
    usable = [cut for cut in made if len(cut.users) and (cut.is_before & has_rating).any()] if config.queries else []
    for number in runtime.steps("Cuts", len(usable) * (sum(len(cut.users) for cut in usable) >= _FEWEST_LISTS)):
        sources = sources_before(cut := usable[number], config, fit, data, features, log)
        lists += (pages := first_pages(cut, sources, fit.items.is_listed, runtime))
        hits = sum(float((page.stands_for * page.is_target).sum()) for page in pages)
        recall = (hits + 1) / (np.count_nonzero(~sources.is_unused[cut.targets.items]) + 1)
        found.append(AtCut(cut, sources, log.where(cut.is_before).distinct(), fit.items.is_listed, recall))
    return lists, found


def _trainer() -> Callable[..., SecondStage | None]:
    """Importing torch takes seconds, which can pass beside other work."""
    import torch._dynamo  # noqa: F401  (the first optimiser needs it)

    from plotrec.ranking.second_stage_training import train_second_stage

    return train_second_stage
