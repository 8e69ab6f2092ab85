"""Scores items from content alone: their factors come from the combined kernel, and each user gets weights on those."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plotrec.arrays import Arrays
from plotrec.models.base import Floats
from plotrec.text.attributes import ItemAttributes, principal_axes
from plotrec.text.kernels import Blocks, KernelRidge

_TASTE_RANK = 32
# How firmly a user's weights are held to what their factors imply, in ratings of unit spread.
_BIAS_PULL, _QUALITY_PULL, _TASTE_PULL, _EXTRA_PULL = 5.0, 8.0, 1.5, 50.0
_EXTRA_RANK = 24
_EXTRA_KERNELS = ("genres", "year", "word-vectors")


def taste_space(
    users: Floats, items: Floats, user_counts: NDArray[np.integer], item_counts: NDArray[np.integer]
) -> tuple[Floats, Floats]:
    """Rewrite factors as a bias and a few tastes, so that a unit of error in an item's costs a unit in its ratings."""
    user_centre = np.average(users[:, 1:], axis=0, weights=user_counts)
    item_centre = np.average(items[:, 1:], axis=0, weights=item_counts)
    left, right = users[:, 1:] - user_centre, items[:, 1:] - item_centre
    powers, axes = np.linalg.eigh(left.T @ (left * (user_counts / user_counts.sum())[:, None]))
    roots = np.sqrt(powers.clip(1e-8))
    appeal = right @ (axes * roots)
    leading = principal_axes(appeal * np.sqrt(item_counts)[:, None], _TASTE_RANK)
    tastes = np.column_stack([users[:, 0] + left @ item_centre, left @ (axes / roots @ leading)])
    qualities = np.column_stack([items[:, 0] + items[:, 1:] @ user_centre, appeal @ leading])
    return tastes.astype(np.float32), qualities.astype(np.float32)


@dataclass(frozen=True)
class ContentModel:
    """From an item's plot, genres and year to its row in the head."""

    attributes: ItemAttributes
    reader: Arrays
    """A flattened `PlotReader`, left so because unpacking it imports torch. Empty without plots."""
    ridge: KernelRidge
    quality_offset: float
    """Popular items get most ratings and higher ones, so a rating's item is better than the average item."""
    mean_quality: float
    row_variance: Floats
    """How far an item's true quality and tastes lie from those that its content suggests."""
    extra_centres: dict[str, Floats]
    extra_axes: dict[str, Floats]

    @classmethod
    def fit(
        cls,
        attributes: ItemAttributes,
        reader: Arrays,
        ridge: KernelRidge,
        blocks: Blocks,
        qualities: Floats,
        predicted: Floats,
        counts: NDArray[np.integer],
    ) -> "ContentModel":
        centres, axes = {}, {}
        for name in (name for name in _EXTRA_KERNELS if name in blocks):
            weights = counts * ~np.isnan(blocks[name]).any(axis=1)
            if weights.any():
                centres[name] = np.average(np.nan_to_num(blocks[name]), axis=0, weights=weights).astype(np.float32)
                spread = np.nan_to_num(blocks[name] - centres[name]) * np.sqrt(weights / weights.sum())[:, None]
                axes[name] = principal_axes(spread, _EXTRA_RANK) / np.float32(np.linalg.norm(spread).clip(0.1))
        mean, guessed = (float(np.average(rows[:, 0], weights=counts)) for rows in (qualities, predicted))
        variance = np.average(np.square(qualities - predicted), axis=0, weights=counts).astype(np.float32) + 1e-6
        return cls(attributes, reader, ridge, mean - guessed, mean, variance, centres, axes)

    def rows(self, blocks: Blocks, predicted: Floats) -> Floats:
        """Bias, quality, tastes, and raw content in which a user may find what their factors miss."""
        quality = predicted[:, :1] + self.quality_offset
        extras = [
            np.nan_to_num(blocks[n] - self.extra_centres[n]) @ self.extra_axes[n] for n in sorted(self.extra_axes)
        ]
        return np.hstack([quality, quality - self.mean_quality, predicted[:, 1:], *extras], dtype=np.float32)


def head_prior(tastes: Floats, width: int) -> tuple[Floats, Floats]:
    """The prior mean of each user's weights on `ContentModel.rows`, and the precision of each weight."""
    rank = tastes.shape[1] - 1
    mean = np.zeros((len(tastes), width), np.float32)
    mean[:, 0], mean[:, 2 : 2 + rank] = tastes[:, 0], tastes[:, 1:]
    pulls = np.repeat([_BIAS_PULL, _QUALITY_PULL, _TASTE_PULL, _EXTRA_PULL], [1, 1, rank, width - rank - 2])
    return mean, pulls.astype(np.float32)
