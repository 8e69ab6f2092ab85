"""A model's answers as JSON. A table becomes a list of rows."""

import dataclasses
from typing import Any

import msgspec
import pandas as pd

_ENCODER = msgspec.json.Encoder(enc_hook={pd.NA: None}.__getitem__)


def as_rows(table: pd.DataFrame | dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(table, row, strict=True)) for row in zip(*(table[name].tolist() for name in table), strict=True)]


def as_json(answer: Any) -> bytes:
    if dataclasses.is_dataclass(answer):
        answer = {
            name: as_rows(part) if isinstance(part, pd.DataFrame) else part for name, part in vars(answer).items()
        }
    elif isinstance(answer, pd.DataFrame):
        answer = as_rows(answer)
    return _ENCODER.encode(answer)
