"""Cuts a plot into clauses that can be read by themselves."""

import re

_ABBREVIATIONS = "Mr Mrs Ms Dr St Jr Sr Lt Sgt Capt Col Gen Prof Rev Det Mt vs etc No Inc Co".split()
_FULL_STOP = "".join(rf"(?<!\b{short})" for short in [*_ABBREVIATIONS, "[A-Z]"]) + r"\.+"
# A stop or a comma inside a figure, such as $40,000, has no space after it.
_BREAK = re.compile(rf"""(?:{_FULL_STOP}|[,;:!?]+)["')]*(?:\s+|$|(?=[A-Z][a-z]))|\s[-–]+\s|--|[—()，。；！？]""")  # noqa: RUF001
_LINK = re.compile(r" (?=(?:and|but|when|while|who|which|where|because|until|after|before|so that|only to) )")
_MOST_WORDS, _FEWEST_WORDS = 14, 4


def clauses(plot: str) -> list[str]:
    """Each stands in the plot just as it is given here."""
    return [clause for part in _BREAK.split(plot) if re.search(r"\w", part) for clause in _halved(part.strip(' "'))]


def _halved(clause: str) -> list[str]:
    """A long clause is cut before the linking word that is nearest its middle, if it has one."""
    cuts = [link.start() for link in _LINK.finditer(clause)] if clause.count(" ") >= _MOST_WORDS else []
    cuts = [cut for cut in cuts if min(clause[:cut].count(" ") + 1, clause[cut:].count(" ")) >= _FEWEST_WORDS]
    if not cuts:
        return [clause]
    middle = min(cuts, key=lambda cut: abs(2 * cut - len(clause)))
    return _halved(clause[:middle]) + _halved(clause[middle + 1 :])
