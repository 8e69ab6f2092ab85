"""The mean, plus a bias for each user and item, shrunk as far as the data says."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Positions, replacing

_ROUNDS = 6
_FIRST_SHRINKAGE = 5.0


@dataclass(frozen=True)
class Biases:
    mean: float
    users: Floats
    items: Floats
    noise: float
    """The standard deviation of what the biases leave unexplained."""
    user_shrinkage: float
    """A user's bias is their residuals' sum over their count plus this."""
    item_shrinkage: float
    audience: int = 64
    """How many users are asked what an unrated item's bias is."""

    def with_unrated(
        self, items: Positions, predict: Callable[[Positions, Positions], Floats], user_counts: Positions
    ) -> "Biases":
        """Give unrated items the bias that a sample of users' predictions implies, for the sake of unknown users."""
        audience = np.random.default_rng(0).choice(len(user_counts), self.audience, p=user_counts / user_counts.sum())
        ratings = predict(np.repeat(audience, len(items)), np.tile(items, self.audience)).reshape(
            self.audience, len(items)
        )
        opinion = ratings.mean(axis=0) - self.users[audience].mean() - self.mean
        return replace(self, items=replacing(self.items, items, opinion))

    def to_arrays(self) -> Arrays:
        return {
            "mean": self.mean, "users": self.users, "items": self.items, "noise": self.noise,
            "user_shrinkage": self.user_shrinkage, "item_shrinkage": self.item_shrinkage, "audience": self.audience,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> "Biases":
        return cls(
            saved["mean"], saved["users"], saved["items"], saved["noise"],
            saved["user_shrinkage"], saved["item_shrinkage"], saved["audience"],
        )  # fmt: skip


def fit_biases(users: Positions, items: Positions, ratings: Floats, shape: tuple[int, int]) -> Biases:
    """Alternate between the two sides, setting each one's shrinkage by expectation-maximisation."""
    from scipy import sparse

    mean = float(ratings.mean(dtype=float))
    centred = ratings - np.float64(mean)
    rated = sparse.coo_array((np.ones(len(ratings)), (users, items)), shape)
    partners = (rated, rated.T)
    counts = [np.bincount(owners, minlength=size) for owners, size in zip((users, items), shape, strict=True)]
    sums = [np.bincount(owners, centred, size) for owners, size in zip((users, items), shape, strict=True)]
    biases = [np.zeros(size) for size in shape]
    shrinkage, total = [_FIRST_SHRINKAGE] * 2, float(centred @ centred)
    variance = 0.0
    for _ in range(_ROUNDS):
        for side in (1, 0):
            biases[side] = (sums[side] - partners[side] @ biases[1 - side]) / (counts[side] + shrinkage[side])
        # At the optimum of a ridge problem, the penalised error is this difference.
        variance = max(total - float(biases[0] @ sums[0] + biases[1] @ sums[1]), 0.01 * total) / len(ratings)
        for side in (0, 1) if variance else ():
            seen = counts[side] > 0
            spread = np.mean(biases[side][seen] ** 2 + variance / (counts[side][seen] + shrinkage[side]))
            shrinkage[side] = float(variance / spread)
    # Popular items are rated higher, so the fit leaves the average rating's item above zero and its user below. With
    # that moved across, either side alone is right on average, as unknown users and unrated items need.
    lift = counts[1] @ biases[1] / len(ratings)
    biases = [biases[0] + lift * (counts[0] > 0), biases[1] - lift * (counts[1] > 0)]
    return Biases(
        mean, biases[0].astype(np.float32), biases[1].astype(np.float32), variance**0.5, shrinkage[0], shrinkage[1]
    )
