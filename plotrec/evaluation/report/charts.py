"""The report's charts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from plotrec.evaluation.report.tables import HEADINGS, LOWER_IS_BETTER, differences
from plotrec.evaluation.scores import Scores
from plotrec.evaluation.tally import ITEM_GROUPS

_COLOURS = [*map(colormaps["tab10"], range(10)), *map(colormaps["tab20b"], range(20))]
_CALIBRATION_BINS = 20
_FEWEST_ROWS = 30
_LOGARITHMIC_RATIO = 20


def charts(results: Scores, sweeps: Sequence[dict[str, Any]]) -> Iterator[tuple[str, Figure]]:
    """Each chart, with its caption. A model keeps its colour throughout.

    The curves of ablations would lie on one another, so those are shown by their differences alone.
    """
    colours = {label: _COLOURS[n % len(_COLOURS)] for n, label in enumerate(results.tallies)}
    tallies = {label: tally for label, tally in results.tallies.items() if label not in results.variants}
    for metric in ("rmse", "ndcg") if results.variants else ():
        base, others = differences(results, metric)
        if len(others):
            figure = _intervals(others.rename(columns={"difference": "value"}), f"change in {_axis(metric)}", colours)
            figure.axes[0].axvline(0, color="grey")
            yield f"{HEADINGS[metric]} against {base}: paired differences, with 95% intervals", figure
    intervals = results.intervals().set_index("model")
    for metric, rows in intervals[intervals.index.isin(list(tallies))].groupby("metric", sort=False):
        if metric != "mae" and len(rows) > 1:
            yield f"{HEADINGS[metric]}, with 95% intervals", _intervals(rows, _axis(metric), colours)
    if bins := {label: tally.bins for label, tally in tallies.items() if tally.bins.any()}:
        yield from _threshold_charts(bins, colours)
        if len((errors := results.by_group().loc[list(bins), list(ITEM_GROUPS)].dropna(axis="columns")).columns) > 1:
            yield "Error by how many ratings the item had in training", _popularity(errors, colours)
        yield "Calibration: the mean rating at each prediction", _calibration(bins, colours)
    for measure in sorted({measure for tally in tallies.values() for measure in tally.curves}):
        figure, axes = _blank("sweep, round or epoch", measure)
        for label, tally in tallies.items():
            if (curve := tally.curves.get(measure)) is not None:
                axes.plot(np.arange(len(curve)) + 1, curve, label=label, color=colours[label])
        yield f"Learning curves on the first fold: {measure}", _with_legend(figure)
    if len(gains := results.kernel_gains()) > 1:
        yield "What each kernel explains alone, as a mean over the folds", _kernel_gains(gains, colours)
    for sweep in sweeps:
        yield from _sweep_charts(sweep)


def _axis(metric: str) -> str:
    return f"{HEADINGS[metric]} ({'lower' if metric in LOWER_IS_BETTER else 'higher'} is better)"


def _blank(x_label: str, y_label: str = "") -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6.4, 3.9))
    axes = figure.add_axes(
        (0.11, 0.13, 0.6, 0.84) if y_label else (0.27, 0.13, 0.69, 0.84), xlabel=x_label, ylabel=y_label
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    return figure, axes


def _with_legend(figure: Figure) -> Figure:
    figure.legend(loc="upper left", bbox_to_anchor=(0.715, 0.98), frameon=False, fontsize=8, labelspacing=0.3)
    return figure


def _intervals(rows: pd.DataFrame, axis: str, colours: dict[str, Any]) -> Figure:
    figure, axes = _blank(axis)
    axes.locator_params(axis="x", nbins=6)
    places, shades = np.arange(len(rows)), [colours[label] for label in rows.index]
    axes.hlines(places, rows["low"], rows["high"], shades, linewidth=2)
    axes.scatter(rows["value"], places, color=shades, zorder=3)
    axes.set_yticks(places, rows.index, fontsize=9 if len(rows) < 16 else 7)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    return figure


def _threshold_charts(bins: dict[str, Any], colours: dict[str, Any]) -> Iterator[tuple[str, Figure]]:
    (roc, roc_axes), (trade, trade_axes) = (
        _blank("false positive rate", "true positive rate"),
        _blank("recall", "precision"),
    )
    for label, (rows, relevant, _, _) in bins.items():
        recommended, hits = np.cumsum(rows[::-1]), np.cumsum(relevant[::-1])
        if not 0 < hits[-1] < recommended[-1]:
            return
        recall, is_firm = hits / hits[-1], recommended >= min(_FEWEST_ROWS, recommended[-1])
        false_alarms = (recommended - hits) / (recommended[-1] - hits[-1])
        roc_axes.plot([0, *false_alarms], [0, *recall], label=label, color=colours[label], linewidth=1.2)
        trade_axes.plot(
            recall[is_firm], hits[is_firm] / recommended[is_firm], label=label, color=colours[label], linewidth=1.2
        )
    yield "ROC curves", _with_legend(roc)
    yield "Precision against recall", _with_legend(trade)


def _popularity(errors: pd.DataFrame, colours: dict[str, Any]) -> Figure:
    figure, axes = _blank("the item's ratings in training", "RMSE")
    for label, row in errors.iterrows():
        axes.plot(row.index, row.to_numpy(), marker="o", markersize=4, label=label, color=colours[label], linewidth=1.2)
    return _with_legend(figure)


def _calibration(bins: dict[str, Any], colours: dict[str, Any]) -> Figure:
    figure, axes = _blank("prediction", "mean rating")
    for label, fine in bins.items():
        rows, _, predictions, truth = fine.reshape(len(fine), _CALIBRATION_BINS, -1).sum(axis=2)
        is_firm = rows >= min(_FEWEST_ROWS, rows.max())
        points = predictions[is_firm] / rows[is_firm], truth[is_firm] / rows[is_firm]
        axes.plot(*points, marker=".", label=label, color=colours[label], linewidth=1.2)
    axes.axline((points[0][0],) * 2, slope=1, color="grey", linestyle=":")
    return _with_legend(figure)


def _kernel_gains(gains: pd.DataFrame, colours: dict[str, Any]) -> Figure:
    """Of the first model that has the most kernels."""
    label = gains.count().idxmax()
    figure, axes = _blank(f"share of held-out items' variance, in {label}")
    axes.barh(gains[label].dropna().index, gains[label].dropna(), color=colours[label])
    axes.invert_yaxis()
    return figure


def _sweep_charts(sweep: dict[str, Any]) -> Iterator[tuple[str, Figure]]:
    """Each trial is a point. Only in a whole grid are the others equal along a line, so only there is one drawn."""
    trials, metric = pd.DataFrame(sweep["trials"]).dropna(subset=sweep["metric"]), sweep["metric"]
    names, scores = trials[sweep["searched"]].map(str), trials[metric]
    is_grid = len(trials) == names.nunique().prod()
    for key in names.columns[names.nunique() > 1]:
        figure, axes = _blank(key, f"validation {_axis(metric)}")
        axes.set_position((0.15, 0.13, 0.8, 0.79))
        is_number = trials[key].dtype.kind in "iuf" and trials[key].notna().all()
        values = trials[key] if is_number else names[key]
        axes.scatter(values, scores, s=22)
        if is_grid and is_number:
            axes.plot(scores.groupby(values).first())  # trials come best first
        best = f"best: {key} = {values.iloc[0]:.4g}" if is_number else f"best: {key} = {values.iloc[0]}"
        axes.scatter(values[:1], scores[:1], s=220, marker="*", color="tab:red", zorder=3)
        if is_number and 0 < _LOGARITHMIC_RATIO * values.min() <= values.max():
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if values.max() < 500 * values.min() else (1,)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        axes.margins(x=0.06 if is_number else 0.5, y=0.08)
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.set_title(best, color="tab:red", loc="right", fontsize=10)
        yield f"{sweep['model']}: each trial's validation score, by {key}", figure
