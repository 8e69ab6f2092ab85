"""Cuts the plot out of a Wikipedia article, as plain text."""

import re
from typing import Any

import mwparserfromhell
from mwparserfromhell import nodes

MAX_SECTION_CHARACTERS = 60_000
_HEADINGS = ("plot", "plot summary", "plot synopsis", "synopsis", "story", "premise")  # best first
_HEADING = re.compile(r"^==([^=\n]{1,100})==[ \t]*$", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_QUOTE_MARKS = re.compile(r"'{2,}")
_NOT_PROSE = ("file:", "image:", "category:")
_DROPPED_TAGS = {"ref", "references", "gallery", "table", "timeline", "math", "imagemap", "sup"}
_DASH = "\N{EN DASH}"
_SYMBOLS = {
    "nbsp": " ", "sp": " ", "spaces": " ", "'": "'", "'s": "'s", "' \"": "'\"", "\" '": "\"'", "-\"": '"', "!": "|",
    "mdash": "\N{EM DASH}", "em dash": "\N{EM DASH}", "emdash": "\N{EM DASH}", "ndash": _DASH, "en dash": _DASH,
    "snd": f" {_DASH} ", "spnd": f" {_DASH} ", "snds": f" {_DASH} ", "spaced ndash": f" {_DASH} ",
    "spaced en dash": f" {_DASH} ", "dash": f" {_DASH} ",
}  # fmt: skip
# Templates that stand for some of their own arguments. All others are notes, boxes or citations.
_SHOWN_ARGUMENTS = {
    "nihongo": ("1",), "nowrap": ("1",), "nobr": ("1",), "ill": ("1",), "interlanguage link": ("1",), "abbr": ("1",),
    "small": ("1",), "sic": ("1",), "quote": ("1", "text"), "blockquote": ("1", "text"), "us$": ("1",),
    "lang": ("2",), "transl": ("2",), "transliteration": ("2",), "convert": ("1", "2"), "cvt": ("1", "2"),
    "uss": ("1",), "hms": ("1",), "ss": ("1",), "rms": ("1",), "ship": ("1", "2"),
}  # fmt: skip


def plot_section(article: str) -> str:
    """The plot, or "" if the article has no section for it."""
    # The section is cut first: in a whole article, one stray '' can make the parser lose a later heading.
    _, *pieces = _HEADING.split(_COMMENT.sub("", article))
    sections = {heading.strip().casefold(): text for heading, text in zip(pieces[::2], pieces[1::2], strict=True)}
    texts = (plain_text(sections[heading]) for heading in _HEADINGS if heading in sections)
    return next(filter(None, texts), "")


def plain_text(wikitext: str) -> str:
    code = mwparserfromhell.parse(wikitext[:MAX_SECTION_CHARACTERS], skip_style_tags=True)
    return " ".join(_QUOTE_MARKS.sub("", _render(code)).replace("\0", "").split())


def _render(code: Any) -> str:
    """Unlike `strip_code`, this drops references and captions, and keeps the words of templates such as {{lang}}."""
    return "".join(_render_node(node) for node in code.nodes) if code else ""


def _render_node(node: Any) -> str:
    match node:
        case nodes.Text():
            return str(node)
        case nodes.HTMLEntity():
            return str(node.normalize())
        case nodes.Wikilink() if not node.title.strip().casefold().startswith(_NOT_PROSE):
            return _render(node.text or node.title)
        case nodes.ExternalLink():
            return _render(node.title)
        case nodes.Tag() if node.tag.strip().casefold() not in _DROPPED_TAGS:
            is_block = node.self_closing or node.tag.strip().casefold() in ("blockquote", "p", "div")
            return f" {_render(node.contents)} " if is_block else _render(node.contents)
        case nodes.Template():
            name = node.name.strip().casefold()
            if name in _SYMBOLS:
                return f"\0{_SYMBOLS[name]}\0"  # fenced, so that {{'}} does not join the quote marks beside it
            return " ".join(_render(node.get(key).value) for key in _SHOWN_ARGUMENTS.get(name, ()) if node.has(key))
    return ""
