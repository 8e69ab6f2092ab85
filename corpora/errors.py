"""The errors that a user can act on. Anything else that is raised is a bug."""


class PlotrecError(Exception):
    """Something outside the program went wrong. The message gives the cause and the cure."""


class InputError(PlotrecError, ValueError):
    """A file, a data frame or a setting cannot be used."""


class UnknownId(InputError, LookupError):
    """A model was asked about a user or an item that it does not have."""
