"""Fits the default model: a warm-up without text, the kernels, the main chain, and the cold-start part."""

import numpy as np
from numpy.typing import NDArray

from corpora.dataset import Dataset
from corpora.errors import InputError
from plotrec.core.arrays import Floats, Positions, Reals
from plotrec.core.history import History
from plotrec.core.linalg import unit_rows
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Targets
from plotrec.encoders.ensemble import Ensemble, kernel_names
from plotrec.encoders.features import Features
from plotrec.models.base import standardised
from plotrec.models.default.cold_start import ContentModel, taste_space, weight_prior
from plotrec.models.default.factorisation import Part
from plotrec.models.default.neighbour_search import NeighbourSearch, for_cold_items, for_rated_items
from plotrec.models.default.scorer import ClickScorer, NmfScorer
from plotrec.models.default.settings import NmfSettings
from plotrec.models.default.time_offsets import TimeOffsets, time_keys
from plotrec.models.factors import Factors, Vectors
from plotrec.solvers.gibbs import SHIFT, Chain, Posterior, Side
from plotrec.solvers.kernel_ridge import fit_kernel_ridge, importance_of
from plotrec.solvers.priors import RegressionPrior, singular_vectors, who_rated_what
from plotrec.solvers.rows import Rows, regress_rows, row_noise

_WARM_UP_SHARE = 0.25
_COLD_PASSES = 4
_POPULARITY_SHARE = 0.2
_CLICK_NEIGHBOURS = 24


