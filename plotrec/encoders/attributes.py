"""Genres, the year, and the product of their kernels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plotrec.core.arrays import Arrays
from plotrec.core.linalg import unit_rows
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Blocks, Encoder, Settings, Similarity, Targets
from plotrec.encoders.features import Features
from plotrec.encoders.genres_and_years import KERNELS, GenresAndYears


@dataclass(frozen=True)
class Attributes(Encoder):
    name = "attributes"
    kernels = KERNELS
    personal_kernels = ("genres", "year")
    reads_text = needs_words = False

    coding: GenresAndYears

    @classmethod
    def fit(cls, features: Features, targets: Targets, settings: Settings, runtime: Runtime) -> tuple[Self, Blocks]:
        return cls(features.attributes), features.attribute_blocks

    def encode(self, features: Features) -> Blocks:
        return self.coding.blocks(features.items)

    def similarities(self, features: Features) -> dict[str, Similarity]:
        blocks = self.encode(features)
        present = (name for name in ("genres", "year") if blocks[name].shape[1])
        return {name: Similarity(unit_rows(np.nan_to_num(blocks[name])), 0.15, 0) for name in present}

    def to_arrays(self) -> Arrays:
        return self.coding.to_arrays()

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Self:
        return cls(GenresAndYears.from_arrays(saved))
