"""All that a model can know without ratings, computed when first asked for and shared by folds and models."""

import time
from annotationlib import Format
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import cached_property, wraps
from inspect import signature
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Concatenate

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corpora.attributes import Kind, attribute_columns, kind_of, names_in, numbers_in
from corpora.shares import HERE, Workers
from corpora.titles import names_of, words_of
from plotrec.core.arrays import Floats, Halves, Mask, Positions, Reals
from plotrec.core.catalogue import compress_texts
from plotrec.core.runtime import Runtime
from plotrec.encoders.genres_and_years import GenresAndYears
from plotrec.encoders.networks.pretrained import Pretrained
from plotrec.encoders.user_attributes import user_levels
from plotrec.encoders.vector_cache import VectorCache
from scrapers.hub import Unreachable, network_files

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    from corpora.dataset import Dataset
    from corpora.vocabulary import Plots, Vocabulary


_TFIDF_RANK = 200
_TOPIC_PASSES = 10
_NAMES_IN_TEXT = 4
_MOST_PLAIN_SHARE = 0.1
_GENRES_SHARE, _PLOT_SHARE = 0.5, 1.5  # against the title


def _shared[**P, T](compute: Callable[Concatenate[Features, P], T]) -> Callable[Concatenate[Features, P], T]:
    parameters = signature(compute, annotation_format=Format.STRING)  # some name what only type checkers import

    @wraps(compute)
    def cached(features: Features, /, *arguments: P.args, **named: P.kwargs) -> T:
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
        is_catalogue: whether they are those of training. Only then are their texts' vectors kept on disk.
        workers: where a sentence encoder reads.
    """

    def __init__(
        self,
        items: pd.DataFrame,
        users: pd.DataFrame | None = None,
        runtime: Runtime | None = None,
        vocabulary: Vocabulary | None = None,
        is_catalogue: bool = False,
        is_generated: bool = False,
        workers: Workers = HERE,
    ) -> None:
        self.items, self._users, self._vocabulary = items, users, vocabulary
        self._runtime, self._is_catalogue, self.is_generated = runtime or Runtime(), is_catalogue, is_generated
        self._workers = workers
        self.computed: dict[tuple[Any, ...], Any] = {}
        self.seconds = 0.0

    @classmethod
    def of(cls, data: Dataset, runtime: Runtime) -> Features:
        return cls(
            data.items,
            data.users,
            runtime,
            is_catalogue=True,
            is_generated=data.is_generated,
            workers=data.shares.workers,
        )

    @cached_property
    def packed_plots(self) -> NDArray[np.uint8]:
        return compress_texts(self.items["plot"].tolist())

    @cached_property
    def attributes(self) -> GenresAndYears:
        return GenresAndYears.fit(self.items)

    @cached_property
    def attribute_blocks(self) -> dict[str, Floats]:
        return self.attributes.blocks(self.items)

    @cached_property
    def user_levels(self) -> dict[str, NDArray[np.intp]]:
        return {} if self._users is None else user_levels(self._users)

    def describes(self, item_counts: Positions | Mask) -> bool:
        """Whether any of the items that have a count also has a plot with usable words."""
        has_words = bool(self.items["plot"].any()) and len(self.vocabulary()) > 1
        return has_words and bool(item_counts @ self.plots().lengths)

    @_shared
    def _tokens(self) -> list[list[str]]:
        return self._tokenized(self.items["plot"])

    def _tokenized(self, texts: Iterable[str]) -> list[list[str]]:
        from corpora.vocabulary import STOP_WORDS, tokenize

        return tokenize(texts, STOP_WORDS if self._vocabulary is None else self._vocabulary.stop_words)

    @cached_property
    def _titles(self) -> list[str]:
        return [next(iter(names_of(title)), "") for title in self.items["title"]]

    @_shared
    def title_words(self) -> list[list[str]]:
        return self._tokenized(self._titles)

    @_shared
    def is_name(self) -> Mask:
        """For each word of the vocabulary, whether the plots hardly ever spell it without a capital."""
        spellings, plain = Counter(" ".join(self.items["plot"]).split()), Counter[str]()
        uncapitalised = [word for word in spellings if word.islower() and word.isalpha()]
        for word, stems in zip(uncapitalised, self._tokenized(uncapitalised), strict=True):
            plain.update(dict.fromkeys(stems, spellings[word]))
        totals = np.asarray(self.plots().counts.sum(axis=0)).ravel()
        return np.array([plain[word] for word in self.vocabulary().words]) < _MOST_PLAIN_SHARE * totals

    @_shared
    def column_kinds(self) -> dict[str, Kind]:
        kinds = {column: kind_of(column, self.items[column]) for column in attribute_columns(self.items)}
        return {column: kind for column, kind in kinds.items() if kind}

    def _cells(self, column: str) -> pd.Series:
        return self.items[column] if column in self.items else pd.Series("", self.items.index)

    @_shared
    def names(self, column: str) -> list[list[str]]:
        return [names_in(cell.casefold()) for cell in self._cells(column)]

    def numbers(self, column: str) -> Reals:
        return numbers_in(self._cells(column))

    @_shared
    def texts(self) -> list[str]:
        """Each item as a sentence encoder reads it: its title, genres, first few names of each kind, and plot."""
        parts = [self._titles, self.items["genres"].str.replace("|", ", ")]
        for column in sorted(attribute_columns(self.items)):
            lists = (
                names_in(cell)[:_NAMES_IN_TEXT] for cell in self.items[column].mask(~np.isnan(self.numbers(column)), "")
            )
            parts.append([f"{column}: {', '.join(names)}" if names else "" for names in lists])
        is_written = (self.items[["title", "plot"]] != "").any(axis="columns")
        rows = zip(is_written, *parts, self.items["plot"], strict=True)
        return [". ".join(filter(None, row)) if has_text else "" for has_text, *row in rows]

    @_shared
    def pretrained(self, name: str) -> Pretrained | Unreachable:
        try:
            return Pretrained.read(name.partition("@")[0], *network_files(name))
        except Unreachable as error:
            return error

    @_shared
    def sentence_vectors(self, network: Pretrained) -> Halves:
        """(items, layers, dimensions), with NaN for an item without text."""
        texts = list(dict.fromkeys(filter(None, self.texts())))
        cache = VectorCache(network.digest) if self._is_catalogue else None
        known = cache.find(texts) if cache else {}
        if unread := [text for text in texts if text not in known]:
            for fresh in network.read_in_parts(unread, self._runtime, self._workers):
                known |= fresh
                if cache:
                    cache.keep(fresh)
        blank = np.full((len(network.layers), network.width), np.nan, np.float16)
        rows = b"".join(known.get(text) or blank.tobytes() for text in self.texts())
        return np.frombuffer(rows, np.float16).reshape(-1, *blank.shape)

    @_shared
    def vocabulary(self) -> Vocabulary:
        from corpora.vocabulary import Vocabulary

        return Vocabulary.fit(self._tokens()) if self._vocabulary is None else self._vocabulary

    @_shared
    def plots(self) -> Plots:
        return self.vocabulary().read(self._tokens())

    @_shared
    def start_word_vectors(self, dimensions: int) -> Future[Floats]:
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

    def plot_words(self) -> csr_matrix | None:
        return self.plots().tfidf if self.items["plot"].any() and len(self.vocabulary()) else None

    def words(self, plot_words: csr_matrix | None) -> csr_matrix:
        """The TF-IDF of each item's title and genres, and that of any plots, side by side. A row has unit length, or is
        empty."""
        from scipy import sparse
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.preprocessing import normalize

        titles = list(map(words_of, self._titles))
        phrases = [[*words, *map(" ".join, pairwise(words))] for words in titles]
        genres = [list(filter(None, names.casefold().split("|"))) for names in self.items["genres"]]
        parts = [sparse.csr_matrix((len(titles), 1), dtype=np.float32)]
        for terms, share in ((phrases, 1.0), (genres, _GENRES_SHARE)):
            if any(terms):
                parts.append(share * TfidfVectorizer(analyzer=iter, binary=True, dtype=np.float32).fit_transform(terms))
        if plot_words is not None:
            parts.append(_PLOT_SHARE * plot_words)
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
