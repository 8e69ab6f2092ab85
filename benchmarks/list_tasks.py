"""The tasks on which lists are set beside the peers'. Each has a validation split for searches, and a test split."""

import json
import pickle
import sys
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from environments import HERE, python_for
from figures import load
from lists import prepared
from sklearn.feature_extraction.text import TfidfVectorizer
from timing import measure

import plotrec
from corpora.events import Events
from plotrec.evaluation.list_metrics import accuracies, hits_of, wanted_events
from plotrec.evaluation.splits import given_fold, make_folds

TITLES = {
    "next": "The next item, ml-1m as clicks",
    "weeks": "The coming weeks, ml-10m-like",
    "new": "New items, citeulike-a",
}


@dataclass
class Task:
    train: plotrec.Dataset
    test: Events
    goal: str
    among: np.ndarray | None = None
    scratch: tempfile.TemporaryDirectory = field(default_factory=tempfile.TemporaryDirectory)

    @cached_property
    def wanted(self) -> Events:
        return wanted_events(self.test, self.train.scale.relevant, self.train.events.pairs)

    @cached_property
    def _files(self) -> Path:
        """The same events and text for the peers as for us."""
        folder, events, items = Path(self.scratch.name), self.train.events.by_time(), self.train.items
        texts = items["title"] + " " + items["genres"] + " " + items["plot"]
        words = TfidfVectorizer(stop_words="english", min_df=2, sublinear_tf=True, dtype=np.float32).fit_transform(
            texts
        )
        asking, among = np.unique(self.wanted.users), self.among
        np.savez(
            folder / "split.npz", users=events.users, items=events.items, shape=self.train.shape, asking=asking,
            times=np.zeros(len(events)) if events.times is None else events.times, goal=self.goal,
            is_liked=events.values >= self.train.scale.relevant, among=[] if among is None else np.flatnonzero(among),
            word_weights=words.data, words=words.indices, word_starts=words.indptr,
        )  # fmt: skip
        (folder / "split.pickle").write_bytes(pickle.dumps((self.train, self.goal, asking, among)))
        return folder

    def run(self, who: str, name: str, settings: list[dict], threads: int) -> pd.DataFrame:
        """A row for each of `settings`, or for each stop of a fit that goes by epochs."""
        folder = self._files
        ours = sys.executable, HERE / "own_lists.py", folder / "split.pickle"
        command = ours if who == "plotrec" else (python_for("lists"), HERE / "peer_lists.py", folder / "split.npz")
        with tempfile.TemporaryDirectory() as home:  # so that no text's vectors are known
            measure(*command, out := Path(home, "out.npz"), threads, name, json.dumps(settings), PLOTREC_HOME=home)
            with np.load(out) as found:
                stops = pd.DataFrame({key: found[key] for key in ("setting", "epochs", "fitting", "listing")})
                scores = [accuracies(hits_of(lists, self.wanted), self.wanted) for lists in found["lists"]]
        return stops.join(pd.DataFrame(scores).map(np.mean)).assign(seconds=stops["fitting"] + stops["listing"])


def task(folder: Path, name: str, for_search: bool = False) -> Task:
    if name == "new":
        papers = folder / "citeulike-a"
        data = plotrec.load(papers / "heater/train.csv.gz", items=papers / "items.csv.gz")
        fold, _ = given_fold(data, papers / "heater" / f"{'validation' if for_search else 'test'}.csv.gz")
        return Task(data, fold.test, "any", fold.tested_items(len(data.items)))
    source, split, goal = {
        "next": ("ml-1m", "next-item", "next"),
        "weeks": ("ml-10m-like", "future", "future"),
        "all": ("ml-10m-like", "random", "any"),
    }[name]
    data = prepared(load(folder, source), split)
    (fold,) = make_folds(data, split, 1, 0, "8:1:1" if for_search else None)
    return Task(data.take(fold.is_training), fold.validation if for_search else fold.test, goal)
