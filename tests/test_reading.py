"""Files as people save them."""

import csv
import gzip
import io
import zipfile

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plotrec
from corpora import files, schemas
from corpora.tables import read_table
from plotrec import InputError
from tests.support import scale_of, write

CLEAN = "user,item,rating,timestamp\n007,NA,3.5,1706659200\nZoë,1e5,4,1707868800\n#1,NA,1,1709251200\n"
ROWS = [["007", "NA", 3.5, 1706659200], ["Zoë", "1e5", 4, 1707868800], ["#1", "NA", 1, 1709251200]]
BODY = CLEAN.partition("\n")[2]


def with_dates(*dates):
    return CLEAN.replace("1706659200", dates[0]).replace("1707868800", dates[1]).replace("1709251200", dates[2])


SPELLINGS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "double colons": BODY.replace(",", "::"),
    "spaces": CLEAN.replace(",", " "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "no header": BODY,
    "other names": "User-ID,Movie Id,SCORE,Date\n" + BODY,
    "title": "User ratings by item\n\nExported,2024\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "other order": "\n".join(",".join(["x", *line.split(",")[::-1]]) for line in CLEAN.splitlines()),
    "milliseconds": CLEAN.replace("00\n", "00000\n"),
    "iso dates": with_dates("2024-01-31", "2024-02-14T01:00:00+01:00", "2024-03-01 00:00"),
    "day first": with_dates("31.01.2024", "14.02.2024", "01.03.2024"),
    "month first": with_dates("1/31/2024", "2/14/2024", "3/1/2024"),
    "month names": with_dates("31 Jan 2024", "14 Feb 2024", "1 Mar 2024"),
    "compact dates": with_dates("20240131", "20240214", "20240301"),
    "spreadsheet days": with_dates("45322", "45336", "45352"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_result(spelling):
    assert read_table(write("r*[1].csv", SPELLINGS[spelling]), schemas.RATINGS).to_numpy().tolist() == ROWS


@pytest.mark.parametrize("june", ["Jun", "June"])
def test_a_log_may_start_in_may(june):
    table = read_table(write("r.csv", with_dates("31 May 2024", f"1 {june} 2024", "")), schemas.RATINGS)
    np.testing.assert_array_equal(table["timestamp"], [1717113600, 1717200000, np.nan])


def test_gzip_parquet_and_frames_agree():
    frame = pd.DataFrame(ROWS, columns=["userId", "movieId", "rating", "timestamp"])
    frame["timestamp"] = pd.to_datetime(frame["timestamp"], unit="s")
    duckdb.from_df(frame).write_parquet("r.parquet")
    for source in (write("r.csv.GZ", gzip.compress(CLEAN.encode())), "r.parquet", frame, frame.set_index("userId")):
        assert read_table(source, schemas.RATINGS).to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\n9,9,nan,1\n", r"r\.csv, line 6: the rating .* is not a number"),
        (CLEAN + "9,9,inf,1\n", r"line 5: the rating 'inf' is not a number"),
        ("Title\n" + CLEAN + '"a\nb",1,1,1\n9,9,good,1\n', r"line 8: the rating 'good' is not a number"),
        (CLEAN + "9,9\n", r"line 5: the row ends before its rating"),
        (CLEAN + ",9,1,1\n", r"line 5: the user id is empty"),
        (CLEAN + "9,9,4,5,1700000000\n", r"line 5: 5 cells, but the table has 4"),
        (CLEAN + "9,9,4,5,6,7,8,9,1\n", r"line 5: 9 cells"),
        (CLEAN + '9,"9,4,5\n1,1,1,1\n', r"line 5: a quote is not closed"),
        (CLEAN + "9,9,1,soon\n", r"line 5: 'soon' is not a time"),
        (with_dates("01/02/2024", "03/04/2024", "05/06/2024"), r"line 2: .* the day or the month first"),
        ("user;item;rating\n1;1;1,000\n", r"line 2: .* decimals or thousands"),
        ("1,1,1706659200\n", r"line 1: .* too large for a rating"),
        ("reader,work,mark\na,b,1\n", r"line 1: found no user column among: reader, work, mark.*columns="),
        ("user,item,rating,rating\n1,1,1,2\n", r"two columns are called"),
        ("user,item,rating\n", r"holds no ratings"),
        ("", r"is empty"),
        (b"PK\3\4\0\0\x81\xff", r"not a kind of table"),
        (b"PAR1 cut off", r"not a readable Parquet"),
        pytest.param(CLEAN + "9," + "x" * 2_100_000 + ",1,1\n", r"line 5: .* over the limit", id="long line"),
    ],
)
def test_faults_name_the_place_and_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        plotrec.load(write("r.csv", content))


