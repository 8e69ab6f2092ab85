"""A model from outside plotrec. Install this folder, and `--model genre-mean` works everywhere."""

from dataclasses import dataclass

import numpy as np

from plotrec.models.base import Floats, Model, Positions, Positive, Scorer, Times


@dataclass(frozen=True)
class GenreScorer(Scorer):
    means: Floats
    """A row for each user, and a column for each combination of genres."""
    columns: Positions

    def predict(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        return self.means[users, self.columns[items]]

    def score_all(self, users: Positions) -> Floats:
        return self.means[users][:, self.columns]


class GenreMean(Model, frozen=True):
    """The user's mean rating of items with the same genres, shrunk toward the mean of all ratings."""

    scorer = GenreScorer
    scores_new_items = True

    shrinkage: Positive = 1.0

    def fit(self, train, features, runtime) -> GenreScorer:
        ratings, (columns, genres) = train.ratings, train.items["genres"].factorize()
        counts = np.full((train.shape[0], len(genres)), self.shrinkage)
        sums = counts * ratings.values.mean()
        np.add.at(sums, (ratings.users, columns[ratings.items]), ratings.values)
        np.add.at(counts, (ratings.users, columns[ratings.items]), 1)
        return GenreScorer((sums / counts).astype(np.float32), columns)
