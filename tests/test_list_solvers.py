"""The list signals' solvers against slow references, and their compiled sums against the numpy ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from plotrec.core.arrays import largest_columns, places_in_rows
from plotrec.core.history import History
from plotrec.core.log import Log
from plotrec.ranking.candidates import first_open
from plotrec.solvers.item_neighbours import ItemNeighbours
from plotrec.solvers.item_weights import ItemWeights
from plotrec.solvers.neighbour_counts import by_distance, by_order, by_words
from plotrec.solvers.next_item import next_item_moments, next_item_weights

seeds = st.integers(0, 99)


def histories(rng, users, items):
    counts = rng.integers(0, 9, users)
    return History.of(counts, np.concatenate([rng.permutation(items)[:count] for count in counts]))


def dense(near, size):
    table = np.zeros((size, size), np.float32)
    np.add.at(table, (np.arange(size)[:, None], near.items), near.weights)
    return table


@given(seeds, st.sampled_from([1, 5, 80]))
def test_sums_over_histories_match_a_matrix_product(seed, users):
    rng = np.random.default_rng(seed)
    history, table = histories(rng, users, 30), ItemWeights.of(rng.normal(size=(20, 15)).astype(np.float32), 1)
    weights, rows = (
        rng.random((2, len(history.items)), np.float32),
        np.where(history.items < 20, history.items.astype(int), -1),
    )
    profiles = np.zeros((2, users, 30), np.float32)
    profiles[:, history.owners, history.items] = weights
    candidates = rng.random((users, 30)).argsort(axis=1)[:, :7] - 1

    def at_candidates(products):
        return np.take_along_axis(
            np.pad(products, ((0, 0), (0, 0), (0, 31 - products.shape[2]))), candidates[None], axis=2
        )

    products = profiles[..., :20] @ (table.table * table.scales)
    np.testing.assert_allclose(table.totals(history.starts, rows, weights[0]), products[0], atol=1e-4)
    np.testing.assert_allclose(
        table.sums(history.starts, rows, weights, candidates), at_candidates(products), atol=1e-4
    )

    near = ItemNeighbours(rng.random((30, 30)).argsort(axis=1)[:, :4], rng.random((30, 4)).astype(np.float16))
    products, is_open = profiles @ dense(near, 30), rng.random((users, 30)) < 0.7
    np.testing.assert_allclose(near.sums(history, weights, candidates), at_candidates(products), atol=1e-4)
    best, scores = near.best(history, weights[0], is_open, 3), np.pad(products[0] * is_open, ((0, 0), (0, 1)))
    np.testing.assert_allclose(np.take_along_axis(scores, best, axis=1), -np.sort(-scores)[:, :3], atol=1e-4)


@given(seeds)
def test_neighbours_are_the_largest_entries_of_the_whole_table(seed):
    rng = np.random.default_rng(seed)
    words = sparse.random(12, 9, 0.4, "csr", np.float32, rng)
    products = (words @ words.T).toarray() * (1 - np.eye(12))
    np.testing.assert_allclose(by_words(words, 3, 2).weights, -np.sort(-products)[:, :3], atol=2e-3)

    log, after = histories(rng, 20, 12), np.zeros((12, 12))
    for items in (log.items[log.span(user)] for user in range(20)):
        for first, second in zip(*np.triu_indices(len(items), 1), strict=True):
            after[items[first], items[second]] += 0.6 ** (second - first - 1)
    counts = np.bincount(log.items, minlength=12) + 3
    expected = (after + 0.25 * after.T) / counts[:, None] ** 0.5 / counts**0.3
    np.testing.assert_allclose(dense(by_order(Log.of(log), counts - 3, 0.6, 0.25, 12, 2), 12), expected, atol=2e-3)


def test_the_next_item_moments_are_those_of_the_decayed_histories():
    items, state, gram, targets = np.random.default_rng(0).integers(6, size=4000), np.zeros(6), 0, np.zeros((6, 6))
    for item in items:
        targets[:, item] += state
        state = 0.6 * state + np.eye(6)[item]
        gram += np.outer(state, state)
    assert by_distance(0.6)[-1] < 0.01
    found = next_item_moments(Log.of(History(np.array([0, 4000]), items)), np.arange(6), 0.6)
    np.testing.assert_allclose(found[0], gram, rtol=0.01)
    np.testing.assert_allclose(found[1], targets + 0.35 * targets.T, rtol=0.01)


@pytest.mark.parametrize("item", range(5))
def test_next_item_weights_are_ridge_regression_without_the_item_itself(item):
    rng = np.random.default_rng(0)
    inputs, outputs, others = rng.random((40, 5), np.float32), rng.random((40, 5), np.float32), np.arange(5) != item
    expected = np.linalg.solve(
        inputs[:, others].T @ inputs[:, others] + 2 * np.eye(4), inputs[:, others].T @ outputs[:, item]
    )
    found = next_item_weights(inputs.T @ inputs, inputs.T @ outputs, 2)[:, item]
    np.testing.assert_allclose(found, np.insert(expected, item, 0), atol=1e-4)


@given(seeds, st.integers(1, 300), st.integers(0, 12))
def test_the_largest_columns_are_those_of_a_full_sort(seed, columns, count):
    scores, count = np.random.default_rng(seed).integers(40, size=(6, columns)).astype(np.float32), min(count, columns)
    best = largest_columns(scores, count)
    assert [len(set(row)) for row in best] == [count] * 6
    np.testing.assert_array_equal(np.sort(np.take_along_axis(scores, best, 1)), np.sort(scores)[:, columns - count :])


@given(seeds)
def test_the_first_open_items_and_their_places(seed):
    rng = np.random.default_rng(seed)
    order, is_open = rng.permutation(90), rng.random((7, 90)) < rng.random((7, 1)) ** 4
    found, asked = first_open(order, is_open, 4), rng.integers(90, size=(7, 50))
    for row, is_theirs, wanted, places in zip(found, is_open, asked, places_in_rows(found, asked), strict=True):
        expected = [*order[is_theirs[order]], *[-1] * 4][:4]
        assert row.tolist() == expected
        assert places.tolist() == [expected.index(item) if item in expected else -1 for item in wanted]


@given(seeds, st.sampled_from([1, 70]))
def test_gathering_from_histories_is_a_product_of_matrices(seed, users):
    rng = np.random.default_rng(seed)
    log, table = (
        histories(rng, users, 12),
        ItemNeighbours(rng.integers(9, size=(5, 3)), rng.random((5, 3)).astype("f2")),
    )
    weights, values = rng.normal(size=len(log.items)).astype(np.float32), np.zeros((users, 12))
    np.add.at(values, (log.owners, log.items), weights)
    np.testing.assert_allclose(table.gathered_from(log, weights, 12), values @ table.as_matrix(12).T, atol=1e-4)
