"""`fetch-plots`, against stand-ins on loopback."""

import csv
import gzip
import logging
import os
import shlex
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import plotrec
from corpora.home import home
from scrapers import http
from tests.servers import Reply, checksums, plot_list, sparql_engine, zipped
from tests.support import write

KEY = "s3cr3tk3y"
ITEMS = "item,title,year,imdbId\n1,Lantern,1990,101\n2,Kettle,1991,tt0000102\n3,Gargoyle,1992,0000103\n"
OWN = (
    "fetch-plots",
    "--items",
    "items.csv",
    "--links",
    "items.csv",
    "--out",
    "plots.csv",
    "--contact",
    "me@example.org",
)


def plots(path="plots.csv"):
    with Path(path).open(encoding="utf-8") as file:
        return {row["item"]: (row["source"], row["plot"]) for row in csv.DictReader(file)}


def page(title, text):
    return {"title": title, "revisions": [{"revid": 7, "slots": {"main": {"content": f"==Plot==\n{text}"}}}]}


def wiki(fields):
    return Reply({"query": {"pages": [page(title, f"Of {title}.") for title in fields["titles"].split("|")]}})


def omdb(fields):
    return Reply(
        {"Response": "True", "Title": "T", "Plot": "N/A" if fields["i"].endswith("3") else f"=Of {fields['i']}."}
    )


@pytest.fixture
def world(services, monkeypatch, data):
    ratings = data.to_frame().astype({"rating": int, "timestamp": int}).astype(str)
    titles = {item: f"Film Number {item} (1990)" for item in data.items.index}
    files = {
        "ml-1m.zip": zipped(
            "ml-1m",
            {
                "ratings.dat": "\n".join(map("::".join, ratings.to_numpy())),
                "movies.dat": "\n".join(f"{item}::{title}::Drama" for item, title in titles.items()),
            },
        ),
        "plot.list.gz": plot_list(
            {title: data.items["plot"][item] for item, title in titles.items() if item != "5"}
            | {"Lantern (1990)": "A lamp.", "Kettle (1991/I)": "Tea.", "Kettle (1991/II)": "Steam."}
        ),
    }
    monkeypatch.setenv("PLOTREC_CHECKSUMS", checksums(files))
    monkeypatch.setenv("OMDB_API_KEY", KEY)
    services.routes = {
        "/movielens/ml-1m.zip": files["ml-1m.zip"],
        "/imdb/plot.list.gz": files["plot.list.gz"],
        "/sparql": sparql_engine(
            [("tt0000101", "en", "Lantern"), ("tt0000102", "en", "Kettle"), ("tt0000103", "de", "X")]
        ),
        "/w/api.php": wiki,
        "/omdb": omdb,
    }
    write("items.csv", ITEMS)
    return services


def test_the_three_bare_commands(world, cli):
    first = cli("fetch-plots")
    assert first.code == 0
    assert "Harper and Konstan" in first.err
    assert "Film Number 5 (1990)" in first.out
    assert "99.2%" in first.out
    assert "example.org" not in (home() / "plots/ml-1m.csv").read_text()
    world.requests.clear()
    again = cli("fetch-plots")
    assert (again.out, again.err, world.requests) == (first.out, "", [])
    trained = cli("train")
    assert "Trained mkcnn-nmf on ml-1m" in trained.out
    assert "Plots cover 99.2%" in trained.err
    assert "ml-1m, random split, 5 folds" in cli("eval", "--folds", 5).out


def test_sources_fill_in_order_and_a_later_run_loses_nothing(world, cli):
    assert cli(*OWN, "--source", "imdb,wikipedia,omdb").code == 0
    expected = {"1": ("imdb", "A lamp."), "2": ("wikipedia", "Of Kettle.")}
    assert plots() == expected
    assert [fields["i"] for path, fields, _ in world.requests if path == "/omdb"] == ["tt0000103"]
    assert all("(me@example.org)" in sent["User-Agent"] for path, _, sent in world.requests if path == "/sparql")
    world.requests.clear()
    for source in ("imdb,wikipedia,omdb", "imdb", "omdb"):
        assert (cli(*OWN, "--source", source).code, plots(), world.requests) == (0, expected, [])


def test_an_items_file_may_be_given_as_the_data(world, cli):
    assert cli("fetch-plots", "--data", "items.csv", "--out", "plots.csv").code == 0
    assert plots() == {"1": ("imdb", "A lamp.")}


