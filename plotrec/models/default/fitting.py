"""Fits the default model: a warm-up without text, the kernels, the main chain, and the cold-start part."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np

from corpora.dataset import Dataset
from plotrec.core.arrays import Floats, Positions, Reals, compact
from plotrec.core.history import History
from plotrec.core.linalg import centre_of, unit_rows
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Similarity
from plotrec.encoders.ensemble import Ensemble
from plotrec.encoders.features import Features
from plotrec.encoders.genres_and_years import KERNELS as GENRES_AND_YEARS
from plotrec.models.default.chains import Chains, user_attributes
from plotrec.models.default.cold_start import fit_cold_users, taste_space
from plotrec.models.default.content import ContentModel, Reading, directions_of
from plotrec.models.default.corrections import FOR_COLD, FOR_RATED, CorrectionFit
from plotrec.models.default.factorisation import Part
from plotrec.models.default.neighbour_search import directions_to_arrays
from plotrec.models.default.saved_content import SavedContent
from plotrec.models.default.scorer import ClickScorer, NmfScorer
from plotrec.models.default.settings import WITHOUT_TEXT, NmfSettings
from plotrec.models.default.time_offsets import TimeOffsets
from plotrec.models.factors import Factors, Vectors
from plotrec.models.protocols import Unfinished
from plotrec.solvers.gibbs import SHIFT, Posterior
from plotrec.solvers.kernel_ridge import fit_kernel_ridge, importance_of
from plotrec.solvers.priors import singular_vectors
from plotrec.solvers.shared_rows import SharedRatings, SharedRows

_WARM_UP_SHARE = 0.25
_POPULARITY_SHARE = 0.2
_SELECTION_SHRINKAGE = 5  # in ratings


def fit_nmf(config: NmfSettings, train: Dataset, features: Features, runtime: Runtime) -> Unfinished:
    plan, settings, counts, user_counts = config.kernel_plan(), config.settings(), train.item_counts, train.user_counts
    kernels, (mean, spread) = Ensemble.start(plan.kernels, features, counts, settings), train.census.mean_and_spread
    chains = Chains.of(config, train, features, runtime)
    by_user, warm_up = chains.users.ratings, max(1, round(_WARM_UP_SHARE * config.sweeps))
    warming = chains.start(with_held_out=False)
    rough = warming.average(runtime.steps("Factors without text", warm_up), warm_up, warm_up // 3, 1)
    errors, chain = warming.errors, chains.start()
    del warming  # and with it a copy of the ratings

    tastes, qualities = taste_space(rough.users[0], rough.items[0], user_counts, counts)
    content, read, similarities = ContentModel.fit(
        kernels, plan.tied_weights, features, qualities, counts, settings, runtime
    )
    sweeps, burn_in = max(1, config.sweeps - warm_up), 0
    if set(content.encoders.kernels) - set(GENRES_AND_YEARS):  # which the prior has already
        chain.items.factors[:] = _as_factors(read.predicted, qualities, rough.items[0], importance_of(counts))
        burn_in = sweeps // 12
        if plan.text_as_start_only:
            content, read, similarities = ContentModel.fit(
                WITHOUT_TEXT, {}, features, qualities, counts, settings, runtime
            )
        else:
            chain.items.prior.add([read.predicted])
    posterior = chain.average(runtime.steps("Factors", sweeps), sweeps, burn_in, config.blocks)
    runtime.curves["training RMSE"] = [spread * error for error in errors + chain.errors]
    cold_users, cold_trial = fit_cold_users(by_user, read.rows, tastes, chains.held, runtime.threads)

    is_described = (user_counts == 0) & np.any([codes > 0 for codes in features.user_levels.values()], axis=0)
    selection = np.zeros(0, np.float32)
    if is_described.any():
        attributes = user_attributes(features)
        cold_users = _from_attributes(cold_users, attributes, user_counts)
        for block in posterior.users:
            block[:] = _from_attributes(block, attributes, user_counts)
            block[user_counts == 0, 1:] = block[user_counts == 0, 1:].clip(-SHIFT)
        selection = np.float32(spread) * _selection(posterior, chains.items.ratings.rows, user_counts)

    factors = _side_by_side(posterior, mean, spread)
    corrections = CorrectionFit(chains.held, similarities, counts, config.neighbours, runtime)
    for_rated, rated_search = corrections.fit(
        FOR_RATED, chains.trial(rough), factors.items.centred, np.flatnonzero(counts), counts > 0
    )
    is_trusted = content.encoders.is_described(features)
    for_cold, cold_search = corrections.fit(
        FOR_COLD, cold_trial, read.rows[:, 2:], np.flatnonzero(counts == 0), is_trusted
    )
    offsets, variance = [np.float32(spread) * offset for offset in posterior.offsets], np.float32(spread**2)
    (user_variance, item_variance), none = chain.variances(), np.zeros(0, np.float16)
    scorer = NmfScorer(
        rated=Part(factors, for_rated, none, variance * user_variance),
        cold=Part(
            Factors.from_standardised(cold_users, read.rows, mean, spread, np.float16),
            for_cold,
            none,
            variance * cold_trial.optimism * by_user.noise(read.rows, cold_users),
        ),
        is_rated=counts > 0,
        history=History.of(np.zeros_like(user_counts), np.zeros(0, int)),
        spread=spread,
        item_variance=variance * item_variance,
        time_offsets=TimeOffsets(chains.time_slots, offsets) if config.time else None,
        is_described=is_described,
        selection=selection,
        content=_saved(content, read, similarities),
        rated_search=asdict(rated_search),
        cold_search=asdict(cold_search),
    )
    return Unfinished(scorer, partial(_with_residuals, scorer, by_user, posterior, read.rows, cold_users))


def _with_residuals(
    scorer: NmfScorer, by_user: SharedRatings, posterior: Posterior, cold_items: Floats, cold_users: Floats
) -> NmfScorer:
    items = np.concatenate([*by_user.rows.shares.each(lambda rows: compact(rows.partners))])
    rated = np.concatenate([*by_user.residuals(posterior.items, posterior.users, posterior.offsets)])
    cold = np.concatenate([*by_user.residuals(cold_items[None], cold_users[None])])
    history = History.of(by_user.rows.counts, items)
    return replace(
        scorer, history=history, rated=replace(scorer.rated, residuals=rated), cold=replace(scorer.cold, residuals=cold)
    )


def fit_factors(config: NmfSettings, train: Dataset, features: Features, runtime: Runtime) -> Factors:
    """The chain alone, without text, neighbours or cold start."""
    chain = Chains.of(config, train, features, runtime).start()
    posterior = chain.average(range(config.sweeps), config.sweeps, config.sweeps // 4, 1)
    return _side_by_side(posterior, *train.census.mean_and_spread)


def fit_clicks(config: NmfSettings, train: Dataset, features: Features, runtime: Runtime) -> Unfinished:
    """The kernels predict an item's popularity and the direction of its vector, as they do quality and tastes."""
    plan, settings, counts = config.kernel_plan(), config.settings(), train.item_counts
    kernels = Ensemble.start(plan.kernels, features, counts, settings)
    by_user = SharedRows.of_users(train.shares, train.user_counts, runtime.threads)
    directions = singular_vectors(by_user, counts, config.factors, runtime.seed)
    qualities = np.column_stack([_POPULARITY_SHARE * np.log1p(counts, dtype=np.float32), unit_rows(directions)])
    content, read, similarities = ContentModel.fit(
        kernels, plan.tied_weights, features, qualities, counts, settings, runtime
    )
    directions *= np.sqrt(counts, dtype=np.float32)[:, None]
    directions /= np.median(np.linalg.norm(directions, axis=1)[counts > 0])
    items = np.where(counts[:, None] > 0, directions, read.predicted[:, 1:]).astype(np.float16)
    scorer = ClickScorer(items[:0], items, counts, _saved(content, read, similarities))
    scorer = replace(scorer, users=by_user.sums(scorer.item_shares()).astype(np.float16))
    return Unfinished(scorer, lambda: scorer)


