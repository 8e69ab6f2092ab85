"""`plotrec eval` and `plotrec tune`."""

import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from corpora.errors import InputError, PlotrecError
from plotrec.cli import options

if TYPE_CHECKING:
    from plotrec.evaluation.results import Results

_OUTPUT = "Output"

JsonOut = Annotated[Path | None, Option("--json", help="Write every figure here.", rich_help_panel=_OUTPUT)]


def evaluate(
    source: options.Data,
    columns: options.Columns,
    fitting: options.Fitting,
    workers: options.Workers,
    models: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Models, `lists`, `paper` or `all`. Default: a line-up that fits the data and the split.",
        ),
    ] = None,
    folds: Annotated[int, Option(help="How many folds.")] = 5,
    split: options.Split = "random",
    holdout: Annotated[
        str | None, Option(metavar="80/20", help="One split, in place of folds. 8:1:1 also works.")
    ] = None,
    days: Annotated[float, Option(help="How long the future is, for that split.")] = 60,
    test: Annotated[Path | None, Option(help="Test on these ratings, in place of folds.")] = None,
    lists: Annotated[bool, Option("--lists", help="Also score top-10 lists. On if a model only ranks.")] = False,
    ablate: Annotated[bool, Option("--ablate", help="Add the default model with each part changed in turn.")] = False,
    relevant: Annotated[float | None, Option(help="The lowest liked rating. Default: 4 of 5, 8 of 10.")] = None,
    recommended: Annotated[
        float | None, Option(help="The lowest prediction that recommends. Default: 3.5, 7.5.")
    ] = None,
    json_out: JsonOut = None,
    report: Annotated[Path | None, Option(help="Write one HTML page, with charts.", rich_help_panel=_OUTPUT)] = None,
    sweep: Annotated[
        list[Path] | None, Option(help="Chart this `tune --json` file in the report.", rich_help_panel=_OUTPUT)
    ] = None,
    table: Annotated[
        list[Path] | None, Option(help="Write the table as .csv, .md or .tex.", rich_help_panel=_OUTPUT)
    ] = None,
    predictions: Annotated[
        Path | None, Option(help="Write every model's prediction of every test row.", rich_help_panel=_OUTPUT)
    ] = None,
    write_folds: Annotated[
        Path | None, Option(metavar="DIR", help="Write the folds as CSV.", rich_help_panel=_OUTPUT)
    ] = None,
) -> None:
    """Compare models on the same folds."""
    from plotrec.cli.display import progress_bars
    from plotrec.evaluation import experiment
    from plotrec.evaluation.report import page, tables

    options.check_outputs(
        json_out, report, predictions, *(table or ()), inputs=[*source.files(), fitting.config, test, *(sweep or ())]
    )
    for path in table or ():
        tables.writer_for(path)
    sweeps = [_read_sweep(path) for path in sweep or ()]
    configured, arguments = fitting.arguments()
    listed = configured if models is None else models
    dataset = source.load(columns)
    if sweeps:
        page.check_sweeps(sweeps, dataset.name, dataset.fingerprint())
    with progress_bars() as progress:
        results = experiment.evaluate(
            dataset,
            None if listed is None else listed.replace(",", " ").split(),
            folds=folds,
            split=split,
            holdout=holdout,
            days=days,
            test=test,
            lists=lists,
            ablate=ablate,
            relevant=relevant,
            recommended=recommended,
            write_folds=write_folds,
            predictions=predictions,
            progress=progress,
            **arguments,
            **vars(workers),
        )
    try:
        if json_out:
            results.save_json(json_out)
        for path in table or ():
            results.save_table(path)
        if report:
            results.save_report(report, sweeps, shlex.join(["plotrec", *sys.argv[1:]]))
    finally:  # files come first, as a reader such as `head` may close standard output
        _print_results(results)
    if results.failures:
        kind = InputError if all(isinstance(error, InputError) for error in results.failures.values()) else PlotrecError
        raise kind(f"{', '.join(results.failures)} failed. The other models' results are whole.")


def _print_results(results: Results) -> None:
    from plotrec.cli.display import print_table
    from plotrec.evaluation.report import tables, words

    print(words.heading(results), *words.verdicts(results), sep="\n")
    for table in tables.tables(results):
        header, *rows = table.marked(" *")
        print(f"\n{table.title}")
        print_table(header, rows)
    print("\n↓ lower is better, and ↑ higher. * is the best in its column.", *words.notes(results), sep="\n")
    for label, change in results.variants.items():
        print(f"{label}: {change}")


def _read_sweep(path: Path) -> dict[str, Any]:
    try:
        sweep = json.loads(path.read_bytes())
        return {key: sweep[key] for key in ("model", "metric", "searched", "trials", "fingerprint")}
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"Cannot read {path} as a sweep. Write one with `plotrec tune --json {path}`.") from error


def tune(
    source: options.Data,
    columns: options.Columns,
    fitting: options.Fitting,
    workers: options.Workers,
    model: options.ModelName = None,
    search: Annotated[
        list[str] | None, Option("--search", "--grid", metavar="KEY=A,B|LOW:HIGH", help="Values to try, or a range.")
    ] = None,
    trials: Annotated[int | None, Option(help="Draw so many at random. Default: the whole grid, or 20.")] = None,
    metric: Annotated[str | None, Option(help="rmse, mae, auc, ndcg or hit_rate. Default: rmse, or ndcg.")] = None,
    split: options.Split = "random",
    holdout: Annotated[str, Option(help="Training, validation, and a test part that is never looked at.")] = "8:1:1",
    out: Annotated[Path, Option(help="The config file to write.", rich_help_panel=_OUTPUT)] = Path("tuned.toml"),
    json_out: JsonOut = None,
) -> None:
    """Search a model's settings on a validation slice, and write the best as a config."""
    from corpora.atomic import write_text
    from plotrec.cli.display import print_table, progress_bars
    from plotrec.evaluation import tuning
    from plotrec.models import registry

    options.check_outputs(out, json_out, inputs=[*source.files(), fitting.config])
    (configured, arguments), space = fitting.arguments(), options.split_assignments("--search", search)
    dataset = source.load(columns)
    with progress_bars() as progress:
        found = tuning.tune(
            dataset, model or configured or registry.DEFAULT, space,
            trials=trials, metric=metric, split=split, holdout=holdout, progress=progress, **arguments, **vars(workers),
        )  # fmt: skip
    found.save_config(out)
    if json_out:
        write_text(json_out, json.dumps(found.to_dict(), indent=2) + "\n")
    rows = (
        [f"{cell:.5g}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in found.trials.itertuples(index=False)
    )
    print_table([*found.searched, f"validation {found.metric}", "seconds"], rows)
    print(f"\nSaved the best settings. Use them with: plotrec train --config {shlex.quote(str(out))}")
