"""The kernel `neighbours`: the mean target of the items whose content is most like an item's.

The other kernels are linear: they cannot tell a near twin from one of a hundred that are somewhat alike.
"""

from dataclasses import asdict, dataclass

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Halves, Positions
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Similarity, Targets
from plotrec.models.default.neighbour_search import NeighbourSearch, SearchSettings
from plotrec.solvers.neighbour_weights import fit_weighting

KERNEL = "neighbours"
_EXPONENT, _SHRINKAGE = 5.0, 10.0  # where the search for them starts
_ITEMS_STUDIED = 1500


@dataclass(frozen=True)
class ContentNeighbours:
    search: SearchSettings
    shrinkage: float
    masses: Floats
    targets: Halves
    """Centred. Like `masses`, they have a row for each item of training."""
    size: int = 64

    @classmethod
    def fit(
        cls, similarities: dict[str, Similarity], targets: Targets, counts: Positions, runtime: Runtime
    ) -> ContentNeighbours:
        """Each similarity's weight is the one under which rated items' neighbours best predict them."""
        first = SearchSettings(
            {n: found.for_neighbours for n, found in similarities.items() if found.for_neighbours}, _EXPONENT
        )
        learned = first.start(_SHRINKAGE, 1)
        if first.weights:
            tried = np.sort(runtime.rng().permutation(np.flatnonzero(counts))[:_ITEMS_STUDIED])
            search = NeighbourSearch({name: found.rows for name, found in similarities.items()}, counts, first)
            near, cosines = search.cosines(tried, cls.size, runtime.threads)
            masses, values = targets.weights, targets.centred
            learned = fit_weighting(learned, cosines, masses[near], values[near], values[tried], masses[tried])
        return cls(first.following(learned), learned.shrinkage, targets.weights, targets.centred.astype(np.float16))

    def block(self, near: Positions, weights: Floats) -> Floats:
        from scipy.sparse import csr_matrix

        shares = weights * self.masses[near]
        shares /= shares.sum(axis=1, keepdims=True) + np.float32(self.shrinkage)
        table = csr_matrix(
            (shares.ravel(), near.ravel(), near.shape[1] * np.arange(len(near) + 1)), (len(near), len(self.masses))
        )
        return table @ self.targets.astype(np.float32)

    def to_arrays(self) -> Arrays:
        return {
            "search": asdict(self.search), "shrinkage": self.shrinkage, "masses": self.masses, "targets": self.targets,
            "size": self.size,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> ContentNeighbours:
        return cls(
            SearchSettings(**saved["search"]), saved["shrinkage"], saved["masses"], saved["targets"], saved["size"]
        )
