"""What counting shows of a log. It is added up over shares."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from corpora.events import Events


@dataclass(frozen=True)
class Census:
    events: int
    repeats: int
    unrated: int
    has_ratings: bool
    user_counts: NDArray[np.intp]
    """Like the rest, of the latest rating of each pair."""
    item_counts: NDArray[np.intp]
    levels: NDArray[np.float32]
    level_counts: NDArray[np.intp]

    @classmethod
    def of(cls, events: Events, shape: tuple[int, int]) -> Census:
        blocks = [events.take(span) for span in events.blocks()] or [events]
        return sum((cls._of_block(block, shape) for block in blocks[1:]), cls._of_block(blocks[0], shape))

    @classmethod
    def _of_block(cls, events: Events, shape: tuple[int, int]) -> Census:
        latest = events.latest_ratings()
        return cls(
            len(events),
            int(np.count_nonzero(~events.is_last_of_pair)),
            int(np.count_nonzero(np.isnan(events.values))),
            events.ratings is not None,
            np.bincount(latest.users, minlength=shape[0]),
            np.bincount(latest.items, minlength=shape[1]),
            *np.unique(latest.values, return_counts=True),
        )

    def __add__(self, other: Census) -> Census:
        levels, places = np.unique(np.append(self.levels, other.levels), return_inverse=True)
        return Census(
            self.events + other.events,
            self.repeats + other.repeats,
            self.unrated + other.unrated,
            self.has_ratings,
            self.user_counts + other.user_counts,
            self.item_counts + other.item_counts,
            levels,
            np.bincount(places, np.append(self.level_counts, other.level_counts)).astype(np.intp),
        )

    @property
    def ratings(self) -> int:
        return int(self.level_counts.sum())

    @property
    def mean_and_spread(self) -> tuple[float, float]:
        """The spread is 1 if all the ratings are alike."""
        mean = float(np.average(self.levels.astype(float), weights=self.level_counts))
        return mean, float(
            np.average(np.square(self.levels.astype(float) - mean), weights=self.level_counts)
        ) ** 0.5 or 1.0

    @property
    def is_filled_in(self) -> bool:
        """Whether it is a table of purchases that was melted with its zeros. A dislike is never given to everything."""
        users, items = np.count_nonzero(self.user_counts), np.count_nonzero(self.item_counts)
        is_full = min(users, items) > 2 and self.events == self.ratings == users * items
        return bool(is_full and np.array_equal(self.levels, [0, 1]))
