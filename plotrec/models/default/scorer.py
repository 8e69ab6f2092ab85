"""The fitted default model, from ratings or from clicks, with all that it can be asked."""

from dataclasses import dataclass, replace
from typing import Self

from plotrec.core.arrays import Arrays, Floats, Mask, Positions, Times
from plotrec.core.catalogue import Items
from plotrec.core.history import History
from plotrec.models.default.clicks import ClickFactors
from plotrec.models.default.factorisation import Factorisation, Part
from plotrec.models.default.new_users import NmfFoldIn
from plotrec.models.default.saved_content import SavedContent
from plotrec.models.default.time_offsets import TimeOffsets
from plotrec.models.protocols import Attribution, Change, FoldIn, ItemReader


@dataclass(frozen=True)
class NmfScorer(Factorisation):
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

    def learning(self, change: Change) -> Self:
        from plotrec.models.default.updating import learning

        return learning(self, change)

    def among(self, users: Mask, items: Mask, catalogue: Items) -> Self:
        from plotrec.models.default.removal import among

        return among(self, users, items, catalogue)

    def forgetting(self, log: History, catalogue: Items) -> Self:
        from plotrec.models.default.removal import forgetting

        return forgetting(self, log, catalogue)

    def to_arrays(self) -> Arrays:
        return {
            "rated": self.rated.to_arrays(), "cold": self.cold.to_arrays(), "is_rated": self.is_rated,
            "history": self.history.to_arrays(), "spread": self.spread,
            "item_variance": self.item_variance,
            "time_offsets": self.time_offsets and self.time_offsets.to_arrays(),
            "new_user_shrinkage": self.new_user_shrinkage, "bias_shrinkage": self.bias_shrinkage,
            "is_described": self.is_described, "selection": self.selection,
            "content": self.content.to_arrays(), "rated_search": self.rated_search, "cold_search": self.cold_search,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Self:
        return cls(
            Part.from_arrays(saved["rated"]), Part.from_arrays(saved["cold"]), saved["is_rated"],
            History.from_arrays(saved["history"]), saved["spread"],
            saved["item_variance"],
            saved["time_offsets"] and TimeOffsets.from_arrays(saved["time_offsets"]),
            SavedContent(**saved["content"]), saved["rated_search"], saved["cold_search"],
            saved["is_described"], saved["selection"], saved["new_user_shrinkage"], saved["bias_shrinkage"],
        )  # fmt: skip


@dataclass(frozen=True)
class ClickScorer(ClickFactors):
    def reader(self, catalogue: Items) -> ItemReader:
        from plotrec.models.default.new_items import ClickItemReader

        return ClickItemReader(self, catalogue)

    def among(self, users: Mask, items: Mask, catalogue: Items) -> Self:
        from plotrec.models.default.removal import content_among

        return replace(
            self,
            users=self.users[users],
            items=self.items[items],
            counts=catalogue.counts,
            content=content_among(self.content, items),
        )

    def forgetting(self, log: History, catalogue: Items) -> Self:
        from plotrec.models.default.new_items import ClickItemReader

        reader = ClickItemReader(self, catalogue)
        return replace(self, items=reader.with_borrowed_vectors(), content=reader.forgetting()).with_users(
            log.distinct()
        )