def test_limits(monkeypatch):
    with pytest.raises(InputError, match="line 2: the plot is over the limit"):
        read_table(write("p.csv", "item,plot\n1," + "a " * 60_000), schemas.PLOTS)
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="which is the limit"):
        plotrec.load(write("r.csv.gz", gzip.compress(b"1,1,1\n" * 1000)))
    with zipfile.ZipFile("r.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("ratings.csv", "1,1,1\n" * 1000)
    with pytest.raises(InputError, match="which is the limit"):
        plotrec.load("r.zip")


cells = st.text(st.sampled_from('ab é东,;|\t"\n#\\'), min_size=1).filter(lambda text: text == text.strip())


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_id_survives_a_csv_writer(pairs, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("user", "item"), *pairs])
    assert read_table(write("p.csv", text.getvalue()), schemas.PAIRS).to_numpy().tolist() == list(map(list, pairs))


def test_columns_can_be_named():
    path = write("r.csv", "reader,work,score,mark\na,b,1,5\n")
    data = plotrec.load(path, columns={"user": "reader", "item": "work", "rating": "mark"})
    assert data.to_frame().to_numpy().tolist() == [["a", "b", 5]]
    with pytest.raises(InputError, match="no column 'grade'"):
        plotrec.load(path, columns={"user": "reader", "item": "work", "rating": "grade"})


def test_a_pair_rated_twice_keeps_its_latest_rating():
    timed = plotrec.load(write("a.csv", "user,item,rating,timestamp\n1,1,5,200\n1,1,2,100\n1,2,3,100\n"))
    assert (timed.ratings.values.tolist(), timed.summary()["repeats"], len(timed.events)) == ([5, 3], 1, 3)
    assert plotrec.load(write("b.csv", "user,item,rating\n1,1,5\n1,1,2\n")).ratings.values.tolist() == [2]


