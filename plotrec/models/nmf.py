"""The default model, and its twin without plots."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, get_args

import msgspec

from plotrec.models.base import Count, Model, Size
from plotrec.models.nmf_scorer import NmfScorer

if TYPE_CHECKING:
    from corpora.dataset import Dataset
    from plotrec.runtime import Runtime
    from plotrec.text.features import Features

Kernel = Literal[
    "convolution", "pooling", "projection", "output", "word-vectors", "tf-idf", "genres", "year", "genres-x-year"
]


class Nmf(Model, frozen=True):
    """The default model without plots: the twin that shows what the text adds.

    prediction = mean + b_u + c_i + (U_u - s) . (V_i - s) with U, V >= 0, by Gibbs sampling. Each side's prior mean
    is a regression on who rated what and on attributes. Items without ratings are scored from genres and year.
    """

    scorer = NmfScorer
    scores_new_items = True
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "fast": {"factors": 31, "sweeps": 32, "blocks": 2, "company_rank": 48, "neighbours": 40, "watched_items": 1500,
                 "kernels": ("tf-idf", "genres", "year", "genres-x-year")}
    }  # fmt: skip

    factors: Size = 64
    sweeps: Count = 120
    blocks: Size = 4
    """How many successive means of the chain are kept side by side."""
    company_rank: Size = 128
    """How many singular vectors describe who rated what."""
    neighbours: Annotated[int, msgspec.Meta(ge=0, le=2048)] = 80
    """How many similar items may correct a prediction by the user's residuals on them."""
    time: bool = False
    """Offsets for each sitting. They help on random splits, as papers use, and hurt on the future."""
    watched_items: Annotated[int, msgspec.Meta(ge=0, le=20_000)] = 2500
    """How many of the most rated items have weights of their own for the chance of watching. 0 lists by stars."""

    @property
    def watched_size(self) -> int:
        return self.watched_items

    def fit(self, train: "Dataset", features: "Features", runtime: "Runtime") -> NmfScorer:
        from plotrec.models.nmf_fitting import fit_nmf

        return fit_nmf(self, train, features, runtime)


class MkcnnNmf(Nmf, frozen=True):
    """The default: a CNN's layer kernels, combined with learned weights, start and guide a non-negative factorisation.

    As `nmf`, but the combined kernel predicts each item's factors from its plot. That prediction is the chain's start,
    a part of the item prior, and the basis for scoring items without ratings. After Huo, Zuo and Zhang.
    """

    word_dimensions: Size = 200
    filters: Size = 32
    cnn_epochs: Count = 5
    kernels: Annotated[tuple[Kernel, ...], msgspec.Meta(min_length=1)] = get_args(Kernel)
    layer_weights: Literal["learned", "paper"] = "learned"
    """With "paper", the four layers keep the published ratios among themselves."""
    text_as_start_only: bool = False
    """As in the paper: the text starts the chain, and has no part in the prior, the neighbours or the head."""


_ATTRIBUTES = ("genres", "year", "genres-x-year")
_WITHOUT_CNN = ("word-vectors", "tf-idf", *_ATTRIBUTES)
ABLATIONS: dict[str, dict[str, Any]] = {
    "no plots": {"kernels": _ATTRIBUTES},
    "no CNN": {"kernels": _WITHOUT_CNN},
    "output layer alone": {"kernels": ("output", *_WITHOUT_CNN)},
    "paper's weights": {"layer_weights": "paper"},
    "text as start only": {"text_as_start_only": True},
}
