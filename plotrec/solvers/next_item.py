"""Ridge regression of the next item on a history that decays with each step back."""

import numpy as np

from plotrec.core.arrays import Floats, Positions
from plotrec.core.log import Log
from plotrec.solvers.ease import ridge_inverse
from plotrec.solvers.neighbour_counts import BACKWARD_SHARE, by_distance
from plotrec.solvers.pair_counts import ordered_pairs


def next_item_moments(log: Log, row_of: Positions, decay: float) -> tuple[Floats, Floats]:
    """The Gram matrix of the decayed histories, and their products with what came next. Both are from one count."""
    size, rows, weights = int(row_of.max()) + 1, row_of.astype(np.int32), by_distance(decay)
    pairs = log.total(lambda block: ordered_pairs(rows[block.items], block.starts, weights, size))
    backward = np.ascontiguousarray(pairs.T)
    gram = np.float32(decay) * (pairs + backward)
    gram[np.diag_indices(size)] += np.bincount(rows[rows >= 0], log.item_counts(len(rows))[rows >= 0], size)
    gram /= np.float32(1 - decay**2)
    pairs += np.float32(BACKWARD_SHARE) * backward
    return gram, pairs


def next_item_weights(gram: Floats, targets: Floats, penalty: float) -> Floats:
    """With a zero diagonal: no item predicts itself."""
    inverse = ridge_inverse(gram, penalty)
    weights = inverse @ targets
    inverse *= weights.diagonal() / inverse.diagonal()
    weights -= inverse
    return weights
