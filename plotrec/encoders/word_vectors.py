"""A plot's meaning, roughly: the TF-IDF-weighted mean of its Word2Vec vectors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Halves
from plotrec.core.linalg import unit_rows
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Blocks, Encoder, Settings, Similarity, Targets
from plotrec.encoders.features import Features


@dataclass(frozen=True)
class WordVectors(Encoder):
    name = "word-vectors"
    kernels = personal_kernels = ("word-vectors",)
    builds_on = ("tf-idf",)

    vectors: Halves
    """Of unit length, a row for each word."""
    for_search: float = 1.0

    @classmethod
    def start(cls, features: Features, settings: Settings) -> None:
        features.start_word_vectors(settings["word_dimensions"])

    @classmethod
    def fit(cls, features: Features, targets: Targets, settings: Settings, runtime: Runtime) -> tuple[Self, Blocks]:
        vectors = features.word_vectors(settings["word_dimensions"])[:-1]
        encoder = cls(unit_rows(vectors - vectors.mean(axis=0)).astype(np.float16))
        return encoder, encoder.encode(features)

    @cached_property
    def _vectors(self) -> Floats:
        return self.vectors.astype(np.float32)

    def encode(self, features: Features) -> Blocks:
        return {"word-vectors": unit_rows(features.plots().tfidf @ self._vectors, empty=np.nan)}

    def similarities(self, features: Features) -> dict[str, Similarity]:
        """Without the direction that all plots have in common."""
        means = features.plots().tfidf @ self._vectors
        common = unit_rows(np.exp(-features.vocabulary().idf)[None] @ self._vectors)[0]
        return {self.name: Similarity(unit_rows(means - np.outer(means @ common, common)), 0.0, self.for_search)}

    def to_arrays(self) -> Arrays:
        return {"vectors": self.vectors, "for_search": self.for_search}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Self:
        return cls(saved["vectors"], saved["for_search"])
