"""A plot's very words: the leading directions of its TF-IDF."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Halves
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Blocks, Encoder, Settings, Similarity, Targets
from plotrec.encoders.features import Features


@dataclass(frozen=True)
class Tfidf(Encoder):
    name = "tf-idf"
    kernels = ("tf-idf",)

    axes: Halves
    """A row for each word."""
    for_neighbours: float = 1.0
    for_search: float = 2.0

    @classmethod
    def fit(cls, features: Features, targets: Targets, settings: Settings, runtime: Runtime) -> tuple[Self, Blocks]:
        encoder = cls(features.tfidf_axes().astype(np.float16))
        return encoder, encoder.encode(features)

    @cached_property
    def _axes(self) -> Floats:
        return self.axes.astype(np.float32)

    def encode(self, features: Features) -> Blocks:
        return {"tf-idf": features.plots().tfidf @ self._axes}

    def similarity(self, features: Features) -> Similarity:
        return Similarity(features.plots().tfidf, self.for_neighbours, self.for_search)

    def to_arrays(self) -> Arrays:
        return {"axes": self.axes, "for_neighbours": self.for_neighbours, "for_search": self.for_search}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Self:
        return cls(saved["axes"], saved["for_neighbours"], saved["for_search"])
