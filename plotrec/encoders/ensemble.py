"""The encoders that a model uses, as one."""

import inspect
import pkgutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corpora.attributes import attribute_columns
from corpora.errors import InputError
from plotrec import encoders as package
from plotrec.core.arrays import Arrays, Floats, Mask, Positions
from plotrec.core.runtime import Runtime
from plotrec.encoders.base import Blocks, Encoder, Settings, Similarity, Targets
from plotrec.encoders.features import Features

if TYPE_CHECKING:
    from corpora.vocabulary import Vocabulary


@cache
def encoder_kinds() -> dict[str, type[Encoder]]:
    """By name, those that read plots first."""
    modules = (import_module(f"{package.__name__}.{found.name}") for found in pkgutil.iter_modules(package.__path__))
    classes = {kind for module in modules for _, kind in inspect.getmembers(module, inspect.isclass)}
    kinds = (kind for kind in classes if issubclass(kind, Encoder) and not inspect.isabstract(kind))
    return {
        kind.name: kind
        for kind in sorted(kinds, key=lambda kind: (not kind.needs_words, not kind.reads_text, kind.name))
    }


def kernel_names(with_text: bool = True) -> tuple[str, ...]:
    return tuple(name for kind in encoder_kinds().values() if with_text or not kind.reads_text for name in kind.kernels)


def kernel_of(block: str) -> str:
    return block.partition("/")[0]


def _kinds_for(kernels: Iterable[str]) -> list[type[Encoder]]:
    asked = [kind for kind in encoder_kinds().values() if set(kind.kernels) & set(kernels)]
    names = {name for kind in asked for name in (kind.name, *kind.builds_on)}
    return [kind for name, kind in encoder_kinds().items() if name in names]


@dataclass(frozen=True)
class LengthTrends:
    """Films that became popular have longer plots, which says nothing of a new one. So that trend is taken out."""

    slopes: Blocks
    """How each block's features move with the log of a plot's length."""
    extent: Floats
    """The least, the mean and the greatest log length in training."""

    @classmethod
    def fit(cls, blocks: Blocks, lengths: Positions, targets: Targets) -> LengthTrends:
        used = (targets.importance > 0) & (lengths > 0)
        logs = np.log1p(lengths[used])
        excess = (logs - logs.mean()).astype(np.float32)
        slopes = {name: excess @ np.nan_to_num(block[used]) / (excess @ excess + 1) for name, block in blocks.items()}
        return cls(slopes, np.array([logs.min(), logs.mean(), logs.max()], np.float32))

    def removed(self, blocks: Blocks, lengths: Positions) -> Blocks:
        """An item without a plot counts as having the shortest."""
        least, mean, greatest = self.extent
        excess = np.log1p(lengths).clip(least, greatest) - mean
        return blocks | {
            name: (blocks[name] - np.outer(excess, slope)).astype(np.float32) for name, slope in self.slopes.items()
        }

    def to_arrays(self) -> Arrays:
        return {"slopes": self.slopes, "extent": self.extent}


