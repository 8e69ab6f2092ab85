"""One table in every format, and the rows, values and columns that must not pass in silence."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import plotrec
from corpora import files, schemas
from corpora.tables import read_table
from plotrec import InputError
from tests.support import scale_of, write

ROWS = [["007", "1", 3.5, 1706659200], ["Zoë", "20", 4, 1707868800], ["007", "20", 1, 1709251200]]
FRAME = pd.DataFrame(ROWS, columns=["userId", "movieId", "rating", "timestamp"]).astype({"movieId": int})
DATED = FRAME.assign(timestamp=pd.to_datetime(FRAME["timestamp"], unit="s"))
LINES = FRAME.to_json(orient="records", lines=True)


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Export")
    for row in (["Ratings"], [], list(DATED), *DATED.to_numpy().tolist()):
        sheet.append(row)
    book.save("r.xlsx")
    return "r.xlsx"


def parts():
    write("r[1]/_SUCCESS", "")
    for n, name in enumerate(("part-2", "part-10", "part-11")):
        DATED[n : n + 1].to_parquet(f"r[1]/{name}.parquet", index=False)
    return "r[1]"


SOURCES = {
    "json lines": lambda: write("r.json", LINES),
    "json lines, gzipped": lambda: write("r.jsonl.gz", gzip.compress(LINES.encode())),
    "json lines from windows": lambda: write("r.txt", LINES.replace("\n", "\r\n\r\n").encode("utf-16")),
    "json array": lambda: write("r.json", FRAME.to_json(orient="records", indent=2).encode("utf-8-sig")),
    "workbook": workbook,
    "parquet folder": parts,
    "files joined end to end": lambda: write(
        "r.csv", FRAME[:1].to_csv(index=False) + "\ufeff" + FRAME[1:].to_csv(index=False)
    ),
    "polars": lambda: pl.from_pandas(DATED),
    "lazy polars": lambda: pl.from_pandas(FRAME).lazy(),
    "arrow": lambda: pa.Table.from_pandas(DATED),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_format_gives_the_same_events(source):
    assert plotrec.Dataset(SOURCES[source]()).to_frame().to_numpy().tolist() == ROWS


def test_a_partition_is_a_column():
    FRAME.to_parquet("r", partition_cols=["userId"])
    assert sorted(plotrec.load("r").to_frame()["user"]) == ["007", "007", "Zoë"]


def test_a_sparse_matrix_is_ratings_or_clicks():
    matrix = sparse.csr_array([[0, 4, 0], [5, 0, 1]])
    assert plotrec.Dataset(matrix).to_frame().to_numpy().tolist() == [["0", "1", 4], ["1", "0", 5], ["1", "2", 1]]
    assert not plotrec.Dataset(matrix > 0).has_ratings


@pytest.mark.parametrize("odd", ["", "007", "7.0", "x"])
@pytest.mark.parametrize(("separator", "ending"), [("::", "\n"), (",", "\r\n")])
def test_a_large_log_of_numbers_reads_as_a_small_one_does(odd, separator, ending):
    rows = [[str(n % 97), str(n), n % 5 + 0.5, 1_700_000_000 + n] for n in range(4000)] + [[odd or "1", "1", 1, 1.7e9]]
    header = [["user", "item", "rating", "timestamp"]] * (separator == ",")
    path = write("r*.dat", "".join(separator.join(map(str, row)) + ending for row in header + rows))
    assert read_table(path, schemas.RATINGS).to_numpy().tolist() == rows
    with pytest.raises(InputError, match=f"line {4002 + len(header)}: the rating '55'"):
        plotrec.load(write(path, path.read_bytes() + separator.join(["1", "1", "55", "1700000000"]).encode()))


@pytest.mark.parametrize(
    "genres",
    [
        [["Drama", "War"], ["War"]],
        [{"id": 1, "name": "War"}, {"id": 2, "name": "Drama"}],
        {"/m/1": "War", "/m/2": "Drama"},
    ],
)
def test_lists_read_alike_in_json_in_a_cell_and_in_a_frame(genres):
    row = {"item": 1, "title": "[REC]", "genres": genres, "description": ["One.", "Two."]}
    pd.DataFrame([row]).to_csv("i.csv")
    for source in (write("i.json", json.dumps(row)), "i.csv", pd.DataFrame([row])):
        assert read_table(source, schemas.ITEMS).to_numpy().tolist() == [["1", "[REC]", "Drama|War", "One. Two."]]


@pytest.mark.parametrize(
    ("rows", "plots"),
    [
        ('1\t"A, ""B"""\n2\t12" long\n', ['A, "B"', '12" long']),
        ('1\t"A\nB"\n2\tC\n', ["A B", "C"]),
        ('1\t"Go", he said\n2\t"On\n', ['"Go", he said', '"On']),
    ],
)
def test_tabs_with_and_without_quoting(rows, plots):
    assert read_table(write("p.tsv", f"item\tplot\n{rows}"), schemas.PLOTS)["plot"].tolist() == plots


