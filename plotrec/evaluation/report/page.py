"""One HTML page that holds everything: no script, and nothing to load."""

import base64
import io
import json
import platform
from collections.abc import Sequence
from importlib import resources
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from plotrec.evaluation.report.charts import charts
from plotrec.evaluation.report.tables import captions, tables
from plotrec.evaluation.scores import Scores

_STYLE: Any = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 10, "svg.hashsalt": "plotrec"}


def render(results: Scores, sweeps: Sequence[dict[str, Any]], command: str) -> str:
    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    with matplotlib.rc_context(_STYLE):
        figures = [(caption, _image(figure)) for caption, figure in charts(results, sweeps)]
    heading, notes = captions(results)
    return jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined).render(
        heading=heading,
        notes=notes,
        tables=tables(results),
        figures=figures,
        results=results,
        settings={label: json.dumps(settings) for label, settings in results.settings.items()},
        versions={"Python": platform.python_version()} | results.versions,
        command=command,
    )


def _image(figure: Figure) -> str:
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"
