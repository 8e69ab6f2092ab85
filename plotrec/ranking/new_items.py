"""Scores the items that have no events, from how their content ties them to the items that have."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from plotrec.core.arrays import Arrays, Floats, Halves, Mask, Positions
from plotrec.core.catalogue import Items
from plotrec.ranking.profiles import Profiles
from plotrec.ranking.rankers import Signals
from plotrec.ranking.second_stage import SecondStage
from plotrec.solvers.item_neighbours import ItemNeighbours
from plotrec.solvers.item_weights import is_worth_compiling

_MOST_WIDENED = 50_000  # items whose descriptions are kept in single precision too


@dataclass(frozen=True)
class Ties:
    """Each table has a row for each of `items`."""

    items: Positions
    stand_ins: ItemNeighbours
    """The used items whose content is most like the item's, with shares that add up to 1."""
    audience: ItemNeighbours
    """What else the users of those stand-ins have."""
    usual_audience: Floats
    """For every item of the catalogue: its weight in `audience` for an item of no particular content."""
    descriptions: Halves
    """For every item of the catalogue. The product of two rows is a weight of kernel ridge regression."""
    guesses: dict[str, Floats]
    """What the item's own figures, such as its count, may become, against those of an average item."""
    used: int
    """How many items have events."""
    _in_head: list[ItemNeighbours] = field(default_factory=list, init=False)
    """`stand_ins` by their places in the head, once profiles have shown it."""

    @cached_property
    def _wide_descriptions(self) -> Floats:
        return self.descriptions.astype(np.float32)

    @cached_property
    def _own_descriptions(self) -> Floats:
        return np.sqrt(np.float32(self.used)) * self.descriptions[self.items].astype(np.float32).T

    def of(self, rows: Positions) -> Ties:
        """For only some of its items."""
        stand_ins, audience = (ItemNeighbours(t.items[rows], t.weights[rows]) for t in (self.stand_ins, self.audience))
        guesses = {name: values[rows] for name, values in self.guesses.items()}
        return replace(self, items=self.items[rows], stand_ins=stand_ins, audience=audience, guesses=guesses)

    def signals(self, profiles: Profiles) -> Signals:
        """A row for each user and a column for each of `items`. Their meanings are part of the model file's format.

        `prior` is the score under fixed weights: the log of the item's chance over that of an average item.
        """
        history, tiny, signals = profiles.extended, np.float32(1e-9), dict(self.guesses)
        kinds, weights = profiles.weightings_for_content()
        masses, size = history.totals(np.abs(weights.T)).T[..., None] + tiny, len(self.descriptions)
        if is_worth_compiling(len(history)) and size <= _MOST_WIDENED:
            seen, rows = self._wide_descriptions, history.items
        else:
            distinct, rows = np.unique(history.items, return_inverse=True)
            seen = self.descriptions[distinct].astype(np.float32)
        tastes = history.weighted_sums(weights, seen, rows)
        by_ridge = (tastes / (np.linalg.norm(tastes, axis=2, keepdims=True) + tiny)).transpose(
            1, 0, 2
        ) @ self._own_descriptions
        by_stand_ins = np.array([self.stand_ins.gathered_from(history, own, size) for own in weights])
        by_stand_ins *= self.used / masses
        for n, kind in enumerate(kinds):
            signals |= {f"ridge {kind}": by_ridge[n], f"stand-ins {kind}": np.arcsinh(by_stand_ins[n])}
        usual = history.totals(weights[0] * self.usual_audience[history.items])[:, None] + tiny
        chances = profiles.chances.clip(0)
        if not self._in_head:
            self._in_head.append(self.stand_ins.among(profiles.sources.row_of))
        lifts = {
            "audience": self.audience.gathered_from(history, weights[0], size) / usual,
            "chance": self._in_head[0].gathered(chances) * self.used / (chances.sum(axis=1, keepdims=True) + tiny),
        }
        signals |= {name: np.log(lift + np.float32(0.1)) for name, lift in lifts.items()}
        mixed = np.float32(0.1) + lifts["audience"] / 2 + lifts["chance"] / 4 + by_stand_ins[0] / 4
        prior = np.log(mixed) + (by_ridge[0] + signals.get("ridge surprise", 0) + signals["count by stand-ins"]) / 4
        return signals | {"prior": prior, "length": np.log1p(profiles.history.counts, dtype=np.float32)[:, None]}

    def to_arrays(self) -> Arrays:
        return {
            "items": self.items, "stand_ins": self.stand_ins.to_arrays(), "audience": self.audience.to_arrays(),
            "usual_audience": self.usual_audience, "descriptions": self.descriptions, "guesses": self.guesses,
            "used": self.used,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Ties:
        stand_ins, audience = (ItemNeighbours.from_arrays(saved[name]) for name in ("stand_ins", "audience"))
        return cls(
            saved["items"],
            stand_ins,
            audience,
            saved["usual_audience"],
            saved["descriptions"],
            saved["guesses"],
            saved["used"],
        )


@dataclass(frozen=True)
class NewItems:
    ties: Ties
    stage: SecondStage | None
    """Learned on used items that were treated as new. Without it, fixed weights stand in."""
    odds: dict[str, float]
    """What the chance of an item like any other is multiplied by: for one that is `stale`, for another that is
    `waiting` for its first event, and for one that is `added` after training."""
    _parts: dict[bytes, NewItems] = field(default_factory=dict, init=False)

    def within(self, is_listed: Mask) -> NewItems:
        """A catalogue may hold many items that no list shows unless it is asked to."""
        if (key := is_listed[self.ties.items].tobytes()) not in self._parts:
            self._parts[key] = replace(self, ties=self.ties.of(np.flatnonzero(is_listed[self.ties.items])))
        return self._parts[key]

    def columns(self, items: Positions) -> Positions:
        """Of those that are new."""
        return self.ties.items[:-1].searchsorted(items)

    def likely_causes(self, items: Positions, seen: Positions, count: int) -> Positions:
        """Of the items `seen`, up to `count` stand-ins of each of `items`."""
        near, weights = (
            table[self.columns(items)] for table in (self.ties.stand_ins.items, self.ties.stand_ins.weights)
        )
        best = np.argsort(-(weights * np.isin(near, seen)), axis=1, kind="stable")[:, :count]
        return np.intersect1d(np.take_along_axis(near, best, axis=1), seen)

    def log_shares(self, profiles: Profiles, catalogue: Items) -> Floats:
        """(users, `ties.items`), in the units of a used item's share of its page."""
        items, signals = self.ties.items, self.ties.signals(profiles)
        odds = np.where(catalogue.is_stale[items], self.odds["stale"], self.odds["waiting"])
        odds = np.where(items >= catalogue.trained, self.odds["added"], odds) / self.ties.used
        return np.minimum(log_lifts(signals, self.stage) + np.log(odds, dtype=np.float32), 0)

    def to_arrays(self) -> Arrays:
        stage = self.stage and self.stage.to_arrays()
        return {"ties": self.ties.to_arrays(), "stage": stage, "odds": self.odds}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> NewItems:
        stage = saved["stage"] and SecondStage.from_arrays(saved["stage"])
        return cls(Ties.from_arrays(saved["ties"]), stage, saved["odds"])


def log_lifts(signals: Signals, stage: SecondStage | None) -> Floats:
    return signals["prior"] + stage(signals) if stage else signals["prior"]
