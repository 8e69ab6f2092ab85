"""One person's ratings, as sites export them."""

import numpy as np
import pandas as pd
import pytest

from corpora.errors import InputError, UnknownId
from corpora.ids import Ids
from corpora.own_ratings import read_own_ratings
from corpora.reading import Reading
from corpora.scale import Scale
from corpora.title_index import TitleIndex
from tests.support import write

TITLES = [
    "Kettle, The (1999)", "Gull (1950)", "Gull (1990)", "21 (2008)", "Baker, The (Fornaio, Il) (1994)", "Moth (2001)",
    "Q.X. the Visitor (1982)", "Jules qx Jim (1962)", "Undated", "Harbour 2049 (2017)",
]  # fmt: skip
IDS = Ids([str(n) for n in range(21, 31)])
INDEX = TitleIndex(IDS, TITLES, np.array([float(t[-5:-1]) if "(" in t else np.nan for t in TITLES]), np.ones(10))
LETTERBOXD = "Date,Name,Year,Letterboxd URI,Rating\n"
IMDB = "Const,Your Rating,Date Rated,Title,Original Title,URL,Title Type,IMDb Rating,Year\n"
GOODREADS = (
    "Book Id,Title,ISBN,My Rating,Average Rating,Year Published,Original Publication Year,Date Added,Exclusive Shelf\n"
)


def read(text, **reading):
    table = read_own_ratings(write("me.csv", text), Reading.of(**reading), IDS, INDEX, Scale.between(1, 5, 1))
    return [
        (TITLES[item], round(float(rating), 2)) for item, rating in zip(table["item"], table["rating"], strict=True)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LETTERBOXD + "2024-02-01,21,2008,x,5\n2024-01-01,Gull,1990,x,0.5\n", [("Gull (1990)", 1), ("21 (2008)", 5)]),
        (LETTERBOXD + "2024-01-01,Moth,2002,x,5\n2024-01-01,Undated,2002,x,5\n", [("Undated", 5)]),
        (LETTERBOXD + "2024-01-01,Harbour 2049,2017,x,5\n2024-01-01,Harbour,2017,x,5\n", [("Harbour 2049 (2017)", 5)]),
        (IMDB + "tt1,4,2024-01-01,The Bread Man,Il fornaio,u,Movie,7.5,1994\n", [(TITLES[4], 2.33)]),
        (
            GOODREADS
            + '22,"The Kettle (Tea, #1)","=""01""",4,3.9,2015,1999,2024/01/31,read\n'
            + "21,Moth,,0,4.1,2001,,2024/02/01,to-read\n",
            [(TITLES[0], 4)],
        ),
        ("id,title,rating\n22,the kettle,5\n23,Unheard Of,4\n", [(TITLES[0], 5)]),
        (
            "item,title,rating\n23,Gull,5\n21,Kettle,4\n26,Die Motte,3\n",
            [("Gull (1990)", 5), (TITLES[0], 4), ("Moth (2001)", 3)],
        ),
        ("title,rating\nThe Moth,5\nGull,3\nBaker,2\n22,1\n", [(TITLES[4], 2)]),
        ("22,5\nmoth,1\n", [("Gull (1950)", 5), ("Moth (2001)", 1)]),
        ("title,rating\nMoth,10\nKettle,1\n", [("Moth (2001)", 5), (TITLES[0], 1)]),
    ],
)
def test_titles_years_ids_and_scales(text, expected):
    assert read(text) == expected


def test_the_notes_count_what_was_left_out_and_name_the_scale(caplog):
    read(
        IMDB
        + "tt1,9,2024-01-01,Moth,,u,Movie,7,2001\ntt2,9,2024-01-01,Moth,,u,Movie,7,2019\n"
        + "tt3,9,2024-01-01,Gull,,u,Movie,7,\n"
    )
    assert (
        "2 of 3 rows left out: 1 not in the catalogue ('Moth (2019)'); 1 could be several items ('Gull')" in caplog.text
    )
    assert "IMDb rates from 1 to 10. That is brought onto the model's 1 to 5." in caplog.text
    with pytest.raises(UnknownId, match="No row is left"):
        read("title,rating\n300,5\n")


def test_a_slip_is_no_other_scale_unless_the_user_says_so():
    text = "title,rating\nMoth,7\nKettle,1\nUndated,4\nBaker,4\n"
    with pytest.raises(InputError, match=r"line 2: the rating '7' is off the model's scale.*scale=\(low, high\)"):
        read(text)
    assert [rating for _, rating in read(text, scale="1:7")] == [5, 1, 3, 3]


@pytest.mark.parametrize("typed", ["QX", "q.x.", "Q.X", "qx 1982"])
def test_initials_find_the_film(typed):
    assert (INDEX.find(typed), INDEX.search(typed, 1)) == (6, [6])


def test_a_part_of_a_title_in_a_mapping_is_an_error_that_offers_the_whole(trained, data):
    with pytest.raises(UnknownId, match="Did you mean"):
        trained.recommend(ratings={data.items["title"]["2"].split()[2]: 5})
    pd.testing.assert_frame_equal(
        trained.recommend(ratings={2: 100, 3: 0}, scale=(0, 100)), trained.recommend(ratings={2: 5, 3: 1})
    )


@pytest.mark.parametrize(
    "text", ["Moth\nKettle, The\nHarbour 2049\n", "26\n21\n30\n", 'Title\nMoth\n"Kettle, The"\nHarbour 2049\n']
)
def test_clicks_may_be_a_name_on_each_line(text):
    assert read_own_ratings(write("me.txt", text), Reading(), IDS, INDEX, None)["item"].tolist() == [5, 0, 9]


def test_a_table_with_no_known_column_is_an_error():
    with pytest.raises(InputError, match="found no item column among: work, mark"):
        read("work,mark\nMoth,good\n")
