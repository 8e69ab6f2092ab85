"""The fitted default model, from ratings or from clicks, with all that it can be asked."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Mask, Positions, Times, replacing
from plotrec.core.catalogue import Items
from plotrec.core.history import History
from plotrec.models.default.clicks import ClickFactors
from plotrec.models.default.factorisation import Factorisation, Part
from plotrec.models.default.new_users import NmfFoldIn
from plotrec.models.default.saved_content import SavedContent
from plotrec.models.default.time_offsets import TimeOffsets
from plotrec.models.factors import Vectors
from plotrec.models.protocols import Attribution, FoldIn, ItemReader


@dataclass(frozen=True)
class NmfScorer(Factorisation):
    is_described: Mask = field(kw_only=True)
    """The users who have no ratings, but attributes."""
    selection: Floats = field(kw_only=True)
    """What is added to each item's prediction for them: whoever rates an item has chosen it. Empty without such
    users."""

    def predict(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        scores = super().predict(users, items, times)
        if len(self.selection):
            is_raised = (self.history.counts[users] == 0) & (items < len(self.selection))
            scores[is_raised] += self.selection[items[is_raised]]
        return scores

    def score_all(self, users: Positions) -> Floats:
        scores = super().score_all(users)
        scores[self.history.counts[users] == 0, : len(self.selection)] += self.selection
        return scores

    @property
    def is_cold(self) -> Mask:
        return ~self.is_rated

    def reader(self, catalogue: Items) -> ItemReader:
        from plotrec.models.default.new_items import NmfItemReader

        return NmfItemReader(self, catalogue)

    def fold_in(self, known: History, known_ratings: Floats) -> FoldIn:
        return NmfFoldIn(self, History(known.starts, known.items, known_ratings))

    def attribute(self, fold_in: FoldIn, user: int, rated: History, item: int) -> Attribution:
        assert isinstance(fold_in, NmfFoldIn)
        return fold_in.attribute(self, user, rated, item)

    def moved_by(self, users: Positions, items: Positions, ratings: Floats, earlier_counts: Positions) -> Self:
        errors, size = ratings - self.predict(users, items), len(self.rows)
        rated, cold = self.rated.factors, self.cold.factors
        evidence = earlier_counts + np.bincount(items, minlength=size) + self.bias_shrinkage
        biases = replace(
            rated.items, bias=(rated.items.bias + np.bincount(items, errors, size) / evidence).astype(np.float32)
        )

        # A cold item keeps its content as a prior, and its quality and tastes give way to the evidence.
        variance = self.content_variance
        rows = np.column_stack([cold.items.bias / self.spread, cold.items.centred])
        for item in np.unique(items[~self.is_rated[items]]):
            raters = users[items == item]
            weights = cold.users.centred[raters, : len(variance)] + np.eye(len(variance))[0]
            noise = self.rated.user_variance[raters].mean() / self.spread**2
            precision = weights.T @ weights * (1 + earlier_counts[item] / len(raters)) + np.diag(noise / variance)
            step = np.linalg.solve(precision, weights.T @ errors[items == item] / self.spread)
            rows[item, : len(step) + 1] += np.append(step[0], step)
        return replace(
            self,
            rated=replace(self.rated, factors=replace(rated, items=biases)),
            cold=replace(self.cold, factors=replace(cold, items=Vectors.of(rows, self.spread, np.float16))),
        )

    def merged(self, users: Positions, theirs: Self) -> Self:
        history, entries = self.history.replacing(users, theirs.history)

        def merge(ours: Part, new: Part) -> Part:
            factors = replace(new.factors, users=ours.factors.users.replacing(users, new.factors.users))
            residuals = np.append(ours.residuals, new.residuals)[entries]
            return Part(factors, ours.neighbours, residuals, replacing(ours.user_variance, users, new.user_variance))

        return replace(self, history=history, rated=merge(self.rated, theirs.rated), cold=merge(self.cold, theirs.cold))

    def to_arrays(self) -> Arrays:
        return {
            "rated": self.rated.to_arrays(), "cold": self.cold.to_arrays(), "is_rated": self.is_rated,
            "history": self.history.to_arrays(), "spread": self.spread,
            "item_variance": self.item_variance, "content_variance": self.content_variance,
            "time_offsets": self.time_offsets and self.time_offsets.to_arrays(),
            "new_user_shrinkage": self.new_user_shrinkage, "bias_shrinkage": self.bias_shrinkage,
            "is_described": self.is_described, "selection": self.selection,
            "content": self.content.to_arrays(), "cold_search": self.cold_search,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Self:
        return cls(
            Part.from_arrays(saved["rated"]), Part.from_arrays(saved["cold"]), saved["is_rated"],
            History.from_arrays(saved["history"]), saved["spread"],
            saved["item_variance"], saved["content_variance"],
            saved["time_offsets"] and TimeOffsets.from_arrays(saved["time_offsets"]),
            SavedContent(**saved["content"]), saved["cold_search"],
            saved["new_user_shrinkage"], saved["bias_shrinkage"], is_described=saved["is_described"],
            selection=saved["selection"],
        )  # fmt: skip


@dataclass(frozen=True)
class ClickScorer(ClickFactors):
    def reader(self, catalogue: Items) -> ItemReader:
        from plotrec.models.default.new_items import ClickItemReader

        return ClickItemReader(self, catalogue)
