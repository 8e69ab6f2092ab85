"""IMDb's lists, titles and wikitext. All titles and stories here are invented."""

import contextlib
import gzip
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpora.cleaning import year_in_title
from corpora.progress import silent
from corpora.titles import names_of
from plotrec import InputError
from scrapers import imdb_lists
from scrapers.catalogue import imdb_id
from scrapers.films import Film
from scrapers.imdb import Imdb
from scrapers.imdb_titles import Listed, parse_listed
from scrapers.matching import Matcher
from scrapers.wikitext import plot_section
from tests.servers import plot_list
from tests.support import write


def film(title):
    return Film(title, title, int(year_in_title(title)))


def match(titles, listed):
    matcher = Matcher([film(title) for title in titles])
    for parsed in filter(None, map(parse_listed, listed)):
        matcher.offer(parsed)
    return list(matcher.decide().values())


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("Lantern, The (1990)", "The Lantern (1990/II)"),
        ("Baker, The (Fornaio, Il) (1990)", "Il fornaio (1991)"),
        ("Ete de Therese, L' (1990)", "L'été de Thérèse (1990)"),
        ("Kettle (a.k.a. Boiling Over) (1990)", "Boiling Over (1990) (TV)"),
        ("Salt & Pepper Part II (1990)", "Salt and Pepper 2 (1990)"),
        ("Moon Race: Episode I - The Launch (1990)", "Moon Race (1990)"),
        ("Ann Author's Gargoyle (1990)", "Gargoyle (1990)"),
        ("Marmalade Juction (1990)", "Marmalade Junction (1990)"),
        ("Attack of the Teapots (1990)", "Attack of the Teapots (1987)"),
    ],
)
def test_titles_that_match(ours, theirs):
    assert match([ours], [theirs, "Something Else (1990)"]) == [[theirs]]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("Lantern (1990)", "Lantern (1990) (VG)"),
        ("Lantern (1990)", '"Lantern" (1990)'),
        ("Lantern (1990)", '"Lantern" (1990) {Pilot (#1.1)}'),
        ("Lantern (1990)", "Lantern (1990) {{SUSPENDED}}"),
        ("Lantern (1990)", "Lantern (????)"),
        ("Lantern (1990)", "Lantern (1993)"),
        ("Lantern (1990)", "Lantern: Behind the Scenes (1990) (V)"),
        ("Marmalade Junction 2 (1990)", "Marmalade Junction 3 (1990)"),
        ("Marmalade Junction 2 (1990)", "Marmalade Junction (1990)"),
        ("Four Seasons: Winter (1990)", "Winter (1990)"),
        ("Baker, The (1990)", "Baker! (1990)"),
    ],
)
def test_titles_that_do_not(ours, theirs):
    assert match([ours], [theirs]) == [[]]


def test_namesakes_are_left_in_doubt_and_a_better_claim_wins():
    namesakes = ["Lantern (1990/I)", "Lantern (1990/II)"]
    assert match(["Lantern (1990)"], namesakes) == [namesakes]
    assert match(["Lantern (1990)"], ["Lantern (1990) (TV)", "Lantern (1990)", "Lantern (1991)"]) == [
        ["Lantern (1990)"]
    ]
    assert match(["Moon Race (1990)", "Moon Race: The Return (1990)"], ["Moon Race (1990)"]) == [
        ["Moon Race (1990)"],
        [],
    ]


def test_a_record_loses_its_markup_and_its_author():
    record = (
        "\n\nPL: As in _The Other (1999/I)_ (qv), it's\nPL: 'Pat O'Hara (II)' (qv) as #The Caf\xe9\nPL: Cat# (qv).\n"
        "\nBY: A. <a@example.org>\n\nPL: Second summary.\n"
    )
    assert (
        imdb_lists.plot_of(record.encode("latin-1"))
        == "As in The Other, it's Pat O'Hara as The Café Cat. Second summary."
    )


@given(st.integers(1, 300))
def test_records_survive_any_block_boundary(block):
    plots = {f"Film {n} (1990)": f"Story {n}." for n in range(9)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(imdb_lists, "_BLOCK", block)
        records = imdb_lists.read_plots(write("plot.list.gz", plot_list(plots)), lambda _: True, silent)
    assert {title: imdb_lists.plot_of(record) for title, record in records.items()} == plots


def test_the_aka_list_finds_a_foreign_title():
    write("lists/plot.list.gz", plot_list({"Der Leuchtturm (1990)": "A keeper."}))
    write("lists/aka-titles.list", "AKA\n===\n\nDer Leuchtturm (1990)\n   (aka Lighthouse, The (1990))\t(USA)\n\n")
    ((_, answer),) = next(Imdb("lists", silent).fetch([film("Lighthouse, The (1990)")]))
    assert answer.plot == "A keeper."


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(plot_list({"A (1990)": "x"})[:-9], "Cannot read", id="cut"),
        pytest.param(gzip.compress(b"<html>"), "not IMDb's plot list", id="other"),
        pytest.param(gzip.compress(b"x" * 2**23), "past the limits", id="endless"),
    ],
)
def test_a_broken_list_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        imdb_lists.read_plots(write("plot.list.gz", content), lambda _: True, silent)


def test_wikitext_becomes_prose():
    article = """{{Infobox film|name=''Open}}
== Premise ==
Too short.
== Plot == <!-- Keep it brief -->
[[File:Still.jpg|thumb|A [[caption]]]]{{Long plot}}
Dr.{{nbsp}}Vane{{mdash}}a ''[[Ship's doctor|surgeon]]''<ref name=a>{{cite web|title=No}}</ref> on ''Gull''{{'}}s
crew&nbsp;&ndash; sails {{convert|3|km}} to {{lang|fr|Le Roc}}.<ref name=a/>
=== Ending ===
He stays.<br>Alone.
== Cast ==
Nobody."""
    assert plot_section(article) == "Dr. Vane—a surgeon on Gull's crew – sails 3 km to Le Roc. He stays. Alone."
    assert plot_section("== Cast ==\nNobody.") == ""


MARKUP = [*"[]{}<>|='\n:&;#()_, /", "==Plot==\n", "ref", "File:", "lang", "(qv)", "(1990)", "The", "é", "PL: ", "MV: "]
junk = st.lists(st.sampled_from(MARKUP), max_size=60).map("".join)


@given(junk)
def test_no_parser_crashes_or_keeps_a_line_break(text):
    assert "\n" not in plot_section(f"==Plot==\n{text}") + imdb_lists.plot_of(f"PL: {text}".encode("latin-1"))
    assert re.fullmatch(r"(tt\d+)?", imdb_id(text))
    with contextlib.suppress(InputError):
        imdb_lists.read_plots(write("plot.list", text), lambda title: bool(parse_listed(title)), silent)
    matcher = Matcher([Film("1", text, 1990)])
    assert all(matcher.offer(Listed("x", name, 1990, True)) for name in names_of(text))
