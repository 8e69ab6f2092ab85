"""Sums over histories for many users at once. `item_weights` and `item_neighbours` have the same in plain numpy."""

import numpy as np
from numpy.typing import NDArray

from plotrec.core.arrays import Floats, Mask
from plotrec.solvers.compiling import compiled, vectorised

Ints = NDArray[np.int32]
Starts = NDArray[np.int64]


@vectorised
def sum_rows(table: NDArray[np.int8], rows: Ints, weights: Floats, starts: Starts) -> Floats:
    """(users, columns). A row of -1 adds nothing."""
    sums = np.zeros((len(starts) - 1, table.shape[1]), np.float32)
    for user in range(len(starts) - 1):
        total = sums[user]
        for entry in range(starts[user], starts[user + 1]):
            if rows[entry] >= 0 and weights[entry] != 0:
                row, weight = table[rows[entry]], weights[entry]
                for column in range(len(row)):
                    total[column] += weight * np.float32(row[column])
    return sums


@vectorised
def sum_cells(
    table: NDArray[np.int8], rows: Ints, weights: Floats, starts: Starts, columns: NDArray[np.uint32]
) -> Floats:
    """(weightings, users, each user's columns)"""
    sums = np.zeros((len(weights), len(starts) - 1, columns.shape[1]), np.float32)
    cells = np.empty(columns.shape[1], np.float32)
    for user in range(len(starts) - 1):
        wanted = columns[user]
        for entry in range(starts[user], starts[user + 1]):
            if rows[entry] < 0:
                continue
            row = table[rows[entry]]
            for n in range(len(cells)):
                cells[n] = row[wanted[n]]
            for kind in range(len(weights)):
                total, weight = sums[kind, user], weights[kind, entry]
                if weight != 0:
                    for n in range(len(cells)):
                        total[n] += weight * cells[n]
    return sums


@compiled
def sum_neighbours(
    near: Ints, values: Floats, items: Ints, weights: Floats, starts: Starts, candidates: Ints
) -> Floats:
    """(weightings, users, each user's candidates). A candidate of -1 gets nothing."""
    sums = np.zeros((len(weights), len(starts) - 1, candidates.shape[1]), np.float32)
    slot_of = np.full(len(near), -1, np.int32)
    for user in range(len(starts) - 1):
        for slot, item in enumerate(candidates[user]):
            if item >= 0:
                slot_of[item] = slot
        for entry in range(starts[user], starts[user + 1]):
            theirs = near[items[entry]]
            for n in range(len(theirs)):
                slot = slot_of[theirs[n]]
                if slot >= 0:
                    for kind in range(len(weights)):
                        sums[kind, user, slot] += weights[kind, entry] * values[items[entry], n]
        for item in candidates[user]:
            slot_of[item] = -1
    return sums


@compiled
def best_neighbours(
    near: Ints, values: Floats, items: Ints, weights: Floats, starts: Starts, is_open: Mask, count: int
) -> Ints:
    """Each user's open items of the highest positive sums, padded with -1. `weights` are not negative."""
    best = np.full((len(starts) - 1, count), -1, np.int32)
    totals, touched = np.zeros(len(near), np.float32), np.empty(len(near), np.int32)
    for user in range(len(starts) - 1):
        found = 0
        for entry in range(starts[user], starts[user + 1]):
            for n in range(near.shape[1]):
                item, value = near[items[entry], n], weights[entry] * values[items[entry], n]
                if value > 0 and is_open[user, item]:
                    if totals[item] == 0:
                        touched[found], found = item, found + 1
                    totals[item] += value
        keep_best(totals, touched[:found], best[user], np.zeros(count, np.float32))
    return best


@compiled
def keep_best(totals: Floats, touched: Ints, best: Ints, best_values: Floats) -> None:
    """Write out the largest of `totals[touched]`, largest first and then by position, and set those totals back to
    0."""
    kept = 0
    for item in touched:
        value, totals[item], place = totals[item], 0, kept
        while place and (
            value > best_values[place - 1] or (value == best_values[place - 1] and item < best[place - 1])
        ):
            if place < len(best):
                best[place], best_values[place] = best[place - 1], best_values[place - 1]
            place -= 1
        if place < len(best):
            best[place], best_values[place], kept = item, value, min(kept + 1, len(best))
