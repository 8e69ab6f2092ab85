"""How long work reports to whoever started it."""

from collections.abc import Callable, Iterator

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
