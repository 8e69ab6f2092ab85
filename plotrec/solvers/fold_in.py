"""Gives a new user factors without retraining, by taking the known users as the prior.

With the two sides swapped, it does the same for an item.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plotrec.core.arrays import Floats, Positions, Reals
from plotrec.core.history import History

_RATINGS_FOR_NOISE = 100_000


@dataclass(frozen=True)
class FoldInSettings:
    users_studied: int = 3000
    history_lengths: Sequence[int] = (5, 15, 60)
    """The prior is learned from so many of each studied user's items."""
    shrinkage: float = 5.0
    """In ratings: a short history says little about which users a newcomer resembles."""
    ridge: float = 0.03
    covariance_inflation: float = 1.5
    """Fitted factors vary less than true ones, and fit their own ratings better."""
    noise_inflation: float = 1.25


class FoldInPrior:
    """(bias, factors) ~ Normal(a regression on the items that the user chose, the covariance that it leaves).

    rating = mean + user's bias + item's bias + gain * user's factors . item's factors

    Args:
        users, items: a row for each, with the bias in column 0 and then the centred factors.
        rated: the known users' ratings.
        traits: a row for each user, of what else the regression may go by.
    """

    def __init__(
        self, users: Floats, items: Floats, mean: float, gain: float, rated: History, settings: FoldInSettings,
        traits: Floats | None = None,
    ) -> None:  # fmt: skip
        self._items, self._gain, self._settings, rng = items, gain, settings, np.random.default_rng(0)
        self._expected = mean + items[:, 0]
        self._design = np.column_stack([np.ones(len(items), np.float32), np.float32(gain) * items[:, 1:]])
        studied, lengths = (
            rng.permutation(np.flatnonzero(rated.counts))[: settings.users_studied],
            settings.history_lengths,
        )
        rows = users[studied].astype(float)
        glimpses = (
            rng.permutation(rated.items[rated.span(u)])[: lengths[n % len(lengths)]] for n, u in enumerate(studied)
        )
        profiles = np.array([self._profile(glimpse) for glimpse in glimpses])
        self._centre, self._mean = profiles.mean(axis=0), rows.mean(axis=0)
        profiles -= self._centre
        self._traits = np.zeros((len(users), 0)) if traits is None else traits - traits[studied].mean(axis=0)
        self._traits *= np.linalg.norm(profiles) / (np.linalg.norm(self._traits[studied]) + 1e-9)
        profiles = np.hstack([profiles, self._traits[studied]])
        gram = profiles.T @ profiles
        penalty = settings.ridge * np.trace(gram) * np.sqrt(settings.users_studied / len(studied) / len(gram)) + 1e-9
        self._slopes = np.linalg.solve(gram + penalty * np.eye(len(gram)), profiles.T @ (rows - self._mean))
        gaps = rows - self._mean - profiles @ self._slopes
        # Through the covariance's root, a user costs one solve of the smaller of their count and the rank.
        powers, axes = np.linalg.eigh(settings.covariance_inflation * gaps.T @ gaps / len(gaps))
        self._root = (axes * np.sqrt(powers.clip(0))).astype(np.float32)
        few = rated.select(studied[: settings.users_studied // 10])
        few = few.where(np.arange(len(few.items)) % (len(few.items) // _RATINGS_FOR_NOISE + 1) == 0)
        errors = few.values - self._expected[few.items] - np.vecdot(users[studied[few.owners]], self._design[few.items])
        self._noise = settings.noise_inflation * float(np.mean(errors.astype(float) ** 2)) + 1e-3 * gain**2

    def _profile(self, items: Positions) -> Reals:
        """The mean of the items' rows."""
        totals = self._items[items].sum(axis=0, dtype=float)
        totals[0] /= self._gain
        return totals / max(len(items), 1)

    def _solve(self, items: Positions, ratings: Floats, user: int = 0) -> tuple[Reals, Reals]:
        """The user's row, and what is left of each rating once it is fitted."""
        shrinkage, usual_length = self._settings.shrinkage, np.median(self._settings.history_lengths)
        trust = len(items) / (len(items) + shrinkage) * (1 + shrinkage / usual_length)
        profile = np.append(trust * (self._profile(items) - self._centre), self._traits[user])
        expected = self._mean + profile @ self._slopes
        design = self._design[items]
        surprise = ratings - self._expected[items] - design @ expected
        seen = (design @ self._root).astype(float)
        if len(items) < seen.shape[1]:
            step = seen.T @ np.linalg.solve(seen @ seen.T + self._noise * np.eye(len(items)), surprise)
        else:
            step = np.linalg.solve(seen.T @ seen + self._noise * np.eye(seen.shape[1]), seen.T @ surprise)
        return expected + self._root @ step, surprise - seen @ step

    def rows(self, history: History, ratings: Floats, users: Positions | None = None) -> Reals:
        """Each new user's bias and factors. `users` says whose traits they have."""
        rows = np.zeros((len(history), len(self._mean)))
        for row, user in enumerate(np.zeros(len(history), int) if users is None else users):
            rows[row] = self._solve(history.items[history.span(row)], ratings[history.span(row)], user)[0]
        return rows

    def influences(self, items: Positions, ratings: Floats, item: int) -> Reals:
        """What each of a user's ratings adds to their fit with `item`, by differing from what the others imply.

        A high rating also raises the user's bias, and with it every prediction alike. That is no reason for this one.
        """
        seen = (self._design[items] @ self._root).astype(float)
        pulls = np.linalg.solve(seen.T @ seen + self._noise * np.eye(seen.shape[1]), seen.T).T
        leverage = np.vecdot(pulls, seen)
        return pulls @ (self._design[item, 1:] @ self._root[1:]) * self._solve(items, ratings)[1] / (1 - leverage)
