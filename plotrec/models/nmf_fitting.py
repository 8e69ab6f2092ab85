"""Fits the default model: a warm-up without text, the kernels, the main chain, and the head."""

import numpy as np
from numpy.typing import NDArray

from corpora.dataset import Dataset
from corpora.errors import InputError
from plotrec.arrays import Arrays, flatten
from plotrec.history import History
from plotrec.models.base import Floats, standardised
from plotrec.models.factors import Factors, Vectors
from plotrec.models.neighbours import by_content, by_factors
from plotrec.models.nmf import MkcnnNmf, Nmf
from plotrec.models.nmf_head import ContentModel, head_prior, taste_space
from plotrec.models.nmf_scorer import NmfScorer, Part
from plotrec.models.paper import PAPER_WEIGHTS
from plotrec.models.time_offsets import TimeOffsets, time_keys
from plotrec.runtime import Runtime
from plotrec.solvers.gibbs import SHIFT, Chain, Posterior, Side
from plotrec.solvers.priors import RegressionPrior, who_rated_what
from plotrec.solvers.rows import Rows, regress_rows, row_noise
from plotrec.text.attributes import ATTRIBUTE_KERNELS
from plotrec.text.features import Features
from plotrec.text.kernels import fit_kernel_ridge, importance_of

_WARM_UP_SHARE = 0.25
_HEAD_PASSES = 4


