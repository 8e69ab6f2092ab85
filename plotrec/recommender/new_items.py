"""An item that is given in the call or added later, and that training never saw."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from corpora import schemas
from corpora.errors import InputError
from plotrec.core.arrays import Positions
from plotrec.models.predictor import Predictor
from plotrec.recommender.visitors import NEW


def described(
    plot: str, genres: Any = None, year: int | None = None, attributes: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """One new item as a row of a catalogue, cleaned as any other."""
    from corpora.dataset import catalogue_table
    from corpora.tables import read_table

    cells = {"item": NEW, "plot": plot, "genres": genres or "", "year": year} | dict(attributes or {})
    row = pd.DataFrame({name: [cell] for name, cell in cells.items()})
    return catalogue_table(read_table(row, schemas.CATALOGUE).set_index("item"))


def checked_attributes(model: Predictor, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Under the model's own names for the columns."""
    known = ["title", "genres", "year", *model.reader().columns]
    for name in attributes:
        if schemas.header_key(name) not in known:
            raise InputError(f"The model learned from no column {str(name)[:80]!r}. Choose from {', '.join(known)}.")
    return {schemas.header_key(name): value for name, value in attributes.items()}


def with_items[M: Predictor](
    model: M, at: Positions, table: pd.DataFrame, for_good: bool = True
) -> tuple[M, Positions]:
    """The model with the rows of `table` in the places `at`, and how many known words each one's plot has."""
    scorer, known_words = model.reader().with_items(at, table, for_good)
    items = model.items.with_rows(at, table, for_good)
    biases = model.biases.with_unrated(at[items.counts[at] == 0], scorer.predict, model.users.counts)
    return replace(model, scorer=scorer, items=items, biases=biases, prepared={}), known_words