def test_corrections_typed_into_the_list_of_misses(world, cli):
    assert "could be Kettle (1991/I) or Kettle (1991/II)" in cli(*OWN).out
    misses = Path("plots-misses.csv")
    misses.write_text(misses.read_text().replace("(1991/II),", "(1991/II),Kettle (1991/II)") + "1,,,,none\n")
    for _ in range(2):
        assert cli(*OWN, "--corrections", misses).code == 0
        assert plots() == {"2": ("imdb", "Steam.")}
    assert "cannot read 'Kettle'" in cli(*OWN, "--corrections", write("c.csv", "item,imdb\n2,Kettle\n")).err


def test_a_file_of_the_users_own_is_not_overwritten(world, cli):
    mine = write("plots.csv", "item,plot\n3,Mine.\n")
    assert (cli(*OWN).code, mine.read_text()) == (2, "item,plot\n3,Mine.\n")
    assert cli(*OWN, "--plots", mine, "--out", "all.csv").code == 0
    assert plots("all.csv") == {"1": ("imdb", "A lamp."), "3": ("given", "Mine.")}


def test_a_wrong_checksum_moves_on_to_the_mirror(world, cli, monkeypatch):
    world.routes["/bad/ml-1m.zip"] = b"tampered"
    monkeypatch.setenv("PLOTREC_MOVIELENS_URLS", f"{world.url}/bad")
    ran = cli("fetch-plots")
    assert (ran.code, list(home().glob("ml-1m*"))) == (1, [])
    assert "wrong checksum" in ran.err
    monkeypatch.setenv("PLOTREC_MOVIELENS_URLS", f"{world.url}/bad {world.url}/movielens")
    assert cli("fetch-plots").code == 0


def test_a_cut_download_goes_on_from_where_it_stopped(world, cli):
    whole = world.routes["/movielens/ml-1m.zip"]
    world.faults["/movielens/ml-1m.zip"] = [Reply(whole, cut_at=70_000), *[Reply(status=503)] * 3]
    assert cli("fetch-plots").code == 1
    assert cli("fetch-plots").code == 0
    assert (home() / "ml-1m.zip").read_bytes() == whole
    assert int(world.requests[4][2]["Range"][6:-1]) > 60_000


