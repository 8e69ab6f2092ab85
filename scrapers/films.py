"""What a source is asked, and what it answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol


@dataclass(frozen=True)
class Film:
    item: str
    title: str
    year: int | None
    ratings: int = 0
    imdb_title: str = ""
    """The user's correction: the film's exact title in IMDb's list."""
    imdb_id: str = ""


@dataclass(frozen=True)
class Answer:
    status: Literal["found", "none", "failed"]
    """`none` is settled and is not asked again; `failed` is asked again by the next run."""
    plot: str = ""
    url: str = ""
    note: str = ""
    """The title that matched, or why there is no plot."""
    credits: dict[str, str] = field(default_factory=dict)
    """Any of directors, writers, cast and certificate, with bars between the names."""


class Source(Protocol):
    name: str
    licence: str
    needs_imdb_ids: bool

    def key(self, film: Film) -> str:
        """All that the answer depends on."""

    def is_settled(self, answer: Answer) -> bool:
        """Whether asking again would be of no use."""
        return answer.status != "failed"

    def fetch(self, films: Sequence[Film]) -> Iterator[list[tuple[Film, Answer]]]:
        """Answers in batches, each of which is stored before the next is asked for."""
