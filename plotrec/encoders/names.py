"""Names that items share, such as a director, a brand or a word of the title, as features."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Halves
from plotrec.encoders.base import Targets

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_MOST_NAMES = 100_000
_SHRINKAGE = 1.0  # in items of average importance; the kernel's weight makes up for any other


@dataclass(frozen=True)
class NameCoding:
    """A name stands for the mean target of the items that have it. So a block is narrow, however many names there
    are."""

    names: list[str]
    idf: Floats
    means: Halves

    @classmethod
    def fit(cls, lists: Sequence[Sequence[str]], targets: Targets) -> tuple[NameCoding, Floats]:
        """Also the catalogue's block, in which each item's own target is left out of its names' means."""
        counts = Counter(name for names in lists for name in set(names))
        names = sorted(counts, key=lambda name: (-counts[name], name))[:_MOST_NAMES]
        idf = 1 + np.log((1 + len(lists)) / (1 + np.array([counts[name] for name in names], np.float32)))
        rows, weights = cls(names, idf, np.zeros(0, np.float16)).rows(lists), targets.weights
        sums = rows.T @ (weights[:, None] * targets.centred)
        masses = rows.power(2).T @ weights + _SHRINKAGE

        shares, own = rows.copy(), rows.data * np.repeat(weights, np.diff(rows.indptr))
        shares.data /= masses[rows.indices] - own * rows.data
        own_part = np.asarray(shares.multiply(rows).sum(axis=1)) * weights[:, None] * targets.centred
        return cls(names, idf, (sums / masses[:, None]).astype(np.float16)), shares @ sums - own_part

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.names)}

    def rows(self, lists: Sequence[Sequence[str]]) -> csr_matrix:
        """TF-IDF."""
        from scipy import sparse

        found = [sorted({self._columns[name] for name in names if name in self._columns}) for names in lists]
        columns, sizes = np.array([column for row in found for column in row], np.int32), list(map(len, found))
        owners = np.repeat(np.arange(len(found)), sizes)
        # A name that training never met takes up as much of the row as the rarest did.
        strangers = (np.array([len(set(names)) for names in lists]) - sizes) * self.idf.max(initial=1) ** 2
        values = (
            self.idf[columns] / np.sqrt(np.bincount(owners, self.idf[columns] ** 2, len(found)) + strangers)[owners]
        )
        return sparse.csr_matrix((values, (owners, columns)), (len(found), len(self.names)), np.float32)

    def block(self, lists: Sequence[Sequence[str]]) -> Floats:
        rows = self.rows(lists)
        used = np.unique(rows.indices)
        return rows[:, used] @ self.means[used].astype(np.float32)

    def among(self, lists: Sequence[Sequence[str]]) -> NameCoding:
        """A name that none of these items has stands for nothing."""
        return replace(self, means=np.where(self.rows(lists).getnnz(axis=0)[:, None] > 0, self.means, 0))

    def to_arrays(self) -> Arrays:
        return {"names": self.names, "idf": self.idf, "means": self.means}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> NameCoding:
        return cls(saved["names"], saved["idf"], saved["means"])
