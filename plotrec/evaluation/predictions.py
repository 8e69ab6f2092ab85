"""Writes what each model said of each test row."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from corpora.atomic import PathLike, atomic_path
from corpora.dataset import Dataset
from plotrec.core.arrays import Floats
from plotrec.evaluation.splits import Fold
from plotrec.evaluation.tally import FoldFacts
from plotrec.models.predictor import BASES, basis_of


class Predictions:
    """`given_ids` are the users and items of a test file, some of which the data may lack."""

    def __init__(self, path: PathLike, given_ids: pd.DataFrame | None) -> None:
        self._path, self._given_ids = path, given_ids
        self.found = dict[tuple[str, int], Floats | None]()

    def write(self, labels: Sequence[str], data: Dataset, folds: list[Fold], facts: list[FoldFacts]) -> None:
        with atomic_path(self._path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            for label in labels:
                for number, (fold, fact) in enumerate(zip(folds, facts, strict=True)):
                    test, predictions = fold.test, self.found[label, number]
                    ids = {"user": data.user_ids.at(test.users), "item": data.item_ids.at(test.items)}
                    columns = {
                        "model": label,
                        "fold": number + 1,
                        **(ids if self._given_ids is None else {key: self._given_ids[key].to_numpy() for key in ids}),
                        "rating": test.values if data.has_ratings else np.nan,
                        "prediction": np.nan if predictions is None else predictions,
                        "basis": BASES[basis_of(fact.user_groups == 1, fact.item_groups == 0, test.items)],
                    }
                    pd.DataFrame(columns).to_csv(file, index=False, header=not file.tell(), lineterminator="\n")
