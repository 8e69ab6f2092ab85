"""Brings the fitted default model up to date with ratings that have come, changed or gone."""

from dataclasses import replace

import numpy as np

from corpora.ids import ABSENT
from plotrec.core.arrays import Floats, Mask, Positions, replacing
from plotrec.core.history import History
from plotrec.models.default.factorisation import Factorisation, Part
from plotrec.models.default.new_items import NmfItemReader
from plotrec.models.default.new_users import usual_user_variance, widening_for
from plotrec.models.factors import Factors
from plotrec.models.protocols import Change


def learning[S: Factorisation](scorer: S, change: Change) -> S:
    """Items go first, so that a user's fresh rating of a new item is not mistaken for a change in their own tastes."""
    after = change.rated.select(change.users)
    due = change.due | (~scorer.is_rated & (change.catalogue.counts > 0))
    factors = _with_newcomers(scorer, change, after)
    steps = _bias_steps(factors, change, after, scorer.bias_shrinkage) * ~due
    factors = replace(factors, items=replace(factors.items, bias=factors.items.bias + steps))
    factors = _with_fitted_items(factors, scorer, change.rated, np.flatnonzero(due))

    history, entries = scorer.history.replacing(change.users, History(after.starts, after.items))
    ratings, is_fresh = _ratings_in(history, change, due), entries >= len(scorer.history.items)
    is_stale = is_fresh | due[history.items]

    def updated(part: Part, factors: Factors, is_usable: Mask, steps: Floats) -> Part:
        factors = _with_moved_users(factors, change, after, is_usable)
        residuals = (
            np.append(part.residuals, 0)[entries.clip(max=len(part.residuals))] - steps[history.items] / scorer.spread
        )
        predictions = factors.predict(history.owners[is_stale], history.items[is_stale])
        residuals[is_stale] = (ratings[is_stale] - predictions) / scorer.spread
        is_new = change.before.counts == 0
        variance = usual_user_variance(scorer, part) * widening_for(scorer, after.counts[is_new])
        variance = replacing(part.user_variance, change.users[is_new], variance)
        return Part(factors, part.neighbours, residuals.astype(np.float16), variance)

    is_rated = scorer.is_rated | due
    moved = replace(
        scorer,
        history=history,
        rated=updated(scorer.rated, factors, is_rated, steps),
        cold=updated(scorer.cold, scorer.cold.factors, np.ones(len(due), bool), np.zeros_like(steps)),
        item_variance=np.where(due, _usual_variance(scorer, change.catalogue.counts), scorer.item_variance),
    )
    moved = regrouped(moved, np.arange(len(due)), is_rated)
    return (
        NmfItemReader(moved, change.catalogue).with_rated_neighbours(moved, np.flatnonzero(due)) if due.any() else moved
    )


def regrouped[S: Factorisation](scorer: S, items: Positions, is_rated: Mask) -> S:
    """With the parts' rows of neighbours for only `items`, which are now rated or not. One that moves has none."""

    def rows_of(part: Part, is_of_rated: bool) -> Part:
        own = items[is_rated == is_of_rated]
        rows = np.where(scorer.is_rated[own] == is_of_rated, scorer.rows[own], ABSENT)
        return replace(part, neighbours=part.neighbours.take(rows))

    return replace(scorer, rated=rows_of(scorer.rated, True), cold=rows_of(scorer.cold, False), is_rated=is_rated)


def _with_newcomers(scorer: Factorisation, change: Change, after: History) -> Factors:
    """The rated part's factors, with first ones for the users who had no ratings, from the items that had."""
    factors, new = scorer.rated.factors, np.flatnonzero(change.before.counts == 0)
    if not len(new):
        return factors
    theirs = after.where(scorer.is_rated[after.items]).select(new)
    found = factors.with_users(factors.user_prior(_known(factors, change, scorer.is_rated)), theirs, theirs.values)
    return replace(factors, users=factors.users.replacing(change.users[new], found.users))


def _known(factors: Factors, change: Change, is_usable: Mask) -> History:
    """The ratings of some of the users whom the factors were fitted to: enough for a prior to learn from."""
    rated = change.rated
    counts = replacing(rated.counts, change.users, change.before.counts) * (rated.counts > 0)
    users = np.random.default_rng(0).permutation(np.flatnonzero(counts if counts.any() else rated.counts))
    is_studied = np.isin(np.arange(len(rated)), users[: factors.fold_in_settings.users_studied])
    return rated.where(np.repeat(is_studied, rated.counts) & is_usable[rated.items])


def _bias_steps(factors: Factors, change: Change, after: History, shrinkage: float) -> Floats:
    """Each item's, toward its errors as they are now. A rating that has stayed the same cancels out."""
    counts = change.catalogue.counts

    def errors(ratings: History) -> np.ndarray:
        return np.bincount(
            ratings.items, ratings.values - factors.predict(change.users[ratings.owners], ratings.items), len(counts)
        )

    return ((errors(after) - errors(change.before)) / (counts + shrinkage)).astype(np.float32)


def _with_fitted_items(factors: Factors, scorer: Factorisation, rated: History, due: Positions) -> Factors:
    """From their ratings, under a prior that goes by their content and by who rated them."""
    from scipy.sparse import csr_matrix

    if not len(due):
        return factors
    table = csr_matrix((rated.values, rated.items, rated.starts), (len(rated), len(scorer.rows))).tocsc()
    raters = History(table.indptr.astype(np.int64), table.indices, table.data)
    is_studied = scorer.is_rated if raters.counts[scorer.is_rated].any() else raters.counts > 0
    prior = factors.item_prior(raters.where(np.repeat(is_studied, raters.counts)), scorer.cold.factors.items.centred)
    theirs = raters.select(due)
    rows = prior.rows(theirs, theirs.values, due)
    return replace(factors, items=factors.items.replacing(due, factors.items.like(rows[:, 0], rows[:, 1:])))


def _with_moved_users(factors: Factors, change: Change, after: History, is_usable: Mask) -> Factors:
    """A user moves by as much as a fit of their ratings does. So they keep what training, which fits better, found."""
    staying, users = np.flatnonzero(after.counts), factors.users
    if not len(staying):
        return factors
    users = users.replacing(np.arange(len(users.bias), len(change.rated)), users.like(np.zeros(1), np.zeros(1)))
    prior, known = factors.user_prior(_known(factors, change, is_usable)), change.before.counts[staying] > 0
    now, before = after.select(staying), change.before.select(staying[known])
    rows, places = prior.rows(now, now.values), change.users[staying]
    rows[known] += users.rows()[places[known]] - prior.rows(before, before.values)
    return replace(factors, users=users.replacing(places, users.like(rows[:, 0], rows[:, 1:])))


def _ratings_in(history: History, change: Change, due: Mask) -> Floats:
    """For the entries of the users who changed, and of the items that are due. The others are NaN."""
    is_changed, ratings = (
        np.isin(np.arange(len(history)), change.users),
        np.full(len(history.items), np.nan, np.float32),
    )
    ours, theirs = (np.repeat(is_changed, side.counts) | due[side.items] for side in (history, change.rated))
    known = change.rated.where(theirs)
    ratings[ours] = known.values[known.find(history.where(ours))]
    return ratings


def _usual_variance(scorer: Factorisation, counts: Positions) -> Floats:
    """That of the rated items with as many ratings."""
    known, groups = np.unique(counts[scorer.is_rated], return_inverse=True)
    means = np.bincount(groups, scorer.item_variance[scorer.is_rated]) / np.bincount(groups)
    return np.interp(counts, known, means).astype(np.float32)
