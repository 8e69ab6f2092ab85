"""Fits the default model: a warm-up without text, the kernels, the main chain, and the cold-start part."""

from dataclasses import asdict, replace

import numpy as np
from numpy.typing import NDArray

from corpora.dataset import Dataset
from corpora.errors import InputError
from plotrec.core.arrays import Floats, Positions, Reals
from plotrec.core.history import History
from plotrec.core.linalg import centre_of, unit_rows
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Similarity
from plotrec.encoders.ensemble import Ensemble
from plotrec.encoders.features import Features
from plotrec.encoders.genres_and_years import KERNELS as GENRES_AND_YEARS
from plotrec.models.base import standardised
from plotrec.models.default.cold_start import fit_cold_users, taste_space
from plotrec.models.default.content import ContentModel, Reading, directions_of
from plotrec.models.default.corrections import FOR_COLD, FOR_RATED, CorrectionFit, Trial
from plotrec.models.default.factorisation import Part
from plotrec.models.default.held_out import HeldOut
from plotrec.models.default.neighbour_search import directions_to_arrays
from plotrec.models.default.saved_content import SavedContent
from plotrec.models.default.scorer import ClickScorer, NmfScorer
from plotrec.models.default.settings import WITHOUT_TEXT, NmfSettings
from plotrec.models.default.time_offsets import TimeOffsets, time_keys
from plotrec.models.factors import Factors, Vectors
from plotrec.solvers.gibbs import SHIFT, Chain, Posterior, Side
from plotrec.solvers.kernel_ridge import fit_kernel_ridge, importance_of
from plotrec.solvers.priors import RegressionPrior, singular_vectors, who_rated_what
from plotrec.solvers.rows import Rows, row_noise

_WARM_UP_SHARE = 0.25
_POPULARITY_SHARE = 0.2
_SELECTION_SHRINKAGE = 5  # in ratings


