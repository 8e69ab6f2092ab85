"""Titles as IMDb's lists write them."""

import re
from typing import NamedTuple

from imdb.utils import normalizeTitle

# Cinemagoer's analyze_title loses the year of `Hamlet (1990/I)`, and is too slow for a whole list.
_LISTED = re.compile(r'(?!")(.+) \((\d{4})(?:/[IVXL]+)?\)(?: \((TV|V)\))?')


class Listed(NamedTuple):
    """A film in IMDb's notation, such as `Crash (2004/I)` or `Duel (1971) (TV)`."""

    text: str
    name: str
    year: int
    is_cinema: bool


def parse_listed(text: str) -> Listed | None:
    """None for a series, an episode, a game, a suspended title, or one of unknown year."""
    found = _LISTED.fullmatch(text)
    if not found:
        return None
    name = normalizeTitle(found[1]) if ", " in found[1] else found[1]  # older editions have `Matrix, The`
    return Listed(text, name, int(found[2]), not found[3])