FLAGS = "|".join("1" if genre in ("Comedy", "War") else "0" for genre in schemas.ML_100K_GENRES)
LAYOUTS = {
    "100k": {
        "u.data": "1\t10\t4\t900000000\n",
        "u.item": f"10|Café, Le (1990)|01-Jan-1990||http://x|{FLAGS}\n".encode("latin-1"),
        "u.user": "1|25|F|writer|00001\n",
    },
    "1m": {
        "ratings.dat": "1::10::4::900000000\n",
        "movies.dat": "10::Café, Le (1990)::Comedy|War\n".encode("latin-1"),
        "users.dat": "1::F::25::writer::00001\n",
    },
    "10m": {"ratings.dat": "1::10::4::900000000\n", "movies.dat": "10::Café, Le (1990)::Comedy|War\n"},
    "csv": {
        "ratings.csv": "userId,movieId,rating,timestamp\n1,10,4.0,900000000\n",
        "movies.csv": 'movieId,title,genres\n10,"Café, Le (1990)",Comedy|War\n',
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_movielens_layouts_as_folder_and_zip(layout):
    with zipfile.ZipFile("ml.zip", "w") as archive:
        for name, content in LAYOUTS[layout].items():
            archive.write(write(f"ml/{name}", content))
    for data in map(plotrec.load, ("ml", "ml.zip")):
        assert data.to_frame().to_numpy().tolist() == [["1", "10", 4, 900000000]]
        assert data.items.loc["10", ["title", "genres", "year"]].tolist() == ["Café, Le (1990)", "Comedy|War", 1990]
        if layout in ("100k", "1m"):
            assert data.users.loc["1", ["gender", "age"]].tolist() == ["F", "25"]


def test_plots_join_the_catalogue_and_no_rating_is_lost():
    plots = write("p.txt", '1::"Ahoy", he says, twice, thrice.|Then sails.\n3::A new one.\n')
    data = plotrec.load(write("r.csv", "user,item,rating\n1,1,5\n1,2,3\n"), plots=plots)
    assert data.items["plot"].to_dict() == {
        "1": '"Ahoy", he says, twice, thrice.|Then sails.',
        "2": "",
        "3": "A new one.",
    }
    assert data.summary()["plot_share_of_ratings"] == 0.5


def test_side_tables_that_cannot_be_right_are_refused():
    ratings = write("r.csv", "user,item,rating\n1,1,5\n")
    with pytest.raises(InputError, match=r"No item id in p\.csv occurs in the ratings.*'tt1'.*'1'"):
        plotrec.load(ratings, plots=write("p.csv", "item,plot\ntt1,A tale.\n"))
    with pytest.raises(InputError, match="line 4: item '1' has an earlier row that differs"):
        plotrec.load(ratings, plots=write("p.csv", "item,plot\n1,A tale.\n1,A tale.\n1,Another.\n"))


def test_the_order_of_rows_changes_nothing(data):
    tables = data.to_frame(), data.items.rename_axis("item"), data.users.rename_axis("user")
    shuffled = plotrec.Dataset(*(table.sample(frac=1, random_state=0) for table in tables))
    for name in ("users", "items", "ratings", "times"):
        np.testing.assert_array_equal(getattr(shuffled.events, name), getattr(data.events, name))
    pd.testing.assert_frame_equal(shuffled.items, data.items)
    pd.testing.assert_frame_equal(shuffled.users, data.users)


@pytest.mark.parametrize(
    ("levels", "relevant", "recommended"),
    [(range(1, 6), 4, 3.5), (range(1, 11), 8, 7.5), (np.arange(0.5, 5.1, 0.5), 4, 3.75), ([0, 1], 1, 0.5)],
)
def test_thresholds_follow_the_scale(levels, relevant, recommended):
    scale = scale_of(np.array(levels, np.float32))
    assert (scale.relevant, scale.midpoint_below(scale.relevant)) == (relevant, recommended)


@given(st.integers(1, 20), st.integers(1, 20), st.floats(0, 1))
def test_the_sample_has_the_size_asked_for(users, items, density):
    ratings = max(1, int(users * items * density))
    data = plotrec.sample(users, items, ratings)
    assert (data.shape, len(data.ratings), data.is_generated) == ((users, items), ratings, True)


def test_a_line_break_outside_quotes_does_not_make_an_item():
    with pytest.raises(InputError, match="line 3: 'and its end' stands alone"):
        read_table(write("p.csv", "item,plot\n1,A story\nand its end\n2,\n"), schemas.PLOTS)


def test_an_open_quote_does_not_swallow_the_plots_after_it():
    with pytest.raises(InputError, match="line 3: a quote is not closed"):
        read_table(write("p.csv", 'item,plot\n1,First.\n2,"Second.\n3,Third.\n'), schemas.PLOTS)


@given(st.text(st.sampled_from("ae éüñçß’–东京Ж★"), min_size=1).filter(lambda text: text == text.strip()))
def test_short_texts_are_not_mistaken_for_another_encoding(title):
    for encoding in ("utf-8", "utf-16"):
        content = f"item,title\n1,{title}\n".encode(encoding)
        assert files.read_text(write("i.csv", content)) == content.decode(encoding)


@pytest.mark.parametrize(
    "title", ["Été", "Größe", "¿Él?", "It’s – “x”", "Blåbærgrød", "Coração", "Þú átt það", "8½ ····"]
)
def test_western_text_reads_as_windows_1252(title):
    assert files.read_text(write("i.csv", f"item,title\n1,{title}\n".encode("cp1252"))) == f"item,title\n1,{title}\n"
