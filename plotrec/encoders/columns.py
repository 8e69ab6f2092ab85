"""The items' other columns, a kernel for each: lists of names, categories and numbers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from corpora.attributes import is_innate
from plotrec.core.arrays import Arrays, Floats, Reals
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Blocks, Encoder, Settings, Similarity, Targets
from plotrec.encoders.features import Features
from plotrec.encoders.names import NameCoding

_KNOTS = 12
_FEWEST_NAMES_TO_COMPARE = 30  # sharing one of a few categories does not make two items neighbours
_FEWEST_TO_JUDGE = 30
_HINDSIGHT_CORRELATION = 0.6


@dataclass(frozen=True)
class Columns(Encoder):
    name = "columns"
    kernels = ("column",)
    reads_text = needs_words = False

    codings: dict[str, NameCoding]
    knots: dict[str, Reals]
    """Quantiles of each column of numbers."""

    @classmethod
    def fit(
        cls, features: Features, targets: Targets, settings: Settings, runtime: Runtime
    ) -> tuple[Self, Blocks] | None:
        encoder, blocks = cls({}, {}), {}
        for column, kind in features.column_kinds().items():
            if kind == "names":
                encoder.codings[column], blocks[f"column/{column}"] = NameCoding.fit(features.names(column), targets)
            elif _is_hindsight(numbers := features.numbers(column), targets) and not is_innate(column):
                runtime.notes.append(
                    f"The column {column} was left out. It follows the items' own ratings or counts so closely that it "
                    "is likely one that only the past can fill."
                )
            else:
                encoder.knots[column] = np.unique(np.nanquantile(numbers, np.linspace(0, 1, _KNOTS)))
                blocks[f"column/{column}"] = _steps(encoder.knots[column], numbers)
        return (encoder, blocks) if blocks else None

    @property
    def columns(self) -> list[str]:
        return [*self.codings, *self.knots]

    def recode(self, features: Features, targets: Targets) -> Blocks:
        return {f"column/{column}": NameCoding.fit(features.names(column), targets)[1] for column in self.codings}

    def among(self, features: Features) -> Self:
        return replace(self, codings={name: own.among(features.names(name)) for name, own in self.codings.items()})

    def encode(self, features: Features) -> Blocks:
        blocks = {column: coding.block(features.names(column)) for column, coding in self.codings.items()}
        blocks |= {column: _steps(knots, features.numbers(column)) for column, knots in self.knots.items()}
        return {f"column/{column}": block for column, block in blocks.items()}

    def similarities(self, features: Features) -> dict[str, Similarity]:
        return {
            f"column/{column}": Similarity(coding.rows(features.names(column)), 0.3, 0)
            for column, coding in self.codings.items()
            if len(coding.names) >= _FEWEST_NAMES_TO_COMPARE
        }

    def to_arrays(self) -> Arrays:
        return {"codings": {column: coding.to_arrays() for column, coding in self.codings.items()}, "knots": self.knots}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Self:
        return cls({column: NameCoding.from_arrays(own) for column, own in saved["codings"].items()}, saved["knots"])


def _steps(knots: Reals, numbers: Reals) -> Floats:
    """A ramp between each two knots. Ridge regression on these gives a smooth curve, whatever the unit or the skew."""
    return ((numbers[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1).astype(np.float32)


def _is_hindsight(numbers: Reals, targets: Targets) -> bool:
    """A count of votes follows how often the items were rated, and a mean score how well the most rated ones were."""
    is_rated = (targets.importance > 0) & ~np.isnan(numbers)
    if np.count_nonzero(is_rated) < _FEWEST_TO_JUDGE:
        return False
    table = pd.DataFrame({"own": numbers, "count": targets.importance, "quality": targets.values[:, 0]})[is_rated]
    table["quality"] = table["quality"].where(table["count"] >= table["count"].median())
    return bool(table.corr("spearman")["own"].drop("own").abs().max() > _HINDSIGHT_CORRELATION)
