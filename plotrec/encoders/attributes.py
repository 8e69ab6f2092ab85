"""Genres, the year, and the product of their kernels."""

from dataclasses import dataclass
from typing import Self

from plotrec.core.arrays import Arrays
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Blocks, Encoder, Settings, Targets
from plotrec.encoders.features import Features
from plotrec.encoders.genres_and_years import KERNELS, GenresAndYears


@dataclass(frozen=True)
class Attributes(Encoder):
    name = "attributes"
    kernels = KERNELS
    personal_kernels = ("genres", "year")
    reads_plots = False

    coding: GenresAndYears

    @classmethod
    def fit(cls, features: Features, targets: Targets, settings: Settings, runtime: Runtime) -> tuple[Self, Blocks]:
        return cls(features.attributes), features.attribute_blocks

    def encode(self, features: Features) -> Blocks:
        return self.coding.blocks(features.items)

    def to_arrays(self) -> Arrays:
        return self.coding.to_arrays()

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Self:
        return cls(GenresAndYears.from_arrays(saved))
