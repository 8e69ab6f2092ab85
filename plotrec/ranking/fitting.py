"""Fits the default's ranker: sources before each cut, the second stage on what came after, and the sources again."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from corpora.dataset import Dataset
from corpora.events import Events
from plotrec.core.arrays import Mask, Positions, Reals
from plotrec.core.catalogue import are_old
from plotrec.core.history import History
from plotrec.core.log import Log
from plotrec.core.runtime import Runtime
from plotrec.encoders.features import Features
from plotrec.models.predictor import Predictor
from plotrec.models.protocols import HasVectors, ItemReader, LearnsLists
from plotrec.ranking.audiences import Audiences
from plotrec.ranking.cuts import cuts
from plotrec.ranking.examples import Examples, SampledLists, first_pages
from plotrec.ranking.new_item_fitting import EVENTS_AT_A_CUT, EVENTS_STUDIED, AtCut, fit_odds, fit_stage, fit_ties
from plotrec.ranking.new_items import NewItems
from plotrec.ranking.second_stage import SecondStage
from plotrec.ranking.settings import ListSettings
from plotrec.ranking.source_fitting import SourceFit, content_neighbours
from plotrec.ranking.sources import Sources
from plotrec.ranking.tastes import Tastes
from plotrec.ranking.two_stage import TwoStageRanker
from plotrec.solvers.biases import fit_biases

_DAY = 86_400
_FEWEST_HORIZONS = 8  # in a log; a shorter log gets a shorter horizon
_FEWEST_LISTS = 800
# At a cut in time, most users have few targets and a handful have hundreds.
_BUSY_POWER, _BUSY_POWER_IN_TIME = 0.7, 0.3


def fit_ranker(
    config: LearnsLists, model: Predictor, log: Log, data: Dataset, features: Features, runtime: Runtime
) -> TwoStageRanker:
    """`log` has the events of `data` in order. `model` need not have them yet."""
    scorer, settings = model.scorer, list_settings(config, data, log)
    assert isinstance(scorer, HasVectors)
    may_learn, reader = config.queries and log.size >= _FEWEST_LISTS, model.reader()
    importing = runtime.beside(_trainer) if may_learn else None
    by_content = None
    if config.queries:  # fixed weights have none for it
        words = features.words(features.plot_words() if settings.reads_plots else None)
        by_content = content_neighbours(words, settings, runtime.threads)
    fit = SourceFit(settings, model.items, data.scale if data.has_ratings else None, by_content, runtime)
    lists, found = _at_cuts(config, fit, data, features, log) if config.queries else ([], [])
    trainer = importing and importing.result()  # also if it is not needed, so that no import outlives the fit
    stage = new_stage = None
    is_in_time = settings.goal == "future" and settings.horizon > 0
    if trainer and sum(len(part.users) for part in lists) >= _FEWEST_LISTS / 2:
        stage = trainer(*Examples.of(lists, _BUSY_POWER_IN_TIME if is_in_time else _BUSY_POWER), runtime)
        new_stage = fit_stage(found[-1], reader, config.queries, trainer, runtime)
    first_times = _first_times(log, len(model.items)) if is_in_time and found else None
    odds = fit_odds(
        found, new_stage, partial(are_old, model.items.years, model.items.counts), first_times, reader, runtime
    )

    runtime.progress("Signals", 0, 1)
    del found
    tastes = Tastes.fit(*scorer.vectors(), model.biases, _rated(data)) if fit.scale else None
    ranker = _on_whole_log(fit, log, tastes, list(features.user_levels.values()), reader, stage, new_stage, odds)
    runtime.progress("Signals", 1, 1)
    return ranker


def refitted(ranker: TwoStageRanker, model: Predictor, kept_users: Mask | None, has_same_items: bool) -> TwoStageRanker:
    """For a model whose log or catalogue has changed. All is counted and solved again, and the networks stay."""
    old, items, scorer, runtime = ranker.sources, model.items, model.scorer, Runtime(model.info["seed"])
    assert isinstance(scorer, HasVectors)
    log, reader, by_content = Log.of(model.users.log), model.reader(), old.neighbours.get("content")
    if by_content and not has_same_items:
        features = Features(items.table(np.arange(len(items))))
        words = features.words(reader.plot_words if old.settings.reads_plots else None)
        by_content = content_neighbours(words, old.settings, runtime.threads)
    penalties = [old.tables["ease"].penalty, old.tables.get("smooth", old.tables["ease"]).penalty]
    fit = SourceFit(old.settings, items, old.scale, by_content, runtime, penalties)
    tastes = old.tastes and old.tastes.covering(scorer.vectors()[1], model.biases)
    attributes = ranker.audiences.attributes(kept_users, len(model.users)) if ranker.audiences else []
    stages = ranker.second_stage, ranker.new_items.stage
    return _on_whole_log(fit, log, tastes, attributes, reader, *stages, ranker.new_items.odds)


def _on_whole_log(
    fit: SourceFit, log: Log, tastes: Tastes | None, attributes: list[Positions], reader: ItemReader,
    stage: SecondStage | None, new_stage: SecondStage | None, odds: dict[str, float],
) -> TwoStageRanker:  # fmt: skip
    log, threads = log.map(History.distinct), fit.runtime.threads
    sources = fit.fit(log, _now(log, fit.settings), tastes)
    ties = fit_ties(np.flatnonzero(sources.is_unused), log.sample(EVENTS_STUDIED)[1], sources.counts, reader, threads)
    audiences = Audiences.fit(attributes, log, fit.scale, sources.row_of) if attributes else None
    return TwoStageRanker(sources.with_stand_ins(reader, threads), stage, NewItems(ties, new_stage, odds), audiences)


def _first_times(log: Log, catalogue_size: int) -> Reals:
    def firsts(block: History) -> Reals:
        assert block.times is not None
        np.minimum.at(times := np.full(catalogue_size, np.inf), block.items, np.nan_to_num(block.times, nan=np.inf))
        return times

    return log.total(firsts, np.minimum)


def _rated(data: Dataset) -> Log:
    return Log(data.rating_shares.map(History.of_events, data.shape[0]))


def list_settings(config: LearnsLists, data: Dataset, log: Log) -> ListSettings:
    first, last = data.time_span if data.time_span and data.has_dates else (0, 0)
    horizon = min(config.days * _DAY, (last - first) / _FEWEST_HORIZONS)
    goal, weights = config.goal or ("future" if horizon else "any"), log.sample(EVENTS_STUDIED)[1].distinct().weights
    unit = float(np.median(weights[weights > 0])) if weights is not None and weights.any() else 1.0
    is_ordered = data.time_span is not None or goal != "any"
    settings = ListSettings(goal, config.watched_items, config.reads_plots, horizon, is_ordered, weight_unit=unit)
    return settings if config.queries else settings.for_fixed_weights()


def _now(log: Log, settings: ListSettings) -> float | None:
    return float(log.last_times.max()) if settings.horizon else None


def sources_before(
    now: float | None, log: Log, config: LearnsLists, fit: SourceFit, data: Dataset, features: Features
) -> Sources:
    """The model's own factors have seen what comes after a cut, so a quick factorisation stands in for them."""
    tastes = None
    if fit.scale:
        earlier = data.with_shares(fit.of_recent_users(log).shares.map(_ratings))
        vectors = config.quick_vectors(earlier, features, fit.runtime)
        tastes = Tastes.fit(*vectors, fit_biases(earlier.shares, data.shape), _rated(earlier))
    return fit.fit(log, now, tastes)


