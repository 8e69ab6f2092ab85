"""One HTML page that holds everything: no script, and nothing to load."""

import base64
import io
import json
import platform
from collections.abc import Sequence
from typing import Any

import jinja2

from corpora.errors import InputError
from plotrec.evaluation.report import words
from plotrec.evaluation.report.tables import tables
from plotrec.evaluation.scores import Scores

_STYLE: Any = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 10, "svg.hashsalt": "plotrec"}


def check_sweeps(sweeps: Sequence[dict[str, Any]], name: str, fingerprint: str) -> None:
    for sweep in sweeps:
        if sweep.get("fingerprint") != fingerprint:
            raise InputError(
                f"The sweep of {sweep['model']} is not from this data ({name}, {fingerprint}). Tune it again on this, "
                "with the same items and plots."
            )


def render_tables(results: Scores, template: str = "tables.html", **more: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    parts = {"verdicts": words.verdicts(results), "tables": tables(results), "notes": words.notes(results)}
    return environment.get_template(template).render(results=results, **parts, **more)


def render(results: Scores, sweeps: Sequence[dict[str, Any]], command: str) -> str:
    check_sweeps(sweeps, results.data["name"], results.data["fingerprint"])
    return render_tables(
        results,
        "page.html",
        heading=words.heading(results),
        figures=_images(results, sweeps),
        settings={label: json.dumps(settings) for label, settings in results.settings.items()},
        versions={"Python": platform.python_version()} | results.versions,
        command=command,
    )


def _images(results: Scores, sweeps: Sequence[dict[str, Any]]) -> list[tuple[str, str]]:
    import matplotlib

    from plotrec.evaluation.report.charts import charts

    images = []
    with matplotlib.rc_context(_STYLE):
        for caption, figure in charts(results, sweeps):
            content = io.BytesIO()
            figure.savefig(content, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
            images.append((caption, f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"))
    return images
