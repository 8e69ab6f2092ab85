"""All that a model can know without ratings, computed when first asked for and shared by folds and models."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from corpora.dataset import Dataset
from plotrec.catalogue import pack_plots
from plotrec.runtime import Runtime
from plotrec.text.attributes import Floats, ItemAttributes, user_levels

if TYPE_CHECKING:
    from corpora.vocabulary import Plots, Vocabulary

P = ParamSpec("P")
T = TypeVar("T")

_TFIDF_RANK = 200
_TOPIC_PASSES = 10


def _shared(compute: Callable[Concatenate["Features", P], T]) -> Callable[Concatenate["Features", P], T]:
    @wraps(compute)
    def cached(features: "Features", /, *arguments: P.args, **named: P.kwargs) -> T:
        key = (compute.__name__, *arguments)
        if key not in features.computed:
            started, before = time.perf_counter(), features.seconds
            features.computed[key] = compute(features, *arguments, **named)
            features.seconds = before + time.perf_counter() - started
        result: T = features.computed[key]
        return result

    return cached


class Features:
    """Holds no ratings, so nothing here can leak them. Each library is imported by the feature that needs it."""

    def __init__(self, data: Dataset, runtime: Runtime) -> None:
        self._items, self._users, self._runtime = data.items, data.users, runtime
        self.computed: dict[tuple[Any, ...], Any] = {}
        self.seconds = 0.0

    @cached_property
    def packed_plots(self) -> NDArray[np.uint8]:
        return pack_plots(self._items["plot"].tolist())

    @cached_property
    def attributes(self) -> ItemAttributes:
        return ItemAttributes.fit(self._items["genres"].tolist(), self._items["year"].to_numpy())

    @cached_property
    def attribute_blocks(self) -> dict[str, Floats]:
        return self.attributes.blocks(self._items["genres"].tolist(), self._items["year"].to_numpy())

    @cached_property
    def user_levels(self) -> dict[str, NDArray[np.intp]]:
        return user_levels(self._users)

    def describes(self, item_counts: NDArray[np.integer]) -> bool:
        """Whether any of the items that have a count also has a plot with usable words."""
        has_words = bool(self._items["plot"].any()) and len(self.vocabulary()) > 1
        return has_words and bool(item_counts @ self.plots().lengths)

    @_shared
    def _tokens(self) -> list[list[str]]:
        from corpora.vocabulary import tokenize

        return tokenize(self._items["plot"])

    @_shared
    def vocabulary(self) -> "Vocabulary":
        from corpora.vocabulary import Vocabulary

        return Vocabulary.fit(self._tokens())

    @_shared
    def plots(self) -> "Plots":
        return self.vocabulary().read(self._tokens())

    @_shared
    def start_word_vectors(self, dimensions: int) -> "Future[Floats]":
        """Word2Vec repeats only on one core, so let it run beside other work."""
        from corpora.word_vectors import word_vectors

        runtime, words = self._runtime, self.plots().words
        return runtime.beside(word_vectors, words, len(self.vocabulary()), dimensions, runtime.seed, runtime.progress)

    @_shared
    def word_vectors(self, dimensions: int) -> Floats:
        return self.start_word_vectors(dimensions).result()

    @_shared
    def tfidf_axes(self) -> Floats:
        """The leading directions of the plots' TF-IDF, a row for each word."""
        from sklearn.utils.extmath import randomized_svd

        tfidf = self.plots().tfidf
        axes = randomized_svd(tfidf, min(_TFIDF_RANK, *tfidf.shape), n_iter=3, random_state=self._runtime.seed)[2]
        return np.asarray(axes.T, np.float32)

    @_shared
    def topics(self, count: int) -> Floats:
        """Each plot's LDA topic mixture; NaN for an item without one."""
        from sklearn.decomposition import LatentDirichletAllocation

        plots = self.plots()
        counts = plots.counts[plots.lengths > 0]
        lda = LatentDirichletAllocation(
            count,
            total_samples=counts.shape[0],
            batch_size=256,
            max_doc_update_iter=30,
            random_state=self._runtime.seed,
        )
        for _ in self._runtime.steps("Topics", _TOPIC_PASSES):
            lda.partial_fit(counts)
        mixtures = np.full((len(plots.lengths), count), np.nan, np.float32)
        mixtures[plots.lengths > 0] = lda.transform(counts)
        return mixtures
