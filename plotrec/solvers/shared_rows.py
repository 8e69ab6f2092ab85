"""Ratings by user or by item, in shares. Each share has a range of the rows, and is sent the factors that it needs.

So a share has no state that could be lost with its worker, and what it draws does not depend on how many there are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpora.events import Events, even_edges
from corpora.shares import Shares
from plotrec.core.arrays import Floats, Mask, Positions
from plotrec.solvers.products import row_sums
from plotrec.solvers.rows import Rows, regress_rows, residuals_of

_NOISE_SHRINKAGE = 10  # in ratings


@dataclass(frozen=True)
class SharedRows:
    shares: Shares[Rows]
    edges: Positions
    """The first row of each share, and the end of the last."""
    counts: Positions
    threads: int
    """Of each share."""

    @classmethod
    def of_users(cls, events: Shares[Events], counts: Positions, threads: int) -> SharedRows:
        """With an entry for the latest rating of each pair, of which the users have `counts`."""
        firsts = events.each(lambda own: own.users[0] if len(own) else len(counts))
        edges = np.append(np.minimum.accumulate([*firsts][::-1])[::-1], len(counts))
        edges[0] = 0

        def rows(own: Events, counts: Positions) -> Rows:
            items = own.items[own.is_latest_rating]
            return Rows(np.append(0, np.cumsum(counts)), items, np.arange(len(items), dtype=np.int32))

        return cls(events.map(rows, _split(counts, edges)), edges, counts, events.workers.threads or threads)

    def split(self, table: NDArray[Any]) -> Shares[NDArray[Any]]:
        return _split(table, self.edges)

    def sums(self, table: Floats) -> Floats:
        """For each row, the sum of its partners' rows of `table`."""
        parts = list(self.shares.each(row_sums, table, self.threads))
        return np.concatenate(parts) if parts[1:] else parts[0]


def _split(table: NDArray[Any], edges: Positions) -> Shares[NDArray[Any]]:
    return Shares.of(*np.split(table, edges[1:-1]))


@dataclass(frozen=True)
class Entries:
    """What a share knows of each of its ratings."""

    values: Floats
    is_kept: Mask
    """False for one that is held out."""
    groups: list[Positions]
    """For each kind of offset, the number of the one that the rating has."""

    def take(self, chosen: NDArray[Any]) -> Entries:
        return Entries(self.values[chosen], self.is_kept[chosen], [groups[chosen] for groups in self.groups])

    def targets(self, offsets: Sequence[Floats]) -> Floats:
        if not offsets:
            return self.values
        return self.values - sum(own[groups] for own, groups in zip(offsets, self.groups, strict=True))