def fit_nmf(config: NmfSettings, train: Dataset, features: Features, runtime: Runtime) -> NmfScorer:
    plan, settings = config.kernel_plan(), config.settings()
    kernels = Ensemble.start(plan.kernels, features, train.item_counts, settings)
    ratings, rng = train.ratings, runtime.rng()
    values, mean, spread = standardised(ratings.values)
    users, items = _sides(config, train, features, rng, runtime.seed)
    by_user, by_item = users.rows, items.rows
    sessions = _sessions(train) if config.time else []
    groups, held = [group for _, group in sessions], HeldOut.draw(ratings, values, by_user, config.held_out, rng)
    kept_users, kept_items = (replace(side, rows=side.rows.where(held.is_kept)) for side in (users, items))
    warming = Chain(kept_users, kept_items, values, groups, rng, runtime.threads)
    warm_up, counts = max(1, round(_WARM_UP_SHARE * config.sweeps)), by_item.counts
    rough = warming.average(runtime.steps("Factors without text", warm_up), warm_up, warm_up // 3, 1)
    chain = Chain(users, items, values, groups, rng, runtime.threads)  # it shares the factors, so it goes on from there

    tastes, qualities = taste_space(rough.users[0], rough.items[0], by_user.counts, counts)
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
    runtime.curves["training RMSE"] = [spread * error for error in warming.errors + chain.errors]
    cold_users, residuals, cold_trial = fit_cold_users(by_user, values, read.rows, tastes, held, runtime.threads)

    is_described = (by_user.counts == 0) & np.any([codes > 0 for codes in features.user_levels.values()], axis=0)
    selection = np.zeros(0, np.float32)
    if is_described.any():
        attributes = _user_attributes(features)
        cold_users = _from_attributes(cold_users, attributes, by_user.counts)
        for block in posterior.users:
            block[:] = _from_attributes(block, attributes, by_user.counts)
            block[by_user.counts == 0, 1:] = block[by_user.counts == 0, 1:].clip(-SHIFT)
        selection = np.float32(spread) * _selection(posterior, by_item, by_user.counts)

    history, factors = History.of(by_user.counts, by_user.partners), _side_by_side(posterior, mean, spread)
    corrections = CorrectionFit(held, similarities, counts, config.neighbours, runtime)
    rough_trial = _trial(held, rough, warming.users.rows, groups)
    for_rated, rated_search = corrections.fit(
        FOR_RATED, rough_trial, factors.items.centred, np.flatnonzero(counts), counts > 0
    )
    is_trusted = content.encoders.is_described(features)
    for_cold, cold_search = corrections.fit(
        FOR_COLD, cold_trial, read.rows[:, 2:], np.flatnonzero(counts == 0), is_trusted
    )
    offsets, variance = [np.float32(spread) * offset for offset in posterior.offsets], np.float32(spread**2)
    return NmfScorer(
        rated=Part(factors, for_rated, posterior.residuals.astype(np.float16), variance * posterior.user_variance),
        cold=Part(
            Factors.from_standardised(cold_users, read.rows, mean, spread, np.float16),
            for_cold,
            residuals.astype(np.float16),
            variance * cold_trial.optimism * row_noise(by_user, residuals),
        ),
        is_rated=counts > 0,
        history=history,
        spread=spread,
        item_variance=variance * posterior.item_variance,
        time_offsets=TimeOffsets([keys for keys, _ in sessions], offsets) if sessions else None,
        is_described=is_described,
        selection=selection,
        content=_saved(content, read, similarities),
        rated_search=asdict(rated_search),
        cold_search=asdict(cold_search),
    )


def fit_factors(config: NmfSettings, train: Dataset, features: Features, runtime: Runtime) -> Factors:
    """The chain alone, without text, neighbours or cold start."""
    (values, mean, spread), rng = standardised(train.ratings.values), runtime.rng()
    chain = Chain(*_sides(config, train, features, rng, runtime.seed), values, [], rng, runtime.threads)
    return _side_by_side(chain.average(range(config.sweeps), config.sweeps, config.sweeps // 4, 1), mean, spread)


def _sides(
    config: NmfSettings, train: Dataset, features: Features, rng: np.random.Generator, seed: int
) -> tuple[Side, Side]:
    def side(rows: Rows, blocks: list[Floats]) -> Side:
        start = 0.1 * rng.standard_normal((len(rows.counts), 1 + config.factors), np.float32)
        return Side(rows, start, RegressionPrior(blocks, rows.counts > 0, 1 + config.factors))

    by_user = Rows.group(train.ratings.users, train.ratings.items, train.shape[0])
    by_item = Rows.group(train.ratings.items, train.ratings.users, train.shape[1])
    user_blocks, item_blocks = who_rated_what(by_user, by_item, config.company_rank, seed)
    user_blocks += [_user_attributes(features)] if features.user_levels else []
    item_blocks += [features.attribute_blocks["genres"], features.attribute_blocks["year"]]
    return side(by_user, user_blocks), side(by_item, item_blocks)


def _user_attributes(features: Features) -> Floats:
    return np.hstack([np.eye(codes.max() + 1, dtype=np.float32)[codes] for codes in features.user_levels.values()])


def fit_clicks(config: NmfSettings, train: Dataset, features: Features, runtime: Runtime) -> ClickScorer:
    """The kernels predict an item's popularity and the direction of its vector, as they do quality and tastes."""
    plan, settings, events, counts = config.kernel_plan(), config.settings(), train.ratings, train.item_counts
    kernels, by_user = (
        Ensemble.start(plan.kernels, features, counts, settings),
        Rows.group(events.users, events.items, train.shape[0]),
    )
    directions = singular_vectors(by_user, counts, config.factors, runtime.seed)[1]
    qualities = np.column_stack([_POPULARITY_SHARE * np.log1p(counts), unit_rows(directions)]).astype(np.float32)
    content, read, similarities = ContentModel.fit(
        kernels, plan.tied_weights, features, qualities, counts, settings, runtime
    )
    vectors = directions * np.sqrt(counts)[:, None]
    items = np.where(
        counts[:, None] > 0, vectors / np.median(np.linalg.norm(vectors[counts > 0], axis=1)), read.predicted[:, 1:]
    )
    halves = items.astype(np.float16)
    scorer = ClickScorer(halves[:0], halves, counts, _saved(content, read, similarities))
    return scorer.with_users(History.of(by_user.counts, by_user.partners))


def _saved(content: ContentModel, read: Reading, similarities: dict[str, Similarity]) -> SavedContent:
    return SavedContent(content.to_arrays(), directions_to_arrays(directions_of(similarities)), read.descriptions)


def _trial(held: HeldOut, rough: Posterior, rows: Rows, groups: list[NDArray[np.intp]]) -> Trial:
    residuals, errors = np.empty(len(held.is_kept), np.float32), held.errors(rough.users[0], rough.items[0])
    residuals[rows.order] = rough.residuals
    for group, offsets in zip(groups, rough.offsets, strict=True):
        errors -= offsets[group[~held.is_kept]]
    return Trial(rough.items[0][:, 1:], residuals[held.rows.order], errors)


def _from_attributes(rows: Floats, attributes: Floats, counts: Positions) -> Floats:
    """Users without ratings get the rows that their attributes predict. The chain's prior would also count on who
    rated what, of which they have nothing."""
    predicted = fit_kernel_ridge({"attributes": attributes}, rows, importance_of(counts))[1]
    return np.where(counts[:, None] > 0, rows, predicted)


def _selection(posterior: Posterior, by_item: Rows, user_counts: Positions) -> Floats:
    """How much better each item fits the users who chose it than it fits the average user."""
    from scipy.sparse import csr_matrix

    shares = np.repeat(1 / (by_item.counts + _SELECTION_SHRINKAGE), by_item.counts).astype(np.float32)
    raters = csr_matrix((shares, by_item.partners, by_item.starts), (len(by_item.counts), len(user_counts)))
    tastes = (users[:, 1:] - centre_of(users[:, 1:], importance_of(user_counts)) for users in posterior.users)
    return np.mean(
        [np.vecdot(raters @ own, items[:, 1:]) for own, items in zip(tastes, posterior.items, strict=True)], axis=0
    )


def _sessions(train: Dataset) -> list[tuple[NDArray[np.int64], NDArray[np.intp]]]:
    ratings = train.ratings
    if ratings.times is None:
        raise InputError("time=true needs timestamps, and these ratings have none. Add them, or leave time off.")
    return [np.unique(keys, return_inverse=True) for keys in time_keys(ratings.users, ratings.items, ratings.times)]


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
