"""Lists in genre groups, after Li, Yu, Zhai and Zhao."""

import zlib
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from corpora.errors import InputError
from corpora.ids import ABSENT
from plotrec.core.arrays import Mask, Positions
from plotrec.models.predictor import Predictor
from plotrec.ranking.lists import Lists

SOURCE_LENGTH = 50
GROUP_SIZE = 4


def grouped(
    model: Predictor, users: Positions, top: Lists, groups: int, allowed: Mask | None, per_series: int | None
) -> tuple[Lists, NDArray[np.object_]]:
    """Regroup each user's top 50 under their best genres. Also returns each place's genre.

    A genre's weight is its share of the predicted ratings, times log(catalogue size / its size). A group that runs
    short is filled at random from its genre; those items have no score.
    """
    members = model.items.genre_members
    if groups < 1 or not members:
        raise InputError("Groups need a count of 1 or more, and items with genres.")
    names, groups = list(members), min(groups, len(members))
    has_genre = model.items.genre_table
    rarity = np.log(len(model.items) / has_genre.sum(axis=0))
    lists, labels = Lists.empty(len(users), groups * GROUP_SIZE), np.full((len(users), groups * GROUP_SIZE), "", object)
    for row, user in enumerate(users):
        places = np.flatnonzero(top.items[row] != ABSENT)
        items = top.items[row, places]
        worth = np.ones(len(items))
        if model.predicts_ratings:
            worth = model.estimate(np.full(len(items), user), items) - np.float64(min(model.scale.low, 0))
        weights = worth @ has_genre[items] * rarity
        is_spare = (model.items.is_listed if allowed is None else allowed).copy()
        rated = model.users.log.select(users[[row]]).items
        is_spare[rated] = is_spare[items] = False
        rng = np.random.default_rng([model.info["seed"], zlib.crc32(np.sort(rated).astype(np.int32).data)])
        chosen, series = dict[int, str](), Counter[int]()
        for genre in np.argsort(-weights, kind="stable")[:groups]:
            spares = rng.permutation(np.flatnonzero(is_spare & has_genre[:, genre]))
            room = GROUP_SIZE
            for item in np.append(items[has_genre[items, genre]], spares):
                if item in chosen or (per_series and series[model.items.series_codes[item]] >= per_series):
                    continue
                chosen[item], room = names[genre], room - 1
                series.update([model.items.series_codes[item]] if per_series else [])
                if not room:
                    break
        score_of, count = dict(zip(items, top.scores[row, places], strict=True)), len(chosen)
        lists.items[row, :count], labels[row, :count] = list(chosen), list(chosen.values())
        lists.scores[row, :count] = [score_of.get(item, np.nan) for item in chosen]
    return lists, labels
