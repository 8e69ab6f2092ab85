"""The errors that a user can act on. Anything else that is raised is a bug."""

from collections.abc import Iterator
from contextlib import contextmanager


class PlotrecError(Exception):
    """Something outside the program went wrong. The message gives the cause and the cure."""


class InputError(PlotrecError, ValueError):
    """A file, a data frame or a setting cannot be used."""


class UnknownId(InputError, LookupError):
    """A model was asked about a user or an item that it does not have."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports of an optional feature."""
    try:
        yield
    except ImportError as error:
        raise PlotrecError(f'This needs {error.name}. In plotrec\'s folder, run: pip install ".[{extra}]"') from error
