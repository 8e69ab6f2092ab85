"""The parts of the manual that are made from other figures, from real output, and from the docstrings."""

import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path

import pandas as pd
from figures import DEFAULT, ROOT, Blocks, read_table, table, trained_on_ml_1m
from timing import PLOTREC

import plotrec

RATINGS = "title,rating\nAlien,5\nFargo,5\nToy Story,4\n"
COMMAND = "recommend model.plotrec --ratings me.csv -n 3 --reasons"


def readme(folder: Path) -> Blocks:
    def against(figures, ours: str, pick, words: str, data: str) -> dict[str, str]:
        values = figures[figures != ""].str.split().str[0]
        other = pick(values.drop(values.filter(like="nmf`").index).items(), key=lambda pair: float(pair[1]))
        return {
            "Data": data,
            "Measure": words,
            "plotrec": values[ours],
            "The best other": f"{other[1]}, {other[0]}",
        }

    lists, ours = read_table("lists"), f"`{DEFAULT}`"

    def with_peers(row: str, task: str):
        peers = read_table(f"peers-{task}")["NDCG@10"].rename(lambda label: label.partition(",")[0])
        return pd.concat([lists.loc[row], peers[~peers.index.str.startswith("plotrec")]])

    rows = {
        "Ratings": against(read_table("ml-1m")["random"], ours, min, "RMSE ↓", "ml-1m, five folds"),
        "Lists for the coming weeks": against(
            with_peers("The coming weeks, ml-10m-like", "weeks"), ours, max, "NDCG@10 ↑", "ml-10m-like"
        ),
        "The next click": against(with_peers("The next item, ml-1m", "next"), ours, max, "NDCG@10 ↑", "ml-1m"),
        "Films that nobody has rated": against(
            read_table("ml-1m")["new-items"], ours, min, "RMSE ↓", "ml-1m, five folds"
        ),
    }
    yield "headline", table("Task", rows)
    with tempfile.TemporaryDirectory() as scratch:
        trained_on_ml_1m(folder).save(Path(scratch, "model.plotrec"))
        Path(scratch, "me.csv").write_text(RATINGS)
        output = subprocess.run(
            [*PLOTREC, *shlex.split(COMMAND)], cwd=scratch, capture_output=True, text=True, check=True
        )
    yield "example", f"```text\n$ cat me.csv\n{RATINGS}$ plotrec {COMMAND}\n{output.stdout}```"


def page(folder: Path) -> Blocks:
    """The browser test takes the picture."""
    with tempfile.TemporaryDirectory() as scratch:
        test = [sys.executable, "-m", "pytest", "-n0", "-m", "system", "tests/test_served_page.py", "-k", "keyboard"]
        subprocess.run(test, cwd=ROOT, env=os.environ | {"PLOTREC_SCREENSHOTS": scratch}, check=True)
        shutil.copy(Path(scratch, "page.png"), ROOT / "docs/images")
    yield from ()


def api(folder: Path | None = None) -> Blocks:
    entries = []
    for name in sorted(plotrec.__all__, key=lambda name: (name[0].isupper(), name.endswith(("Error", "Id")), name)):
        member = getattr(plotrec, name)
        entries.append(_entry("##", name, member, has_signature=name[0].islower() or name == "Dataset"))
        owners = [member, *member.__mro__[1:2] * (name == "Results")] if isinstance(member, type) else []
        for part, method in (pair for owner in owners for pair in vars(owner).items()):
            is_property = isinstance(method, property | cached_property)
            if not part.startswith("_") and (is_property or inspect.isroutine(method)) and method.__doc__:
                entries.append(_entry("###", f"{name}.{part}", getattr(member, part), not is_property))
    yield "api", "\n\n".join(entries)


def _entry(level: str, name: str, member: object, has_signature: bool) -> str:
    text, _, arguments = inspect.getdoc(member).partition("\n\nArgs:\n")
    listed = re.sub(r"^    ([\w, ]+):", r"- `\1`:", re.sub(r"\n {8}", " ", arguments), flags=re.MULTILINE)
    call = ""
    if has_signature:
        parameters = [
            p.replace(annotation=p.empty) for p in inspect.signature(member).parameters.values() if p.name != "self"
        ]
        call = f"`{name.rpartition('.')[2]}{inspect.Signature(parameters)}`"
    return "\n\n".join(filter(None, [f"{level} {name}", call, text, listed]))
