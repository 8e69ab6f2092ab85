"""A batch of histories, weighted in several ways, and the candidates and signals that follow from them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from corpora.ids import ABSENT
from plotrec.core.arrays import Floats, Mask, Positions
from plotrec.core.history import History, is_liked
from plotrec.ranking.candidates import best_open, first_of_each, first_open
from plotrec.ranking.sources import Sources, engagement

_NEGLIGIBLE = 0.004  # of a decayed weight
_LOGISTIC = np.float32(1.702)  # makes the logistic curve follow the normal one
_LAST_FEW = 5
_WEIGHTINGS = {  # of a history, under which each table gives a signal
    "ease": ("all", "slow", "recent", "fast", "liked", "surprise"),
    "smooth": ("all", "recent", "surprise"),
    "likes": ("liked", "all"),
    "surprises": ("surprise",),
    "nearby": ("all", "liked"),
    "soon": ("recent", "slow", "fast", "session"),
    "next": ("fast", "last", "before", "recent", "burst"),
}


class Profiles:
    """Nothing here knows who a user is: the same history gives the same answer.

    What a signal's name means is part of the model file's format, as a saved second stage has weights for it.

    Attributes:
        history: with each item once.
    """

    def __init__(self, sources: Sources, log: History) -> None:
        history, settings = log.distinct(), sources.settings
        if sources.scale and history.ratings is None:
            history = replace(history, ratings=np.full(len(history.items), np.nan, np.float32))
        self.sources, self._settings, self._users = sources, settings, np.arange(len(history))[:, None]
        self._steps, plain = history.steps_back, engagement(history, settings)
        self._weights, self._leading = {"all": plain}, "all"
        if settings.is_ordered:
            decayed = np.exp(np.log(np.array(settings.decays, np.float32))[:, None] * self._steps.astype(np.float32))
            self._weights |= dict(
                zip(("slow", "recent", "fast"), plain * decayed * (decayed > _NEGLIGIBLE), strict=True)
            )
            self._weights |= {"last": plain * (self._steps == 0), "before": plain * (self._steps == 1)}
            self._leading = {"any": "all", "future": "slow", "next": "recent"}[settings.goal]
        if sources.counts.by_period is not None:
            times = np.full(len(plain), np.nan) if history.times is None else history.times
            ago = np.nan_to_num(times[np.arange(len(plain)) + self._steps] - times).clip(0).astype(np.float32)
            self._weights["session"] = self._weights["slow"] * np.exp(-ago / np.float32(settings.session_seconds))
            self._weights["burst"] = self._weights["recent"] * (ago == 0)
        if sources.tastes:
            self._surprises = sources.tastes.surprises(history)
            self._weights |= {"liked": plain * is_liked(history, sources.scale), "surprise": plain * self._surprises}
        self.history = self._history = history
        self._causes = history.items
        if sources.stand_ins.items.size and sources.is_unused[history.items].any():
            self._add_stand_ins()
        self._rows = sources.row_of[self._history.items]

    def _add_stand_ins(self) -> None:
        """No table knows an item that had no events, so those that are most like it count in its place."""
        history, table, is_unused = self.history, self.sources.stand_ins, self.sources.is_unused
        is_new = is_unused[history.items]
        origins = np.repeat(np.arange(len(is_new)), np.where(is_new, table.items.shape[1], 1))
        is_added, rows = is_new[origins], (np.cumsum(is_unused) - 1)[history.items[is_new]]
        items, shares = history.items[origins].astype(int), np.ones(len(origins), np.float32)
        items[is_added], shares[is_added] = table.items[rows].ravel(), table.weights[rows].ravel()
        self._history, self._causes = History(origins.searchsorted(history.starts), items), history.items[origins]
        self._steps, self._weights = self._steps[origins], {n: w[origins] * shares for n, w in self._weights.items()}

    @property
    def extended(self) -> History:
        """With stand-ins in the place of the items that had no events."""
        return self._history

    def weightings_for_content(self) -> tuple[list[str], Floats]:
        """Their names, and a row of weights over `extended` for each. The goal's own comes first."""
        return self._stacked(self._leading, *["fast"] * (self._settings.goal == "next"), "surprise")

    def _stacked(self, *names: str) -> tuple[list[str], Floats]:
        present = [name for name in names if name in self._weights]
        return present, np.array([self._weights[name] for name in present])

    @cached_property
    def _recent(self) -> tuple[Mask, History]:
        is_recent = self._steps < self._settings.recent_events
        return is_recent, History(self._history.starts, self._history.items).where(is_recent)

    @cached_property
    def chances(self) -> Floats:
        """(users, head): a quick score from the dense tables, whose best is about 1."""
        tables, starts, weights = self.sources.tables, self._history.starts, self._weights
        if "next" in tables:
            parts = [
                tables[name].totals(starts, self._rows, weights[kind])
                for name, kind in (("soon", "recent"), ("next", "fast"))
            ]
            return _topped(parts[0] + parts[1])
        chances = _topped(tables["ease"].totals(starts, self._rows, weights[self._leading]))
        shortness = 1 / (1 + (self._history.counts.astype(np.float32) / np.float32(self._settings.short_history)) ** 3)
        smooth = _topped(tables["smooth"].totals(starts, self._rows, weights[self._leading]))
        chances *= 1 - shortness[:, None]
        chances[:, : smooth.shape[1]] += shortness[:, None] * smooth
        return chances

    def candidates(self, is_open: Mask, pages: int = 1) -> Positions:
        """Each source's best of the items that are still open, which it then closes. Popular ones fill what is left."""
        sources, (dense, by_use, by_content, _) = self.sources, (pages * n for n in self._settings.candidates)
        is_recent, recent = self._recent
        found = []

        def take(items: Positions) -> None:
            found.append(items)
            is_open[np.nonzero(items != ABSENT)[0], items[items != ABSENT]] = False

        take(best_open(self.chances * sources.head_trends, sources.head, is_open, dense))
        for name, count in (("use", by_use), ("content", by_content)):
            if name in sources.neighbours:
                weights = self._weights["fast" if self._settings.goal == "next" else self._leading]
                take(sources.neighbours[name].best(recent, weights[is_recent], is_open, count))
        size = min(pages * sum(self._settings.candidates), is_open.shape[1])
        return first_of_each(np.hstack([*found, first_open(sources.counts.popular, is_open, size)]), size)

    def signals(self, candidates: Positions, only_prior: bool = False) -> dict[str, Floats]:
        """Each has a row for each user, and a column for each candidate or one for all of them.

        `prior` is the score under fixed weights: the log of the chance of using the item, and of then liking it.
        """
        sources, history, columns = self.sources, self.history, self.sources.row_of[candidates]
        if only_prior:
            signals = self._by_neighbours(candidates, ["use"], [self._leading])
            signals["popularity"] = sources.counts.columns["popularity"][candidates]
        else:
            kinds = [*dict.fromkeys((self._leading, "recent", "fast", "last", "surprise"))]
            signals = self._by_tables(columns) | self._by_neighbours(candidates, sources.neighbours, kinds)
            signals |= self._by_counts(candidates, columns)
        chance = self.chances[self._users, columns] * (columns >= 0)
        signals["chance"], settings = chance, self._settings
        nearness = signals.get(f"use {self._leading}", np.float32(0)) / self._nearest
        nearness = nearness * np.where(columns >= 0, np.float32(settings.tail_share), np.float32(1))
        prior = np.log(
            np.maximum(chance, 0) + nearness + np.float32(settings.floor) * np.exp(signals["popularity"] / 2)
        )
        prior += sources.trends[candidates]
        if sources.tastes and sources.scale:
            tastes, threshold = sources.tastes, sources.scale.midpoint_below(sources.scale.relevant)
            users = tastes.users(history, self._surprises)
            margin = (tastes.predict(users, candidates) - np.float32(threshold)) / np.float32(tastes.noise)
            signals |= {"predicted rating": margin, "user's generosity": users[:, :1]}
            if self._settings.goal != "next":
                prior -= np.logaddexp(0, -_LOGISTIC * margin)
        return signals | {"prior": prior}

    def likely_causes(self, items: Positions, count: int) -> Positions:
        """Of the first user's items, about `count` for each of `items` that are tied to it most closely."""
        history, columns, table = self._history, self.sources.row_of[items], self.sources.tables["ease"].table
        ties = [
            table[self._rows][:, columns]
            * (self._rows >= 0)[:, None]
            * (columns >= 0)
            * self._weights[self._leading][:, None]
        ]
        for near in self.sources.neighbours.values():
            is_near = near.items[history.items, :, None] == items
            ties.append(
                (is_near * near.weights[history.items, :, None]).sum(axis=1) * self._weights[self._leading][:, None]
            )
        best = [np.argsort(-tie, axis=0, kind="stable")[: 1 if n else count].ravel() for n, tie in enumerate(ties)]
        return np.unique(np.append(self._causes[np.concatenate(best)], self.history.items[-_LAST_FEW:]))

    @cached_property
    def _nearest(self) -> Floats:
        """About the most that a candidate can get from the neighbours by use."""
        if "use" not in self.sources.neighbours:
            return np.ones((len(self._history), 1), np.float32)
        is_recent, recent = self._recent
        best = self.sources.neighbours["use"].weights[recent.items, 0] * self._weights[self._leading][is_recent]
        return recent.totals(best)[:, None] + np.float32(1e-6)

    def _by_tables(self, columns: Positions) -> dict[str, Floats]:
        signals = dict[str, Floats]()
        for name, table in self.sources.tables.items():
            kinds, weights = self._stacked(*_WEIGHTINGS[name])
            sums = table.sums(
                self._history.starts,
                np.where(weights.any(axis=0) & (self._rows < len(table.table)), self._rows, -1),
                weights,
                columns,
            )
            signals |= {f"{name} {kind}": values for kind, values in zip(kinds, sums, strict=True)}
        return signals

    def _by_neighbours(self, candidates: Positions, names: Iterable[str], weightings: list[str]) -> dict[str, Floats]:
        (is_recent, recent), signals = self._recent, dict[str, Floats]()
        kinds, weights = self._stacked(*weightings)
        for name in filter(self.sources.neighbours.__contains__, names):
            sums = self.sources.neighbours[name].sums(recent, np.ascontiguousarray(weights[:, is_recent]), candidates)
            signals |= {f"{name} {kind}": values for kind, values in zip(kinds, sums, strict=True)}
        return signals

    def _by_counts(self, candidates: Positions, columns: Positions) -> dict[str, Floats]:
        """The item's own figures, the user's, and how the two differ."""
        sources, history = self.sources, self._history
        signals = {name: column.take(candidates) for name, column in sources.counts.columns.items()}
        signals |= {
            "in the head": (columns >= 0).astype(np.float32),
            "length": np.log1p(history.counts, dtype=np.float32)[:, None],
        }
        (compared, traits), (kinds, weights) = sources.traits, self._stacked("all", "fast", "surprise")
        means = history.weighted_sums(weights, traits, history.items)
        means /= history.totals(np.abs(weights.T))[..., None] + np.float32(1e-6)
        by_genres = sources.wide_genres.take(candidates, axis=0) @ means[:, :, len(compared) :].transpose(0, 2, 1)
        for k, kind in enumerate(kinds):
            if sources.genres.shape[1]:
                signals[f"genres {kind}"] = by_genres[..., k]
            if kind != "surprise":
                signals |= {
                    f"{name} gap {kind}": signals[name] - means[:, k, m, None] for m, name in enumerate(compared)
                }
        if sources.counts.by_period is not None:
            signals |= self._by_times(columns)
        return signals

    def _by_times(self, columns: Positions) -> dict[str, Floats]:
        """What was in use when the user was last active, and their pace. A history without times is of just now."""
        counts, history = self.sources.counts, self.history
        assert counts.by_period is not None
        assert counts.period_edges is not None
        times = np.append(np.full(len(history.items), np.nan) if history.times is None else history.times, np.nan)
        places = history.starts[1:, None] - 1 - np.arange(_LAST_FEW)
        last = np.where(places >= history.starts[:-1, None], times[places.clip(-1)], np.nan)
        pauses = np.nan_to_num(np.log1p((last[:, :1] - last[:, 1:]).clip(0)), nan=-1).astype(np.float32)
        in_period = counts.by_period[np.searchsorted(counts.period_edges, last[:, :1]), columns] * (columns >= 0)
        return {"in period": in_period.astype(np.float32)} | {
            f"pause {n}": pauses[:, [n]] for n in range(_LAST_FEW - 1)
        }


def _topped(scores: Floats) -> Floats:
    scores /= scores.max(axis=1, keepdims=True, initial=1e-9)
    return scores
