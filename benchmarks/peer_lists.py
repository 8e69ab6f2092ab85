"""Fits one peer under each of some settings, and saves its top tens. Runs in the peers' environment, without plotrec.

python peer_lists.py SPLIT.npz OUT.npz THREADS PEER LIST_OF_SETTINGS_AS_JSON

Each peer first prepares its inputs, which is not timed. It then yields, at each stop, its epochs and a way to list.
"""

import json
import logging
import sys
import time
import warnings
from timeit import timeit

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

DAY = 86_400


class Inputs:
    """What a careful user would do for any of these libraries, none of which but SASRec knows of time.

    Args:
        likes: learn only from what was liked.
        days, last: learn only from the log's last days, and from each user's last events.
        fade: what an event counts for in a query, against the one after it.
    """

    def __init__(self, split, likes=False, days=1e9, last=1e9, fade=1.0):
        users, times = split["users"], split["times"]
        steps = np.cumsum(np.bincount(users))[users] - 1 - np.arange(len(users))
        self.split, self.asking, self.among, self.shape = split, split["asking"], split["among"], tuple(split["shape"])
        counts = split["is_liked"] | (not likes)
        self.is_studied = counts & (times >= times.max() - days * DAY) & (steps < last)
        self.strengths = (counts * fade**steps).clip(1e-6).astype(np.float32)
        self.studied, self.queries = self._matrix(self.is_studied), self._matrix(self.strengths)

    def _matrix(self, weights):
        matrix = sparse.csr_matrix((weights, (self.split["users"], self.split["items"])), self.shape, np.float32)
        matrix.eliminate_zeros()
        return matrix

    def words(self, most):
        """Each item's `most` weightiest words, by TF-IDF."""
        table = sparse.csr_matrix(tuple(self.split[key].copy() for key in ("word_weights", "words", "word_starts")))
        for row in np.split(table.data, table.indptr[1:-1]):
            row[np.argsort(-row)[most:]] = 0
        table.eliminate_zeros()
        return table

    def best(self, scores):
        """`scores` has a row for each user who asks, and a column for each item that may be listed."""
        if not len(self.among):
            scores[self.queries[self.asking].nonzero()] = -np.inf
        top = np.argpartition(-scores, 10, axis=1)[:, :10]
        top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, axis=1), axis=1), axis=1)
        return self.among[top] if len(self.among) else top

    def dataset(self, chosen, items=None, weights=1.0):
        """For RecTools, among the `items` that are studied most. Ties in time are spread to keep their order."""
        from rectools.dataset import Dataset, IdMap, Interactions

        split, counts = self.split, self.studied.getnnz(axis=0)
        kept = np.sort(np.argsort(-counts, kind="stable")[: min(items or len(counts), np.count_nonzero(counts))])
        places = np.arange(len(split["users"])) - np.searchsorted(split["users"], split["users"])
        moments = pd.to_datetime(split["times"], unit="s") + pd.to_timedelta(places, unit="us")
        frame = pd.DataFrame(
            {"user_id": split["users"], "item_id": split["items"], "weight": weights, "datetime": moments}
        )
        maps = IdMap.from_values(np.arange(self.shape[0])), IdMap.from_values(kept)
        return Dataset(*maps, Interactions.from_raw(frame[chosen & np.isin(split["items"], kept)], *maps))

    def lists_of(self, model, dataset):
        """From a RecTools model. A user whom it cannot serve gets an empty list."""
        found = model.recommend(self.asking, dataset, 10, filter_viewed=True, on_unsupported_targets="ignore")
        lists = np.full((len(self.asking), 10), -1)
        lists[self.asking.searchsorted(found["user_id"]), found["rank"] - 1] = found["item_id"]
        return lists


def als(inputs, threads, **settings):
    from implicit.cpu.als import AlternatingLeastSquares

    model, queries = (
        AlternatingLeastSquares(num_threads=threads, random_state=0, **settings),
        inputs.queries[inputs.asking],
    )
    is_other = (inputs.studied != inputs.queries).nnz > 0
    yield
    with threadpool_limits(1, "blas"):  # as implicit asks
        model.fit(inputs.studied, show_progress=False)
        if is_other:
            model.user_factors[inputs.asking] = model.recalculate_user(inputs.asking, queries)
    yield 0, lambda: model.recommend(inputs.asking, queries, N=10)[0]


def neighbours(inputs, threads, weighting, size):
    """Between items that have no events, it goes by their words."""
    from implicit import nearest_neighbours

    model = getattr(nearest_neighbours, f"{weighting}Recommender")(size, num_threads=threads)
    table = (inputs.words(1000).T.tocsr() if len(inputs.among) else inputs.studied).astype(float)
    queries = inputs.queries[inputs.asking].astype(float)
    yield
    model.fit(table, show_progress=False)
    if len(inputs.among):
        yield 0, lambda: inputs.best((inputs.queries[inputs.asking] @ model.similarity[:, inputs.among]).toarray())
    else:
        yield 0, lambda: _without_seen(*model.recommend(inputs.asking, queries, N=10))


def _without_seen(items, scores):
    """implicit fills a short list with items that the user has seen, at a score of 0."""
    return np.where(scores > 0, items, -1)


