"""Who rated what, in the compact form that a saved model keeps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.integer]


@dataclass(frozen=True)
class History:
    """User `u` rated `items[starts[u]:starts[u + 1]]`. Other arrays, such as the stars, follow the same order."""

    starts: NDArray[np.int64]
    items: Positions

    @classmethod
    def of(cls, user_counts: Positions, items: Positions) -> "History":
        """From items that are already sorted by user."""
        return cls(np.append(0, np.cumsum(user_counts)), compact(items))

    def span(self, user: int) -> slice:
        return slice(self.starts[user], self.starts[user + 1])

    def entries(self, users: Positions) -> tuple[Positions, Positions]:
        """For all the ratings of `users`: which of them gave it, and where it is stored."""
        firsts = self.starts[users]
        counts = self.starts[users + 1] - firsts
        owners = np.repeat(np.arange(len(users)), counts)
        return owners, np.arange(len(owners)) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)


def compact(positions: Positions) -> Positions:
    return positions.astype(np.uint16 if positions.max(initial=0) < 2**16 else np.int32)
