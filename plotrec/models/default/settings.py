"""The settings that the default model shares with its twin without plots."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import msgspec

from plotrec.encoders.ensemble import kernel_names
from plotrec.models.base import Count, Model, Positive, Size
from plotrec.models.protocols import Goal

KERNELS, WITHOUT_TEXT = ((*kernel_names(with_text), "neighbours") for with_text in (True, False))


@dataclass(frozen=True)
class KernelPlan:
    """How the items' content enters a fit."""

    kernels: tuple[str, ...]
    tied_weights: dict[str, float] = field(default_factory=dict)
    """These kernels keep these ratios among themselves."""
    text_as_start_only: bool = False


class NmfSettings(Model, frozen=True):
    needs = ()
    scores_new_items = True
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "fast": {"factors": 31, "sweeps": 32, "blocks": 2, "company_rank": 48, "neighbours": 40, "watched_items": 1500,
                 "queries": 0, "held_out": 8000, "kernels": ("tf-idf", "title", *WITHOUT_TEXT)}
    }  # fmt: skip

    factors: Size = 64
    sweeps: Count = 120
    blocks: Size = 4
    """How many successive means of the chain are kept side by side."""
    company_rank: Size = 128
    """How many singular vectors describe who rated what."""
    neighbours: Annotated[int, msgspec.Meta(ge=0, le=2048)] = 80
    """How many similar items may correct a prediction by the user's residuals on them."""
    held_out: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)] = 30_000
    """About how many ratings the warm-up does without, to learn the strengths of the neighbours and of cold start."""
    time: bool = False
    """Offsets for each session. They help on random splits, as papers use, and hurt on the future."""
    goal: Goal | None = None
    """What lists aim at: the coming weeks, the very next event, or any held-out event. By default the coming weeks, if
    the times are dates, and otherwise any event."""
    days: Positive = 60.0
    """How long the coming weeks are."""
    watched_items: Annotated[int, msgspec.Meta(ge=0, le=20_000)] = 3000
    """How many of the most used items have dense tables for lists. 0 lists by the factorisation alone."""
    queries: Annotated[int, msgspec.Meta(ge=0, le=10_000_000)] = 24_000
    """About how many held-out lists the second stage learns from. With 0, fixed weights stand in."""

    @property
    def reads_plots(self) -> bool:
        plan = self.kernel_plan()
        return bool(set(plan.kernels) - set(WITHOUT_TEXT)) and not plan.text_as_start_only

    def kernel_plan(self) -> KernelPlan:
        return KernelPlan(WITHOUT_TEXT)
