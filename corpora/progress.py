"""How the library reports to whoever started it."""

from collections.abc import Callable, Iterator

SAMPLE_WARNING = (
    "This is the generated sample: its films and ratings are invented, and its scores are not results. "
    "For real data, run `plotrec fetch-plots`, or give your own."
)

Progress = Callable[[str, int, int], None]
"""Called with the name of a stage, the steps done and the steps in all."""


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing."""


def steps(progress: Progress, stage: str, total: int) -> Iterator[int]:
    """Count from 0 like `range`, reporting each step."""
    for step in range(total):
        progress(stage, step, total)
        yield step
    progress(stage, total, total)
