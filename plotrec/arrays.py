"""Turns a dataclass of arrays, numbers, text and other such dataclasses into named arrays, and back."""

import dataclasses
import types
from itertools import count, pairwise, takewhile
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
T = TypeVar("T")


def flatten(value: Any, name: str = "") -> Arrays:
    if value is None:
        return {}
    if dataclasses.is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, dict):
        parts = value
    elif isinstance(value, list) and value and isinstance(value[0], str):
        encoded = [text.encode(errors="surrogatepass") for text in value]
        parts = {"bytes": np.frombuffer(b"".join(encoded), np.uint8), "offsets": np.cumsum([0, *map(len, encoded)])}
    elif isinstance(value, list):
        parts = {str(n): member for n, member in enumerate(value)}
    else:
        return {name: np.asarray(value)}
    return {key: array for part, child in parts.items() for key, array in flatten(child, _join(name, part)).items()}


def unflatten(kind: type[T], arrays: Arrays, name: str = "") -> T:
    """The reverse of `flatten`, led by the type hints of `kind` and never by the arrays."""
    restored: T = _restore(kind, arrays, name)
    return restored


def _restore(kind: Any, arrays: Arrays, name: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        return _restore(arguments[0], arrays, name) if _holds(arrays, name) else None
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{f.name: _restore(hints[f.name], arrays, _join(name, f.name)) for f in dataclasses.fields(kind)})
    if origin is dict:
        keys = [key.removeprefix(f"{name}.") for key in arrays if key.startswith(f"{name}.")]
        return {key: _restore(arguments[1], arrays, _join(name, key)) for key in sorted(keys)}
    if origin is list and arguments[0] is str and _holds(arrays, name):
        content, offsets = arrays[f"{name}.bytes"].tobytes(), arrays[f"{name}.offsets"].tolist()
        return [content[start:end].decode(errors="surrogatepass") for start, end in pairwise(offsets)]
    if origin is list:
        members = takewhile(lambda member: _holds(arrays, member), (_join(name, n) for n in count()))
        return [_restore(arguments[0], arrays, member) for member in members]
    return kind(arrays[name].item()) if kind in (int, float, bool) else arrays[name]


def _join(name: str, part: object) -> str:
    return f"{name}.{part}" if name else str(part)


def _holds(arrays: Arrays, name: str) -> bool:
    return name in arrays or any(key.startswith(f"{name}.") for key in arrays)
