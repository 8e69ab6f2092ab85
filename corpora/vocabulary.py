"""Plots as words: tokens, the vocabulary, and TF-IDF."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from nltk.stem.snowball import EnglishStemmer
from nltk.tokenize import RegexpTokenizer
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer

VOCABULARY_SIZE = 8_000
_MOST_PLOTS_SHARE = 0.5

# Function words only. The usual lists also drop words that carry a plot, such as fire, cry and computer.
STOP_WORDS = tuple(
    """a about after again all also although am an and another any are aren as at be because been before being both
    but by can could couldn d did didn do does doesn doing don during each either even ever every few for from had
    hadn has hasn have haven having he her here hers herself him himself his how however i if in into is isn it
    its itself just ll m may me might more most much must my myself neither no nor not now of off on once only
    onto or other our ours out over own re s same shall she should shouldn since so some still such t than that
    the their theirs them themselves then there these they this those though through thus to too until up upon us
    ve very was wasn we were weren what when where whether which while who whom whose why will with within would
    wouldn yet you your yours""".split()
)
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese have no spaces: each character is a token
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff\u0e31-\u0e4e"  # vowel signs, which \w leaves out
TOKENIZER = RegexpTokenizer(rf"[{_UNSPACED}]|(?:[^\W\d_{_UNSPACED}]|[{_MARKS}])+")


class _Stems(dict[str, str]):
    """Stems each distinct word once."""

    _stem = staticmethod(lru_cache(2**16)(EnglishStemmer().stem))

    def __missing__(self, word: str) -> str:
        self[word] = self._stem(word)
        return self[word]


def tokenize(plots: Iterable[str], stop_words: Iterable[str] = STOP_WORDS) -> list[list[str]]:
    """The stems of each plot, without punctuation and stop words."""
    stems = _Stems.fromkeys(stop_words, "")
    words = (TOKENIZER.tokenize(unicodedata.normalize("NFKC", plot).lower()) for plot in plots)
    return [[stem for word in plot if (stem := stems[word])] for plot in words]


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    idf: NDArray[np.float32]
    stop_words: Sequence[str] = STOP_WORDS
    sentence_length: int = 250
    """How many of a plot's known words a network reads."""

    @classmethod
    def fit(cls, plots: Sequence[list[str]], size: int = VOCABULARY_SIZE) -> Vocabulary:
        """The `size` words with the most TF-IDF in all, of those found in at most half of the plots."""
        if not (plots := [plot for plot in plots if plot]):
            return cls([], np.zeros(0, np.float32))
        vectorizer = TfidfVectorizer(analyzer=iter, sublinear_tf=True, dtype=np.float32)
        tfidf = vectorizer.fit_transform(plots)
        ranked = np.argsort(-np.asarray(tfidf.sum(axis=0)).ravel(), kind="stable")
        best = ranked[tfidf.getnnz(axis=0)[ranked] <= _MOST_PLOTS_SHARE * len(plots)][:size]
        return cls(vectorizer.get_feature_names_out()[best].tolist(), vectorizer.idf_[best])

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words)}

    def read(self, plots: Sequence[list[str]]) -> Plots:
        positions = self.positions
        return Plots([np.array([positions[w] for w in plot if w in positions], np.int32) for plot in plots], self)

    def to_arrays(self) -> dict[str, Any]:
        return {
            "words": self.words,
            "idf": self.idf,
            "stop_words": list(self.stop_words),
            "sentence_length": self.sentence_length,
        }

    @classmethod
    def from_arrays(cls, saved: dict[str, Any]) -> Vocabulary:
        return cls(saved["words"], saved["idf"], saved["stop_words"], saved["sentence_length"])


@dataclass(frozen=True)
class Plots:
    """Plots as the positions of their known words, and the forms that models read them in."""

    words: list[NDArray[np.int32]]
    vocabulary: Vocabulary

    @cached_property
    def lengths(self) -> NDArray[np.intp]:
        return np.array([len(plot) for plot in self.words])

    @cached_property
    def counts(self) -> sparse.csr_matrix:
        words, starts = np.concatenate(self.words), np.append(0, np.cumsum(self.lengths))
        matrix = sparse.csr_matrix(
            (np.ones(len(words), np.float32), words, starts), (len(self.words), len(self.vocabulary))
        )
        matrix.sum_duplicates()
        return matrix

    @cached_property
    def tfidf(self) -> sparse.csr_matrix:
        """Rows have unit length, so that a long plot counts for no more than a short one."""
        transformer = TfidfTransformer(sublinear_tf=True)
        transformer.idf_ = self.vocabulary.idf
        return transformer.transform(self.counts)

    @cached_property
    def sentences(self) -> NDArray[np.int32]:
        """A row of word positions for each plot, cut to the sentence length and padded with the vocabulary's size.

        Indexing the word vectors with a row gives that plot's sentence matrix.
        """
        rows = np.full((len(self.words), self.vocabulary.sentence_length), len(self.vocabulary), np.int32)
        for row, words in zip(rows, self.words, strict=True):
            row[: len(words)] = words[: len(row)]
        return rows