def _saved(content: ContentModel, read: Reading, similarities: dict[str, Similarity]) -> SavedContent:
    return SavedContent(content.to_arrays(), directions_to_arrays(directions_of(similarities)), read.descriptions)


def _from_attributes(rows: Floats, attributes: Floats, counts: Positions) -> Floats:
    """Users without ratings get the rows that their attributes predict. The chain's prior would also count on who
    rated what, of which they have nothing."""
    predicted = fit_kernel_ridge({"attributes": attributes}, rows, importance_of(counts))[1]
    return np.where(counts[:, None] > 0, rows, predicted)


def _selection(posterior: Posterior, by_item: SharedRows, user_counts: Positions) -> Floats:
    """How much better each item fits the users who chose it than it fits the average user."""
    tastes = (users[:, 1:] - centre_of(users[:, 1:], importance_of(user_counts)) for users in posterior.users)
    fits = [np.vecdot(by_item.sums(own), items[:, 1:]) for own, items in zip(tastes, posterior.items, strict=True)]
    return (np.mean(fits, axis=0) / (by_item.counts + _SELECTION_SHRINKAGE)).astype(np.float32)


def _as_factors(predicted: Floats, qualities: Floats, factors: Floats, importance: Reals) -> Floats:
    """Map predictions back from the space of `qualities` to that of the chain."""
    root = np.sqrt(importance)[:, None]
    known, guessed = (np.column_stack([np.ones(len(rows)), rows]) for rows in (qualities, predicted))
    start = guessed @ np.linalg.lstsq(known * root, factors * root, rcond=1e-3)[0]
    start[:, 1:] = start[:, 1:].clip(-SHIFT)
    return start.astype(np.float32)


def _side_by_side(posterior: Posterior, mean: float, spread: float) -> Factors:
    """One factorisation whose prediction is the average of the blocks', and whose factors are still non-negative."""

    def joined(blocks: Floats) -> Vectors:
        # Rounding takes off what averaging may lose at the bound. Clipping would also hide a broken bound.
        factors = (np.hstack([*blocks[:, :, 1:]]) + SHIFT).round(5).astype(np.float16)
        return Vectors(np.float32(spread) * blocks[:, :, 0].mean(axis=0), factors, SHIFT)

    return Factors(mean, joined(posterior.users), joined(posterior.items), spread / len(posterior.users))
