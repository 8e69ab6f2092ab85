"""The words of an item's title."""

from dataclasses import dataclass, replace
from typing import Self

from plotrec.core.arrays import Arrays
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Blocks, Encoder, Settings, Similarity, Targets
from plotrec.encoders.features import Features
from plotrec.encoders.names import NameCoding


@dataclass(frozen=True)
class Titles(Encoder):
    name = "title"
    kernels = ("title",)
    needs_words = False
    searched_column = "title"

    coding: NameCoding
    for_search: float = 0.3

    @classmethod
    def fit(
        cls, features: Features, targets: Targets, settings: Settings, runtime: Runtime
    ) -> tuple[Self, Blocks] | None:
        if not any(features.title_words()):
            return None
        coding, block = NameCoding.fit(features.title_words(), targets)
        return cls(coding), {"title": block}

    def recode(self, features: Features, targets: Targets) -> Blocks:
        return {"title": NameCoding.fit(features.title_words(), targets)[1]}

    def among(self, features: Features) -> Self:
        return replace(self, coding=self.coding.among(features.title_words()))

    def encode(self, features: Features) -> Blocks:
        return {"title": self.coding.block(features.title_words())}

    def similarities(self, features: Features) -> dict[str, Similarity]:
        return {"title": Similarity(self.coding.rows(features.title_words()), 0.3, self.for_search)}

    def to_arrays(self) -> Arrays:
        return {"coding": self.coding.to_arrays(), "for_search": self.for_search}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Self:
        return cls(NameCoding.from_arrays(saved["coding"]), saved["for_search"])
