"""The report's charts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plotrec.evaluation.report.tables import HEADINGS
from plotrec.evaluation.scores import Scores
from plotrec.evaluation.tally import ITEM_GROUPS

_COLOURS = [*map(colormaps["tab10"], range(10)), *map(colormaps["tab20b"], range(20))]
_CALIBRATION_BINS = 20
_FEWEST_ROWS = 30


def charts(results: Scores, sweeps: Sequence[dict[str, Any]]) -> Iterator[tuple[str, Figure]]:
    """Each chart, with its caption. A model keeps its colour throughout."""
    colours = {label: _COLOURS[n % len(_COLOURS)] for n, label in enumerate(results.tallies)}
    for metric, rows in results.intervals().groupby("metric", sort=False):
        if metric != "mae":
            yield f"{HEADINGS[metric]}, with 95% intervals", interval_chart(rows, colours)
    if bins := {label: tally.bins for label, tally in results.tallies.items() if tally.bins.any()}:
        yield from _threshold_charts(bins, colours)
        yield "Error by how many ratings the item had in training", _popularity(results.by_group(), colours)
        yield "Calibration: the mean rating at each prediction", _calibration(bins, colours)
    for measure in sorted({measure for tally in results.tallies.values() for measure in tally.curves}):
        figure, axes = _blank("sweep, round or epoch", measure)
        for label, tally in results.tallies.items():
            if measure in tally.curves:
                axes.plot(
                    np.arange(len(tally.curves[measure])) + 1, tally.curves[measure], label=label, color=colours[label]
                )
        yield f"Learning curves on the first fold: {measure}", _with_legend(figure)
    if not (gains := results.kernel_gains()).empty:
        yield "What each kernel explains alone, as a mean over the folds", _kernel_gains(gains, colours)
    for sweep in sweeps:
        trials = pd.DataFrame(sweep["trials"])
        for key in sweep["searched"]:
            yield (
                f"{sweep['model']}: the best validation score at each value of {key}",
                _sweep(trials, key, sweep["metric"]),
            )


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


def interval_chart(rows: pd.DataFrame, colours: dict[str, Any]) -> Figure:
    figure, axes = _blank(HEADINGS[rows["metric"].iloc[0]])
    places, shades = np.arange(len(rows)), [colours[label] for label in rows["model"]]
    axes.hlines(places, rows["low"], rows["high"], shades, linewidth=2)
    axes.scatter(rows["value"], places, color=shades, zorder=3)
    axes.set_yticks(places, rows["model"], fontsize=9 if len(rows) < 16 else 7)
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


def _popularity(groups: pd.DataFrame, colours: dict[str, Any]) -> Figure:
    figure, axes = _blank("the item's ratings in training", "RMSE")
    errors = groups[list(ITEM_GROUPS)].iloc[:-1].dropna(axis="columns")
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


def _sweep(trials: pd.DataFrame, key: str, metric: str) -> Figure:
    figure, axes = _blank(key, f"validation {HEADINGS[metric]}")
    axes.set_position((0.15, 0.13, 0.8, 0.84))
    values = trials[key] if pd.api.types.is_numeric_dtype(trials[key]) else trials[key].map(str)
    best = trials[metric].groupby(values).first()  # trials come best first
    axes.plot(best.index, best.to_numpy(), marker="o")
    axes.ticklabel_format(axis="y", useOffset=False)
    return figure
