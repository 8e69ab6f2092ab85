"""The default's ranker: candidates and signals from cheap linear sources, and a second stage that weighs them."""

from dataclasses import dataclass

import numpy as np

from corpora.ids import ABSENT
from plotrec.core.arrays import Arrays, Floats, Mask, Positions
from plotrec.core.history import History
from plotrec.ranking.audiences import Audiences
from plotrec.ranking.candidates import by_popularity
from plotrec.ranking.constraints import genre_quotas
from plotrec.ranking.profiles import Profiles
from plotrec.ranking.query import Query
from plotrec.ranking.rankers import Signals
from plotrec.ranking.second_stage import SecondStage, with_relative
from plotrec.ranking.sources import Sources


@dataclass(frozen=True)
class TwoStageRanker:
    sources: Sources
    second_stage: SecondStage | None
    """None where there was too little to learn one from. Fixed weights then stand in."""
    audiences: Audiences | None

    @property
    def page_size(self) -> int:
        return sum(self.sources.settings.candidates)

    def _profiles(self, query: Query) -> Profiles:
        return query.once("profiles", lambda: Profiles(self.sources, query.history))

    def _page(self, query: Query, allowed: Mask, barred: History, count: int) -> Positions:
        is_open = allowed[None].repeat(len(query), axis=0)
        is_open[barred.owners, barred.items] = False
        return by_popularity(query.model.items, self._profiles(query).candidates(is_open, count // self.page_size))

    def usual_page(self, query: Query) -> Positions:
        """The first, without filters."""
        return query.once("page", lambda: self._page(query, query.model.items.is_listed, query.history, self.page_size))

    def candidates(self, query: Query, count: int) -> Positions:
        if query.is_plain and count == self.page_size:
            return self.usual_page(query)
        return self._page(query, query.allowed, query.barred, count)

    def signals(self, query: Query, candidates: Positions) -> Signals:
        return self._profiles(query).signals(candidates)

    def log_shares(self, signals: Signals, candidates: Positions) -> tuple[Floats, Floats]:
        """For a whole page: the log of each candidate's share of the user's interest; and that of the page's total."""
        is_real = candidates != ABSENT
        added = self.second_stage(with_relative(signals, is_real)) if self.second_stage else 0
        scores = np.where(is_real, signals["prior"] + added, np.float32(-1e4))
        top = scores.max(axis=1, keepdims=True)
        total = top + np.log(np.exp(scores - top).sum(axis=1, keepdims=True))
        return scores - total, np.where(is_real.any(axis=1, keepdims=True), total, 0)

    def score(self, query: Query, candidates: Positions, signals: Signals) -> Floats:
        """The network has learned only from first pages. Beyond that page, an item gets the least that it added there.

        So neither a filter nor a list's length changes an item's score.
        """
        page, rows = self.usual_page(query), np.arange(len(query))[:, None]
        usual = query.once("signals", lambda: signals if candidates is page else self.signals(query, page))
        shares, total = query.once("shares", lambda: self.log_shares(usual, page))
        if candidates is page:
            return np.exp(shares)
        is_judged = (page != ABSENT) & (usual["unused"] == 0)
        added = np.min(shares + total - usual["prior"], axis=1, keepdims=True, where=is_judged, initial=0)
        if self.second_stage:
            added = np.where(signals["unused"] > 0, self.second_stage.for_unused(signals), added)
        on_page = np.full((len(query), len(query.allowed) + 1), np.nan, np.float32)
        on_page[rows, page] = shares
        known = on_page[rows, candidates]
        return np.exp(np.where(np.isnan(known), np.minimum(signals["prior"] + added - total, 0), known))

    def arrange(self, query: Query, ranked: Positions) -> Positions | None:
        scale, quotas = self.sources.scale, self.sources.settings.quotas
        return genre_quotas(query.model.items, self._profiles(query).history, ranked, scale, *quotas) if scale else None

    def without_history(self, query: Query) -> Floats:
        """The most liked items, of late if the goal is the future, and more so if users with the same attributes like
        them."""
        scores = np.tile(self.sources.counts.columns["popularity"], (len(query), 1))
        if self.audiences and not query.model.has_visitors:
            scores[:, self.sources.head] += self.audiences.of(query.users)
        return np.exp(scores)

    def to_arrays(self) -> Arrays:
        optional = {"second_stage": self.second_stage, "audiences": self.audiences}
        return {"sources": self.sources.to_arrays()} | {
            name: part and part.to_arrays() for name, part in optional.items()
        }

    @classmethod
    def from_arrays(cls, saved: Arrays) -> "TwoStageRanker":
        stage, audiences = saved["second_stage"], saved["audiences"]
        return cls(
            Sources.from_arrays(saved["sources"]),
            stage and SecondStage.from_arrays(stage),
            audiences and Audiences.from_arrays(audiences),
        )