def fit_nmf(config: Nmf, train: Dataset, features: Features, runtime: Runtime) -> NmfScorer:
    text_kernels = _text_kernels(config, train, features)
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

    sittings = _sittings(train) if config.time else []
    groups = [group for _, group in sittings]
    chain = Chain(side(by_user, user_blocks), side(by_item, item_blocks), values, groups, rng, runtime.threads)
    warm_up = max(1, round(_WARM_UP_SHARE * config.sweeps))
    rough = sample("Factors without text", warm_up, warm_up // 3, 1)

    tastes, qualities = taste_space(rough.users[0], rough.items[0], by_user.counts, by_item.counts)
    importance = importance_of(by_item.counts)
    reader, blocks = _kernel_blocks(config, text_kernels, features, qualities, importance, runtime)
    tied = PAPER_WEIGHTS if isinstance(config, MkcnnNmf) and config.layer_weights == "paper" else {}
    ridge, predicted = fit_kernel_ridge(blocks, qualities, importance, tied)
    sweeps, burn_in = max(1, config.sweeps - warm_up), 0
    if reader and isinstance(config, MkcnnNmf):
        chain.items.factors[:] = _as_factors(predicted, qualities, rough.items[0], importance)
        burn_in = sweeps // 12
        if config.text_as_start_only:
            reader, blocks = {}, features.attribute_blocks
            ridge, predicted = fit_kernel_ridge(blocks, qualities, importance)
        else:
            chain.items.prior.add([predicted])
    posterior = sample("Factors", sweeps, burn_in, config.blocks)
    runtime.curves["training RMSE"] = [spread * error for error in chain.errors]

    content = ContentModel.fit(features.attributes, reader, ridge, blocks, qualities, predicted, by_item.counts)
    head_items = content.rows(blocks, predicted)
    head_users, pulls = head_prior(tastes, head_items.shape[1])
    residuals = regress_rows(
        by_user, values[by_user.order], head_items, head_users,
        prior_mean=head_users.copy(), prior_precision=pulls, passes=_HEAD_PASSES, threads=runtime.threads,
    )  # fmt: skip
    counts, is_rated, variance = by_item.counts, by_item.counts > 0, np.float32(spread**2)
    plots = features.plots() if reader else None

    history, tfidf = History.of(by_user.counts, by_user.partners), plots.tfidf if plots else None
    has_plot = plots.lengths > 0 if plots else np.zeros_like(is_rated)
    factors = _side_by_side(posterior, mean, spread)
    offsets = [np.float32(spread) * offset for offset in posterior.offsets]
    return NmfScorer(
        rated=Part(
            factors,
            by_factors(factors.items.centred, tfidf, counts, config.neighbours, runtime),
            posterior.residuals.astype(np.float16),
            variance * posterior.user_variance,
        ),
        head=Part(
            Factors.from_standardised(head_users, head_items, mean, spread, np.float16),
            by_content(head_items[:, 2:], tfidf, counts, has_plot, history, residuals, config.neighbours, runtime),
            residuals.astype(np.float16),
            variance * row_noise(by_user, residuals),
        ),
        is_rated=is_rated,
        history=history,
        spread=spread,
        item_variance=variance * posterior.item_variance,
        time_offsets=TimeOffsets([keys for keys, _ in sittings], offsets) if sittings else None,
        kernel_names=ridge.names,
        kernel_shares=ridge.weights.astype(np.float32),
        content=flatten(content),
    )


def _sittings(train: Dataset) -> list[tuple[NDArray[np.int64], NDArray[np.intp]]]:
    ratings = train.ratings
    if ratings.times is None:
        raise InputError("time=true needs timestamps, and these ratings have none. Add them, or leave time off.")
    return [np.unique(keys, return_inverse=True) for keys in time_keys(ratings.users, ratings.items, ratings.times)]


def _text_kernels(config: Nmf, train: Dataset, features: Features) -> list[str]:
    """The kernels that read plots, if there are any to read. Word2Vec starts now, to run beside the warm-up."""
    if not isinstance(config, MkcnnNmf):
        return []
    kernels: list[str] = [name for name in config.kernels if name not in ATTRIBUTE_KERNELS]
    if not (kernels and features.describes(train.item_counts)):
        return []
    if kernels != ["tf-idf"]:
        features.start_word_vectors(config.word_dimensions)
    return kernels


def _kernel_blocks(
    config: Nmf,
    text_kernels: list[str],
    features: Features,
    targets: Floats,
    importance: NDArray[np.floating],
    runtime: Runtime,
) -> tuple[Arrays, dict[str, Floats]]:
    """The flattened plot reader, if there is one, and the features under each kernel."""
    if not isinstance(config, MkcnnNmf):
        return {}, features.attribute_blocks
    blocks = {name: features.attribute_blocks[name] for name in ATTRIBUTE_KERNELS if name in set[str](config.kernels)}
    if not text_kernels:
        return {}, blocks or features.attribute_blocks
    from plotrec.text.reader import fit_reader

    reader, text_blocks = fit_reader(
        features, targets, importance, runtime,
        kernels=text_kernels, dimensions=config.word_dimensions, filters=config.filters, epochs=config.cnn_epochs,
    )  # fmt: skip
    return flatten(reader), text_blocks | blocks or features.attribute_blocks


def _as_factors(predicted: Floats, qualities: Floats, factors: Floats, importance: NDArray[np.floating]) -> Floats:
    """Map predictions back from the space of `qualities` to that of the chain."""
    root = np.sqrt(importance)[:, None]
    known, guessed = (np.column_stack([np.ones(len(rows)), rows]) for rows in (qualities, predicted))
    start = guessed @ np.linalg.lstsq(known * root, factors * root, rcond=1e-3)[0]
    start[:, 1:] = start[:, 1:].clip(-SHIFT)
    return start.astype(np.float32)


def _side_by_side(posterior: Posterior, mean: float, spread: float) -> Factors:
    """One factorisation whose prediction is the average of the blocks', and whose factors are still non-negative."""

    def joined(blocks: Floats) -> Vectors:
        factors = (np.hstack([*blocks[:, :, 1:]]) + SHIFT).clip(0).astype(np.float16)
        return Vectors(np.float32(spread) * blocks[:, :, 0].mean(axis=0), factors, SHIFT)

    return Factors(mean, joined(posterior.users), joined(posterior.items), spread / len(posterior.users))
