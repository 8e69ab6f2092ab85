"""Finds items by the titles that people type, and tells which titles are of one series."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz, process

from corpora.cleaning import clean_text
from corpora.errors import InputError, UnknownId
from corpora.ids import ABSENT, Ids, as_id
from corpora.titles import Name, essentials, names_of, words_of

MAX_QUERY_CHARACTERS = 500
_CANDIDATES_SHOWN = 8
_TYPO_SCORE = 75
_TRAILING_YEAR = re.compile(r"(.+?)[\s,]+\(?((?:18|19|20)\d\d)\)?")
_SUBTITLE = re.compile(r": | - |/|!+ ")
_INSTALMENT = re.compile(r"\d+|season|movie|film|ova|ona|specials?|recap|tv|st|nd|rd|th|second|third|final|animation")
_INITIALS = re.compile(r"\b(?:[^\W\d_][.*]){2,}(?:[^\W\d_]\b)?")
_INITIALS_WITH_EPITHET = re.compile(rf"({_INITIALS.pattern}):? [Tt]he ")  # E.T. the Extra-Terrestrial goes by E.T.
_FOUNDER_LETTERS = 6


class TitleIndex:
    def __init__(self, ids: Ids, titles: list[str], years: NDArray[np.floating], counts: NDArray[np.integer]) -> None:
        self._ids, self._titles, self._years, self._counts = ids, titles, years, counts

    @cached_property
    def _tables(self) -> tuple[dict[str, set[int]], ...]:
        """Items by exact name, by loose name, and by word."""
        exact, loose, by_word = (defaultdict[str, set[int]](set) for _ in range(3))
        for item, title in enumerate(self._titles):
            for name in map(Name, names_of(title)):
                exact[name.exact].add(item)
                loose[name.loose].add(item)
                if initials := _INITIALS_WITH_EPITHET.match(name.text):
                    loose[Name(initials[1]).exact].add(item)
                joined = (Name(letters).exact for letters in _INITIALS.findall(name.text))
                for word in (*words_of(name.text), *name.words, *joined):
                    by_word[word].add(item)
        return dict(exact), dict(loose), dict(by_word)

    @cached_property
    def _by_title(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for item, title in enumerate(self._titles):
            found[title.casefold()].append(item)
        return dict(found)

    def find(self, wanted: object, partly: bool = True) -> int:
        """The one item that an id or a title means. Any doubt is an error that lists the candidates.

        With `partly`, some of a title's words will do.
        """
        text = as_id(wanted)
        if (by_id := self._ids.find([text])[0]) != ABSENT:
            return int(by_id)
        found = self.titled(text)
        # A bare number that is no id is a mistake, not a search for titles that hold it.
        if not found and partly and not text.isdigit():
            found = self._with_words(text)
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{text!r} could be {len(found)} items. Give one's id, or its title and year:{self.listing(found)}"
            )
        close = [] if text.isdigit() else self._with_words(text) or self._misspelt(text)
        raise UnknownId(
            f"The model has no item {text[:80]!r}." + (f" Did you mean:{self.listing(close)}" if close else "")
        )

    def titled(self, text: str, years: Collection[float] = ()) -> list[int]:
        """The items that have this whole title, and are of one of `years` or of the year that the title ends in.

        An item whose year is not known may be of any.
        """
        if len(text) > MAX_QUERY_CHARACTERS:
            raise InputError(f"A title may have at most {MAX_QUERY_CHARACTERS} characters.")
        if text and not years and len(same := self._by_title.get(clean_text(text).casefold(), ())) == 1:
            return list(same)
        exact, loose, _ = self._tables
        for title, of_years in self._readings(text, years):
            # Brackets hold another name of the film, or a book's series, and may be left out on either side.
            names = names_of(title)
            for name in map(Name, names[-1:] + names[:1]):
                # Without a year to tell them apart, The Batman is not Batman. But salt road is The Salt Road.
                may_be_loose = of_years or words_of(name.text)[:1] == name.words[:1] or name.numbers
                for found in (exact.get(name.exact, set()), loose.get(name.loose, set()) if may_be_loose else set()):
                    if matches := self._of_years(found, of_years):
                        return matches
        return []

    def _readings(self, text: str, years: Collection[float]) -> list[tuple[str, Collection[float]]]:
        """`Blade Runner 2049` may be a whole title, or a title and its year."""
        text = clean_text(text)
        dated = _TRAILING_YEAR.fullmatch(text)
        if dated and text.endswith(")"):
            return [(dated[1], {*years, int(dated[2])})]
        return [(text, years), *([(dated[1], {int(dated[2])})] if dated and not years else [])]

    def _of_years(self, items: set[int], years: Collection[float]) -> list[int]:
        dated = {item for item in items if not years or self._years[item] in years}
        return self._most_rated_first(dated or {item for item in items if np.isnan(self._years[item])})

    def _with_words(self, text: str) -> list[int]:
        by_word = self._tables[2]
        for title, years in self._readings(text, ()):
            for name in map(Name, names_of(title)[:1]):
                if found := self._of_years(set.intersection(*(by_word.get(word, set()) for word in name.words)), years):
                    return found
        return []

    def has_title(self, items: NDArray[np.integer]) -> NDArray[np.bool_]:
        return np.array([bool(self._titles[item]) for item in items], bool)

    def search(self, text: str, n: int) -> list[int]:
        """Whole matches, titles with words that start as those typed, and then ids. Failing those, near misses."""
        by_word, words, typing = self._tables[2], words_of(text), set[int]()
        if words:
            typing = typing.union(*(items for word, items in by_word.items() if word.startswith(words[-1])))
            typing = typing.intersection(*(by_word.get(word, ()) for word in words[:-1]))
        start, whole = text.strip().casefold(), self.titled(text) or self._with_words(text)
        by_id = [int(item) for item in self._ids.find([text.strip()]) if item != ABSENT]
        untitled = {item for item, name in self._untitled.items() if start and name.startswith(start)}
        found = whole + self._most_rated_first(typing) + by_id + self._most_rated_first(untitled)
        return (list(dict.fromkeys(found)) or self._misspelt(text))[:n]

    @cached_property
    def _untitled(self) -> dict[int, str]:
        """The ids of the used items that have no other name."""
        return {n: name.casefold() for n, name in enumerate(self._ids.names) if self._counts[n] and not self._titles[n]}

    def _misspelt(self, text: str) -> list[int]:
        loose = self._tables[1]
        near = process.extract(Name(text).loose, loose.keys(), scorer=fuzz.ratio, score_cutoff=_TYPO_SCORE)
        return list(dict.fromkeys(item for key, _, _ in near for item in self._most_rated_first(loose[key])))

    def _most_rated_first(self, items: set[int]) -> list[int]:
        return sorted(items, key=lambda item: (-self._counts[item], item))

    def listing(self, items: list[int]) -> str:
        return "".join(f"\n  {self._ids.names[item]}: {self._titles[item]}" for item in items[:_CANDIDATES_SHOWN])


def series_codes(titles: Sequence[str], series: Sequence[str]) -> NDArray[np.intp]:
    """A number that the items of one series share: by the `series` column if it is used, else by their titles.

    `Alien 3`, `Naruto: Shippuuden` and `Batman Returns` join the title that they start with.
    """
    if any(series):
        keys = [name.casefold() for name in series]
    else:
        roots = [_root(title) for title in titles]
        founders = {root for root in roots if len("".join(root)) >= _FOUNDER_LETTERS}
        keys = [" ".join(next((r[:n] for n in range(1, len(r)) if r[:n] in founders), r)) for r in roots]
    codes: dict[str | int, int] = {}
    return np.array([codes.setdefault(key or item, len(codes)) for item, key in enumerate(keys)])


def _root(title: str) -> tuple[str, ...]:
    """The words before any subtitle or instalment number."""
    name = next(iter(names_of(title)), "")
    words = essentials(words_of(_SUBTITLE.split(name)[0]))
    return tuple(words[: next((n for n, word in enumerate(words) if n and _INSTALMENT.fullmatch(word)), None)])