@dataclass(frozen=True)
class Ensemble:
    encoders: list[Encoder]
    kernels: list[str]
    """The blocks that are in use."""
    vocabulary: Vocabulary | None
    """None, like the trends, if no encoder needs words."""
    trends: LengthTrends | None

    @staticmethod
    def start(kernels: Sequence[str], features: Features, counts: Positions, settings: Settings) -> tuple[str, ...]:
        """Set the encoders going, and return those of `kernels` that the rated items can feed."""
        wordy = {name for kind in encoder_kinds().values() if kind.needs_words for name in kind.kernels}
        if wordy & set(kernels) and not features.describes(counts):
            kernels = [name for name in kernels if name not in wordy]
        for kind in _kinds_for(kernels):
            kind.start(features, settings)
        return tuple(kernels)

    @classmethod
    def fit(
        cls, kernels: Sequence[str], features: Features, targets: Targets, settings: Settings, runtime: Runtime
    ) -> tuple[Ensemble, Blocks]:
        """Also returns the catalogue's blocks. If none of `kernels` can be had, the attributes stand in."""
        fits = [fit for kind in _kinds_for(kernels) if (fit := kind.fit(features, targets, settings, runtime))]
        blocks = {name: block for _, given in fits for name, block in given.items() if kernel_of(name) in kernels}
        if not blocks:
            return cls.fit([*kernels, *kernel_names(with_text=False)], features, targets, settings, runtime)
        encoders = [encoder for encoder, _ in fits]
        if not (any(encoder.reads_text for encoder in encoders) and features.describes(targets.importance > 0)):
            return cls(encoders, list(blocks), None, None), blocks
        of_plots = {name for e in encoders if e.reads_text and e.searched_column == "plot" for name in e.kernels}
        trends = LengthTrends.fit(
            {name: block for name, block in blocks.items() if kernel_of(name) in of_plots},
            features.plots().lengths,
            targets,
        )
        ensemble = cls(encoders, list(blocks), features.vocabulary(), trends)
        return ensemble, ensemble._finished(blocks, features)

    @property
    def reads_text(self) -> bool:
        return any(encoder.reads_text for encoder in self.encoders)

    @property
    def reads_plots(self) -> bool:
        return any(encoder.reads_text and encoder.searched_column == "plot" for encoder in self.encoders)

    @property
    def columns(self) -> list[str]:
        return [column for encoder in self.encoders for column in encoder.columns]

    @property
    def personal_kernels(self) -> list[str]:
        return [name for encoder in self.encoders for name in encoder.personal_kernels if name in self.kernels]

    def batch(self, items: pd.DataFrame) -> Features:
        """Items that come later, read with the words and the columns of training."""
        unlearned = [column for column in attribute_columns(items) if column not in self.columns]
        return Features(items.drop(columns=unlearned), vocabulary=self.vocabulary)

    def encode(self, features: Features) -> Blocks:
        used = (encoder for encoder in self.encoders if set(encoder.kernels) & set(map(kernel_of, self.kernels)))
        return self._finished({name: rows for e in used for name, rows in e.encode(features).items()}, features)

    def _finished(self, blocks: Blocks, features: Features) -> Blocks:
        """An item without known words has no features that are made of them."""
        if self.trends:
            lengths = features.plots().lengths
            wordy = {name for encoder in self.encoders if encoder.needs_words for name in encoder.kernels}
            blocks = self.trends.removed(blocks, lengths)
            blocks |= {n: np.where(lengths[:, None] > 0, blocks[n], np.float32(np.nan)) for n in wordy & set(blocks)}
        return {name: blocks[name] for name in self.kernels}

    def similarities(self, features: Features) -> dict[str, Similarity]:
        return {name: found for encoder in self.encoders for name, found in encoder.similarities(features).items()}

    def queries(self, query: pd.DataFrame) -> dict[str, Similarity]:
        """For a search by the plots of items that have nothing else."""
        asking = {"plot": self.batch(query), "title": self.batch(query.assign(title=query["plot"]))}
        readers = (encoder for encoder in self.encoders if encoder.reads_text)
        return {name: found for e in readers for name, found in e.queries(asking[e.searched_column]).items()}

    def known_words(self, features: Features) -> Positions:
        """A sentence encoder knows every word, so without a vocabulary they all count."""
        if self.vocabulary is not None:
            return features.plots().lengths
        plots = features.items["plot"]
        return np.array([len(plot.split()) for plot in plots] if self.reads_plots else [0] * len(plots), int)

    def is_described(self, features: Features) -> Mask:
        """Whether each item has as much to go by as those of training: a plot, if they had plots."""
        return self.known_words(features) > 0 if self.vocabulary is not None else np.ones(len(features.items), bool)

    def to_arrays(self) -> Arrays:
        return {
            "encoders": {encoder.name: encoder.to_arrays() for encoder in self.encoders},
            "kernels": self.kernels,
            "vocabulary": None if self.vocabulary is None else self.vocabulary.to_arrays(),
            "length_trends": self.trends and self.trends.to_arrays(),
        }

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Ensemble:
        for name in saved["encoders"].keys() - encoder_kinds().keys():
            raise InputError(f"The model has the encoder {name!r}, which this plotrec lacks. Upgrade plotrec.")
        encoders = [encoder_kinds()[name].from_arrays(own) for name, own in saved["encoders"].items()]
        if not (trends := saved["length_trends"]):
            return cls(encoders, saved["kernels"], None, None)
        from corpora.vocabulary import Vocabulary

        vocabulary = Vocabulary.from_arrays(saved["vocabulary"])
        return cls(encoders, saved["kernels"], vocabulary, LengthTrends(**trends))