@dataclass(frozen=True)
class SharedRatings:
    """A matrix that is named `own` has a row for each of these rows, and `partners` one for each of the other side."""

    rows: SharedRows
    entries: Shares[Entries]

    def transposed(self, counts: Positions) -> SharedRatings:
        """By partner, each of whom has `counts`."""
        rows, edges = self.rows, even_edges(counts, len(self.entries))
        pieces = rows.shares.exchanged(_by_partner, _regrouped, self.entries, Shares.of(*rows.edges[:-1]), edges)
        regrouped = SharedRows(pieces.map(lambda both: both[0]), edges, counts, rows.threads)
        return SharedRatings(regrouped, pieces.map(lambda both: both[1]))

    def kept(self) -> SharedRatings:
        shares = self.rows.shares.map(lambda rows, entries: rows.where(entries.is_kept), self.entries)
        rows = replace(self.rows, shares=shares, counts=np.concatenate([*shares.each(lambda own: own.counts)]))
        return SharedRatings(rows, self.entries.map(lambda own: own.take(own.is_kept)))

    def group_sizes(self, kind: int, groups: int) -> Positions:
        return self.entries.total(lambda own: np.bincount(own.groups[kind], minlength=groups))

    def regress(
        self, partners: Floats, own: Floats, prior_mean: Floats, offsets: Sequence[Floats] = (), kind: int = 0,
        **options: Any,
    ) -> tuple[float, Any]:  # fmt: skip
        """`regress_rows`, on `own` in place. Returns the squared error, and the residuals' sum for each offset of the
        `kind`."""
        rows, squares, sums = self.rows, 0.0, 0
        theirs = Shares.of(*rows.edges[:-1].tolist()), rows.split(own), rows.split(prior_mean)
        found = rows.shares.each(
            _regressed, self.entries, *theirs, partners, offsets, kind, options | {"threads": rows.threads}
        )
        for (first, end), (factors, error, by_group) in zip(pairwise(rows.edges), found, strict=True):
            own[first:end], squares, sums = factors, squares + error, sums + by_group
        return squares, sums

    def residuals(self, partners: Floats, own: Floats, offsets: Sequence[Floats] = ()) -> Iterator[NDArray[np.float16]]:
        """Each share's. Both tables have blocks as their first axis, whose predictions are averaged."""

        def mean(rows: Rows, entries: Entries, own: Floats, threads: int) -> NDArray[np.float16]:
            each = (
                residuals_of(rows, entries.targets(offsets), *both, threads) for both in zip(partners, own, strict=True)
            )
            return (sum(each, np.float32(0)) / len(own)).astype(np.float16)  # type: ignore[return-value]

        blocks = Shares.of(*np.split(own, self.rows.edges[1:-1], axis=1))
        return self.rows.shares.each(mean, self.entries, blocks, self.rows.threads)

    def noise(self, partners: Floats, own: Floats, offsets: Sequence[Floats] = ()) -> Floats:
        """Each row's mean squared residual, shrunk toward that of all rows."""

        def squares(rows: Rows, entries: Entries, own: Floats, threads: int) -> Floats:
            each = np.square(residuals_of(rows, entries.targets(offsets), partners, own, threads))
            return np.add.reduceat(np.append(each, 0), rows.starts[:-1]) * (rows.counts > 0)

        rows = self.rows
        sums = np.concatenate([*rows.shares.each(squares, self.entries, rows.split(own), rows.threads)])
        usual = sums.sum() / rows.counts.sum()
        return ((sums + _NOISE_SHRINKAGE * usual) / (rows.counts + _NOISE_SHRINKAGE)).astype(np.float32)


def _regressed(
    rows: Rows, entries: Entries, first: int, own: Floats, prior_mean: Floats, partners: Floats,
    offsets: Sequence[Floats], kind: int, options: dict[str, Any],
) -> tuple[Floats, float, Any]:  # fmt: skip
    own = own.copy()
    left = regress_rows(
        rows, entries.targets(offsets), partners, own, prior_mean=prior_mean, first_row=first, **options
    )
    return own, float(left @ left), np.bincount(entries.groups[kind], left, len(offsets[kind])) if offsets else 0


_Piece = tuple[NDArray[np.int32], NDArray[np.int32], Entries, int]


def _by_partner(rows: Rows, entries: Entries, first: int, edges: Positions) -> list[_Piece]:
    owners = np.repeat(np.arange(first, first + len(rows.counts), dtype=np.int32), rows.counts)
    if len(edges) == 2:
        return [(rows.partners, owners, entries, edges[1])]
    masks = (((low <= rows.partners) & (rows.partners < end), low, end) for low, end in pairwise(edges.tolist()))
    return [(rows.partners[sent] - low, owners[sent], entries.take(sent), end - low) for sent, low, end in masks]


def _regrouped(*pieces: _Piece) -> tuple[Rows, Entries]:
    owners, partners, entries, sizes = zip(*pieces, strict=True)
    rows = Rows.group(np.concatenate(owners), np.concatenate(partners), sizes[0])
    columns = zip(*((own.values, own.is_kept, *own.groups) for own in entries), strict=True)
    values, is_kept, *groups = (np.concatenate(column)[rows.order] for column in columns)
    return rows, Entries(values, is_kept, groups)
