"""Reads the user's own embeddings: a row for each item, with its id and then its numbers."""

import numpy as np
import pandas as pd

from corpora import values
from corpora.attributes import VECTOR
from corpora.cleaning import members
from corpora.errors import InputError
from corpora.schemas import Schema
from corpora.tables import Source, Table, name_of, one_row_each, read_cells

MAX_DIMENSIONS = 4096


def open_vectors(source: Source, schema: Schema) -> Table:
    """The numbers may have a column each, in any order, or stand as a list in one."""
    cells, name = read_cells(source, schema), name_of(source, schema)
    ids = values.ids(cells.frame["item"], cells.locate)
    given = cells.frame[sorted(cells.columns.keys() - {"item"}, key=lambda key: (len(key), key))]
    if given.shape[1] == 1:
        lists = [" ".join(members(cell)).strip("[]").replace(",", " ").split() for cell in given.iloc[:, 0]]
        given = pd.DataFrame(lists, dtype=object)
    if not 0 < given.shape[1] <= MAX_DIMENSIONS:
        raise InputError(f"{name} has {given.shape[1]:,} numbers an item. Give from 1 to {MAX_DIMENSIONS:,}.")
    numbers = np.column_stack([values.as_numbers(given[column]) for column in given])
    if (has_numbers := ~np.isnan(numbers).all(axis=0)).any():  # a title or the like may stand beside them
        given, numbers = given.loc[:, has_numbers], numbers[:, has_numbers]
    is_bad = np.asarray(~(np.abs(numbers) < 1e18).all(axis=1))
    is_bad[is_bad] = given[is_bad].map(lambda cell: any(members(cell))).any(axis=1)  # an empty row is no vector
    problem = "the vector of item {} has a cell that is not a number. Correct it, or remove the row."
    values.refuse(is_bad, cells.frame["item"], cells.locate, problem)
    frame = pd.DataFrame(numbers.astype(np.float32)).add_prefix(VECTOR).assign(item=ids)
    return one_row_each(Table(frame, cells.header, cells.columns, cells.locate, name=name), "item")