def test_offline_names_the_address_and_a_zip_by_hand_is_accepted(world, cli, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("PLOTREC_MOVIELENS_URLS", address)
        ran = cli("fetch-plots")
    assert ran.code == 1
    assert f"{address}/ml-1m.zip failed: it cannot be reached" in ran.err
    assert f"by hand, and save it as {home() / 'ml-1m.zip'}" in ran.err
    assert cli("fetch-plots", "--data", write("down/ml-1m.zip", world.routes["/movielens/ml-1m.zip"])).code == 0
    assert "Plots cover 99.2%" in cli("train", "--model", "bias").err


@pytest.mark.parametrize(
    ("path", "fault", "pause"),
    [
        ("/w/api.php", Reply(b"<html>", 429, {"Retry-After": "7"}), 7),
        ("/w/api.php", Reply(b"<html>", 503), 0.001),
        ("/w/api.php", Reply({"error": {"code": "maxlag"}}, headers={"Retry-After": "5"}), 5),
        ("/w/api.php", Reply({"query": {"pages": []}}, cut_at=5), 0.001),
        ("/sparql", Reply(b'{"results": {"bindings": [java.util.TimeoutException'), 0.001),
    ],
)
def test_passing_faults_are_waited_out(world, cli, monkeypatch, path, fault, pause):
    pauses = []
    monkeypatch.setattr(http.time, "sleep", pauses.append)
    world.faults[path] = [fault]
    assert cli(*OWN, "--source", "wikipedia").code == 0
    assert len(plots()) == 2
    assert max(pauses) == pause


def test_a_failed_request_is_not_a_missing_plot(world, cli):
    world.faults["/w/api.php"] = [Reply({"error": {"code": "badvalue"}})]
    ran = cli(*OWN, "--source", "imdb,wikipedia")
    assert ran.code == 1
    assert "request failed" in ran.out
    assert "no plot" in ran.out
    assert cli(*OWN, "--source", "imdb,wikipedia").code == 0
    assert set(plots()) == {"1", "2"}


def test_a_continued_reply_and_a_retired_endpoint(world, cli, monkeypatch):
    monkeypatch.setenv("PLOTREC_SPARQL_URLS", f"{world.url}/retired,{world.url}/sparql")
    first = {"continue": {"rvcontinue": "9"}, "query": {"pages": [{"title": "Kettle"}, page("Lantern", "One.")]}}
    second = {"query": {"pages": [{"title": "Lantern", "revisions": []}, page("Kettle", "Two.")]}}
    world.faults["/w/api.php"] = [Reply(first), Reply(second)]
    assert cli(*OWN, "--source", "wikipedia").code == 0
    assert plots() == {"1": ("wikipedia", "One."), "2": ("wikipedia", "Two.")}
    assert world.requests[-1][1]["rvcontinue"] == "9"


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [
        (Reply({"Response": "False", "Error": "Request limit reached!"}, 401), 1, "quota is spent"),
        (Reply({"Response": "False", "Error": f"Invalid API key {KEY}!"}, 401), 2, "refused the key"),
        (Reply(status=403), 1, "HTTP 403"),
        (Reply(status=429, headers={"Retry-After": "3600"}), 1, "a wait of 3600 s"),
    ],
)
def test_omdb_goes_on_after_a_refusal_and_never_shows_the_key(world, cli, caplog, fault, code, message):
    caplog.set_level(logging.DEBUG)
    world.faults["/omdb"] = [omdb({"i": "tt0000101"}), fault]
    ran = cli(*OWN, "--source", "omdb")
    assert (ran.code, plots()) == (code, {"1": ("omdb", "'=Of tt0000101.")})
    assert message in ran.err
    assert cli(*OWN, "--source", "omdb").code == 0
    assert [fields["i"][-1] for _, fields, _ in world.requests] == ["1", "2", "2", "3"]
    assert "/omdb?" in caplog.text
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert KEY not in ran.out + ran.err + caplog.text + written.decode("latin-1")


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("signal", [2, 9], ids=["ctrl-c", "kill"])
def test_a_stopped_run_loses_nothing(world, cli, signal):
    def stop_at_the_second(fields):
        if len(world.requests) == 2:
            process.send_signal(signal)
            process.wait()
        return omdb(fields)

    world.routes["/omdb"] = stop_at_the_second
    process = subprocess.Popen([sys.executable, "-m", "plotrec", *OWN, "--source", "omdb"], stderr=subprocess.PIPE)
    assert b"Traceback" not in process.communicate()[1]
    assert cli(*OWN, "--source", "omdb").code == 0
    assert [fields["i"][-1] for _, fields, _ in world.requests] == ["1", "2", "2", "3"]


