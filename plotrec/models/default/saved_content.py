"""The content side of a fitted default model, as it is saved: restoring it would import scipy and nltk."""

from dataclasses import dataclass

import numpy as np

from plotrec.core.arrays import Arrays, Halves


@dataclass(frozen=True)
class SavedContent:
    model: Arrays
    """A `ContentModel`."""
    directions: Arrays | None
    """The catalogue's, for neighbours and search. If None, they are worked out from its text when first needed."""
    descriptions: Halves

    def kernel_weights(self) -> dict[str, float]:
        return dict(zip(self.model["ridge"]["kernels"], self.model["ridge"]["weights"].tolist(), strict=True))

    def kernel_gains(self) -> dict[str, list[float]]:
        ridge = self.model["ridge"]
        return dict(zip(ridge["kernels"], np.asarray(ridge["gains"]).tolist(), strict=False))

    def to_arrays(self) -> Arrays:
        return {"model": self.model, "directions": self.directions, "descriptions": self.descriptions}
