"""An item that is given in the call or added later, and that training never saw."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corpora import schemas
from plotrec.core.arrays import Positions
from plotrec.recommender.visitors import NEW, M


def described(plot: str, genres: Any = None, year: int | None = None) -> pd.DataFrame:
    """One new item as a row of a catalogue, cleaned as any other."""
    from corpora.dataset import catalogue_table
    from corpora.tables import read_table

    row = pd.DataFrame({"item": [NEW], "plot": [plot], "genres": [genres or ""], "year": [year]})
    return catalogue_table(read_table(row, schemas.ITEMS).set_index("item"), pd.DataFrame())


def with_items(model: M, table: pd.DataFrame, keep_plots: bool = True) -> tuple[M, Positions]:
    """The model with the rows of `table` after its own items, and how many known words each one's plot has."""
    (scorer, known_words), items = model.reader().with_items(table), model.items.extended(table, keep_plots)
    biases = model.biases.with_unrated(np.arange(len(model.items), len(items)), scorer.predict, model.users.counts)
    return replace(model, scorer=scorer, items=items, biases=biases, prepared={}), known_words
