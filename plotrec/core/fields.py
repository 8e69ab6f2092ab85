"""Turns a dataclass of arrays, numbers, text and other such dataclasses into arrays named after its fields, and back.

This is how a scorer from another package saves by itself, and how `eval` keeps a finished fit. Our own parts of a model
file name their arrays themselves, so that their fields are free to change.
"""

import dataclasses
from itertools import count, pairwise, takewhile
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from plotrec.core.arrays import Arrays


def flatten(value: Any, name: str = "") -> Arrays:
    if value is None:
        return {}
    if dataclasses.is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, dict):
        parts = value
    elif isinstance(value, list) and value and isinstance(value[0], str):
        parts = pack_texts(value)
    elif isinstance(value, list):
        parts = {str(n): member for n, member in enumerate(value)}
    else:
        return {name: np.asarray(value)}
    return {key: array for part, child in parts.items() for key, array in flatten(child, _join(name, part)).items()}


def unflatten[T](kind: type[T], arrays: Arrays, name: str = "") -> T:
    """The reverse of `flatten`, led by the type hints of `kind` and never by the arrays."""
    restored: T = _restore(kind, arrays, name)
    return restored


def _restore(kind: Any, arrays: Arrays, name: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Union:
        return _restore(arguments[0], arrays, name) if _holds(arrays, name) else None
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = get_type_hints(kind)
        # A field that was added since, with a default, takes that.
        names = [
            f.name
            for f in dataclasses.fields(kind)
            if f.default is dataclasses.MISSING or _holds(arrays, _join(name, f.name))
        ]
        return kind(**{part: _restore(hints[part], arrays, _join(name, part)) for part in names})
    if origin is dict:
        keys = [key.removeprefix(f"{name}.") for key in arrays if key.startswith(f"{name}.")]
        return {key: _restore(arguments[1], arrays, _join(name, key)) for key in sorted(keys)}
    if origin is list and arguments[0] is str and _holds(arrays, name):
        return unpack_texts(arrays[f"{name}.bytes"], arrays[f"{name}.offsets"])
    if origin is list:
        members = takewhile(lambda member: _holds(arrays, member), (_join(name, n) for n in count()))
        return [_restore(arguments[0], arrays, member) for member in members]
    return kind(arrays[name].item()) if kind in (int, float, bool) else arrays[name]


def pack_texts(texts: list[str]) -> Arrays:
    encoded = [text.encode(errors="surrogatepass") for text in texts]
    return {"bytes": np.frombuffer(b"".join(encoded), np.uint8), "offsets": np.cumsum([0, *map(len, encoded)])}


def unpack_texts(packed: np.ndarray, offsets: np.ndarray) -> list[str]:
    content = packed.tobytes()
    return [content[start:end].decode(errors="surrogatepass") for start, end in pairwise(offsets.tolist())]


def _join(name: str, part: object) -> str:
    return f"{name}.{part}" if name else str(part)


def _holds(arrays: Arrays, name: str) -> bool:
    return name in arrays or any(key.startswith(f"{name}.") for key in arrays)
