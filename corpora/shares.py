"""Values that are divided among workers, each of which has a share of the users. One machine has the only share."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any


class Workers:
    """Where shares lie and are worked on. These are this process alone, and `plotrec.connect` gives a cluster's."""

    count, are_remote = 1, False
    threads: int | None = None
    """Of each, if they are not the caller's."""

    def start(self, work: Callable[..., Any], arguments: Sequence[Any], count: int) -> list[Any]:
        """A handle to `work(*arguments)` for each share, which has its own of any argument that is `Shares`."""
        return [work(*(a.handles[n] if isinstance(a, Shares) else a for a in arguments)) for n in range(count)]

    def results(self, handles: list[Any]) -> Iterator[Any]:
        return iter(handles)

    def place[R](self, *values: R) -> Shares[R]:
        return Shares(self.start(lambda value: value, [Shares.of(*values)], len(values)), self)


HERE = Workers()


@dataclass(frozen=True)
class Shares[T]:
    """Work must leave its arguments as they were, and give the same again: a lost share is made afresh by it."""

    handles: list[Any]
    workers: Workers

    @staticmethod
    def of[R](*values: R) -> Shares[R]:
        return Shares(list(values), HERE)

    def __len__(self) -> int:
        return len(self.handles)

    @property
    def is_whole(self) -> bool:
        """Whether there is one share, and this process has it."""
        return len(self) == 1 and not self.workers.are_remote

    def map[R](self, work: Callable[..., R], *arguments: Any) -> Shares[R]:
        """`work(share, *arguments)`, which stays where the share is."""
        return Shares(self.workers.start(work, [self, *arguments], len(self)), self.workers)

    def each[R](self, work: Callable[..., R], *arguments: Any) -> Iterator[R]:
        """The same, brought here."""
        return self.workers.results(self.map(work, *arguments).handles)

    def total[R](self, work: Callable[..., R], *arguments: Any) -> R:
        return reduce(operator.add, self.each(work, *arguments))

    def exchanged[R](self, divide: Callable[..., Sequence[Any]], join: Callable[..., R], *arguments: Any) -> Shares[R]:
        """Each share is divided into a piece for every share. Each then joins its pieces, in their senders' order."""
        divided = self.map(divide, *arguments)
        pieces = [divided.map(operator.getitem, n).handles for n in range(len(self))]
        senders = (Shares[Any](list(sent), self.workers) for sent in zip(*pieces, strict=True))
        return next(senders).map(join, *senders)
