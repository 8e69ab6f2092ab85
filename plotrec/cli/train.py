"""`plotrec train` and `plotrec models`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from plotrec.cli import options


def train(
    model: Annotated[str | None, Option(help="One that `plotrec models` lists. Default: mkcnn-nmf.")] = None,
    out: Annotated[Path, Option(help="Where to save the model.")] = Path("model.plotrec"),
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
    """Fit a model on all the ratings, and save it."""
    from plotrec import fitting
    from plotrec.cli.display import print_table, progress_bars
    from plotrec.models import registry

    options.check_outputs(out, inputs=(data, items, users, plots, config))
    settings = options.read_settings(config, assignments)
    configured = str(settings.pop("model", registry.DEFAULT))
    name = model or configured
    registry.configure([name], settings)
    columns = options.column_names(user_column, item_column, rating_column, timestamp_column, plot_column)
    dataset = options.load_data(data, items, users, plots, columns)
    started = time.perf_counter()
    with progress_bars() as progress:
        trained = fitting.train(
            dataset, name, settings=settings, seed=seed, threads=threads, device=device, progress=progress
        )
    trained.save(out)
    if any(trained.kernel_weights.values()):
        print_table(("kernel", "weight"), ((kernel, f"{w:.3f}") for kernel, w in trained.kernel_weights.items()))
    source = "the generated sample" if dataset.is_generated else dataset.name
    print(
        f"Trained {name} on {source} in {time.perf_counter() - started:.1f} s. "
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
