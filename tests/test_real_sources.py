"""The scrapers on real lists, real articles and a real MediaWiki."""

import csv
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from corpora.progress import silent
from scrapers.catalogue import read_films
from scrapers.films import Film
from scrapers.imdb import Imdb
from scrapers.wikipedia import Wikipedia
from scrapers.wikitext import plot_section
from tests.servers import sparql_engine
from tests.support import free_port, wait_for_port, write

MEDIAWIKI = Path(os.environ.get("MEDIAWIKI_HOME", "/usr/share/mediawiki"))


@pytest.mark.realdata
@pytest.mark.parametrize("name", ["plot.list.gz", "plot-namesakes.list.gz"])
def test_ml_1m_against_the_stand_in_lists(real, name):
    folder = real / "replies/imdb/standin"
    truth = dict(csv.reader((folder / "truth.csv").read_text(encoding="utf-8").splitlines()))
    films = read_films(real / "data/ml-1m/movies.dat", real / "data/ml-1m/ratings.dat")
    answers = next(Imdb(str(folder / name), silent).fetch(films))
    found = {film: answer for film, answer in answers if film.ratings and answer.plot}
    right = [film for film, answer in found.items() if truth.get(film.item) == answer.note]
    wrong = [film for film, answer in found.items() if truth.get(film.item, answer.note) != answer.note]
    assert len(right) / 3706 >= 0.94
    assert sum(film.ratings for film in right) / 1_000_209 >= 0.975
    assert len(wrong) / 3706 <= 0.002
    assert not [answer.note for _, answer in answers if answer.plot.startswith("MADE-UP DECOY")]


@pytest.mark.realdata
def test_real_articles_give_clean_plots(real):
    plots = {path.stem: plot_section(path.read_text(encoding="utf-8")) for path in real.glob("replies/wikitext/*.wiki")}
    assert {name for name, plot in plots.items() if not plot} == {"The_Company_of_Strangers", "Final_Destination"}
    for plot in filter(None, plots.values()):
        assert len(plot) > 300
        assert not re.search(r"[\[\]{}<>|=]|''|&\w+;|thumb|http|Retrieved", plot)


@pytest.mark.system
@pytest.mark.skipif(not (MEDIAWIKI.is_dir() and shutil.which("php")), reason="needs MediaWiki and PHP")
def test_a_real_mediawiki_and_a_real_sparql_engine(services, monkeypatch, tmp_path):
    filler = "word " * 2000
    pages = {f"Film {n}": f"== Plot ==\nStory {n}. {filler}" for n in range(55)} | {
        "Café (film)": "== Synopsis ==\nCoffee.<ref>No.</ref>",
        "Old name": "#REDIRECT [[Café (film)]]",
        "Sequel": "#REDIRECT [[Film 1#Sequel]]",
        "Stub": "No sections.",
    }
    port = free_port()
    environment = os.environ | {"MW_CONFIG_FILE": str(tmp_path / "LocalSettings.php")}

    def maintain(script, *arguments):
        subprocess.run(["php", MEDIAWIKI / "maintenance" / script, *arguments], env=environment, check=True)

    maintain(
        "install.php", "--dbtype=sqlite", f"--dbpath={tmp_path}", f"--confpath={tmp_path}", "--scriptpath=",
        f"--server=http://127.0.0.1:{port}", "--pass=only-for-this-test", "Test", "Admin",
    )  # fmt: skip
    with Path("LocalSettings.php").open("a") as settings:  # the small limit forces continued replies
        settings.write("\n$wgAPIMaxResultSize = 200000; $wgPingback = false; $wgJobRunRate = 0;\n")
    maintain("importTextFiles.php", *(write(f"pages/{title}.txt", text) for title, text in pages.items()))

    titles = [f"Film {n}" for n in range(55)] + ["cafe\u0301_(film)", "Old name", "Sequel", "Stub", "Absent"]
    films = [Film(title, title, 1990, imdb_id=f"tt{n:07}") for n, title in enumerate(titles)]
    services.routes["/sparql"] = sparql_engine([(film.imdb_id, "en", film.title) for film in films])
    monkeypatch.setenv("PLOTREC_WIKIPEDIA_URL", f"http://127.0.0.1:{port}/api.php")
    with subprocess.Popen(["php", "-S", f"127.0.0.1:{port}", "-t", MEDIAWIKI], env=environment) as server:
        try:
            wait_for_port(port)
            answers = {f.title: answer for batch in Wikipedia("me@example.org").fetch(films) for f, answer in batch}
        finally:
            server.terminate()
    assert all(answers[f"Film {n}"].plot.startswith(f"Story {n}. word") for n in range(55))
    assert [answers[title].plot for title in titles[55:57]] == ["Coffee."] * 2
    assert [answers[title].status for title in titles[57:]] == ["none"] * 3
