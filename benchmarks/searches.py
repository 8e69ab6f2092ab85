"""Searches each baseline's settings on ml-1m's validation tenth, and writes the best to configs/ml-1m.toml.

python benchmarks/searches.py DATA_FOLDER
"""

import sys
import tomllib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import tomli_w

import plotrec

CONFIGS = Path(__file__).parents[1] / "configs"
MOST_STEPS_BEYOND, WORTH_A_STEP = 2, 0.001
HEADER = """# Written by benchmarks/searches.py from searches.toml. The comments give each trial's validation RMSE.
# Test these with `--holdout 90/10`, whose test tenth the searches never see.
"""


def search(folder: Path, model: str, space: dict[str, list]) -> str:
    """One setting at a time, with the earlier ones at their best. A clear best at the edge moves the edge."""
    data = plotrec.load(folder / "ml-1m", plots=folder / "plots/imdb.csv")
    best, comments = {key: values[0] for key, values in space.items() if len(values) == 1}, []
    for key in (key for key in space if key not in best):
        values = space[key]
        for _ in range(1 + MOST_STEPS_BEYOND):
            found = plotrec.tune(data, model, {key: values}, settings=best, threads=1, resume=True)
            (first, lead), (second, error) = found.trials[[key, "rmse"]][:2].itertuples(index=False)
            if min(values) < first < max(values) or error - lead < WORTH_A_STEP:
                break
            values = [*values, type(first)(first * 2 if first > second else first / 2)]
        best[key], trials = found.best[key], found.trials.sort_values(key)
        comments.append(f"# {key}: " + ", ".join(f"{v:g} gives {e:.4f}" for v, e in trials[[key, "rmse"]].to_numpy()))
    print(model, *comments, sep="\n", flush=True)
    return "\n".join([tomli_w.dumps({model: best}).strip(), *comments, ""])


if __name__ == "__main__":
    spaces = tomllib.loads((CONFIGS / "searches.toml").read_text())
    with ProcessPoolExecutor() as pool:
        tables = pool.map(partial(search, Path(sys.argv[1])), spaces, spaces.values())
        (CONFIGS / "ml-1m.toml").write_text("\n".join([HEADER, *tables]))
