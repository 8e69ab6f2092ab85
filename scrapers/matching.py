"""Matches films to listed titles by name and year. A wrong plot is worse than none, so a doubt is a miss."""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from rapidfuzz.distance import Indel

from corpora.titles import Name, names_of
from scrapers.films import Film
from scrapers.imdb_titles import Listed

_MOST_YEARS_APART = 3
_DISTINCTIVE_LETTERS = 11  # a shorter name is too often shared to survive a wrong year or spelling
_COMMON_WORD_LETTERS = 6  # so short a name must match exactly: `The Killer` is not `Killer!`
_SPELLING_SIMILARITY = 0.88
_END_LETTERS = 4


class Closeness(IntEnum):
    SAME = 0
    """But for case, accents and punctuation."""
    LOOSE = 1
    """But for articles and the spelling of numbers."""
    ALIAS = 2
    """By IMDb's list of other titles."""
    SIMILAR = 3
    """A subtitle more or less, or a few letters."""


class Candidate(NamedTuple):
    """Better candidates sort first."""

    is_weak: bool
    years_apart: int
    is_video: bool
    closeness: Closeness
    text: str


class Matcher:
    """Is offered each listed title once, notes those that resemble a film, and decides at the end."""

    def __init__(self, films: Sequence[Film]) -> None:
        self._films = films
        self._candidates: dict[Film, dict[str, Candidate]] = defaultdict(dict)
        # Names that match at any level share their first or their last letters.
        self._by_end: dict[int, dict[str, list[tuple[Film, Name]]]] = defaultdict(lambda: defaultdict(list))
        for film in (film for film in films if film.year):
            for name in map(Name, names_of(film.title)):
                ends = {end for key in (name.loose, name.exact, *name.parts) for end in _ends(key)}
                for apart in range(-_MOST_YEARS_APART, _MOST_YEARS_APART + 1):
                    for end in ends if abs(apart) <= 1 else _ends(name.loose)[:1]:
                        self._by_end[(film.year or 0) + apart][end].append((film, name))

    def offer(self, listed: Listed, alias: str | None = None) -> bool:
        """Whether the title, under its own name or under `alias`, could be one of the films."""
        index = self._by_end.get(listed.year)
        if not index:
            return False
        theirs, is_wanted = Name(alias or listed.name), False
        for end in _ends(theirs.loose):
            for film, ours in index.get(end, ()):
                candidate = _compare(ours, theirs, abs(listed.year - (film.year or 0)), listed, bool(alias))
                if candidate:
                    found = self._candidates[film]
                    found[listed.text] = min(candidate, found.get(listed.text, candidate))
                    is_wanted = True
        return is_wanted

    def decide(self) -> dict[Film, list[str]]:
        """For each film, one title if it is sure, several if it could be any of them, and otherwise none."""
        ranked = {film: sorted(self._candidates[film].values()) for film in self._films}
        contenders = {film: [c for c in found if _competes(found[0], c)] for film, found in ranked.items()}
        # A title that fits one film well is not also a poor match's.
        best: dict[str, Candidate] = {}
        for (winner,) in (found for found in contenders.values() if len(found) == 1):
            best[winner.text] = min(winner, best.get(winner.text, winner))
        return {
            film: [c.text for c in found if len(found) > 1 or not _outranks(best[c.text], c)]
            for film, found in contenders.items()
        }


def _ends(key: str) -> tuple[str, str]:
    return f"<{key[:_END_LETTERS]}", key[-_END_LETTERS:]


def _compare(ours: Name, theirs: Name, years_apart: int, listed: Listed, is_alias: bool) -> Candidate | None:
    if ours.loose == theirs.loose or ours.exact == theirs.exact:
        closeness = Closeness.ALIAS if is_alias else Closeness(ours.exact != theirs.exact)
        if years_apart > 1 and (len(ours.loose) < _DISTINCTIVE_LETTERS or is_alias or not listed.is_cinema):
            return None
        is_inexact = ours.exact != theirs.exact or (years_apart and not listed.is_cinema)
        if is_inexact and len(ours.loose) <= _COMMON_WORD_LETTERS and not ours.numbers:
            return None
        return Candidate(years_apart > 1, years_apart, not listed.is_cinema, closeness, listed.text)
    # Documentaries about a film borrow its title, and are seldom made for the cinema.
    if years_apart <= 1 and listed.is_cinema and not is_alias and _is_similar(ours, theirs, years_apart):
        return Candidate(True, years_apart, False, Closeness.SIMILAR, listed.text)
    return None


def _is_similar(ours: Name, theirs: Name, years_apart: int) -> bool:
    is_distinctive = min(len(ours.loose), len(theirs.loose)) >= _DISTINCTIVE_LETTERS
    if theirs.loose in ours.parts or (ours.loose in theirs.loose and ours.loose in theirs.parts):
        return is_distinctive or not years_apart
    if not Indel.normalized_similarity(ours.loose, theirs.loose, score_cutoff=_SPELLING_SIMILARITY):
        return False
    if ours.numbers == theirs.numbers:
        return is_distinctive or not years_apart
    # A sequel's number may be left out where a subtitle of its own tells it from the other parts.
    has_subtitles = ": " in ours.text and ": " in theirs.text
    return has_subtitles and not years_apart and set(theirs.numbers) < set(ours.numbers)


def _competes(best: Candidate, other: Candidate) -> bool:
    if best.is_weak or best.years_apart:
        return other.is_weak == best.is_weak and (best.is_video or not other.is_video)
    if best.is_video:  # MovieLens's years are often one out, and most of its films were shown in cinemas
        return not other.is_weak and (not other.years_apart or not other.is_video)
    return other[:4] == best[:4]


def _outranks(better: Candidate, worse: Candidate) -> bool:
    return better[:2] < worse[:2]
