"""Keeps each finished fit, so that the same experiment goes on where it was stopped."""

import hashlib
import inspect
import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from corpora.errors import PlotrecError
from corpora.home import home
from plotrec.core.fields import flatten, unflatten
from plotrec.core.source import source_version
from plotrec.evaluation.tasks import Outcome, Plan, Task
from plotrec.models import registry
from plotrec.storage.model_file import read_model, write_model

log = logging.getLogger(__name__)

MOST_BYTES = 2**31
LIBRARIES = ("numpy", "scipy", "numba", "torch", "gensim", "scikit-learn", "nltk", "transformers")


@cache
def versions() -> dict[str, str]:
    """Of the libraries that bear on a score, and of our own source."""
    return {"plotrec": source_version()} | {name: version(name) for name in LIBRARIES}


class Checkpoints:
    def __init__(self, plan: Plan) -> None:
        data, self._folder = plan.data, home() / "runs"
        choices: tuple[object, ...] = (
            plan.split,
            plan.seed,
            plan.device,
            plan.relevant,
            plan.scores_lists,
            data.has_ratings,
            versions(),
        )
        choices += (os.environ.get("PLOTREC_ENCODER"), data.is_generated)
        common = _digest([data.fingerprint(), choices])
        self._folds = [_digest([common, *flatten(fold).values()]) for fold in plan.folds]

    @staticmethod
    def can_keep(task: Task) -> bool:
        """A class of a notebook's or a script's own may change in ways that no file shows."""
        return registry.is_installed(type(task.spec.config))

    def _path(self, task: Task) -> Path:
        spec = task.spec
        # A model from another package has source of its own.
        source = Path(inspect.getfile(type(spec.config))).read_bytes()
        key = _digest([self._folds[task.fold], spec.name, spec.config.settings(), spec.shuffles_plots, source])
        return self._folder / f"{key[:32]}.safetensors"

    def find(self, task: Task) -> Outcome | None:
        try:
            return unflatten(Outcome, read_model(self._path(task))) if self.can_keep(task) else None
        except PlotrecError:  # not there, or damaged: either way the fit is done again
            return None

    def keep(self, task: Task, outcome: Outcome) -> None:
        if not self.can_keep(task):
            return
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_model(self._path(task), flatten(outcome))
            self._prune()
        except OSError, PlotrecError:
            log.warning("Cannot keep this fit in %s. The run goes on, but a new run would repeat it.", self._folder)

    def _prune(self) -> None:
        """The oldest go first. Another run may be pruning too."""
        with suppress(FileNotFoundError):
            files, total = {path: path.stat() for path in self._folder.glob("*.safetensors")}, 0
            for path in sorted(files, key=lambda path: -files[path].st_mtime_ns):
                if (total := total + files[path].st_size) > MOST_BYTES:
                    path.unlink()


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()
