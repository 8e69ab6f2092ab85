"""The default's ranker: candidates and signals from cheap linear sources, and a second stage that weighs them."""

from dataclasses import dataclass

import numpy as np

from corpora.ids import ABSENT
from plotrec.core.arrays import Arrays, Floats, Mask, Positions, places_in_rows
from plotrec.core.history import History
from plotrec.ranking.audiences import Audiences
from plotrec.ranking.candidates import best_open, by_popularity
from plotrec.ranking.constraints import genre_quotas
from plotrec.ranking.new_items import NewItems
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
    new_items: NewItems
    audiences: Audiences | None

    @property
    def page_size(self) -> int:
        return sum(self.sources.settings.candidates)

    def _profiles(self, query: Query) -> Profiles:
        return query.once("profiles", lambda: Profiles(self.sources, query.history))

    def _page(self, query: Query, allowed: Mask, barred: History, pages: int) -> Positions:
        is_open = (allowed & ~self.sources.is_unused)[None].repeat(len(query), axis=0)
        is_open[barred.owners, barred.items] = False
        return self._profiles(query).candidates(is_open, pages) if is_open.any() else np.full((len(query), 1), ABSENT)

    def usual_page(self, query: Query) -> Positions:
        """The first page of used items, without filters."""
        return query.once("page", lambda: self._page(query, query.model.items.is_listed, query.history, 1))

    def _new_items(self, query: Query) -> NewItems:
        is_listed = query.model.items.is_listed
        return self.new_items if (query.allowed > is_listed).any() else self.new_items.within(is_listed)

    def _new_shares(self, query: Query) -> Floats:
        return query.once("new", lambda: self._new_items(query).log_shares(self._profiles(query), query.model.items))

    def candidates(self, query: Query, count: int) -> Positions:
        pages, new = count // self.page_size, self._new_items(query).ties.items
        used = (
            self.usual_page(query)
            if query.is_plain and pages == 1
            else self._page(query, query.allowed, query.barred, pages)
        )
        if query.allowed[new].any():
            is_open = query.allowed[None].repeat(len(query), axis=0)
            is_open[query.barred.owners, query.barred.items] = False
            chances = np.exp(self._new_shares(query).clip(-80))
            used = np.hstack([used, best_open(chances, new, is_open, pages * self.sources.settings.new_candidates)])
        return by_popularity(query.model.items, used)

    def log_shares(self, signals: Signals, page: Positions) -> tuple[Floats, Floats]:
        """For a whole page: the log of each candidate's share of the user's interest; and that of the page's total."""
        is_real = page != ABSENT
        added = self.second_stage(with_relative(signals, is_real)) if self.second_stage else 0
        scores = np.where(is_real, signals["prior"] + added, np.float32(-1e4))
        top = scores.max(axis=1, keepdims=True)
        total = top + np.log(np.exp(scores - top).sum(axis=1, keepdims=True))
        return scores - total, np.where(is_real.any(axis=1, keepdims=True), total, 0)

    def _page_shares(self, query: Query) -> tuple[Floats, Floats]:
        """The usual page's, and what the prior of a used item beyond it is moved by: the least that one on it was."""
        page = self.usual_page(query)
        signals = self._profiles(query).signals(page, only_prior=not self.second_stage)
        shares, total = self.log_shares(signals, page)
        least = np.min(shares + total - signals["prior"], axis=1, keepdims=True, where=page != ABSENT, initial=0)
        return shares, least - total

    def score(self, query: Query, candidates: Positions) -> Floats:
        """The network judges only the usual page. So neither a filter nor a list's length changes an item's score."""
        rows, is_real = np.arange(len(query))[:, None], candidates != ABSENT
        is_new, logs = self.sources.is_unused[candidates] & is_real, np.zeros(candidates.shape, np.float32)
        if (is_used := is_real & ~is_new).any():
            shares, beyond = query.once("shares", lambda: self._page_shares(query))
            places = places_in_rows(self.usual_page(query), candidates)
            logs = np.where(is_used, np.where(places == ABSENT, np.float32(np.nan), shares[rows, places]), 0)
            if np.isnan(logs).any():
                priors = self._profiles(query).signals(candidates, only_prior=True)["prior"]
                logs = np.where(np.isnan(logs), np.minimum(priors + beyond, 0), logs)
        if is_new.any():
            logs = np.where(is_new, self._new_shares(query)[rows, self._new_items(query).columns(candidates)], logs)
        return np.exp(logs)

    def arrange(self, query: Query, ranked: Positions) -> Positions | None:
        scale, quotas = self.sources.scale, self.sources.settings.quotas
        return genre_quotas(query.model.items, self._profiles(query).history, ranked, scale, *quotas) if scale else None

    def without_history(self, query: Query) -> Floats:
        """The most liked items, of late if the goal is the future, and more so if users with the same attributes like
        them."""
        scores = np.tile(self.sources.counts.columns["popularity"], (len(query), 1))
        ties = self.new_items.ties
        scores[:, ties.items] += ties.guesses["count by stand-ins"].clip(-5, 5) - 5
        if self.audiences and not query.model.has_visitors:
            scores[:, self.sources.head] += self.audiences.of(query.users)
        return np.exp(scores)

    def to_arrays(self) -> Arrays:
        optional = {"second_stage": self.second_stage, "audiences": self.audiences}
        return {"sources": self.sources.to_arrays(), "new_items": self.new_items.to_arrays()} | {
            name: part and part.to_arrays() for name, part in optional.items()
        }

    @classmethod
    def from_arrays(cls, saved: Arrays) -> TwoStageRanker:
        stage, audiences = saved["second_stage"], saved["audiences"]
        return cls(
            Sources.from_arrays(saved["sources"]),
            stage and SecondStage.from_arrays(stage),
            NewItems.from_arrays(saved["new_items"]),
            audiences and Audiences.from_arrays(audiences),
        )
