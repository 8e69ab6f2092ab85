"""`plotrec train` and `plotrec models`."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from corpora.errors import InputError
from plotrec.cli import options


def train(
    source: options.Data,
    columns: options.Columns,
    fitting: options.Fitting,
    model: options.ModelName = None,
    out: Annotated[Path, Option(help="Where to save the model.")] = Path("model.plotrec"),
    scheduler: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="Keep the events on this Dask cluster's workers, which read a folder of Parquet parts.",
        ),
    ] = None,
) -> None:
    """Fit a model on all the ratings, and save it."""
    import plotrec
    from plotrec.cli.display import print_table, progress_bars
    from plotrec.models import registry
    from plotrec.recommender.training import unfit_for_shares

    options.check_outputs(out, inputs=[*source.files(), fitting.config])
    configured, arguments = fitting.arguments()
    name = model or configured or registry.DEFAULT
    (config,) = registry.configure_all([name], arguments["settings"])
    if scheduler and (problem := unfit_for_shares(name, config)):  # before a large log is read
        raise InputError(problem)
    with plotrec.connect(scheduler) if scheduler else nullcontext() as workers:
        dataset = source.load(columns, workers)
        started = time.perf_counter()
        with progress_bars() as progress:
            trained = plotrec.train(dataset, name, progress=progress, **arguments)
    origin = "the generated sample" if dataset.is_generated else dataset.name
    del dataset  # saving needs the room
    with plotrec.locked(out):  # or an `add` that is under way would write the old model over this one
        trained.save(out)
    if any(trained.kernel_weights.values()):
        gains = ((kernel, f"{alone:.1%}", f"{adds:+.1%}") for kernel, alone, adds in trained.kernel_gains.itertuples())
        print_table(("kernel", "explains alone", "adds to the others"), gains)
        print(
            f"Of the variance in held-out items' {'quality and tastes' if trained.predicts_ratings else 'audiences'}.\n"
        )
    if trained.ranker:
        weights = (
            "a learned second stage"
            if trained.ranker.second_stage
            else "fixed weights" + ", for want of data to learn better ones" * bool(trained.info["settings"]["queries"])
        )
        print(f"Lists aim at goal={trained.goal}, with {weights}.")
    print(
        f"Trained {name} on {origin} in {time.perf_counter() - started:.1f} s. "
        f"Saved {out} ({out.stat().st_size / 1e6:.1f} MB)."
    )


def models(name: Annotated[str | None, Argument(help="Show this model's formula and settings.")] = None) -> None:
    """List the models, with what each needs and can do."""
    import inspect
    import json

    from plotrec.cli.display import print_table
    from plotrec.models import registry

    if name:
        print(inspect.getdoc(registry.find(name)), end="\n\n")
        print_table(("setting", "default"), ((k, json.dumps(v)) for k, v in registry.find(name)().settings().items()))
        return
    rows = (
        (n, ", ".join(registry.find(n)().requirements()), ", ".join(registry.abilities(n)), registry.summary(n))
        for n in registry.names()
    )
    print_table(("model", "needs", "can do", "what it is"), rows, wrap=True)
