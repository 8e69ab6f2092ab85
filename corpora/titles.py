"""Reads film titles as MovieLens and IMDb write them, and reduces them to keys that can be compared."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

_YEAR = re.compile(r"\(\d{4}\)$")
_BRACKETED = re.compile(r"\(([^()]+)\)")
_AKA = re.compile(r"(?:^|, )a\.?k\.?a\.? ", re.IGNORECASE)
_SUBTITLE = re.compile(r": | - |,? or[,:]? |; | \*| \(")
_OWNER = re.compile(r"(?:[A-Z][\w.]{1,20} ){1,2}[A-Z]\w{1,20}'s (.+)")
_WORD = re.compile(r"[^\W\d_]+|\d+")
_LETTERS = str.maketrans({"ø": "o", "æ": "ae", "œ": "oe", "ð": "d", "þ": "th", "ł": "l", "\u2019": ""})
_ARTICLES = frozenset(  # of the languages that film titles most often come in
    """the a an  le la les l un  der die das den dem ein eine eines  el los las una els  il lo i gli uno  o os
    de het een  det ett  az egy  ang mga  oi ta  ha al""".split()
)
_FILLERS = {"the", "and", "part", "episode", "vol", "volume", "chapter"}
_NUMBERS = {
    word: str(step * number)
    for step, spelling in (
        (1, "i ii iii iv v vi vii viii ix x xi xii xiii"),
        (1, "one two three four five six seven eight nine ten eleven twelve thirteen"),
        (10, "ten twenty thirty forty fifty sixty seventy eighty ninety"),
    )
    for number, word in enumerate(spelling.split(), 1)
}
_FEWEST_SUBTITLE_WORDS = 3  # `Three Colours: Blue` is not `Blue`


def names_of(title: str) -> list[str]:
    """`Postman, The (Postino, Il) (1994)` goes by `The Postman` and by `Il Postino`."""
    whole = _YEAR.sub("", title.strip())
    others = [name for bracket in _BRACKETED.findall(whole) for name in _AKA.split(bracket)]
    names = (name.strip() for name in (_BRACKETED.sub("", whole), *others, whole))
    return list(dict.fromkeys(_article_first(name) for name in names if _WORD.search(name)))


def _article_first(name: str) -> str:
    head, colon, subtitle = name.partition(": ")
    return _moved(_moved(head) + colon + subtitle)


def _moved(name: str) -> str:
    rest, comma, article = name.rpartition(", ")
    if not comma or article.casefold().rstrip("'-") not in _ARTICLES:
        return name
    return article + ("" if article[-1] in "'-" else " ") + rest


def words_of(name: str) -> list[str]:
    """Without case, accents or punctuation."""
    name = name.casefold()
    if not name.isascii():
        name = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
        name = name.translate(_LETTERS)
    return _WORD.findall(name.replace("'s", "s").replace("&", " and "))


def essentials(words: list[str]) -> list[str]:
    """Without a leading article or words like "part", and with numbers as digits."""
    kept = words[1:] if len(words) > 1 and words[0] in _ARTICLES and words[0] != "i" else words
    return [_NUMBERS.get(word, word) for word in kept if word not in _FILLERS] or words


@dataclass
class Name:
    """One name of a film, at several levels of strictness."""

    text: str

    def __post_init__(self) -> None:
        words = words_of(self.text)
        self.words = essentials(words)
        self.exact, self.loose = "".join(words), "".join(self.words)

    @cached_property
    def numbers(self) -> list[str]:
        return [word for word in self.words if word.isdigit()]

    @cached_property
    def parts(self) -> set[str]:
        """The loose keys of what the film may also be called: its title without the subtitle, and the like."""
        pieces = [essentials(words_of(piece)) for piece in _SUBTITLE.split(self.text)]
        # A bare number after the colon marks a sequel, which the words before it do not name.
        parts = pieces[:1] if len(pieces) > 1 and not "".join(pieces[-1]).isdigit() else []
        parts += [piece for piece in pieces[1:] if len(piece) >= _FEWEST_SUBTITLE_WORDS]
        if owned := _OWNER.fullmatch(self.text):
            parts.append(essentials(words_of(owned[1])))
        return {"".join(part) for part in parts if part}
