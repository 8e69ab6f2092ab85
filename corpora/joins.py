"""Joins a table of users or items to the events, if its ids are theirs."""

import logging

import numpy as np
import pandas as pd

from corpora.errors import InputError, column_option
from corpora.ids import ABSENT, Ids
from corpora.row_checks import refuse_prose_ids
from corpora.schemas import ITEMS, Schema, header_key, listing
from corpora.tables import Table

log = logging.getLogger(__name__)


def joined(table: Table, schema: Schema, known: Ids) -> pd.DataFrame:
    """The table, indexed by its ids as `known` spells them."""
    key = schema.required[0]
    names = known.respelt(table.frame[key])
    is_known = known.find(names) != ABSENT
    refuse_prose_ids(table.frame[key], is_known, table)
    if len(names) and not is_known.any():
        raise InputError(
            f"No {key} id in {table.name} occurs in the ratings: it has ids like {names[0]!r}, and the ratings have "
            f"ids like {known.names[0]!r}. "
            f"Use the same ids in both, or name the right column with {column_option(key)}."
        )
    if len(names) and _overlap_by_chance(names, is_known, known):
        raise InputError(
            f"Only {is_known.sum():,} of the {len(known):,} {key} ids in the ratings occur in {table.name}, and "
            "most of its own do not occur in the ratings. The two may use different ids, as MovieLens and TMDB do. "
            f"Use the same ids in both, or name the right column with {column_option(key)}. If they are the same "
            f"ids, leave out the rows of {key}s without ratings, and `add` those later."
        )
    frame = table.frame.drop(columns=key).set_axis(pd.Index(names, dtype=object, name=key))
    if schema.name == ITEMS.name and table.header:
        if header_key(table.header[table.columns[key]]) == "title" and "title" not in frame:
            return frame.assign(title=names)
        if not frame.columns.isin(list(schema.aliases)).any() and len(table.header) > 1:
            log.warning(
                "%s has no title, genres, year or plot that we know by name, among: %s. Name any with %s and its like.",
                table.name, listing(table.header), column_option("title"),
            )  # fmt: skip
    return frame


def _overlap_by_chance(names: list[str], is_known: np.ndarray, known: Ids) -> bool:
    """Two ranges of numbers share some by luck. A table of the same ids covers most known ones, or holds little
    else."""
    if is_known.sum() >= len(known) / 2 or is_known.mean() >= 1 / 3:
        return False
    return all(name.isdigit() for name in (*names, *known.names))