def fit_nmf(config: NmfSettings, train: Dataset, features: Features, runtime: Runtime) -> NmfScorer:
    plan, settings = config.kernel_plan(), config.settings()
    kernels = Ensemble.start(plan.kernels, features, train.item_counts, settings)
    ratings, rng = train.ratings, runtime.rng()
    values, mean, spread = standardised(ratings.values)
    by_user = Rows.group(ratings.users, ratings.items, train.shape[0])
    by_item = Rows.group(ratings.items, ratings.users, train.shape[1])
    user_blocks, item_blocks = who_rated_what(by_user, by_item, config.company_rank, runtime.seed)
    if levels := features.user_levels.values():
        user_blocks.append(np.hstack([np.eye(codes.max() + 1, dtype=np.float32)[codes] for codes in levels]))
    item_blocks += [features.attribute_blocks["genres"], features.attribute_blocks["year"]]

    def side(rows: Rows, blocks: list[Floats]) -> Side:
        start = 0.1 * rng.standard_normal((len(rows.counts), 1 + config.factors), np.float32)
        return Side(rows, start, RegressionPrior(blocks, rows.counts > 0, 1 + config.factors))

    def sample(stage: str, sweeps: int, burn_in: int, blocks: int) -> Posterior:
        return chain.average(runtime.steps(stage, sweeps), sweeps, burn_in, blocks)

    sessions = _sessions(train) if config.time else []
    groups = [group for _, group in sessions]
    chain = Chain(side(by_user, user_blocks), side(by_item, item_blocks), values, groups, rng, runtime.threads)
    warm_up = max(1, round(_WARM_UP_SHARE * config.sweeps))
    rough = sample("Factors without text", warm_up, warm_up // 3, 1)

    tastes, qualities = taste_space(rough.users[0], rough.items[0], by_user.counts, by_item.counts)
    importance = importance_of(by_item.counts)
    targets = _targets(qualities, importance)
    encoders, blocks = Ensemble.fit(kernels, features, targets, settings, runtime)
    ridge, predicted = fit_kernel_ridge(blocks, qualities, importance, plan.tied_weights)
    sweeps, burn_in = max(1, config.sweeps - warm_up), 0
    if encoders.reads_plots:
        chain.items.factors[:] = _as_factors(predicted, qualities, rough.items[0], importance)
        burn_in = sweeps // 12
        if plan.text_as_start_only:
            encoders, blocks = Ensemble.fit(kernel_names(with_plots=False), features, targets, settings, runtime)
            ridge, predicted = fit_kernel_ridge(blocks, qualities, importance)
        else:
            chain.items.prior.add([predicted])
    posterior = sample("Factors", sweeps, burn_in, config.blocks)
    runtime.curves["training RMSE"] = [spread * error for error in chain.errors]

    counts, variance = by_item.counts, np.float32(spread**2)
    content = ContentModel.fit(encoders, ridge, blocks, qualities, predicted, counts)
    cold_items = content.rows(blocks, predicted)
    cold_users, pulls = weight_prior(tastes, cold_items.shape[1])
    residuals = regress_rows(
        by_user, values[by_user.order], cold_items, cold_users,
        prior_mean=cold_users.copy(), prior_precision=pulls, passes=_COLD_PASSES, threads=runtime.threads,
    )  # fmt: skip

    is_described = (by_user.counts == 0) & np.any([codes > 0 for codes in levels], axis=0)
    if is_described.any():
        cold_users = _from_attributes(cold_users, user_blocks[-1], by_user.counts)
        for block in posterior.users:
            block[:] = _from_attributes(block, user_blocks[-1], by_user.counts)
            block[by_user.counts == 0, 1:] = block[by_user.counts == 0, 1:].clip(-SHIFT)

    history, factors = History.of(by_user.counts, by_user.partners), _side_by_side(posterior, mean, spread)
    similar, has_plot = encoders.similarities(features), encoders.known_words(features) > 0
    offsets = [np.float32(spread) * offset for offset in posterior.offsets]
    return NmfScorer(
        rated=Part(
            factors,
            for_rated_items(factors.items.centred, similar, counts, config.neighbours, runtime),
            posterior.residuals.astype(np.float16),
            variance * posterior.user_variance,
        ),
        cold=Part(
            Factors.from_standardised(cold_users, cold_items, mean, spread, np.float16),
            for_cold_items(
                cold_items[:, 2:], similar, counts, has_plot, history, residuals, config.neighbours, runtime
            ),
            residuals.astype(np.float16),
            variance * row_noise(by_user, residuals),
        ),
        is_rated=counts > 0,
        history=history,
        spread=spread,
        item_variance=variance * posterior.item_variance,
        content_variance=np.average(np.square(qualities - predicted), axis=0, weights=counts).astype(np.float32) + 1e-6,
        time_offsets=TimeOffsets([keys for keys, _ in sessions], offsets) if sessions else None,
        is_described=is_described,
        content=content.to_arrays(),
    )


def fit_clicks(config: NmfSettings, train: Dataset, features: Features, runtime: Runtime) -> ClickScorer:
    """The kernels predict an item's popularity and the direction of its vector, as they do quality and tastes."""
    plan, settings, events, counts = config.kernel_plan(), config.settings(), train.ratings, train.item_counts
    kernels, by_user = (
        Ensemble.start(plan.kernels, features, counts, settings),
        Rows.group(events.users, events.items, train.shape[0]),
    )
    directions = singular_vectors(by_user, counts, config.factors, runtime.seed)[1]
    qualities = np.column_stack([_POPULARITY_SHARE * np.log1p(counts), unit_rows(directions)]).astype(np.float32)
    importance = importance_of(counts)
    encoders, blocks = Ensemble.fit(kernels, features, _targets(qualities, importance), settings, runtime)
    ridge, predicted = fit_kernel_ridge(blocks, qualities, importance, plan.tied_weights)
    content = ContentModel.fit(encoders, ridge, blocks, qualities, predicted, counts)
    rows = content.rows(blocks, predicted)[:, 2:]
    search = NeighbourSearch(rows, encoders.similarities(features), counts, content.search)
    near, nearness = search.nearest_to_own(np.flatnonzero(counts == 0), _CLICK_NEIGHBOURS, runtime.threads)
    vectors = directions * np.sqrt(counts)[:, None]
    items = np.where(
        counts[:, None] > 0, vectors / np.median(np.linalg.norm(vectors[counts > 0], axis=1)), predicted[:, 1:]
    )
    halves = items.astype(np.float16)
    scorer = ClickScorer(halves[:0], halves, counts, rows.astype(np.float16), near, nearness, content.to_arrays())
    return scorer.with_users(History.of(by_user.counts, by_user.partners))


def _targets(qualities: Floats, importance: Reals) -> Targets:
    return Targets(
        qualities, importance, lambda block, weights: fit_kernel_ridge({"block": block}, qualities, weights)[0].linear
    )


def _from_attributes(rows: Floats, attributes: Floats, counts: Positions) -> Floats:
    """Users without ratings get the rows that their attributes predict. The chain's prior would also count on who
    rated what, of which they have nothing."""
    predicted = fit_kernel_ridge({"attributes": attributes}, rows, importance_of(counts))[1]
    return np.where(counts[:, None] > 0, rows, predicted)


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
