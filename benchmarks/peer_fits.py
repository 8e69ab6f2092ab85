"""Fits one peer on a split and saves its test predictions. Runs in the peers' own environment, without plotrec.

python peer_fits.py SPLIT.npz OUT.npz THREADS PEER SETTINGS_AS_JSON
"""

import json
import os
import sys
import time

import numpy as np
from scipy import sparse


def surprise(split, threads, model, **settings):
    import pandas as pd
    import surprise

    frame = pd.DataFrame({name: split[name] for name in ("users", "items", "values")})
    reader = surprise.Reader(rating_scale=(frame["values"].min(), frame["values"].max()))
    train = surprise.Dataset.load_from_df(frame, reader).build_full_trainset()
    yield
    fitted = getattr(surprise, model)(random_state=0, **settings).fit(train)
    yield
    yield [fitted.predict(*pair).est for pair in zip(split["test_users"], split["test_items"], strict=True)]


def cmfrec(split, threads, with_attributes=False, **settings):
    from cmfrec import CMF

    ratings = sparse.coo_matrix((split["values"], (split["users"], split["items"])), split["shape"])
    sides = {"U": split["user_features"], "I": split["item_features"]} if with_attributes else {}
    model = CMF(scale_lam=True, nthreads=threads, verbose=False, precompute_for_predictions=False, **settings)
    yield
    model.fit(ratings, **{name: side for name, side in sides.items() if side.size})
    yield
    yield model.predict(split["test_users"], split["test_items"])


def myfm(split, threads, rank, sweeps, with_features):
    from myfm import MyFMRegressor, RelationBlock

    rated = sparse.csr_matrix((np.ones(len(split["users"])), (split["users"], split["items"])), split["shape"])
    sides = []
    for own, features in ((rated, split["user_features"]), (rated.T.tocsr(), split["item_features"])):
        company = sparse.diags(np.maximum(own.getnnz(axis=1), 1) ** -0.5) @ own
        extras = [company, sparse.csr_matrix(features)] if with_features else []
        sides.append([part for part in (sparse.eye(own.shape[0]), *extras) if part.shape[1]])
    tables = [sparse.hstack(parts, "csr") for parts in sides]
    groups = [part.shape[1] for parts in sides for part in parts]

    def blocks(users, items):
        return [RelationBlock(users, tables[0]), RelationBlock(items, tables[1])]

    train, model = blocks(split["users"], split["items"]), MyFMRegressor(rank=rank, random_seed=0)
    yield
    model.fit(None, split["values"], X_rel=train, n_iter=sweeps, n_kept_samples=sweeps - 5, group_shapes=groups)
    yield
    yield model.predict(None, blocks(split["test_users"], split["test_items"]), n_workers=threads)


def cornac(split, threads, **settings):
    from cornac.models import MF

    yield from _by_cornac(split, _cornac_ratings(split), MF(num_threads=threads, **settings))


def convmf(split, threads, **settings):
    # It needs the old Keras, and is over ten times slower with oneDNN.
    os.environ |= {"TF_USE_LEGACY_KERAS": "1", "TF_ENABLE_ONEDNN_OPTS": "0"}
    import tensorflow  # noqa: F401
    from cornac.data import TextModality
    from cornac.data.text import BaseTokenizer
    from cornac.models import ConvMF

    train, words = _cornac_ratings(split), BaseTokenizer(stop_words="english")
    plots = TextModality(
        [*map(str, split["plots"][train.item_ids])], train.item_ids, tokenizer=words, max_vocab=8000, max_doc_freq=0.5
    )
    train.add_modalities(item_text=plots.build(id_map=train.iid_map))
    yield from _by_cornac(split, train, ConvMF(seed=0, **settings))


def _cornac_ratings(split):
    from cornac.data import Dataset

    return Dataset.from_uir(list(zip(*(split[name].tolist() for name in ("users", "items", "values")), strict=True)))


def _by_cornac(split, train, model):
    yield
    model.fit(train)
    yield
    pairs = zip(split["test_users"].tolist(), split["test_items"].tolist(), strict=True)
    known = ((train.uid_map.get(user), train.iid_map.get(item)) for user, item in pairs)
    yield [train.global_mean if None in pair else model.score(*pair) for pair in known]


if __name__ == "__main__":
    split_path, out, threads, peer, settings = sys.argv[1:]
    # Each peer pauses before and after the part that is timed, so that imports and conversions are not charged to it.
    stages = globals()[peer](dict(np.load(split_path)), int(threads), **json.loads(settings))
    next(stages)
    started = time.perf_counter()
    next(stages)
    seconds = time.perf_counter() - started
    np.savez(out, seconds=seconds, answers=np.asarray(next(stages)))