def _ratings(log: History) -> Events:
    return log.where(~np.isnan(log.values)).to_events().by_pair()


def _at_cuts(
    config: LearnsLists, fit: SourceFit, data: Dataset, features: Features, log: Log
) -> tuple[list[SampledLists], list[AtCut]]:
    """Nothing, if the cuts would have too few lists to learn from."""
    runtime, lists, found = fit.runtime, [], []

    def has_rating(share: History, is_before: Mask) -> bool:
        return bool((is_before if share.ratings is None else is_before & ~np.isnan(share.ratings)).any())

    made = cuts(log, fit.scale, fit.settings, _now(log, fit.settings), config.queries, runtime.rng())
    usable = [cut for cut in made if len(cut.users) and log.shares.total(has_rating, cut.is_before(log))]
    for number in runtime.steps("Cuts", len(usable) * (sum(len(cut.users) for cut in usable) >= _FEWEST_LISTS)):
        earlier = log.map(History.distinct, (cut := usable[number]).is_before(log))
        sources, sample = (
            sources_before(cut.now, earlier, config, fit, data, features),
            earlier.sample(EVENTS_AT_A_CUT)[1],
        )
        del earlier  # or the next cut's copy of the log would lie beside it
        lists += (pages := first_pages(cut, sources, fit.items.is_listed, runtime))
        hits = sum(float((page.stands_for * page.is_target).sum()) for page in pages)
        recall = (hits + 1) / (np.count_nonzero(~sources.is_unused[cut.targets.items]) + 1)
        sources = replace(sources, neighbours={})  # new items have no use for them, and they are large
        found.append(AtCut(cut, sources, sample, fit.items.is_listed, recall))
    return lists, found


def _trainer() -> Callable[..., SecondStage | None]:
    """Importing torch takes seconds, which can pass beside other work."""
    import torch._dynamo  # noqa: F401  (the first optimiser needs it)

    from plotrec.ranking.second_stage_training import train_second_stage

    return train_second_stage
