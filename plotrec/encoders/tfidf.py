"""A plot's very words: the leading directions of its TF-IDF."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Halves
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Blocks, Encoder, Settings, Similarity, Targets
from plotrec.encoders.features import Features

_NAME_SHARE = np.float32(0.2)


@dataclass(frozen=True)
class Tfidf(Encoder):
    name = "tf-idf"
    kernels = ("tf-idf",)

    axes: Halves
    """A row for each word."""
    in_queries: Floats
    """What each word counts for in a search. A name counts for little: one Sarah has nothing to do with another."""
    for_search: float = 2.0

    @classmethod
    def fit(cls, features: Features, targets: Targets, settings: Settings, runtime: Runtime) -> tuple[Self, Blocks]:
        encoder = cls(
            features.tfidf_axes().astype(np.float16), np.where(features.is_name(), _NAME_SHARE, np.float32(1))
        )
        return encoder, encoder.encode(features)

    @cached_property
    def _axes(self) -> Floats:
        return self.axes.astype(np.float32)

    def encode(self, features: Features) -> Blocks:
        return {"tf-idf": features.plots().tfidf @ self._axes}

    def similarities(self, features: Features) -> dict[str, Similarity]:
        return {self.name: Similarity(features.plots().tfidf, 1, self.for_search)}

    def queries(self, features: Features) -> dict[str, Similarity]:
        from sklearn.preprocessing import normalize

        return {self.name: Similarity(normalize(features.plots().tfidf.multiply(self.in_queries)), 1, self.for_search)}

    def to_arrays(self) -> Arrays:
        return {"axes": self.axes, "in_queries": self.in_queries, "for_search": self.for_search}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Self:
        return cls(saved["axes"], saved["in_queries"], saved["for_search"])
