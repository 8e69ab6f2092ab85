"""A scorer with what it was trained on: predictions by position, clipped, and with fallbacks for the unknown."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from corpora.errors import InputError
from corpora.ids import ABSENT
from corpora.scale import Scale
from plotrec.core.arrays import Floats, Mask, Positions, Times, at
from plotrec.core.catalogue import Items, Users
from plotrec.models.base import Model, Scorer
from plotrec.models.protocols import FoldIn, FoldsInUsers, ItemReader, KnowsAttributes, ReadsItems
from plotrec.solvers.biases import Biases

BASES = np.array(["known", "new-item", "new-user", "unknown"], dtype=object)
NEW_USER = 2


def basis_of(is_new_user: Mask, is_new_item: Mask, items: Positions) -> Positions:
    return np.where(items == ABSENT, 3, NEW_USER * is_new_user + is_new_item)


@dataclass(frozen=True, repr=False, eq=False)
class Predictor:
    info: dict[str, Any]
    """The model's name and settings, the seed, and a summary of the training data."""
    kind: type[Model]
    scorer: Scorer
    users: Users
    items: Items
    scale: Scale
    biases: Biases
    """What stands in for the scorer where it knows nothing of a user or an item."""
    prepared: dict[str, Any]
    """Costly helpers that depend on the items, shared with the copies that hold new users."""
    scores_users: bool = True
    """False in a copy whose users the scorer could not take."""
    has_visitors: bool = False
    """True in a copy whose users are not those of training."""

    @property
    def name(self) -> str:
        return str(self.info["model"])

    @property
    def predicts_ratings(self) -> bool:
        return not self.scorer.ranks_only

    def once[T](self, key: str, prepare: Callable[[], T]) -> T:
        if key not in self.prepared:
            self.prepared[key] = prepare()
        result: T = self.prepared[key]
        return result

    @property
    def original(self) -> Predictor:
        """The model with its own users. What `prepared` holds must be built from this one, never from a copy."""
        return self.once("original", lambda: self)

    def cannot(self, what: str) -> InputError:
        return InputError(f"The model {self.name} cannot {what}. `plotrec models` says which can.")

    def estimate(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        """Predicted ratings. Any position may be `ABSENT`."""
        if not self.predicts_ratings:
            raise self.cannot("predict ratings: it only ranks")
        return self.unclipped(users, items, times).clip(self.scale.low, self.scale.high)

    def unclipped(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        biases, scored = self.biases, self.is_scored(users, items)
        if scored.all():
            return self.scorer.predict(users, items, times)
        ratings = np.float32(biases.mean) + at(biases.users, users) + at(biases.items, items)
        ratings[scored] = self.scorer.predict(users[scored], items[scored], None if times is None else times[scored])
        return ratings

    def knows(self, users: Positions) -> Mask:
        """Whether the scorer has a view of each user: from their ratings, or from their attributes alone."""
        return at(self._is_known, users) > 0

    @cached_property
    def _is_known(self) -> Mask:
        is_known = (self.users.counts > 0) & self.scores_users
        if isinstance(self.scorer, KnowsAttributes) and not self.has_visitors:
            is_known[: len(self.scorer.is_described)] |= self.scorer.is_described
        return is_known

    def is_scored(self, users: Positions, items: Positions) -> Mask:
        return self.knows(users) & (items != ABSENT if self.kind.scores_new_items else at(self.items.counts, items) > 0)

    def basis(self, users: Positions, items: Positions) -> Positions:
        """Positions in `BASES`."""
        return basis_of(at(self.users.counts, users) == 0, at(self.items.counts, items) == 0, items)

    def std(self, users: Positions, items: Positions) -> Floats:
        """The scorer's own where it has one; otherwise that of the plain biases, which is a little wide."""
        biases = self.biases
        uncertainty = 1 / (at(self.users.counts, users) + biases.user_shrinkage)
        uncertainty += 1 / (at(self.items.counts, items) + biases.item_shrinkage)
        std = (biases.noise * np.sqrt(1 + uncertainty)).astype(np.float32)
        scored = self.is_scored(users, items)
        if (own := self.scorer.std(users[scored], items[scored])) is not None:
            std[scored] = own
        return std

    @property
    def fold_in(self) -> FoldIn | None:
        scorer, users = self.original.scorer, self.original.users
        if not isinstance(scorer, FoldsInUsers):
            return None

        def prepare() -> FoldIn:
            known = users.rated if scorer.studies_known_users else users.log.select(np.zeros(0, int))
            return scorer.fold_in(known, known.values)

        return self.once("fold in", prepare)

    def with_users(self, users: Users) -> Self:
        """This model, with `users` in place of its own. If the scorer cannot take them, only their biases count."""
        rated, ratings, biases = users.rated, users.rated.values, self.biases
        sums = np.bincount(rated.owners, ratings - biases.mean - biases.items[rated.items], len(users))
        biases = replace(biases, users=(sums / (users.counts + biases.user_shrinkage)).astype(np.float32))
        if self.fold_in is None:
            return replace(self, users=users, biases=biases, scores_users=False, has_visitors=True)
        return replace(self, users=users, biases=biases, scorer=self.fold_in(rated, ratings), has_visitors=True)

    def reader(self, needs_plots: bool = False) -> ItemReader:
        scorer = self.original.scorer
        reader = self.once("reader", lambda: scorer.reader(self.items) if isinstance(scorer, ReadsItems) else None)
        if reader is None or (needs_plots and not reader.reads_plots):
            raise self.cannot(
                "read a plot: train mkcnn-nmf, with plots" if needs_plots else "take new items without retraining"
            )
        return reader

    @property
    def reads_plots(self) -> bool:
        return isinstance(self.scorer, ReadsItems) and self.reader().reads_plots
