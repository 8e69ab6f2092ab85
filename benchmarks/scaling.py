"""How `plotrec train` grows with the log. The clicks are generated, so only time and memory mean anything."""

import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from figures import DAY, Blocks, table
from timing import PLOTREC, measure

SIZES = ((10_000_000, 100_000), (10_000_000, 1_000_000), (100_000_000, 1_000_000))
EVENTS_A_USER, ITEMS_A_TOPIC, EVENTS_A_PART = 50, 500, 5_000_000
WORDS, GENRES, START = 30_000, 20, 1_700_000_000


def write_clicks(folder: Path, events: int, items: int) -> None:
    """A year of them, with repeats, in no order. Popularity has a long tail, and users keep mostly to two topics.

    Each item has a title of three words, a genre and a year.
    """
    rng, users, topics = np.random.default_rng(0), events // EVENTS_A_USER, items // ITEMS_A_TOPIC
    activity, tastes = np.cumsum(rng.lognormal(0, 1, users)), (topics * rng.random((users, 2)) ** 2).astype(np.int32)
    joined = rng.integers(300 * DAY, size=users)
    (folder / "ratings.parquet").mkdir(parents=True)
    for part in range(events // EVENTS_A_PART):
        lots = rng.random((4, EVENTS_A_PART))
        user = rng.permutation(activity.searchsorted(np.sort(lots[0]) * activity[-1]))
        topic = np.where(lots[1] < 0.8, tastes[user, (lots[1] < 0.3).astype(int)], rng.integers(topics, size=len(user)))
        item = (ITEMS_A_TOPIC * lots[2] ** 3).astype(int) * topics + topic
        times = START + joined[user] + (lots[3] * (365 * DAY - joined[user])).astype(int)
        clicks = pd.DataFrame({"user": user, "item": item, "timestamp": times})
        duckdb.from_df(clicks).write_parquet(str(folder / f"ratings.parquet/part-{part}.parquet"))
    words = np.array(["".join(letters) for letters in rng.choice([*"abdeiklmnoprtu"], (WORDS, 7))], object)
    topic, common = np.arange(items) % topics, words[(WORDS * rng.random((2, items)) ** 3).astype(int)]
    titles = words[(7 * topic + rng.integers(7, size=items)) % WORDS] + " " + common[0] + " " + common[1]
    columns = {"title": titles, "genres": words[topic % GENRES], "year": rng.integers(1980, 2025, items)}
    pd.DataFrame(columns).to_csv(folder / "items.csv", index_label="item")


def scaling(_: Path) -> Blocks:
    rows, last = {}, None
    for events, items in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            write_clicks(folder := Path(scratch), events, items)
            cost = measure(
                *PLOTREC, "train", "--data", folder, "--set", "encoder=none", "--out", model := folder / "model"
            )
            rows[f"{events:,} on {items:,} items"] = row = {
                "Seconds": f"{cost.seconds:.0f}",
                "Peak MB": f"{cost.megabytes:,.0f}",
                "Over the row above": f"{cost.seconds / last.seconds:.1f} and {cost.megabytes / last.megabytes:.1f}"
                if last
                else "",
                "File, MB": f"{model.stat().st_size / 1e6:,.0f}",
                "`recommend --user`": str(measure(*PLOTREC, "recommend", model, "--user", 7)),
            }
            print(row, flush=True)
            last = cost
    yield "scaling", table("Generated clicks", rows)
