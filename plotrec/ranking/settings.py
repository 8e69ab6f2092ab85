"""What shapes the default's lists. It is saved with the model, so that a later release does not change them."""

from dataclasses import dataclass, replace

from plotrec.models.protocols import Goal


@dataclass(frozen=True)
class ListSettings:
    goal: Goal
    head_size: int
    """How many of the most used items have a dense table of weights. All the others have neighbours."""
    reads_plots: bool = False
    horizon: float = 0.0
    """The coming weeks, in seconds. Trends are counted over fractions and multiples of it. 0 if times are no dates."""
    is_ordered: bool = False
    """Whether the order of a history means anything."""
    neighbours: int = 64
    recent_events: int = 48
    """How far back in a history the neighbours are looked up."""
    decays: tuple[float, ...] = (0.97, 0.85, 0.45)
    """For each step back in a history."""
    candidates: tuple[int, ...] = (64, 24, 12, 28)
    """From the dense tables, the neighbours by use, the neighbours by content, and the popular."""
    new_candidates: int = 16
    """Items without events, beside those."""
    session_seconds: float = 300.0
    weight_unit: float = 1.0
    """The usual weight of an event."""
    heaviest: float = 3.0
    """The most that plays and repeats can multiply an event by."""
    short_history: float = 30.0
    """At this length, fixed weights trust the smooth table as much as the plain one."""
    trend_power: float = 0.5
    """How far fixed weights follow what is used of late, if the goal is the future."""
    tail_share: float = 0.1
    """What fixed weights make of the neighbours by use for an item of the head, against one outside it."""
    floor: float = 1e-3
    """The chance that fixed weights leave to the most popular item, when nothing in the history points to it."""
    quotas: tuple[int, int, int] = (3, 1, 4)
    """So many ratings of a genre, all low, leave it at most so many of ten places; all high, at least so many."""

    def for_fixed_weights(self) -> ListSettings:
        """They hardly reorder what their own sources put first, so a shorter page serves."""
        return replace(self, candidates=(36, 16, 0, 12), recent_events=24)
