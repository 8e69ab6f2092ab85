"""Takes users and items out of the fitted default model."""

from dataclasses import replace

import numpy as np

from plotrec.core.arrays import Mask
from plotrec.core.catalogue import Items
from plotrec.core.history import History
from plotrec.models.default.factorisation import Factorisation, Part
from plotrec.models.default.neighbour_search import directions_from_arrays, directions_to_arrays
from plotrec.models.default.new_items import NmfItemReader
from plotrec.models.default.saved_content import SavedContent
from plotrec.models.default.updating import regrouped


def among[S: Factorisation](scorer: S, users: Mask, items: Mask, catalogue: Items) -> S:
    """An item that has lost all its ratings is scored from its content again. All neighbours are found afresh."""
    scorer, history = regrouped(scorer, np.flatnonzero(items), catalogue.counts > 0), scorer.history
    is_kept = np.repeat(users, history.counts) & items[history.items]

    def kept(part: Part) -> Part:
        factors = replace(part.factors, users=part.factors.users.where(users), items=part.factors.items.where(items))
        return Part(factors, part.neighbours, part.residuals[is_kept], part.user_variance[users])

    smaller = replace(
        scorer,
        rated=kept(scorer.rated),
        cold=kept(scorer.cold),
        history=history.among(users, items),
        item_variance=scorer.item_variance[items] * scorer.is_rated,
        time_offsets=scorer.time_offsets and scorer.time_offsets.among(users, items),
        content=content_among(scorer.content, items),
        is_described=scorer.is_described[users[: len(scorer.is_described)]],
        selection=scorer.selection[items[: len(scorer.selection)]],
    )
    reader = NmfItemReader(smaller, catalogue)
    return reader.with_rated_neighbours(reader.with_cold_neighbours(smaller), np.flatnonzero(smaller.is_rated))


def forgetting[S: Factorisation](scorer: S, log: History, catalogue: Items) -> S:
    return replace(
        scorer,
        content=NmfItemReader(scorer, catalogue).forgetting(),
        time_offsets=scorer.time_offsets and scorer.time_offsets.within(log),
        selection=np.where(scorer.is_rated[: len(scorer.selection)], scorer.selection, 0),
    )


def content_among(saved: SavedContent, items: Mask) -> SavedContent:
    neighbours = saved.model["neighbours"]
    trained = items[: len(neighbours["masses"])]
    neighbours = neighbours | {name: neighbours[name][trained] for name in ("masses", "targets")}
    directions = saved.directions and directions_to_arrays(
        {name: rows[items] for name, rows in directions_from_arrays(saved.directions).items()}
    )
    return SavedContent(saved.model | {"neighbours": neighbours}, directions, saved.descriptions[items])
