"""What a pretrained sentence encoder makes of an item's title, attributes and plot, with a kernel for each layer."""

import os
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from plotrec.core.arrays import Arrays, Mask
from plotrec.core.linalg import LinearMap, leading_directions, unit_rows
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Blocks, Encoder, Settings, Similarity, Targets
from plotrec.encoders.features import Features
from plotrec.encoders.networks.pretrained import Pretrained

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
WITHOUT_ENCODER = "Trained without the sentence encoder"
_RANK, _LAST_RANK = 64, 192
_FEWEST_TEXTS = 30  # fewer are not worth a download


def encoder_for(setting: str, features: Features, is_rated: Mask) -> str | None:
    """`auto` is the default, or that of PLOTREC_ENCODER; but none for the sample, or for a handful of texts."""
    if setting.casefold() == "none":
        return None
    texts = sum(bool(text) for text in compress(features.texts(), is_rated))
    if setting == "auto":
        is_wanted = texts >= _FEWEST_TEXTS and not features.is_generated
        setting = (os.environ.get("PLOTREC_ENCODER") or DEFAULT_ENCODER) if is_wanted else "none"
    return setting if texts and setting.casefold() != "none" else None


@dataclass(frozen=True)
class Sentences(Encoder):
    name = "sentence"
    kernels = ("sentence",)
    needs_words = False

    network: Pretrained
    reductions: list[LinearMap]
    """For each of its layers."""
    for_search: float = 3.0

    @classmethod
    def fit(
        cls, features: Features, targets: Targets, settings: Settings, runtime: Runtime
    ) -> tuple[Self, Blocks] | None:
        if not (name := encoder_for(settings["encoder"], features, targets.importance > 0)):
            return None
        if isinstance(network := features.pretrained(name), Exception):
            runtime.notes.append(
                f"{WITHOUT_ENCODER}, as {network}. New items and search are the worse for it. "
                "Train again online, or set `encoder` to a folder that holds it."
            )
            return None
        has_text = np.array([bool(text) for text in features.texts()])
        layers = features.sentence_vectors(network)[has_text].transpose(1, 0, 2)
        ranks = [_RANK] * (len(layers) - 1) + [_LAST_RANK]
        encoder = cls(network, list(map(leading_directions, layers, ranks, strict=True)))
        return encoder, encoder.encode(features)

    def encode(self, features: Features) -> Blocks:
        vectors = features.sentence_vectors(self.network)
        layers = enumerate(zip(self.network.layers, self.reductions, strict=True))
        return {f"sentence/{layer}": reduction(vectors[:, n]) for n, (layer, reduction) in layers}

    def similarities(self, features: Features) -> dict[str, Similarity]:
        centred = np.nan_to_num(features.sentence_vectors(self.network)[:, -1] - self.reductions[-1].centre)
        return {"sentence": Similarity(unit_rows(centred), 1, self.for_search)}

    def to_arrays(self) -> Arrays:
        reductions = [reduction.to_arrays() for reduction in self.reductions]
        return {"network": self.network.to_arrays(), "reductions": reductions, "for_search": self.for_search}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Self:
        reductions = list(map(LinearMap.from_arrays, saved["reductions"]))
        return cls(Pretrained.from_arrays(saved["network"]), reductions, saved["for_search"])