def lightfm(inputs, threads, words, stops, **settings):
    from lightfm import LightFM
    from sklearn.preprocessing import normalize

    own = [] if len(inputs.among) else [sparse.eye(inputs.shape[1])]
    features = sparse.hstack([*own, normalize(inputs.words(words), "l1")], "csr", np.float32)
    model, events = LightFM(loss="warp", random_state=0, **settings), inputs.studied.tocoo()

    def lists():
        biases, items = model.get_item_representations(features[inputs.among] if len(inputs.among) else features)
        return inputs.best(model.user_embeddings[inputs.asking] @ items.T + biases)

    yield
    for done, stop in zip([0, *stops], stops, strict=False):
        model.fit_partial(events, item_features=features, epochs=stop - done, num_threads=threads)
        yield stop, lists


def ease(inputs, threads, regularization, items):
    from rectools.models import EASEModel

    studied, queries = inputs.dataset(inputs.is_studied, items), inputs.dataset(True, items, inputs.strengths)
    yield
    model = EASEModel(regularization, recommend_n_threads=threads).fit(studied)
    yield 0, lambda: inputs.lists_of(model, queries)


def two_stage(inputs, threads, candidates, trees, negatives, regularization, items, decay, **boosting):
    """Candidates by EASE, by EASE on a fading history and by recent popularity, reranked by CatBoost."""
    from catboost import CatBoostClassifier
    from rectools.model_selection import LastNSplitter, TimeRangeSplitter
    from rectools.models import EASEModel, PopularModel, ranking

    def rewritten(dataset, change):
        frame = change(dataset.interactions.df)
        return type(dataset)(dataset.user_id_map, dataset.item_id_map, type(dataset.interactions)(frame))

    class Ease(EASEModel):
        """Its weights mark what is studied, so that the model can also be given all that was seen."""

        fade, solved = 1.0, None

        def _fit(self, dataset):
            if Ease.solved is None or Ease.solved[0] is not dataset:  # both generators have the one table
                super()._fit(rewritten(dataset, lambda frame: frame[frame["weight"] == 1]))
                Ease.solved = dataset, np.pad(self.weight, (0, dataset.item_id_map.size - len(self.weight)))
            self.weight = Ease.solved[1]

        def _recommend_u2i(self, user_ids, dataset, *rest, **named):
            def faded(frame):
                steps = frame.sort_values("datetime").groupby("user_id").cumcount(ascending=False)
                return frame.assign(weight=(self.fade**steps).clip(1e-6))

            return super()._recommend_u2i(user_ids, rewritten(dataset, faded), *rest, **named)

    is_next = inputs.split["goal"] == "next"
    plain, fading = (Ease(regularization, recommend_n_threads=threads) for _ in range(2))
    fading.fade = decay
    sources = (
        plain,
        fading,
        PopularModel("sum_weight", period=None if is_next else pd.Timedelta(days=60).to_pytimedelta()),
    )
    trees = CatBoostClassifier(
        trees, thread_count=threads, verbose=False, allow_writing_files=False, random_seed=0, **boosting
    )
    model = ranking.CandidateRankingModel(
        [ranking.CandidateGenerator(source, candidates, True, True, -1.0, candidates + 1) for source in sources],
        LastNSplitter(1) if is_next else TimeRangeSplitter("60D"),
        ranking.CatBoostReranker(trees),
        ranking.PerUserNegativeSampler(negatives, random_state=0),
    )
    dataset = inputs.dataset(True, items, np.where(inputs.is_studied, 1, 1e-6))
    yield
    model.fit(dataset)
    yield 0, lambda: inputs.lists_of(model, dataset)


def sasrec(inputs, threads, minutes, **settings):
    """It stops after the epoch in which its time runs out."""
    import torch
    from pytorch_lightning import seed_everything
    from rectools.models import SASRecModel

    torch.set_num_threads(threads)
    seed_everything(0)
    logging.disable(logging.WARNING)
    model, dataset, epochs, spent = SASRecModel(**settings), inputs.dataset(True), 0, 0.0
    yield
    while spent < 60 * minutes:
        started = time.perf_counter()
        model.fit_partial(dataset, 1, 1)
        epochs, spent = epochs + 1, spent + time.perf_counter() - started
        if epochs.bit_count() == 1 or spent >= 60 * minutes:
            yield epochs, lambda: inputs.lists_of(model, dataset)


if __name__ == "__main__":
    split_path, out, threads, peer, text = sys.argv[1:]
    split, stops = dict(np.load(split_path)), []
    warnings.simplefilter("ignore")
    for number, settings in enumerate(json.loads(text)):
        inputs = Inputs(
            split, **{key: settings.pop(key) for key in ("likes", "days", "last", "fade") if key in settings}
        )
        with threadpool_limits(int(threads)):
            next(stages := globals()[peer](inputs, int(threads), **settings))
            fitting, started = 0.0, time.perf_counter()
            for epochs, make_lists in stages:
                fitted = time.perf_counter()
                lists, fitting = make_lists(), fitting + fitted - started
                listing = time.perf_counter() - fitted
                if int(threads) > 1:  # a first call also starts threads, which ours is not charged for either
                    listing = min(listing, timeit(make_lists, number=1))
                stops.append((number, epochs, fitting, listing, lists))
                started = time.perf_counter()
    np.savez(
        out, **dict(zip(("setting", "epochs", "fitting", "listing", "lists"), zip(*stops, strict=True), strict=True))
    )
