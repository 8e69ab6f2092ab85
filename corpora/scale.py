"""The rating scale, and which part of it means that a user liked an item."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

_MOST_LEVELS = 201  # half points from 0 to 100; a finer scale counts as continuous
_COMMON = 0.002


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    step: float
    """The gap between neighbouring levels, or 0 on a continuous scale."""
    relevant: float
    """The lowest rating that counts as liked."""

    @classmethod
    def of_levels(
        cls, levels: NDArray[np.floating], counts: NDArray[np.integer], bounds: tuple[float, float] | None
    ) -> Scale:
        # Through text, so that float32's 0.1 stays 0.1.
        low, high = bounds or (float(str(levels[0])), float(str(levels[-1])))
        if not 1 < len(levels) <= _MOST_LEVELS:
            return cls.between(low, high, 0.0)
        # One 3.7 among whole stars does not set the step, nor put 4 below what is liked.
        is_common = counts >= _COMMON * counts.max()
        scale = cls.between(
            low, high, float(f"{np.diff(levels[is_common] if is_common.sum() > 1 else levels).min():.4g}")
        )
        return replace(
            scale,
            relevant=min(
                [scale.relevant, *(float(str(level)) for level in levels[levels >= high - (high - low) / 4][:1])]
            ),
        )

    @classmethod
    def between(cls, low: float, high: float, step: float) -> Scale:
        """Liked is from the lowest level in the top quarter of the range: 4 of 5 stars, 8 of 10."""
        quarter = (high - low) / 4
        level = high - (step * int(quarter / step + 1e-6) if step else quarter)
        return cls(low, high, step, float(f"{level:.7g}"))

    def to_arrays(self) -> dict[str, float]:
        return {"low": self.low, "high": self.high, "step": self.step, "relevant": self.relevant}

    def midpoint_below(self, level: float) -> float:
        """A prediction past this rounds to `level` or higher."""
        return level - self.step / 2

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}" + (f" in steps of {self.step:g}" if self.step else "")
