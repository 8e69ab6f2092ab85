"""Who rated what, in the compact form that a saved model keeps."""

from dataclasses import dataclass
from typing import Any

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

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def counts(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def span(self, user: int) -> slice:
        return slice(self.starts[user], self.starts[user + 1])

    def entries(self, users: Positions) -> tuple[Positions, Positions]:
        """For all the ratings of `users`: which of them gave it, and where it is stored."""
        firsts = self.starts[users]
        counts = self.starts[users + 1] - firsts
        owners = np.repeat(np.arange(len(users)), counts)
        return owners, np.arange(len(owners)) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)

    def where(self, keep: NDArray[np.bool_]) -> "History":
        return History(np.append(0, np.cumsum(keep))[self.starts], self.items[keep])

    def replacing(self, users: Positions, theirs: "History") -> tuple["History", Positions]:
        """Give `users`, old or new, the rows of `theirs`. Also says where each entry was, in ours and then theirs."""
        both = History(np.append(self.starts, self.starts[-1] + theirs.starts[1:]), np.append(self.items, theirs.items))
        rows = replacing(np.arange(len(self)), users, len(self) + np.arange(len(users)))
        _, entries = both.entries(rows)
        return History.of(both.counts[rows], both.items[entries]), entries


def compact(positions: Positions) -> Positions:
    return positions.astype(np.uint16 if positions.max(initial=0) < 2**16 else np.int32)


def replacing(old: NDArray[Any], at: Positions, new: NDArray[Any]) -> NDArray[Any]:
    """A copy of `old` with the rows `at` set to `new`, grown if `at` reaches past its end."""
    result = np.zeros((max(len(old), at.max(initial=-1) + 1), *old.shape[1:]), old.dtype)
    result[: len(old)] = old
    result[at] = new
    return result
