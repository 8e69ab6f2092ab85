"""Compiles the hot loops."""

from collections.abc import Callable
from typing import Any, cast

from numba import njit

_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}  # not "ninf": a bound may be infinite


def compiled[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Without the GIL, and cached on disk if there is anywhere to write: a container may have nowhere."""
    try:
        return cast(F, njit(cache=True, nogil=True, **options)(function))
    except RuntimeError:
        return cast(F, njit(nogil=True, **options)(function))


def vectorised[F: Callable[..., Any]](function: F) -> F:
    """Sums may also be reordered, and division by zero is not checked."""
    return compiled(function, fastmath=_FAST_MATH, error_model="numpy")
