"""Gives a new user factors without retraining, by taking the known users as the prior."""

import numpy as np
from numpy.typing import NDArray

from plotrec.history import History
from plotrec.models.base import Floats, Positions
from plotrec.models.factors import Factors, Vectors

_USERS_STUDIED = 3000
_HISTORY_LENGTHS = (5, 15, 60)
_DOUBT = 5  # in ratings: a short history says little about whose company the user keeps
_RIDGE = 0.03
_UNSHRINKING = 1.5  # fitted factors vary less than true ones, and fit their own ratings better
_NOISE_INFLATION = 1.25


class UserPrior:
    """(bias, factors) ~ Normal(a regression on the items that the user chose, the covariance that it leaves)."""

    def __init__(self, factors: Factors, history: History, stars: Floats) -> None:
        self._factors, rng = factors, np.random.default_rng(0)
        items = factors.items
        self._design = np.column_stack([np.ones(len(items.bias), np.float32), np.float32(factors.gain) * items.centred])
        studied = rng.permutation(np.flatnonzero(history.counts))[:_USERS_STUDIED]
        rows = np.column_stack([factors.users.bias[studied], factors.users.centred[studied]]).astype(float)
        glimpses = [
            rng.permutation(history.items[history.span(user)])[: _HISTORY_LENGTHS[n % len(_HISTORY_LENGTHS)]]
            for n, user in enumerate(studied)
        ]
        company = np.array([self._company(glimpse) for glimpse in glimpses])
        self._centre, self._mean = company.mean(axis=0), rows.mean(axis=0)
        company -= self._centre
        gram = company.T @ company
        pull = _RIDGE * np.trace(gram) * np.sqrt(_USERS_STUDIED / len(studied)) / np.sqrt(len(gram)) + 1e-9
        self._slopes = np.linalg.solve(gram + pull * np.eye(len(gram)), company.T @ (rows - self._mean))
        gaps = rows - self._mean - company @ self._slopes
        covariance = _UNSHRINKING * gaps.T @ gaps / len(gaps)
        # Through the covariance's root, a user costs one solve of the smaller of their count and the rank.
        powers, axes = np.linalg.eigh(covariance)
        self._root = (axes * np.sqrt(powers.clip(0))).astype(np.float32)
        owners, entries = history.entries(studied[: _USERS_STUDIED // 10])
        errors = stars[entries] - factors.predict(studied[owners], history.items[entries])
        self._noise = _NOISE_INFLATION * float(np.mean(errors.astype(float) ** 2)) + 1e-3 * factors.gain**2

    def _company(self, items: Positions) -> NDArray[np.floating]:
        side = self._factors.items
        totals = np.append(side.centred[items].sum(axis=0, dtype=float), side.bias[items].sum() / self._factors.gain)
        return totals / max(len(items), 1)

    def _solve(self, items: Positions, stars: Floats) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
        """The user's row, and what is left of each rating once it is fitted."""
        trust = len(items) / (len(items) + _DOUBT) * (1 + _DOUBT / _HISTORY_LENGTHS[1])
        expected = self._mean + trust * (self._company(items) - self._centre) @ self._slopes
        design = self._design[items]
        surprise = stars - self._factors.mean - self._factors.items.bias[items] - design @ expected
        seen = (design @ self._root).astype(float)
        if len(items) < seen.shape[1]:
            step = seen.T @ np.linalg.solve(seen @ seen.T + self._noise * np.eye(len(items)), surprise)
        else:
            step = np.linalg.solve(seen.T @ seen + self._noise * np.eye(seen.shape[1]), seen.T @ surprise)
        return expected + self._root @ step, surprise - seen @ step

    def users(self, history: History, stars: Floats) -> Vectors:
        spans = map(history.span, range(len(history)))
        rows = np.array([self._solve(history.items[span], stars[span])[0] for span in spans])
        return self._factors.users.like(rows[:, 0], rows[:, 1:])

    def influences(self, items: Positions, stars: Floats, item: int) -> NDArray[np.floating]:
        """What each of a user's ratings adds to their fit with `item`, by differing from what the others imply.

        A high rating also raises the user's bias, and with it every prediction alike. That is no reason for this one.
        """
        seen = (self._design[items] @ self._root).astype(float)
        pulls = np.linalg.solve(seen.T @ seen + self._noise * np.eye(seen.shape[1]), seen.T).T
        leverage = np.vecdot(pulls, seen)
        return pulls @ (self._design[item, 1:] @ self._root[1:]) * self._solve(items, stars)[1] / (1 - leverage)
