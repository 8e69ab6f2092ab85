"""The settings that the default model shares with its twin without plots."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import msgspec

from plotrec.encoders.ensemble import kernel_names
from plotrec.models.base import Count, Model, Size


@dataclass(frozen=True)
class KernelPlan:
    """How the items' content enters a fit."""

    kernels: tuple[str, ...]
    tied_weights: dict[str, float] = field(default_factory=dict)
    """These kernels keep these ratios among themselves."""
    text_as_start_only: bool = False


class NmfSettings(Model, frozen=True):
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
    """Offsets for each session. They help on random splits, as papers use, and hurt on the future."""
    watched_items: Annotated[int, msgspec.Meta(ge=0, le=20_000)] = 2500
    """How many of the most rated items have weights of their own for the chance of watching. 0 lists by stars."""

    def kernel_plan(self) -> KernelPlan:
        return KernelPlan(kernel_names(with_plots=False))
