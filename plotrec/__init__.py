"""A recommender that reads plots."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corpora.atomic import locked
    from corpora.dataset import Dataset
    from corpora.errors import InputError, PlotrecError, UnknownId
    from corpora.sample import sample
    from plotrec.evaluation.experiment import evaluate
    from plotrec.evaluation.results import Results
    from plotrec.evaluation.tuning import Tuning, tune
    from plotrec.models.base import Model
    from plotrec.models.registry import configure
    from plotrec.recommender.recommender import Recommender
    from plotrec.recommender.training import connect, train
    from scrapers.datasets import load

__version__ = "0.1.0"
__all__ = [
    "Dataset",
    "InputError",
    "Model",
    "PlotrecError",
    "Recommender",
    "Results",
    "Tuning",
    "UnknownId",
    "configure",
    "connect",
    "evaluate",
    "load",
    "locked",
    "sample",
    "train",
    "tune",
]

# Each name is imported on first use, so that `plotrec --help` does not wait for pandas.
_HOMES = {
    "Dataset": "corpora.dataset",
    "InputError": "corpora.errors",
    "PlotrecError": "corpora.errors",
    "Recommender": "plotrec.recommender.recommender",
    "Results": "plotrec.evaluation.results",
    "UnknownId": "corpora.errors",
    "Model": "plotrec.models.base",
    "Tuning": "plotrec.evaluation.tuning",
    "configure": "plotrec.models.registry",
    "connect": "plotrec.recommender.training",
    "evaluate": "plotrec.evaluation.experiment",
    "load": "scrapers.datasets",
    "locked": "corpora.atomic",
    "sample": "corpora.sample",
    "train": "plotrec.recommender.training",
    "tune": "plotrec.evaluation.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'plotrec' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