@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        ("Брат", "cp1251"),
        ("活着", "gbk"),
        ("ドラマ", "shift_jis"),
        ("기생충", "euc_kr"),
        ("Człowiek", "cp1250"),
        ("Θίασος", "cp1253"),
    ],
)
def test_other_encodings_are_refused_or_named(title, encoding):
    text = "item,title\n" + "1,Plain\n" * 2000 + f"2,{title}\n"
    with pytest.raises(InputError, match="encoding="):
        files.read_text(write("i.csv", text.encode(encoding)))
    assert files.read_text(Path("i.csv"), encoding) == files.read_text(write("u.csv", text), encoding) == text


def rated(values, **reading):
    return plotrec.Dataset(pd.DataFrame({"user": range(len(values)), "item": 1, "rating": values}), **reading)


STARS, TENS = [1, 2, 3, 4, 5] * 200, list(range(1, 11)) * 100


@pytest.mark.parametrize(
    "values",
    [
        [*STARS, 55], [*STARS, 6], [*STARS, 10], [*STARS, -1], [*STARS, -5000], [*TENS, 11], [*TENS, *[-1] * 300],
        [*np.linspace(-10, 10, 500), *[99] * 900], [*range(101), 999], [*[8, 9, 10] * 20, 0],
        [4, 5, 45], [5] * 50 + [50],
    ],
    ids=lambda values: f"{values[0]:g} to {values[-1]:g}",
)  # fmt: skip
def test_a_stray_value_is_an_error_unless_the_user_says_what_it_is(values):
    with pytest.raises(
        InputError, match=rf"row {values.index(values[-1])}: the rating '{values[-1]}'.*unrated=.*scale="
    ):
        rated(values)
    assert rated(values, unrated=values[-1]).scale == rated([value for value in values if value != values[-1]]).scale
    assert rated(values, scale=(-9999, 9999)).scale.high == 9999


@given(
    st.sampled_from(
        [
            np.arange(-10, 10.01, 0.25),
            [-1, 1],
            [-1, 0, 1],
            [-2, -1, 0, 1, 2],
            np.arange(0.5, 5.1, 0.5),
            range(11),
            range(0, 101, 10),
            range(101),
        ]
    ),
    st.integers(0, 999),
    st.sampled_from([30, 100, 5000]),
)
def test_real_scales_pass_however_skewed(levels, seed, size):
    rng = np.random.default_rng(seed)
    shares = np.linspace(1, rng.uniform(1, 6), len(levels)) ** 2
    values = rng.choice(levels, size, p=shares / shares.sum())
    assert rated(values).scale.high == values.max()


def test_one_odd_fraction_does_not_move_what_is_liked():
    assert scale_of(np.float32([1, 2, 3, 4, 5, 3.7])).relevant == 4
    assert scale_of(np.float32([*STARS * 3, 3.7])) == scale_of(np.float32(STARS))


