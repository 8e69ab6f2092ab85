"""The model file: one safetensors file of arrays, with a JSON header. Reading one runs no code from it.

The header's `parts` is the tree that the model's parts gave, with `{"$array": name}` in the place of each array, and
`{"$texts": name}` in that of each list of texts: a header cannot hold millions of ids.
"""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from corpora.atomic import PathLike, atomic_path
from corpora.errors import InputError, worded
from plotrec.core.arrays import Arrays
from plotrec.core.fields import pack_texts, unpack_texts
from plotrec.storage.migrations import from_format_1

FORMAT = 2
_KEY = "plotrec"


def write_model(path: PathLike, parts: Arrays) -> None:
    arrays: Arrays = {}
    header = {"parts": _without_arrays(parts, "", arrays)}
    stamped = {"format": FORMAT, "checksum": _checksum(header, arrays), **header}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.writelines(_as_safetensors(arrays, {_KEY: json.dumps(stamped)}))


def _as_safetensors(arrays: Arrays, metadata: dict[str, str]) -> Iterator[bytes | memoryview]:
    """The library's `save` holds the file twice in memory, and its `save_file` leaves a copy behind if it is killed."""
    index: dict[str, Any] = {"__metadata__": metadata}
    names, end = sorted(arrays, key=lambda name: -arrays[name].itemsize), 0  # widest first, so that all are aligned
    for name in names:
        array, start, end = arrays[name], end, end + arrays[name].nbytes
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        index[name] = {"dtype": kind, "shape": array.shape, "data_offsets": [start, end]}
    text = json.dumps(index).encode()
    text += b" " * (-len(text) % 8)
    yield len(text).to_bytes(8, "little") + text
    yield from (_bytes(arrays[name]) for name in names)


def _bytes(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def read_model(path: PathLike) -> Arrays:
    """The parts as today's format has them, whichever the file has."""
    if not Path(path).is_file():
        raise InputError(
            f"There is no model file {path}. "
            f"Make one with `{worded(f'plotrec train --out {path}', 'model.save(path)')}`."
        )
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            if (version := header.pop("format")) > FORMAT:
                raise InputError(
                    f"{path} has format {version}, and this plotrec reads up to {FORMAT}. Upgrade plotrec."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header.pop("checksum") != _checksum(header, arrays):
            raise damaged(path)
        return from_format_1(header, arrays) if version == 1 else _with_arrays(header["parts"], arrays)
    except InputError:
        raise
    except (SafetensorError, OSError, LookupError, ValueError, TypeError, AttributeError) as error:
        raise damaged(path) from error


def damaged(path: PathLike) -> InputError:
    return InputError(f"{path} is damaged or is not a plotrec model. Copy it again, or train a new one.")


def _without_arrays(part: Any, name: str, arrays: Arrays) -> Any:
    if isinstance(part, np.ndarray):
        if part.dtype.kind not in "biuf":
            raise TypeError(f"{name} is an array of {part.dtype}, and a model file holds only arrays of numbers.")
        name = next((earlier for earlier, array in arrays.items() if array is part), name)  # two parts may share one
        arrays[name] = part.astype(part.dtype.newbyteorder("<"), order="C", casting="equiv", copy=False)
        return {"$array": name}
    if isinstance(part, dict):
        return {key: _without_arrays(child, f"{name}/{key}", arrays) for key, child in part.items()}
    if isinstance(part, list) and part and all(isinstance(text, str) for text in part):
        arrays |= {f"{name}/{key}": array for key, array in pack_texts(part).items()}
        return {"$texts": name}
    if isinstance(part, list):
        return [_without_arrays(child, f"{name}/{n}", arrays) for n, child in enumerate(part)]
    return part.item() if isinstance(part, np.generic) else part


def _with_arrays(part: Any, arrays: Arrays) -> Any:
    match part:
        case {"$array": name}:
            return arrays[name]
        case {"$texts": name}:
            return unpack_texts(arrays[f"{name}/bytes"], arrays[f"{name}/offsets"])
        case dict():
            return {key: _with_arrays(child, arrays) for key, child in part.items()}
        case list():
            return [_with_arrays(child, arrays) for child in part]
    return part


def _checksum(header: dict[str, Any], arrays: Arrays) -> int:
    checksum = zlib.crc32(json.dumps(header).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(_bytes(arrays[name]), zlib.crc32(name.encode(), checksum))
    return checksum
