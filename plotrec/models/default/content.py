"""From an item's content to its quality and tastes, by the combined kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Halves, Positions, Reals
from plotrec.core.linalg import LinearMap, principal_axes
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Blocks, Settings, Similarity, Targets
from plotrec.encoders.ensemble import Ensemble, LengthTrends
from plotrec.encoders.features import Features
from plotrec.models.default.content_neighbours import KERNEL, ContentNeighbours
from plotrec.models.default.neighbour_search import Directions, NeighbourSearch
from plotrec.solvers.kernel_ridge import KernelRidge, fit_kernel_ridge, importance_of, whitening

_PERSONAL_RANK = 24
_DESCRIPTION_RANK = 256


@dataclass(frozen=True)
class Reading:
    """What is made of some items' content. Each array has a row for each of them."""

    predicted: Floats
    """Quality and tastes. An item's own ratings have no part in its row."""
    rows: Floats
    """Bias, quality, tastes, and raw content in which a user may find what their factors miss."""
    descriptions: Halves
    """All the kernels' features as one, whitened: the product of two rows is a weight of kernel ridge regression."""


@dataclass(frozen=True)
class ContentModel:
    encoders: Ensemble
    neighbours: ContentNeighbours
    neighbours_trend: LengthTrends | None
    ridge: KernelRidge
    quality_offset: float
    """Popular items get most ratings and higher ones, so a rating's item is better than the average item."""
    mean_quality: float
    personal_centres: Blocks
    personal_axes: Blocks
    """The leading directions of the blocks on which each user gets weights."""
    describe: LinearMap
    renown: float = 0.015
    """What a search adds to a similarity for each unit of the log of an item's count."""

    @classmethod
    def fit(
        cls, kernels: Sequence[str], tied: dict[str, float], features: Features, qualities: Floats, counts: Positions,
        settings: Settings, runtime: Runtime,
    ) -> tuple[ContentModel, Reading, dict[str, Similarity]]:  # fmt: skip
        """Also returns the catalogue's reading, and its similarities."""
        importance = importance_of(counts)
        targets = Targets(qualities, importance, lambda block, w: fit_kernel_ridge({"": block}, qualities, w)[0].linear)
        encoders, blocks = Ensemble.fit(kernels, features, targets, settings, runtime)
        similarities, trend = encoders.similarities(features), None
        neighbours = ContentNeighbours.fit(similarities, targets, counts, runtime)
        near, lengths = None, encoders.known_words(features)
        if KERNEL in kernels and neighbours.search.weights:
            search = NeighbourSearch(directions_of(similarities), counts, neighbours.search)
            near = search.nearest_to_own(np.arange(len(counts)), neighbours.size, runtime.threads)
            block = {KERNEL: neighbours.block(*near)}
            trend = encoders.trends and LengthTrends.fit(block, lengths, targets)
            blocks |= trend.removed(block, lengths) if trend else block

        def recode(importance: Reals) -> Blocks:
            some = replace(targets, importance=importance)
            means = {KERNEL: replace(neighbours, masses=some.weights).block(*near)} if near else {}
            means = trend.removed(means, lengths) if trend else means
            means |= {
                name: block for encoder in encoders.encoders for name, block in encoder.recode(features, some).items()
            }
            return {name: block for name, block in means.items() if name in blocks}

        ridge, predicted = fit_kernel_ridge(blocks, qualities, importance, tied, runtime.threads, recode)

        centres, axes = {}, {}
        for name in sorted(encoders.personal_kernels):
            weights = counts * ~np.isnan(blocks[name]).any(axis=1)
            if weights.any():
                centres[name] = np.average(np.nan_to_num(blocks[name]), axis=0, weights=weights).astype(np.float32)
                spread = np.nan_to_num(blocks[name] - centres[name]) * np.sqrt(weights / weights.sum())[:, None]
                axes[name] = principal_axes(spread, _PERSONAL_RANK) / np.float32(np.linalg.norm(spread).clip(0.1))
        mean, guessed = (float(np.average(rows[:, 0], weights=counts)) for rows in (qualities, predicted))
        describe = whitening(blocks, counts > 0, _DESCRIPTION_RANK)
        model = cls(encoders, neighbours, trend, ridge, mean - guessed, mean, centres, axes, describe)
        return model, model._reading(blocks, predicted), similarities

    def read(self, batch: Features, directions: Directions, search: NeighbourSearch) -> Reading:
        """`search` is among the items of training, under the settings of `neighbours`."""
        blocks, trend = self.encoders.encode(batch), self.neighbours_trend
        if KERNEL in self.ridge.names:
            block = {KERNEL: self.neighbours.block(*search.nearest(directions, self.neighbours.size))}
            blocks |= trend.removed(block, self.encoders.known_words(batch)) if trend else block
        return self._reading(blocks, self.ridge.predict(blocks).astype(np.float32))

    def _reading(self, blocks: Blocks, predicted: Floats) -> Reading:
        quality = predicted[:, :1] + self.quality_offset
        personal = [
            np.nan_to_num(blocks[n] - self.personal_centres[n]) @ axes for n, axes in self.personal_axes.items()
        ]
        rows = np.hstack([quality, quality - self.mean_quality, predicted[:, 1:], *personal], dtype=np.float32)
        return Reading(
            predicted, rows, self.describe.of_blocks([blocks[name] for name in self.ridge.names], np.float16)
        )

    def to_arrays(self) -> Arrays:
        return {
            "encoders": self.encoders.to_arrays(), "neighbours": self.neighbours.to_arrays(),
            "neighbours_trend": self.neighbours_trend and self.neighbours_trend.to_arrays(),
            "ridge": self.ridge.to_arrays(), "quality_offset": self.quality_offset, "mean_quality": self.mean_quality,
            "personal_centres": self.personal_centres, "personal_axes": self.personal_axes,
            "describe": self.describe.to_arrays(), "renown": self.renown,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> ContentModel:
        return cls(
            Ensemble.from_arrays(saved["encoders"]), ContentNeighbours.from_arrays(saved["neighbours"]),
            saved["neighbours_trend"] and LengthTrends(**saved["neighbours_trend"]),
            KernelRidge.from_arrays(saved["ridge"]), saved["quality_offset"], saved["mean_quality"],
            saved["personal_centres"], saved["personal_axes"], LinearMap.from_arrays(saved["describe"]),
            saved["renown"],
        )  # fmt: skip


def directions_of(similarities: dict[str, Similarity]) -> Directions:
    return {name: found.rows for name, found in similarities.items()}
