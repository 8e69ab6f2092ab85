"""The results' tables as rows of text, for the terminal, the report, Markdown and LaTeX."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from corpora.atomic import PathLike
from corpora.errors import InputError
from plotrec.evaluation.scores import Scores
from plotrec.evaluation.tally import ITEM_GROUPS, LIST_METRICS, USER_GROUPS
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
LOWER_IS_BETTER = ("rmse", "mae", "fit_seconds")
FALLBACK_MARK = "†"
_DIGITS = {"fit_seconds": 1, "novelty": 2, "rmse": 4, "ndcg": 4}


@dataclass(frozen=True)
class Table:
    title: str
    rows: Rows
    best: frozenset[tuple[int, int]] = frozenset()
    """Rows and columns of `rows`."""

    def marked(self, mark: str) -> Rows:
        return [[cell + mark * ((r, c) in self.best) for c, cell in enumerate(row)] for r, row in enumerate(self.rows)]


def heading_of(metric: str) -> str:
    return f"{HEADINGS.get(metric, metric)} {'↓' if metric in LOWER_IS_BETTER else '↑'}"


def _cell(metric: str, mean: float, spread: float = math.nan) -> str:
    digits = _DIGITS.get(metric, 3)
    return "-" if math.isnan(mean) else f"{mean:.{digits}f}" + ("" if math.isnan(spread) else f" ±{spread:.{digits}f}")


def main_rows(means: pd.DataFrame, spreads: pd.DataFrame) -> Rows:
    body = [[label, *(_cell(m, means[m][label], spreads[m][label]) for m in means)] for label in means.index]
    return [["model", *(HEADINGS.get(metric, metric) for metric in means)], *body]


def _best_cells(figures: pd.DataFrame, metrics: list[str]) -> frozenset[tuple[int, int]]:
    """As they are printed, so that a tie is one. Where all tie, none is best."""
    cells = set[tuple[int, int]]()
    for column, metric in enumerate(metrics):
        shown = figures.iloc[:, column].round(_DIGITS.get(metric, 3)) * (-1 if metric in LOWER_IS_BETTER else 1)
        if shown.nunique() > 1:
            cells |= {(row + 1, column + 1) for row, value in enumerate(shown) if value == shown.max()}
    return frozenset(cells)


def _main_table(title: str, means: pd.DataFrame, spreads: pd.DataFrame, names: dict[str, str]) -> Table:
    _, *body = main_rows(means.rename(index=names), spreads.rename(index=names))
    return Table(title, [["model", *map(heading_of, means)], *body], _best_cells(means, list(means)))


def _group_table(title: str, groups: pd.DataFrame, metric: str, names: dict[str, str]) -> Iterator[Table]:
    """The last row of `groups` has their sizes. One group alone would repeat the main table."""
    if len(groups) and len((groups := groups.loc[:, groups.iloc[-1] > 0]).columns) > 1:
        figures, sizes = groups.iloc[:-1].rename(index=names), groups.iloc[-1]
        body = [[label, *(_cell(metric, value) for value in row)] for label, row in figures.iterrows()]
        rows = [["model", *groups], *body, [sizes.name, *(f"{size:,.0f}" for size in sizes)]]
        yield Table(f"{heading_of(metric)} {title}", rows, _best_cells(figures, [metric] * len(sizes)))


def differences(results: Scores, metric: str) -> tuple[str, pd.DataFrame]:
    """One model, and each other's figure less its own: the whole model among ablations, and otherwise the best."""
    pairs, means = results.comparisons().query("metric == @metric"), results.table()
    if pairs.empty:
        return "", pairs
    is_ablated = results.variants and registry.DEFAULT in means.index
    base = registry.DEFAULT if is_ablated else means[metric].agg("idxmin" if metric in LOWER_IS_BETTER else "idxmax")
    turned = pairs.assign(
        first=pairs["second"],
        second=pairs["first"],
        difference=-pairs["difference"],
        low=-pairs["high"],
        high=-pairs["low"],
    )
    others = pd.concat([pairs, turned]).query("second == @base").set_index("first")
    return base, others.loc[means.index.intersection(others.index, sort=False), ["difference", "low", "high", "p"]]


def chance_in_words(chance: float) -> str:
    return f"{chance:.3f}" if chance >= 0.001 else "< 0.001"


def _comparison_table(results: Scores, metric: str, names: dict[str, str]) -> Iterator[Table]:
    base, others = differences(results, metric)
    if len(others):
        body = [
            [names.get(label, label), f"{gap:+.4f}", f"{low:+.4f} to {high:+.4f}", chance_in_words(chance)]
            for label, gap, low, high, chance in others.itertuples()
        ]
        yield Table(f"{HEADINGS[metric]} against {base}", [["model", "difference", "95% interval", "p (Holm)"], *body])


def tables(results: Scores) -> Iterator[Table]:
    """All that a reader is shown. A model that has none of a table's figures has no row in it."""
    means, spreads, lists = results.table(), results.spread(), results.lists_by_group()
    marked = {label: f"{label} {FALLBACK_MARK}" for label in lists.index[lists["fallback"] > 0]}
    among = "100 sampled items" if results.split == "leave-one-out" else ""
    of_lists = [metric for metric in means if metric in LIST_METRICS]
    of_stars = means.drop(columns=[*of_lists, "fit_seconds"]).dropna(how="all").dropna(how="all", axis="columns")
    if of_stars.size:
        seconds = means[["fit_seconds"] * (not of_lists)]
        yield _main_table("Predicted ratings", of_stars.join(seconds), spreads, {})
    if of_lists:
        title = f"One item among {among}" if among else "Lists of ten"
        yield _main_table(title, means[[*of_lists, "fit_seconds"]], spreads, marked)
    yield from _comparison_table(results, "rmse", {})
    yield from _comparison_table(results, "ndcg", marked)
    groups = results.by_group()
    yield from _group_table("by the item's ratings in training", groups[list(ITEM_GROUPS)], "rmse", {})
    yield from _group_table("by user", groups[list(USER_GROUPS)], "rmse", {})
    yield from _group_table("by user", lists[list(USER_GROUPS)], "ndcg", marked)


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
