"""`plotrec predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from plotrec.cli import options


def predict(
    model: options.ModelFile,
    pairs: Annotated[Path, Argument(help="A file of user, item and optionally timestamp.")],
    out: options.TableOut = None,
    user_column: options.Column = None,
    item_column: options.Column = None,
    timestamp_column: options.Column = None,
) -> None:
    """Predict ratings."""
    from corpora.schemas import PAIRS
    from corpora.tables import read_table
    from plotrec.cli.display import write_csv

    options.check_outputs(out, inputs=(model, pairs))
    recommender = options.load_model(model)
    table = read_table(pairs, PAIRS.naming(options.column_names(user_column, item_column, time=timestamp_column)))
    write_csv([recommender.predict(table["user"], table["item"], table.get("timestamp"))], out)
