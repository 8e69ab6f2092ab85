"""What `evaluate` returns."""

import json
from collections.abc import Sequence
from typing import Any

from corpora.atomic import PathLike, write_text
from plotrec.evaluation.report import page, tables
from plotrec.evaluation.scores import Scores


class Results(Scores):
    """The scores, and the files that they can be saved as. In a notebook, it shows as tables."""

    def save_json(self, path: PathLike) -> None:
        """All of `to_dict`."""
        write_text(path, json.dumps(self.to_dict(), indent=2) + "\n")

    def save_table(self, path: PathLike) -> None:
        """As CSV, Markdown or LaTeX, by the ending: .csv, .md or .tex."""
        write_text(path, tables.writer_for(path)(self.table(), self.spread()))

    def save_report(self, path: PathLike, sweeps: Sequence[dict[str, Any]] = (), command: str = "") -> None:
        """One page that opens offline. Each of `sweeps` is a `Tuning.to_dict()`, from the same data."""
        write_text(path, page.render(self, sweeps, command))

    def _repr_html_(self) -> str:
        return page.render_tables(self)
