"""Compiled counts over pairs of items: which come soon after which, and which share users or words."""

import numpy as np

from plotrec.core.arrays import Floats
from plotrec.solvers.compiling import compiled
from plotrec.solvers.sums import Ints, Starts, keep_best


@compiled
def ordered_pairs(rows: Ints, starts: Starts, by_distance: Floats, size: int) -> Floats:
    """table[i, j] = the sum of by_distance[d - 1] over each time that j came d events after i. A row of -1 is
    skipped."""
    table = np.zeros((size, size), np.float32)
    for user in range(len(starts) - 1):
        for entry in range(starts[user], starts[user + 1]):
            if rows[entry] >= 0:
                for later in range(entry + 1, min(starts[user + 1], entry + 1 + len(by_distance))):
                    if rows[later] >= 0:
                        table[rows[entry], rows[later]] += by_distance[later - entry - 1]
    return table


@compiled
def best_followers(
    first: int, last: int, places: Ints, place_starts: Starts, items: Ints, owners: Ints, starts: Starts,
    by_offset: Floats, behind: int, scales: Floats, most_places: int, near: Ints, values: Floats,
) -> None:  # fmt: skip
    """For the items from `first` to `last`, which stand at `places` in the log: those that most often stand nearby.

    `by_offset` has positive weights, from `behind` events back. Of a much used item, an even sample of `most_places` or
    fewer stands for all.
    """
    totals, touched = np.zeros(len(near), np.float32), np.empty(len(near) + 1, np.int32)
    for item in range(first, last):
        found, stride = 0, (place_starts[item + 1] - place_starts[item]) // most_places + 1
        totals[item] = 1  # so that it is never found
        for place in places[place_starts[item] : place_starts[item + 1] : stride]:
            origin, owner = place - behind, owners[place]
            for other in range(max(origin, starts[owner]), min(origin + len(by_offset), starts[owner + 1])):
                partner = np.uint32(items[np.uint64(other)])  # unsigned, to spare the check for a negative index
                touched[np.uint32(found)] = partner
                found += int(totals[partner] == 0)  # a branch here would be mispredicted half the time
                totals[partner] += by_offset[np.uint64(other - origin)]
        totals[item] = 0
        for partner in touched[:found]:
            totals[partner] *= scales[partner] * stride
        keep_best(totals, touched[:found], near[item], values[item])


@compiled
def best_products(
    first: int, last: int, starts: Starts, terms: Ints, weights: Floats,
    term_starts: Starts, holders: Ints, held: Floats, most_holders: int, near: Ints, values: Floats,
) -> None:  # fmt: skip
    """The largest entries of each row of a sparse product, off its diagonal.

    Of a common term, only `most_holders` are visited, from a place that differs by item. So the work is linear.
    """
    totals, touched = np.zeros(len(near), np.float32), np.empty(len(near) + 1, np.int32)
    for item in range(first, last):
        found = 0
        for entry in range(starts[item], starts[item + 1]):
            start, end = term_starts[terms[entry]], term_starts[terms[entry] + 1]
            if end - start > most_holders:
                start += item * 7919 % (end - start - most_holders + 1)
                end = start + most_holders
            for n in range(start, end):
                partner, value = np.uint32(holders[np.uint64(n)]), weights[entry] * held[np.uint64(n)]
                if partner != item and value > 0:
                    touched[np.uint32(found)] = partner
                    found += int(totals[partner] == 0)
                    totals[partner] += value
        keep_best(totals, touched[:found], near[item], values[item])


@compiled
def best_of_both(first: int, last: int, partners: Ints, weights: Floats, near: Ints, values: Floats) -> None:
    """The largest of each row's sums by partner."""
    totals, touched = np.zeros(len(near), np.float32), np.empty(partners.shape[1], np.int32)
    for item in range(first, last):
        found = 0
        for n, partner in enumerate(partners[item]):
            if weights[item, n] > 0:
                if totals[partner] == 0:
                    touched[found], found = partner, found + 1
                totals[partner] += weights[item, n]
        keep_best(totals, touched[:found], near[item], values[item])
