"""Sums over histories for many users at once. `item_weights` and `item_neighbours` have the same in plain numpy."""

import numpy as np
from numpy.typing import NDArray

from plotrec.core.arrays import Floats, Mask
from plotrec.solvers.compiling import compiled, vectorised

Ints = NDArray[np.int32]
Starts = NDArray[np.int64]

_HALVINGS = 8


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
    slot_of, slots = np.full(len(near) + 1, -1, np.int32), np.empty(near.shape[1] + 1, np.int32)
    strengths = np.empty(len(slots), np.float32)
    for user in range(len(starts) - 1):
        for slot, item in enumerate(candidates[user]):
            slot_of[item] = slot
        for entry in range(starts[user], starts[user + 1]):
            partners, theirs, found = near[items[entry]], values[items[entry]], 0
            for n in range(len(partners)):
                slot = slot_of[np.uint32(partners[n])]
                slots[np.uint32(found)], strengths[np.uint32(found)] = slot, theirs[n]
                found += int(slot >= 0)
            for kind in range(len(weights)):
                total, weight = sums[kind, user], weights[kind, entry]
                for n in range(found * (weight != 0)):
                    total[np.uint32(slots[n])] += weight * strengths[n]
        for item in candidates[user]:
            slot_of[item] = -1
    return sums


@compiled
def sum_followers(
    follower_starts: Ints, followers: Ints, values: Floats, items: Ints, weights: Floats, starts: Starts, rows: int
) -> Floats:
    """(users, rows). An item's followers are the rows that have it as a neighbour."""
    sums = np.zeros((len(starts) - 1, rows), np.float32)
    for user in range(len(starts) - 1):
        for entry in range(starts[user], starts[user + 1]):
            if items[entry] < len(follower_starts) - 1 and weights[entry] != 0:
                for n in range(follower_starts[items[entry]], follower_starts[items[entry] + 1]):
                    sums[user, np.uint32(followers[np.uint32(n)])] += weights[entry] * values[np.uint32(n)]
    return sums


@compiled
def best_neighbours(
    near: Ints, values: Floats, items: Ints, weights: Floats, starts: Starts, is_open: Mask, count: int
) -> Ints:
    """Each user's open items of the highest positive sums, padded with -1. `weights` are not negative."""
    best = np.full((len(starts) - 1, count), -1, np.int32)
    totals, touched = np.zeros(len(near), np.float32), np.empty(len(near) + 1, np.int32)
    for user in range(len(starts) - 1):
        found, is_theirs = 0, is_open[user]
        for entry in range(starts[user], starts[user + 1]):
            partners, strengths, weight = near[items[entry]], values[items[entry]], weights[entry]
            for n in range(len(partners) * (weight > 0)):
                item = np.uint32(partners[n])
                value, touched[np.uint32(found)] = weight * strengths[n] * np.float32(is_theirs[item]), item
                found += int((totals[item] == 0) & (value > 0))
                totals[item] += value
        keep_best(totals, touched[:found], best[user], np.zeros(count, np.float32))
    return best


@compiled
def keep_best(totals: Floats, touched: Ints, best: Ints, best_values: Floats) -> None:
    """Write out the largest of `totals[touched]`, largest first and then by position, and set those totals back to
    0."""
    kept, floor = 0, _floor(totals, touched, len(best))
    for item in touched:
        value, totals[np.uint32(item)], place = totals[np.uint32(item)], 0, kept
        if value < floor:
            continue
        while place and (
            value > best_values[place - 1] or (value == best_values[place - 1] and item < best[place - 1])
        ):
            if place < len(best):
                best[place], best_values[place] = best[place - 1], best_values[place - 1]
            place -= 1
        if place < len(best):
            best[place], best_values[place], kept = item, value, min(kept + 1, len(best))


@vectorised
def _floor(totals: Floats, touched: Ints, count: int) -> float:
    """A value that `count` of them reach, and not many more. Counting is much cheaper than sorting."""
    values, low, high = np.empty(len(touched), np.float32), np.float32(0), np.float32(0)
    for n in range(len(touched)):
        values[n] = totals[np.uint32(touched[n])]
        high = max(high, values[n])
    for _ in range(_HALVINGS * (len(touched) > count)):
        middle, above = np.sqrt(max(low, high / np.float32(64)) * high), 0
        for n in range(len(values)):
            above += int(values[n] >= middle)
        low, high = (middle, high) if above >= count else (low, middle)
    return float(low)
