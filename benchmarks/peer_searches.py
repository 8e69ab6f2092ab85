"""Searches the peers' settings for lists on validation splits, and writes the best to configs/peers.toml.

python benchmarks/peer_searches.py DATA_FOLDER [TASK ...]
"""

import sys
import tomllib
from pathlib import Path

import tomli_w
from figures import ROOT
from list_tasks import Task, task

BEST = ROOT / "configs/peers.toml"
HEADING = "# Written by benchmarks/peer_searches.py, from configs/peer-searches.toml.\n\n"


def search(validation: Task, peer: str, choices: dict[str, list]) -> dict:
    best, highest = {name: values[0] for name, values in choices.items()}, -1.0
    for name, values in choices.items():
        if tried := [best | {name: value} for value in values[highest >= 0 :]]:
            scores = validation.run("", peer, tried, threads=1).groupby("setting")["ndcg"].max()
            print(peer, name, dict(zip(map(str, values[highest >= 0 :]), scores.round(4), strict=True)), flush=True)
            if scores.max() > highest:
                best, highest = tried[scores.idxmax()], float(scores.max())
    return best


def main(folder: str, *names: str) -> None:
    searches = tomllib.loads((ROOT / "configs/peer-searches.toml").read_text())
    for name in names or searches:
        validation = task(Path(folder), name, for_search=True)
        found = {peer: search(validation, peer, choices) for peer, choices in searches[name].items()}
        BEST.write_text(
            HEADING + tomli_w.dumps((tomllib.loads(BEST.read_text()) if BEST.exists() else {}) | {name: found})
        )


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
