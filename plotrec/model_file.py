"""The model file: one safetensors file of arrays, with a JSON header. Reading one runs no code from it."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from corpora.atomic import PathLike, atomic_path
from corpora.errors import InputError
from plotrec.arrays import Arrays

FORMAT = 1
_KEY = "plotrec"


def write_model(path: PathLike, header: dict[str, Any], arrays: Arrays) -> None:
    # safetensors would silently scramble an array that is not contiguous.
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    stamped = {"format": FORMAT, "checksum": _checksum(header, contiguous), **header}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(contiguous, {_KEY: json.dumps(stamped)}))


def read_model(path: PathLike) -> tuple[dict[str, Any], Arrays]:
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}. Make one with `plotrec train --out {path}`.")
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            version = header.pop("format")
            is_newer = version > FORMAT
            arrays = {} if is_newer else {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        is_whole = is_newer or header.pop("checksum") == _checksum(header, arrays)
    except (SafetensorError, OSError, LookupError, ValueError, TypeError, AttributeError) as error:
        raise damaged(path) from error
    if is_newer:
        raise InputError(f"{path} has format {version}, and this plotrec reads up to {FORMAT}. Upgrade plotrec.")
    if not is_whole:
        raise damaged(path)
    return header, arrays


def damaged(path: PathLike) -> InputError:
    return InputError(f"{path} is damaged or is not a plotrec model. Copy it again, or train a new one.")


def _checksum(header: dict[str, Any], arrays: Arrays) -> int:
    checksum = zlib.crc32(json.dumps(header).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, zlib.crc32(name.encode(), checksum))
    return checksum
