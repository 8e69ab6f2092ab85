"""The errors that a user can act on. Anything else that is raised is a bug."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

COMMAND_LINE: ContextVar[list[str] | None] = ContextVar("command line", default=None)
"""The arguments of the `plotrec` command, while one runs."""


def worded(for_command: str, for_python: str) -> str:
    """A message names what its reader would type: an option of the command, or an argument in Python."""
    return for_python if COMMAND_LINE.get() is None else for_command


def option(name: str, value: str = "") -> str:
    """`--items FILE` or `items=`."""
    return worded(f"--{name.replace('_', '-')} {value}".strip(), f"{name}=")


def column_option(column: str) -> str:
    return worded(f"--{column}-column", f'columns={{"{column}": ...}}')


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
