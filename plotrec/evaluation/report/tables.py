"""The results' tables as rows of text, for the terminal, the report, Markdown and LaTeX."""

import math
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from corpora.atomic import PathLike
from corpora.errors import InputError
from corpora.progress import SAMPLE_WARNING
from plotrec.evaluation.scores import Scores
from plotrec.evaluation.splits import ITEM_SPLITS
from plotrec.evaluation.tally import LIST_METRICS
from plotrec.models import registry

Rows = list[list[str]]
"""The header, and then the body."""

HEADINGS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "auc": "AUC",
    "precision_at_10": "precision@10",
    "recall_at_10": "recall@10",
    "ndcg": "NDCG@10",
    "hit_rate": "hit rate@10",
    "fit_seconds": "seconds",
}
LOWER_IS_BETTER = ("rmse", "mae")
_DIGITS = {"fit_seconds": 1, "novelty": 2, "rmse": 4, "ndcg": 4}


def main_rows(means: pd.DataFrame, spreads: pd.DataFrame) -> Rows:
    def cell(metric: str, mean: float, spread: float) -> str:
        digits = _DIGITS.get(metric, 3)
        return (
            "-" if math.isnan(mean) else f"{mean:.{digits}f}" + ("" if math.isnan(spread) else f" ±{spread:.{digits}f}")
        )

    body = [
        [label, *(cell(metric, means[metric][label], spreads[metric][label]) for metric in means)]
        for label in means.index
    ]
    return [["model", *(HEADINGS.get(metric, metric) for metric in means)], *body]


def group_rows(groups: pd.DataFrame) -> Rows:
    """Groups without ratings are left out, and so are the users' if all are of one kind."""
    if groups.empty:
        return []
    counts = groups.iloc[-1]
    shown = [name for name in groups if counts[name] and (counts.iloc[-2:].all() or not name.endswith("users"))]
    body = [[label, *(f"{value:.4f}" for value in row)] for label, row in groups[shown].iloc[:-1].iterrows()]
    return [
        ["RMSE, by the item's training ratings", *shown],
        *body,
        ["test ratings", *(f"{counts[n]:,.0f}" for n in shown)],
    ]


def comparison_rows(pairs: pd.DataFrame, means: pd.DataFrame, metric: str, against: str | None = None) -> Rows:
    """Every other model against one: the best, unless it is named."""
    pairs = pairs[pairs["metric"] == metric]
    if pairs.empty:
        return []
    best = against or (means[metric].idxmin() if metric in LOWER_IS_BETTER else means[metric].idxmax())
    body = []
    for first, second, _, gap, low, high, chance in pairs.itertuples(index=False):
        if best in (first, second):
            other, gap, low, high = (first, gap, low, high) if second == best else (second, -gap, -high, -low)
            body.append(
                [other, f"{gap:+.4f}", f"{low:+.4f} to {high:+.4f}", f"{chance:.3f}" if chance >= 0.001 else "< 0.001"]
            )
    return [[f"{HEADINGS[metric]} against {best}", "difference", "95% interval", "p (Holm)"], *body]


def markdown(rows: Rows) -> str:
    escaped = [[cell.replace("|", "&#124;") for cell in row] for row in rows]
    return tabulate(escaped, "firstrow", "github", disable_numparse=True) + "\n"


def latex(rows: Rows) -> str:
    alignment = ["left"] + ["right"] * (len(rows[0]) - 1)
    return tabulate(rows, "firstrow", "latex", disable_numparse=True, colalign=alignment).replace("±", r"$\pm$ ") + "\n"


def writer_for(path: PathLike) -> Callable[[pd.DataFrame, pd.DataFrame], str]:
    match Path(path).suffix.lower():
        case ".csv":
            return lambda means, spreads: means.join(spreads.add_suffix("_std")).to_csv(lineterminator="\n")
        case ".md":
            return lambda means, spreads: markdown(main_rows(means, spreads))
        case ".tex":
            return lambda means, spreads: latex(main_rows(means, spreads))
    raise InputError(f"Cannot tell the format of the table {path}. End its name with .csv, .md or .tex.")


def tables(results: Scores) -> list[Rows]:
    """All that a reader is shown. Ablations are compared with the whole model, and anything else with the best."""
    means, spreads, pairs = results.table(), results.spread(), results.comparisons()
    halves = ([metric for metric in means if (metric in LIST_METRICS) == is_listed] for is_listed in (False, True))
    against = registry.DEFAULT if "shuffled plots" in means.index and registry.DEFAULT in means.index else None
    found = [
        *(main_rows(means[metrics], spreads[metrics]) for metrics in halves if metrics),
        *(comparison_rows(pairs, means, metric, against) for metric in ("rmse", "ndcg")),
        group_rows(results.by_group()),
    ]
    return [rows for rows in found if rows]


def captions(results: Scores) -> tuple[str, list[str]]:
    """A heading, and the notes that the tables need."""
    sizes = {key: sum(fold[key] for fold in results.folds) for key in results.folds[0]}
    how = f"{len(results.folds)} folds, mean ± standard deviation" if len(results.folds) > 1 else "one fold"
    thresholds, left_out = results.thresholds, results.data["ratings"] - sizes["train"]
    goals = sorted({settings["goal"] for settings in results.settings.values() if settings.get("goal")})
    notes = {
        f"Lists aim at: goal={' and '.join(goals)}.": goals and "ndcg" in results.table(),
        "Each user's last event is the target, whatever its rating.": results.split == "next-item",
        SAMPLE_WARNING: results.data["generated"],
        f"Relevant: a rating of {thresholds.relevant:g} or more. "
        f"Recommended: a prediction of {thresholds.recommended:g} or more.": results.data["scale"],
        f"All {sizes['test']:,} test ratings were scored: {sizes['test_with_unseen_user']:,} by users and "
        f"{sizes['test_with_unseen_item']:,} of items that training had not seen.": True,
        f"{left_out:,} ratings of the data are in the test file, and were left out of training.": results.split
        == "test"
        and left_out,
        f"Intervals resample {'items, and users for lists' if results.split in ITEM_SPLITS else 'users'}.": len(
            results.tallies
        )
        > 1,
        f"Seconds are for one fit. Text features took {results.text_seconds:.1f} s more, "
        "once for the whole run.": results.text_seconds,
        f"{results.reused} fits, with their seconds, are from an earlier run.": results.reused,
    }
    failures = [f"{label} failed. {error}" for label, error in results.failures.items()]
    heading = f"{results.data['name']}, {results.split} split, {how}, seed {results.seed}"
    return heading, [note for note, applies in notes.items() if applies] + results.notes + failures
