"""The user's own embeddings."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corpora.attributes import given_vectors
from corpora.errors import InputError
from plotrec.core.arrays import Arrays, Floats
from plotrec.core.linalg import LinearMap, leading_directions, unit_rows
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Blocks, Encoder, Settings, Similarity, Targets
from plotrec.encoders.features import Features

_RANK = 256


@dataclass(frozen=True)
class GivenVectors(Encoder):
    name = "vectors"
    kernels = ("vectors",)
    reads_text = needs_words = False

    reduction: LinearMap

    @classmethod
    def fit(
        cls, features: Features, targets: Targets, settings: Settings, runtime: Runtime
    ) -> tuple[Self, Blocks] | None:
        vectors = given_vectors(features.items)
        if np.isnan(vectors).all():
            return None
        encoder = cls(leading_directions(vectors[~np.isnan(vectors[:, 0])], _RANK))
        return encoder, encoder.encode(features)

    def _reduced(self, features: Features) -> Floats:
        """An item without a vector is at the centre."""
        vectors, width = given_vectors(features.items), len(self.reduction.centre)
        if vectors.shape[1] not in (0, width):
            raise InputError(f"These vectors have {vectors.shape[1]} numbers each, and the model's had {width}.")
        return self.reduction(vectors if vectors.shape[1] else np.full((len(vectors), width), np.nan, np.float32))

    def encode(self, features: Features) -> Blocks:
        return {"vectors": self._reduced(features)}

    def similarities(self, features: Features) -> dict[str, Similarity]:
        return {"vectors": Similarity(unit_rows(self._reduced(features)), 1, 2)}

    def to_arrays(self) -> Arrays:
        return self.reduction.to_arrays()

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Self:
        return cls(LinearMap.from_arrays(saved))
