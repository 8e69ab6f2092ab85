"""`plotrec eval`."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from plotrec.cli import options

if TYPE_CHECKING:
    from plotrec.evaluation.results import Results

_HEADINGS = {"rmse": "RMSE", "mae": "MAE", "auc": "AUC", "fit_seconds": "seconds"}


def evaluate(
    models: Annotated[str | None, Option(metavar="A,B", help="Default: bias, pmf, lda-pmf, nmf, mkcnn-nmf.")] = None,
    folds: Annotated[int, Option(help="How many folds.")] = 5,
    split: Annotated[str, Option(help="random, or new-items to hold whole items out.")] = "random",
    test: Annotated[Path | None, Option(help="Test on these ratings, in place of folds.")] = None,
    lists: Annotated[bool, Option("--lists", help="Also score top-10 lists. On if a model only ranks.")] = False,
    relevant: Annotated[float | None, Option(help="The lowest liked rating. Default: 4 of 5, 8 of 10.")] = None,
    recommended: Annotated[
        float | None, Option(help="The lowest prediction that recommends. Default: 3.5, 7.5.")
    ] = None,
    json_out: Annotated[Path | None, Option("--json", help="Also write every figure here.")] = None,
    data: options.Data = None,
    items: options.Items = None,
    users: options.Users = None,
    plots: options.Plots = None,
    user_column: options.Column = None,
    item_column: options.Column = None,
    rating_column: options.Column = None,
    timestamp_column: options.Column = None,
    plot_column: options.Column = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    device: options.Device = "auto",
    assignments: options.Set = None,
    config: options.Config = None,
) -> None:
    """Compare models on the same folds."""
    from corpora.atomic import atomic_path
    from plotrec.cli.display import progress_bars
    from plotrec.evaluation import experiment

    options.check_outputs(json_out, inputs=(data, items, users, plots, config, test))
    settings = options.read_settings(config, assignments)
    configured = settings.pop("model", None)
    listed = configured if models is None else models
    columns = options.column_names(user_column, item_column, rating_column, timestamp_column, plot_column)
    dataset = options.load_data(data, items, users, plots, columns)
    with progress_bars() as progress:
        results = experiment.evaluate(
            dataset,
            None if listed is None else str(listed).replace(",", " ").split(),
            folds=folds,
            split=split,
            test=test,
            lists=lists,
            relevant=relevant,
            recommended=recommended,
            settings=settings,
            seed=seed,
            threads=threads,
            device=device,
            progress=progress,
        )
    _show(results)
    if json_out:
        with atomic_path(json_out) as scratch:
            scratch.write_text(json.dumps(results.to_dict(), indent=2) + "\n", encoding="utf-8")


def _show(results: "Results") -> None:
    from plotrec.cli.display import SAMPLE_WARNING, print_table

    means, spreads, thresholds = results.table(), results.spread(), results.thresholds
    sizes = {key: sum(fold[key] for fold in results.folds) for key in results.folds[0]}
    how = f"{len(results.folds)} folds, mean ± standard deviation" if len(results.folds) > 1 else "one fold"
    print(f"{results.data['name']}, {results.split} split, {how}, seed {results.seed}\n")
    print_table(
        ["model", *(_HEADINGS.get(metric, metric) for metric in means)],
        ([name, *(_cell(m, means[m][name], spreads[m][name]) for m in means)] for name in means.index),
    )
    print(
        f"\nRelevant: a rating of {thresholds.relevant:g} or more. "
        f"Recommended: a prediction of {thresholds.recommended:g} or more."
    )
    print(
        f"All {sizes['test']:,} test ratings were scored: {sizes['test_with_unseen_user']:,} by users and "
        f"{sizes['test_with_unseen_item']:,} of items that training had not seen."
    )
    if left_out := results.data["ratings"] - sizes["train"] if results.split == "test" else 0:
        print(f"{left_out:,} ratings of the data are in the test file, and were left out of training.")
    if results.text_seconds:
        print(f"Seconds are for one fit. Text features took {results.text_seconds:.1f} s more, once for the whole run.")
    if results.data["generated"]:
        print(SAMPLE_WARNING)


def _cell(metric: str, mean: float, spread: float) -> str:
    digits = {"fit_seconds": 1, "rmse": 4}.get(metric, 3)
    if math.isnan(mean):
        return "-"
    return f"{mean:.{digits}f}" + ("" if math.isnan(spread) else f" ±{spread:.{digits}f}")
