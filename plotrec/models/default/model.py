"""The default model, and its twin without plots."""

from typing import TYPE_CHECKING, Annotated, Literal

import msgspec

from plotrec.core.arrays import Arrays, Floats
from plotrec.encoders.cnn import PAPER_WEIGHTS
from plotrec.encoders.ensemble import kernel_names
from plotrec.models.base import Count, Scorer, Size
from plotrec.models.default.scorer import ClickScorer, NmfScorer
from plotrec.models.default.settings import KERNELS, KernelPlan, NmfSettings
from plotrec.models.protocols import Unfinished

if TYPE_CHECKING:
    from corpora.dataset import Dataset
    from plotrec.core.runtime import Runtime
    from plotrec.encoders.features import Features


class Nmf(NmfSettings, frozen=True):
    """The default model without plots: the twin that shows what the text adds.

    prediction = mean + b_u + c_i + (U_u - s) . (V_i - s) with U, V >= 0, by Gibbs sampling. Each side's prior mean
    is a regression on who rated what and on attributes. Items without ratings are scored from their attributes.
    From clicks, the factors are singular vectors. Lists come from linear signals, weighed by a learned second stage.
    """

    scorer = NmfScorer

    def fit(self, train: Dataset, features: Features, runtime: Runtime) -> Scorer:
        return self.fit_in_shares(train, features, runtime).finished()

    def fit_in_shares(self, train: Dataset, features: Features, runtime: Runtime) -> Unfinished:
        from plotrec.models.default.fitting import fit_clicks, fit_nmf

        return (fit_nmf if train.has_ratings else fit_clicks)(self, train, features, runtime)

    def restore(self, arrays: Arrays) -> Scorer:
        return (NmfScorer if "rated" in arrays else ClickScorer).from_arrays(arrays)

    def quick_vectors(self, train: Dataset, features: Features, runtime: Runtime) -> tuple[Floats, Floats]:
        from plotrec.models.default.fitting import fit_factors

        small = Nmf(
            factors=min(self.factors, 15),
            sweeps=min(self.sweeps, 20),
            company_rank=min(self.company_rank, 16),
            held_out=0,
        )
        return fit_factors(small, train, features, runtime).vectors()


class MkcnnNmf(Nmf, frozen=True):
    """The default: a CNN's layer kernels, combined with learned weights, start and guide a non-negative factorisation.

    As `nmf`, but the combined kernel predicts each item's factors from its plot. That prediction is the chain's start,
    a part of the item prior, and the basis for scoring items without ratings. After Huo, Zuo and Zhang.
    """

    word_dimensions: Size = 200
    filters: Size = 32
    cnn_epochs: Count = 5
    kernels: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = KERNELS
    encoder: str = "auto"
    """The pretrained sentence encoder: a name on Hugging Face's hub, a folder, or `none`."""
    layer_weights: Literal["learned", "paper"] = "learned"
    """With "paper", the four layers keep the published ratios among themselves."""
    text_as_start_only: bool = False
    """As in the paper: the text starts the chain, and has no part in the prior, the neighbours or cold start."""

    def __post_init__(self) -> None:
        for name in set(self.kernels) - {*kernel_names(), *KERNELS}:
            raise ValueError(f"there is no kernel {name!r} among {', '.join(KERNELS)}")

    def kernel_plan(self) -> KernelPlan:
        return KernelPlan(self.kernels, PAPER_WEIGHTS if self.layer_weights == "paper" else {}, self.text_as_start_only)
