"""Invented data in the forms that public data sets come in. Each folder of `cases` stands for a kind."""

import io
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

import plotrec

CASES = Path(__file__).parent / "cases"
TRAIN = "train --data . --model nmf --fast"


@pytest.fixture
def case(cli, tmp_path):
    """Runs commands in a copy of a case, and gives the last one's outcome."""

    def run(name, *commands):
        shutil.copytree(CASES / name, tmp_path, dirs_exist_ok=True)
        for command in commands[:-1]:
            assert (ran := cli(*shlex.split(command))).code == 0, ran.err
        return cli(*shlex.split(commands[-1]))

    return run


def listed(ran, column="item"):
    assert ran.code == 0, ran.err
    return sorted(pd.read_csv(io.StringIO(ran.out))[column])


@pytest.mark.parametrize(
    ("name", "command", "words"),
    [
        ("headerless-five-columns", "--data games.csv --model ease", ["seems to have no header"]),
        ("headerless-five-columns", "--data games2.csv --model ease", ["seems to have no header"]),
        ("items-broken-rows", "--data ratings.csv --items split-row.csv", ["line 6", "line break"]),
        ("minus-one-means-unrated", "--data rating.csv", ["line 5", "'-1'", "--unrated", "--scale"]),
        ("play-counts", "--data plays.dat --rating-column weight", ["counts", "--weight-column"]),
        ("plot-column-typo", "--data . --plot-column detail_descr", ["no column 'detail_descr'"]),
        ("tmdb-ids-collide", "--data . --items movies_metadata.csv", ["Only 1 of the 4", "different ids"]),
        ("singles", "--data typo.csv", ["line 5", "'55'", "--scale"]),
        ("singles", "--data total.csv", ["line 5", "--scale"]),
        ("singles", "--data ratings.csv --items gbk.csv", ["--encoding"]),
        ("singles", "--data ratings.csv --items mixed.csv", ["--encoding"]),
        ("singles", "--data index-no-header.csv", ["no header", "Add a first row"]),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cure(case, name, command, words):
    ran = case(name, f"train {command}")
    assert (ran.code, [word for word in words if word not in ran.err]) == (2, []), ran.err


@pytest.mark.parametrize(
    ("name", "command", "words"),
    [
        ("folder-books-file-ignored", "--data .", ["books.csv", "--items"]),
        ("folder-two-column-users", "--data .", ["2 users, 2 items", "3 ratings", "without users.dat"]),
        (
            "items-broken-rows",
            "--data ratings.csv --items twice.csv",
            ["4 items", "repeat an earlier item", "Not used: adult"],
        ),
        (
            "json-lines",
            "--data reviews.json",
            ["2 users, 2 items", "3 ratings", "reviewerID as user", "Not used: reviewText"],
        ),
        ("json-lines", "--data reviews.json --user-column reviewerID", ["2 users, 2 items"]),
        (
            "typed-headers",
            "--data shop.inter --items shop.item --user-column user_id:token",
            ["class:token_seq as genres"],
        ),
        ("singles", "--data time-utc.csv", ["created_at as timestamp"]),
        ("singles", "--data parquet-parts", ["Columns of the items"]),
        ("singles", "--data parquet-parts/ratings.parquet", ["Columns of the ratings"]),
    ],
)
def test_what_was_read_is_said(case, name, command, words):
    ran = case(name, f"train --model bias {command}")
    assert (ran.code, [word for word in words if word not in ran.err]) == (0, []), ran.err


@pytest.mark.parametrize(
    ("name", "items", "column", "expected"),
    [
        ("singles", "genres-ints.parquet", "genres", {"18", "35"}),
        ("singles", "quote-swallow.tsv", "plot", {'"Hello there, he said', 'the record is 12"', "z"}),
        ("singles", "release-date.csv", "year", {2009, 2015}),
        ("item-columns-cannot-be-named", "ancient.csv", "year", {-650, 2001, 975, 1990}),
        ("tmdb-json-genres", "items.csv", "genres", {"Comedy", "Drama"}),
    ],
)
def test_item_columns(name, items, column, expected):
    values = plotrec.load(CASES / name / "ratings.csv", items=CASES / name / items).items[column].dropna()
    assert set(values.str.split("|").explode() if column == "genres" else values) - {""} == expected


def test_a_named_encoding_is_used():
    data = plotrec.load(CASES / "singles/ratings.csv", items=CASES / "singles/gbk.csv", encoding="GBK")
    assert data.items["title"]["1"] == (CASES / "singles/gbk.csv").read_text("gbk").split(",")[-1].strip()


@pytest.mark.parametrize(
    ("name", "wish", "items"),
    [
        ("item-columns-cannot-be-named", "--genres Comedy", [11, 14]),
        ("item-columns-cannot-be-named", "--min-year 1995", [11]),
        ("tmdb-json-genres", "--genres Comedy", [11, 14]),
        ("typed-headers", "--genres Musical", [11]),
    ],
)
def test_filters_find_the_columns(case, name, wish, items):
    assert listed(case(name, TRAIN, f"recommend model.plotrec --user 1 {wish}")) == items


@pytest.mark.parametrize(
    ("name", "mine", "items", "note"),
    [
        ("own-ratings-unknown-titles", "me.csv", [11, 12, 13, 14], "1 not in the catalogue ('Zinc Tuesday (2023)')"),
        ("own-ratings-unknown-titles", "diary.csv", [11, 12, 13, 14, 16], "1 not rated"),
        ("own-ratings-year-ignored", "remake.csv", [11, 12, 13, 14, 16], "1 not in the catalogue"),
        ("own-ratings-year-ignored", "partial.csv", [11, 12, 13, 14, 16], "1 not in the catalogue"),
        ("own-ratings-year-ignored", "number.csv", [11, 12, 13, 14, 16], "1 not in the catalogue"),
        ("own-ratings-year-ignored", "twins.csv", [11, 12, 13, 15, 16], "Letterboxd rates from 0.5 to 5"),
    ],
)
def test_a_letterboxd_export(case, name, mine, items, note):
    ran = case(name, TRAIN, f"recommend model.plotrec --ratings {mine}")
    assert (listed(ran), note in ran.err) == (items, True), ran.err


def test_marked_rows_count_as_seen_and_leave_the_scale_alone(case):
    ran = case(
        "minus-one-means-unrated", "train --data rating.csv --unrated -1 --fast", "predict model.plotrec pairs.csv"
    )
    assert 8 <= min(listed(ran, "prediction")) <= max(listed(ran, "prediction")) <= 10
    assert "24" not in set(plotrec.Recommender.load("model.plotrec").recommend(1)["item"])


def test_play_counts_are_weights(case):
    ran = case("play-counts", "train --data plays.dat --model ease", "recommend model.plotrec --user 2 -n 3")
    assert ({item % 2 for item in listed(ran)}, min(listed(ran, "score")) > 0) == ({0}, True)


def test_a_melted_table_of_purchases_is_a_log_of_clicks(case):
    assert listed(case("zeros-filled-in", "train --data . --model ease", "recommend model.plotrec --user u0 -n 1")) == [
        "i0"
    ]