@pytest.mark.parametrize(
    ("table", "content", "message"),
    [
        ("ratings", "user,item,rating\n1,1,5\nAverage,1,3\n", "line 3: 'Average' is a total"),
        ("ratings", "user,item,note\n1,1,Good\nreally good, I mean\n", "line 3: .* line break"),
        ("ratings", '{"user": 1, "item": [1, 2]}', "record 1: .* is a list"),
        ("ratings", '{"user": 1, "item": 1}\n{"user": 1, "it', "not valid JSON"),
        ("plots", "item,plot\n1,A tale\nthat goes on, and on\n2,B\n", "line 3: 'that goes on' looks like part"),
    ],
)
def test_a_row_that_is_not_data_is_refused(table, content, message):
    with pytest.raises(InputError, match=message):
        plotrec.Dataset(**{"ratings": write("r.csv", "1,1,5\n1,2,4\n"), table: write("t.txt", content)})


def test_a_total_under_the_users_is_no_user():
    assert plotrec.Dataset(FRAME, users=write("u.csv", "user,age\n007,30\nTotal,30\n")).shape == (2, 2)


def test_every_column_can_be_named_or_ignored():
    items = pd.DataFrame({"code": [1, 20], "a": "T", "b": "War", "c": 1999, "d": "S", "summary": "Spoilers"})
    names = {"item": ["movieId", "code"], "title": "a", "genres": "b", "year": "c", "series": "d"}
    data = plotrec.Dataset(FRAME, items, columns=names, ignore_columns=["summary"])
    assert data.items.loc["1"].tolist() == ["T", "War", "S", "", 1999]
    assert data.summary()["columns"]["items"]["unused"] == ["summary"]
    for reading in ({"columns": names | {"user": "reader"}}, {"columns": names, "ignore_columns": ["reader"]}):
        with pytest.raises(InputError, match="no column 'reader'"):
            plotrec.Dataset(FRAME, items, **reading)


def test_ids_that_a_data_frame_wrote_as_floats_are_the_same_ids(trained):
    as_frame = trained.add(ratings=pd.DataFrame({"user": [1.0, 900.0], "item": [12.0, 13.0], "rating": [1, 5]}))
    as_file = trained.add(ratings=write("r.csv", "user,item,rating\n1.0,12.0,1\n900.0,13.0,5\n"))
    assert (as_file.users.names, as_file.items.names) == (as_frame.users.names, trained.items.names)
    assert trained.add(ratings=write("r.csv", "user,item,rating\n7,2,1\n7.0,2,5\n")).users.names[-1] == "7.0"
    assert plotrec.Dataset(FRAME, write("i.csv", "item,title\n1.0,One\n")).items["title"].tolist() == ["One", ""]


def test_predictions_join_back_to_their_frame(trained):
    pairs = pd.DataFrame({"userId": [5, 999, 5], "movieId": pd.array([2, 2, 3], "Int16")}, index=list("cab"))
    expected = trained.predict([5, 999, 5], [2, 2, 3])["prediction"].tolist()
    joined = pairs.join(trained.predict(pairs))
    assert (joined["prediction"].tolist(), joined["item"].dtype, joined["user"].tolist()) == (
        expected,
        "Int16",
        [5, 999, 5],
    )
    assert trained.predict(pairs.set_index(["userId", "movieId"]))["user"][999].item() == 999
    polar = trained.predict(pl.from_pandas(pairs))
    assert (polar["prediction"].to_list(), polar["item"].dtype) == (expected, pl.Int16)


def test_errors_in_python_name_no_command_line_flags(trained):
    clicks = plotrec.Dataset(FRAME[["userId", "movieId"]])
    calls = [
        lambda: plotrec.Dataset(pd.DataFrame({"a": [1]})),
        lambda: plotrec.load("nowhere"),
        lambda: plotrec.load("sample", items=FRAME),
        lambda: plotrec.Dataset(FRAME, pd.DataFrame({"item": ["x"]})),
        lambda: plotrec.train(clicks, "pmf"),
        lambda: plotrec.train(plotrec.Dataset(FRAME), "uamc"),
        lambda: plotrec.train(plotrec.Dataset(FRAME), "convmf"),
        lambda: plotrec.tune(plotrec.Dataset(FRAME), "mean"),
        lambda: plotrec.Recommender.load("nothing"),
        lambda: trained.add(ratings=FRAME.assign(rating=9)),
    ]
    for call in calls:
        with pytest.raises(InputError) as raised:
            call()
        assert not re.search(r"--[a-z]", str(raised.value))
