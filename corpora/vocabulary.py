"""Plots as words: tokens, the vocabulary, and TF-IDF."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from nltk.stem.snowball import EnglishStemmer
from nltk.tokenize import RegexpTokenizer
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize

VOCABULARY_SIZE = 8_000
SENTENCE_LENGTH = 250
_MOST_PLOTS_SHARE = 0.5

# Function words only. The usual lists also drop words that carry a plot, such as fire, cry and computer.
_STOP_WORDS = frozenset(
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
    """Stems each distinct word once. Stop words map to ""."""

    _stem = EnglishStemmer().stem

    def __missing__(self, word: str) -> str:
        self[word] = "" if word in _STOP_WORDS else self._stem(word)
        return self[word]


def tokenize(plots: Iterable[str]) -> list[list[str]]:
    """The stems of each plot, without punctuation and stop words."""
    stems = _Stems()
    words = (TOKENIZER.tokenize(unicodedata.normalize("NFKC", plot).lower()) for plot in plots)
    return [[stem for word in plot if (stem := stems[word])] for plot in words]


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    idf: NDArray[np.float32]

    @classmethod
    def fit(cls, plots: Sequence[list[str]], size: int = VOCABULARY_SIZE) -> "Vocabulary":
        """The `size` words with the most TF-IDF in all, of those found in at most half of the plots."""
        words = sorted({word for plot in plots for word in plot})
        if not words:
            return cls([], np.zeros(0, np.float32))
        encoded = cls(words, np.ones(len(words), np.float32)).read(plots)
        frequency, total = encoded.counts.getnnz(axis=0), np.count_nonzero(encoded.lengths)
        idf = (np.log((1 + total) / (1 + frequency)) + 1).astype(np.float32)
        worth = np.asarray(Plots(encoded.words, idf).tfidf.sum(axis=0)).ravel()
        ranked = np.argsort(-worth, kind="stable")
        best = ranked[frequency[ranked] <= _MOST_PLOTS_SHARE * total][:size]
        return cls([words[n] for n in best], idf[best])

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words)}

    def read(self, plots: Sequence[list[str]]) -> "Plots":
        positions = self.positions
        return Plots([np.array([positions[w] for w in plot if w in positions], np.int32) for plot in plots], self.idf)


@dataclass(frozen=True)
class Plots:
    """Plots as the positions of their known words, and the forms that models read them in."""

    words: list[NDArray[np.int32]]
    idf: NDArray[np.float32]

    @cached_property
    def lengths(self) -> NDArray[np.intp]:
        return np.array([len(plot) for plot in self.words])

    @cached_property
    def counts(self) -> sparse.csr_matrix:
        words, starts = np.concatenate(self.words), np.append(0, np.cumsum(self.lengths))
        matrix = sparse.csr_matrix((np.ones(len(words), np.float32), words, starts), (len(self.words), len(self.idf)))
        matrix.sum_duplicates()
        return matrix

    @cached_property
    def tfidf(self) -> sparse.csr_matrix:
        """Rows have unit length, so that a long plot counts for no more than a short one."""
        weighted = self.counts.copy()
        weighted.data = (1 + np.log(weighted.data)) * self.idf[weighted.indices]
        return normalize(weighted, copy=False)

    @cached_property
    def sentences(self) -> NDArray[np.int32]:
        """A row of word positions for each plot, cut to `SENTENCE_LENGTH` and padded with the vocabulary's size.

        Indexing the word vectors with a row gives that plot's sentence matrix.
        """
        rows = np.full((len(self.words), SENTENCE_LENGTH), len(self.idf), np.int32)
        for row, words in zip(rows, self.words, strict=True):
            row[: len(words)] = words[:SENTENCE_LENGTH]
        return rows
