"""Scores items from content alone: their factors come from the combined kernel, and each user gets weights on those."""

from dataclasses import asdict, dataclass

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Positions
from plotrec.core.linalg import principal_axes
from plotrec.encoders.base import Blocks
from plotrec.encoders.ensemble import Ensemble
from plotrec.models.default.neighbour_search import FOR_COLD, SearchSettings
from plotrec.solvers.kernel_ridge import KernelRidge

_TASTE_RANK = 32
# How firmly a user's weights are held to what their factors imply, in ratings of unit spread.
_BIAS_PULL, _QUALITY_PULL, _TASTE_PULL, _PERSONAL_PULL = 5.0, 8.0, 1.5, 50.0
_PERSONAL_RANK = 24


def taste_space(users: Floats, items: Floats, user_counts: Positions, item_counts: Positions) -> tuple[Floats, Floats]:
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
    """From an item's content to its row of the cold-start factors."""

    encoders: Ensemble
    ridge: KernelRidge
    quality_offset: float
    """Popular items get most ratings and higher ones, so a rating's item is better than the average item."""
    mean_quality: float
    personal_centres: Blocks
    personal_axes: Blocks
    """The leading directions of the blocks on which each user gets weights."""
    search: SearchSettings = FOR_COLD

    @classmethod
    def fit(
        cls,
        encoders: Ensemble,
        ridge: KernelRidge,
        blocks: Blocks,
        qualities: Floats,
        predicted: Floats,
        counts: Positions,
    ) -> "ContentModel":
        centres, axes = {}, {}
        for name in sorted(encoders.personal_kernels):
            weights = counts * ~np.isnan(blocks[name]).any(axis=1)
            if weights.any():
                centres[name] = np.average(np.nan_to_num(blocks[name]), axis=0, weights=weights).astype(np.float32)
                spread = np.nan_to_num(blocks[name] - centres[name]) * np.sqrt(weights / weights.sum())[:, None]
                axes[name] = principal_axes(spread, _PERSONAL_RANK) / np.float32(np.linalg.norm(spread).clip(0.1))
        mean, guessed = (float(np.average(rows[:, 0], weights=counts)) for rows in (qualities, predicted))
        return cls(encoders, ridge, mean - guessed, mean, centres, axes)

    def rows(self, blocks: Blocks, predicted: Floats) -> Floats:
        """Bias, quality, tastes, and raw content in which a user may find what their factors miss."""
        quality = predicted[:, :1] + self.quality_offset
        personal = [
            np.nan_to_num(blocks[n] - self.personal_centres[n]) @ axes for n, axes in self.personal_axes.items()
        ]
        return np.hstack([quality, quality - self.mean_quality, predicted[:, 1:], *personal], dtype=np.float32)

    def to_arrays(self) -> Arrays:
        return {
            "encoders": self.encoders.to_arrays(), "ridge": self.ridge.to_arrays(),
            "quality_offset": self.quality_offset, "mean_quality": self.mean_quality,
            "personal_centres": self.personal_centres, "personal_axes": self.personal_axes,
            "search": asdict(self.search),
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> "ContentModel":
        return cls(
            Ensemble.from_arrays(saved["encoders"]), KernelRidge.from_arrays(saved["ridge"]),
            saved["quality_offset"], saved["mean_quality"],
            saved["personal_centres"], saved["personal_axes"], SearchSettings(**saved["search"]),
        )  # fmt: skip


def weight_prior(tastes: Floats, width: int) -> tuple[Floats, Floats]:
    """The prior mean of each user's weights on `ContentModel.rows`, and the precision of each weight."""
    rank = tastes.shape[1] - 1
    mean = np.zeros((len(tastes), width), np.float32)
    mean[:, 0], mean[:, 2 : 2 + rank] = tastes[:, 0], tastes[:, 1:]
    pulls = np.repeat([_BIAS_PULL, _QUALITY_PULL, _TASTE_PULL, _PERSONAL_PULL], [1, 1, rank, width - rank - 2])
    return mean, pulls.astype(np.float32)
