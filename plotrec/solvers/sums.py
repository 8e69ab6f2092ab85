"""Adds up chosen rows of a table of bytes, for many users at once."""

import numpy as np
from numpy.typing import NDArray

from plotrec.solvers.compiling import compiled

_ROWS_A_CARRY = 256  # so many bytes cannot overflow 16 bits, whose vectors are twice as wide as 32's


@compiled
def sum_rows(table: NDArray[np.int8], rows: NDArray[np.int32], starts: NDArray[np.int64]) -> NDArray[np.float32]:
    sums = np.zeros((len(starts) - 1, table.shape[1]), np.float32)
    partial = np.empty(table.shape[1], np.int16)
    for user in range(len(starts) - 1):
        for first in range(starts[user], starts[user + 1], _ROWS_A_CARRY):
            partial[:] = 0
            for entry in range(first, min(first + _ROWS_A_CARRY, starts[user + 1])):
                row = table[rows[entry]]
                for column in range(len(row)):
                    partial[column] += row[column]
            for column in range(len(partial)):
                sums[user, column] += partial[column]
    return sums
