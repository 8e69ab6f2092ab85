"""Products of a matrix of ones, given by its rows, with dense tables."""

import numpy as np
from numpy.typing import NDArray

from plotrec.core.arrays import Floats
from plotrec.core.runtime import pool
from plotrec.solvers.compiling import vectorised
from plotrec.solvers.rows import Rows, over_rows

_LANES = 16


def row_sums(rows: Rows, table: Floats, threads: int | None = None) -> Floats:
    """X @ table. Without `threads`, on the caller's own."""
    sums, table = np.zeros((len(rows.counts), table.shape[1]), np.float32), np.require(table, np.float32, ["C", "W"])

    def run(first: int, last: int) -> None:
        _sum(rows.starts[first : last + 1], rows.partners, table, sums[first:last])

    over_rows(rows, run, threads) if threads else run(0, len(sums))
    return sums


def means_spread_back(rows: Rows, table: Floats, threads: int) -> Floats:
    """X' @ (X @ table / counts), in one pass. Threads divide the columns, so that none writes where another does."""
    step, result = -(-table.shape[1] // (threads * _LANES)) * _LANES, np.empty_like(table)

    def run(first: int) -> None:
        columns = slice(first, first + step)
        result[:, columns] = _spread_back(rows.starts, rows.partners, table[:, columns].copy())

    list(pool(threads).map(run, range(0, table.shape[1], step)))
    return result


@vectorised
def _sum(starts: NDArray[np.int64], partners: NDArray[np.int32], table: Floats, sums: Floats) -> None:
    for row in range(len(starts) - 1):
        total = sums[row]
        for partner in partners[starts[row] : starts[row + 1]]:
            theirs = table[partner]
            for column in range(len(total)):
                total[column] += theirs[column]


@vectorised
def _spread_back(starts: NDArray[np.int64], partners: NDArray[np.int32], table: Floats) -> Floats:
    result, total = np.zeros_like(table), np.empty((1, table.shape[1]), np.float32)
    for row in range(len(starts) - 1):
        total[:] = 0
        _sum(starts[row : row + 2], partners, table, total)
        mean, share = total[0], np.float32(1 / max(starts[row + 1] - starts[row], 1))
        for partner in partners[starts[row] : starts[row + 1]]:
            theirs = result[partner]
            for column in range(len(mean)):
                theirs[column] += share * mean[column]
    return result