def test_a_full_disk_keeps_what_was_stored(world, cli, monkeypatch):
    assert cli(*OWN).code == 0
    world.routes["/w/api.php"] = lambda _: Reply({"query": {"pages": [page("Kettle", "word " * 9000)]}})
    connect = sqlite3.connect

    def cramped(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 1")
        return database

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", cramped)
        ran = cli(*OWN, "--source", "imdb,wikipedia")
    assert (ran.code, set(plots())) == (1, {"1"})
    assert "disk is full" in ran.err
    assert cli(*OWN, "--source", "imdb,wikipedia").code == 0
    assert set(plots()) == {"1", "2"}


def test_ids_from_a_release_are_joined_by_title_when_the_ids_are_the_users_own(world, cli, monkeypatch):
    files = {
        "movies.csv": "movieId,title\n1,Kettle (1991)\n2,Lantern (1990)\n",
        "links.csv": "movieId,imdbId\n1,102\n2,101\n",
    }
    world.routes["/movielens/ml-32m.zip"] = release = zipped("ml-32m", files)
    monkeypatch.setenv("PLOTREC_CHECKSUMS", checksums({"ml-32m.zip": release}))
    ran = cli(
        "fetch-plots", "--items", "items.csv", "--out", "plots.csv", "--source", "wikipedia", "--contact", "a@b.c"
    )
    assert ran.err.index("240 MB") < ran.err.index("Downloading")
    assert plots() == {"1": ("wikipedia", "Of Lantern."), "2": ("wikipedia", "Of Kettle.")}


@pytest.mark.parametrize(
    "arguments",
    [
        ["--source", "tmdb"],
        ["--source", "wikipedia"],
        ["--source", "wikipedia", "--contact", "a@b\r\nX: y"],
        ["--imdb-lists", "no"],
    ],
)
def test_bad_options_are_refused_before_any_request(world, cli, arguments):
    assert (cli("fetch-plots", *arguments).code, world.requests) == (2, [])


ALIASES = gzip.compress(b"\n\nLantern (1990)\n   (aka Gargoyle Light (1990))\t(USA)\n\n")
ALIASED = "item,title,year,imdbId\n1,Gargoyle Light,1990,101\n2,Film Number 7,1990,102\n"


def test_omdbs_broken_reply_fails_one_film_and_its_vague_error_is_a_miss(world, cli):
    world.faults["/omdb"] = [Reply(b'{"Title": "A "B""}'), Reply({"Response": "False", "Error": "Error getting data."})]
    cli(*OWN, "--source", "omdb")
    assert cli(*OWN, "--source", "omdb").code == 0
    assert [fields["i"][-1] for _, fields, _ in world.requests] == ["1", "2", "3", "1"]


@pytest.mark.parametrize("fault", [[Reply(b"<html>Log in</html>")], [Reply(status=503)] * 4], ids=["page", "outage"])
def test_an_aka_list_that_fails_once_is_used_on_the_next_run(world, cli, fault):
    write("items.csv", ALIASED)
    world.routes["/imdb/aka-titles.list.gz"], world.faults["/imdb/aka-titles.list.gz"] = ALIASES, list(fault)
    first = cli(*OWN)
    assert (first.code, set(plots()), "aka" in first.err) == (0, {"2"}, True)
    assert (cli(*OWN).code, set(plots())) == (0, {"1", "2"})


def test_an_aka_list_added_by_hand_is_used(world, cli):
    write("items.csv", ALIASED)
    assert (cli(*OWN).code, set(plots())) == (0, {"2"})
    write(home() / "imdb/aka-titles.list.gz", ALIASES)
    assert (cli(*OWN).code, set(plots())) == (0, {"1", "2"})


def test_a_whole_plot_list_of_another_checksum_is_kept_and_the_message_says_how_to_use_it(world, cli, monkeypatch):
    monkeypatch.delenv("PLOTREC_CHECKSUMS")
    monkeypatch.setenv("PLOTREC_IMDB_URLS", f"{world.url}/imdb {world.url}/imdb")
    for _ in range(2):
        ran = cli(*OWN)
        assert (ran.code, len(world.requests)) == (1, 1)
    (command,) = (line for line in ran.err.splitlines() if line.startswith("plotrec "))
    assert (cli(*shlex.split(command)[1:]).code, set(plots())) == (0, {"1"})


def test_without_grouplens_the_message_says_where_else_ids_come_from(world, cli):
    ran = cli("fetch-plots", "--items", "items.csv", "--source", "omdb")
    assert (ran.code, "--links FILE" in ran.err, "links.csv in any copy" in ran.err) == (1, True, True)


def test_credits_from_omdb_and_wikidata_are_kept_and_trained_on(world, cli):
    sent = {"Director": "Al Bo", "Writer": "Cy Do (story), Cy Do (screenplay), Al Bo", "Actors": "N/A", "Rated": "PG"}
    world.routes["/omdb"] = lambda fields: Reply(omdb(fields).body | sent)
    role, label = "<http://www.wikidata.org/prop/direct/P", "<http://www.w3.org/2000/01/rdf-schema#label>"
    people = "".join(f"<urn:film:{n}> {role}57> <urn:ed> ; {role}161> <urn:ed>, <urn:flo> . " for n in (0, 1))
    people += f'<urn:ed> {label} "Ed"@en, "Ed"@mul, "Edouard"@fr . <urn:flo> {label} "Flo"@mul .'
    world.routes["/sparql"] = sparql_engine([("tt0000101", "en", "A"), ("tt0000102", "en", "B")], people)

    def credits():
        return pd.read_csv("plots.csv", index_col="item", keep_default_na=False).loc[1, "directors":].tolist()

    assert cli(*OWN, "--source", "omdb").code == 0
    assert credits() == ["Al Bo", "Cy Do|Al Bo", "", "PG"]
    for more in (["--credits"], ["--credits"], []):
        assert cli(*OWN, "--source", "omdb", *more).code == 0
        assert credits() == ["Al Bo", "Cy Do|Al Bo", "Ed|Flo", "PG"]
    assert [path for path, *_ in world.requests].count("/sparql") == 1
    data = plotrec.Dataset(pd.DataFrame({"user": [1, 1, 2], "item": [1, 2, 3]}), plots="plots.csv")
    assert "column/cast" in plotrec.train(data, "nmf").kernel_weights
