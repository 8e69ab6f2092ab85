"""The manual's examples run, and its links lead somewhere."""

import importlib
import re
import shlex
from pathlib import Path

import pytest

from plotrec.models import registry
from tests.support import write

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
EXAMPLE = re.compile(r"(?:`(\S+)`\n\n)?```(csv|console|python)\n(.*?)```", re.DOTALL)


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


@pytest.mark.parametrize("page", sorted(page for page in PAGES if EXAMPLE.search(text(page))))
def test_examples_run(page, cli):
    names = {}
    for file, language, code in EXAMPLE.findall(text(page)):
        if language == "csv":
            write(file, code)
        elif language == "python":
            exec(code, names)
        else:
            for command in re.findall(r"^\$ plotrec (.*)", code, re.MULTILINE):
                ran = cli(*shlex.split(command))
                assert ran.code == 0, f"{command}: {ran.err}"


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", text(page))]
    assert links
    assert [(page, link) for page, link in links if not (PAGES[page].parent / link).exists()] == []


def test_every_model_is_documented():
    assert [name for name in registry.names() if f"`{name}`" not in text("models.md")] == []


def test_the_architecture_page_has_every_package_and_no_other():
    listed = re.findall(r"^ *(\w+)/ ", text("architecture.md").partition("## Packages")[2], re.MULTILINE)
    found = [
        path.parent.name for top in ("corpora", "scrapers", "plotrec") for path in (ROOT / top).rglob("__init__.py")
    ]
    assert sorted([*listed, "plotrec"]) == sorted(found)


def test_the_api_reference_is_current_and_every_figure_is_there(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    blocks, (_, reference) = importlib.import_module("figures").blocks(), next(importlib.import_module("manual").api())
    assert blocks["api"].strip() == reference, "run `python benchmarks/remake.py . api`"
    assert [name for name, text in blocks.items() if not text.strip()] == []
    assert importlib.import_module("remake").BENCHMARKS


def test_no_score_stands_outside_the_marks_that_the_benchmarks_fill():
    prose = {page: re.sub(r"<!-- figures: .*?<!-- end -->", "", text(page), flags=re.DOTALL) for page in PAGES}
    assert [(page, score) for page in PAGES for score in re.findall(r"\b[01]\.\d{4}\b", prose[page])] == []
