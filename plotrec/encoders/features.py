"""All that a model can know without ratings, computed when first asked for and shared by folds and models."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property, wraps
from inspect import signature
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corpora.titles import names_of, words_of
from plotrec.core.arrays import Floats, Positions
from plotrec.core.catalogue import pack_plots
from plotrec.core.runtime import Runtime
from plotrec.encoders.genres_and_years import GenresAndYears
from plotrec.encoders.user_attributes import user_levels

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    from corpora.dataset import Dataset
    from corpora.vocabulary import Plots, Vocabulary

P = ParamSpec("P")
T = TypeVar("T")

_TFIDF_RANK = 200
_TOPIC_PASSES = 10
_GENRES_SHARE, _PLOT_SHARE = 0.5, 1.5  # against the title


def _shared(compute: Callable[Concatenate["Features", P], T]) -> Callable[Concatenate["Features", P], T]:
    parameters = signature(compute)

    @wraps(compute)
    def cached(features: "Features", /, *arguments: P.args, **named: P.kwargs) -> T:
        call = parameters.bind(features, *arguments, **named)
        call.apply_defaults()
        key = (compute.__name__, *list(call.arguments.values())[1:])
        if key not in features.computed:
            started, before = time.perf_counter(), features.seconds
            features.computed[key] = compute(features, *arguments, **named)
            features.seconds = before + time.perf_counter() - started
        result: T = features.computed[key]
        return result

    return cached


class Features:
    """A batch of items: a whole catalogue in training, or the few that a trained model meets later.

    It holds no ratings, so nothing here can leak them. Each library is imported by the feature that needs it.

    Args:
        items: a row for each item, with the columns of a `Dataset`'s.
        vocabulary: that of a trained model. Without it, one is fitted on these items.
    """

    def __init__(
        self,
        items: pd.DataFrame,
        users: pd.DataFrame | None = None,
        runtime: Runtime | None = None,
        vocabulary: "Vocabulary | None" = None,
    ) -> None:
        self.items, self._users, self._runtime, self._vocabulary = (
            items,
            users,
            runtime or Runtime(threads=1),
            vocabulary,
        )
        self.computed: dict[tuple[Any, ...], Any] = {}
        self.seconds = 0.0

    @classmethod
    def of(cls, data: "Dataset", runtime: Runtime) -> "Features":
        return cls(data.items, data.users, runtime)

    @cached_property
    def packed_plots(self) -> NDArray[np.uint8]:
        return pack_plots(self.items["plot"].tolist())

    @cached_property
    def attributes(self) -> GenresAndYears:
        return GenresAndYears.fit(self.items)

    @cached_property
    def attribute_blocks(self) -> dict[str, Floats]:
        return self.attributes.blocks(self.items)

    @cached_property
    def user_levels(self) -> dict[str, NDArray[np.intp]]:
        return {} if self._users is None else user_levels(self._users)

    def describes(self, item_counts: Positions) -> bool:
        """Whether any of the items that have a count also has a plot with usable words."""
        has_words = bool(self.items["plot"].any()) and len(self.vocabulary()) > 1
        return has_words and bool(item_counts @ self.plots().lengths)

    @_shared
    def _tokens(self) -> list[list[str]]:
        from corpora.vocabulary import STOP_WORDS, tokenize

        return tokenize(self.items["plot"], STOP_WORDS if self._vocabulary is None else self._vocabulary.stop_words)

    @_shared
    def vocabulary(self) -> "Vocabulary":
        from corpora.vocabulary import Vocabulary

        return Vocabulary.fit(self._tokens()) if self._vocabulary is None else self._vocabulary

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
    def words(self, with_plots: bool) -> "csr_matrix":
        """The TF-IDF of each item's title, genres and plot, side by side. A row has unit length, or is empty."""
        from scipy import sparse
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.preprocessing import normalize

        titles = [words_of(next(iter(names_of(title)), "")) for title in self.items["title"]]
        phrases = [[*words, *map(" ".join, pairwise(words))] for words in titles]
        genres = [list(filter(None, names.casefold().split("|"))) for names in self.items["genres"]]
        parts = [sparse.csr_matrix((len(titles), 1), dtype=np.float32)]
        for terms, share in ((phrases, 1.0), (genres, _GENRES_SHARE)):
            if any(terms):
                parts.append(share * TfidfVectorizer(analyzer=iter, binary=True, dtype=np.float32).fit_transform(terms))
        if with_plots and self.items["plot"].any() and len(self.vocabulary()):
            parts.append(_PLOT_SHARE * self.plots().tfidf)
        return normalize(sparse.hstack(parts, "csr"))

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
