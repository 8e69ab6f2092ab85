"""The compiled loops against slow references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from corpora.events import Events
from corpora.shares import Shares
from plotrec.solvers import random
from plotrec.solvers.biases import fit_biases
from plotrec.solvers.multiplicative import multiplicative_nmf, update_side
from plotrec.solvers.priors import RegressionPrior
from plotrec.solvers.rows import Rows, regress_rows


def problem(seed, users, items, width, density=0.6):
    rng = np.random.default_rng(seed)
    mask = rng.random((users, items)) < density
    owners, partners = (side.astype(np.int32) for side in np.nonzero(mask))
    ratings = rng.normal(size=len(owners)).astype(np.float32)
    own, other = (rng.normal(0, 0.4, (size, width)).astype(np.float32) for size in (users, items))
    return owners, partners, ratings, own, other


def design_of(other):
    return np.column_stack([np.ones(len(other)), other[:, 1:]])


@given(st.integers(0, 99), st.integers(1, 6), st.integers(1, 90), st.integers(1, 19), st.sampled_from([-np.inf, -0.1]))
def test_rows_reach_the_bounded_least_squares_solution(seed, users, items, width, lower):
    owners, partners, ratings, own, other = problem(seed, users, items, width)
    prior, pull = own[::-1].copy(), np.linspace(2, 5, width)
    rows = Rows.group(owners, partners, users)
    residuals = regress_rows(
        rows, ratings, other, own, prior_mean=prior, prior_precision=pull, lower=lower, passes=80, threads=2
    )
    for user in range(users):
        mine = owners == user
        design, targets = design_of(other[partners[mine]]), ratings[mine] - other[partners[mine], 0]
        stacked = np.vstack([design, np.diag(pull**0.5)]), np.append(targets, pull**0.5 * prior[user])
        best = optimize.lsq_linear(*stacked, bounds=(lower, np.inf), method="bvls").x
        np.testing.assert_allclose(own[user], best, atol=2e-4)
        np.testing.assert_allclose(residuals[mine], targets - design @ best, atol=1e-3)


def test_draws_follow_the_bounded_posterior():
    """Many users with the same ratings are many chains on one posterior, which rejection sampling also reaches."""
    rng, chains, count = np.random.default_rng(0), 20_000, 6
    other, ratings = rng.normal(size=(count, 3)).astype(np.float32), rng.normal(size=count).astype(np.float32)
    owners, partners = np.indices((chains, count), np.int32).reshape(2, -1)
    own, lower = np.zeros((chains, 3), np.float32), np.array([-np.inf, -0.1, 0.0])
    regress_rows(
        Rows.group(owners, partners, chains), np.tile(ratings, chains), other, own,
        prior_mean=np.zeros_like(own), prior_precision=2.0, noise_precision=1.5, lower=lower, key=5, passes=30,
    )  # fmt: skip
    design = design_of(other)
    covariance = np.linalg.inv(1.5 * design.T @ design + 2 * np.eye(3))
    free = rng.multivariate_normal(covariance @ (1.5 * design.T @ (ratings - other[:, 0])), covariance, 2_000_000)
    reference = free[(free >= lower).all(axis=1)]
    np.testing.assert_allclose(own.mean(axis=0), reference.mean(axis=0), atol=0.01)
    np.testing.assert_allclose(np.cov(own.T), np.cov(reference.T), atol=0.005)


@pytest.mark.parametrize("bound", [-np.inf, -1.0, 0.39, 0.41, 3.0, 30.0])
def test_truncated_normal_matches_scipy(bound):
    draws = [random.normal_above(bound, np.uint64(random.stream(1, row)))[0] for row in range(5000)]
    assert stats.kstest(draws, stats.truncnorm(bound, np.inf).cdf).pvalue > 0.001


def test_threads_do_not_change_a_draw():
    owners, partners, ratings, own, other = problem(0, 300, 50, 9)
    results = [own.copy(), own.copy()]
    for threads, result in zip((1, 5), results, strict=True):
        rows = Rows.group(owners, partners, 300)
        regress_rows(rows, ratings, other, result, prior_mean=own, prior_precision=1.0, key=9, threads=threads)
    np.testing.assert_array_equal(*results)


def test_the_prior_recovers_a_regression_and_its_noise():
    rng = np.random.default_rng(0)
    useful, useless = rng.normal(size=(2, 3000, 4))
    truth = useful @ rng.normal(size=(4, 3))
    factors = (truth + rng.normal(size=truth.shape) * [0.1, 0.5, 1.0]).astype(np.float32)
    is_rated = np.arange(3000) < 2500
    factors[~is_rated] = 99
    prior = RegressionPrior([useful, useless], is_rated, 3)
    for _ in range(10):
        prior.resample(factors, rng)
    assert np.abs(prior.mean - truth).mean() < 0.05
    np.testing.assert_allclose(prior.precision**-0.5, [0.1, 0.5, 1.0], rtol=0.1)


@given(st.integers(0, 99), st.integers(1, 12))
def test_a_multiplicative_update_matches_the_dense_formula(seed, width):
    owners, partners, ratings, own, other = (np.abs(part) for part in problem(seed, 7, 30, width))
    dense, mask = np.zeros((2, 7, 30))
    dense[owners, partners], mask[owners, partners] = ratings, 1
    expected = own * (dense @ other) / ((mask * (own @ other.T)) @ other + 0.1 * mask.sum(1, keepdims=True) * own)
    error = np.sum((mask * (own @ other.T) - dense) ** 2)
    assert update_side(Rows.group(owners, partners, 7), ratings, other, own, 0.1, 2) == pytest.approx(error, rel=1e-4)
    np.testing.assert_allclose(own, expected, rtol=1e-4)


def test_multiplicative_updates_stop_at_the_threshold():
    owners, partners, ratings, users, items = (np.abs(part) for part in problem(0, 20, 30, 3))
    rounds = iter(range(10_000))
    sides = Rows.group(owners, partners, 20), Rows.group(partners, owners, 30)
    multiplicative_nmf(*sides, ratings, users, items, 0.05, rounds, 1e-4, 1)
    assert 3 < next(rounds) < 1000
    assert min(users.min(), items.min()) >= 0


def test_biases_match_ridge_regression_at_their_own_shrinkage():
    users, items, noise, left, right = problem(0, 60, 40, 1)
    ratings = 3 + left[users, 0] + 2 * right[items, 0] + 0.5 * noise
    biases = fit_biases(Shares.of(Events(users, items, ratings)), (60, 40))
    design = np.hstack([np.eye(60)[users], np.eye(40)[items]])
    pull = np.repeat([biases.user_shrinkage, biases.item_shrinkage], [60, 40])
    expected = np.linalg.solve(design.T @ design + np.diag(pull), design.T @ (ratings - ratings.mean()))
    np.testing.assert_allclose(design @ np.append(biases.users, biases.items), design @ expected, atol=0.01)
    assert (biases.users[users].mean(), biases.items[items].mean()) == pytest.approx((0, 0), abs=0.02)
    assert biases.noise == pytest.approx(0.5, rel=0.1)
    assert biases.user_shrinkage == pytest.approx(0.25 / left.var(), rel=0.3)
