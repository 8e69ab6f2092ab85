"""The trained model as users hold it: their ids in, data frames out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from corpora import values
from corpora.atomic import PathLike
from corpora.errors import InputError
from corpora.ids import ABSENT
from corpora.scale import Scale
from plotrec.arrays import flatten, unflatten
from plotrec.catalogue import Catalogue
from plotrec.model_file import damaged, read_model, write_model
from plotrec.models import registry
from plotrec.models.base import CombinesKernels, Floats, Positions, Scorer, Times, Uncertain
from plotrec.solvers.biases import Biases

_BASES = np.array(["known", "new-item", "new-user", "unknown"], dtype=object)


@dataclass(frozen=True, repr=False)
class Recommender:
    """Made by `plotrec.train`, or by `Recommender.load`."""

    info: dict[str, Any]
    """The model's name and settings, the seed, and a summary of the training data."""
    scorer: Scorer
    catalogue: Catalogue
    scale: Scale
    biases: Biases
    """What stands in for the scorer where it knows nothing of a user or an item."""

    @property
    def name(self) -> str:
        return str(self.info["model"])

    @property
    def kernel_weights(self) -> dict[str, float]:
        """Each kernel's learned share of the combination; empty for a model that combines none."""
        return self.scorer.kernel_weights() if isinstance(self.scorer, CombinesKernels) else {}

    def predict(self, users: ArrayLike, items: ArrayLike, timestamps: ArrayLike | None = None) -> pd.DataFrame:
        """The rating that each user would give each item, pair by pair. One id pairs with all of the other side.

        The columns are user, item, prediction, std and basis, which is `known`, `new-item`, `new-user` or `unknown`.
        """
        given = {"user": users, "item": items} | ({} if timestamps is None else {"timestamp": timestamps})
        columns = _columns(given)
        user_names, item_names = (pd.Series(values.ids(columns[side], _position)) for side in ("user", "item"))
        times = None if timestamps is None else values.timestamps(columns["timestamp"], _position)
        user_at, item_at = self.catalogue.users.find_column(user_names), self.catalogue.items.find_column(item_names)
        return pd.DataFrame(
            {
                "user": np.asarray(user_names),
                "item": np.asarray(item_names),
                "prediction": self.stars(user_at, item_at, times),
                "std": self._std(user_at, item_at),
                "basis": _BASES[self._basis(user_at, item_at)],
            }
        )

    def stars(self, users: Positions, items: Positions, times: Times = None) -> Floats:
        """`predict` for positions in the catalogue, any of which may be `ABSENT`."""
        biases, scored = self.biases, self._is_scored(users, items)
        stars = np.float32(biases.mean) + _at(biases.users, users) + _at(biases.items, items)
        stars[scored] = self.scorer.predict(users[scored], items[scored], None if times is None else times[scored])
        return stars.clip(self.scale.low, self.scale.high)

    def _is_scored(self, users: Positions, items: Positions) -> NDArray[np.bool_]:
        knows_item = items != ABSENT if registry.find(self.name).scores_new_items else self._has_ratings(items)
        return (_at(self.catalogue.user_counts, users) > 0) & knows_item

    def _has_ratings(self, items: Positions) -> NDArray[np.bool_]:
        return _at(self.catalogue.item_counts, items) > 0

    def _basis(self, users: Positions, items: Positions) -> Positions:
        basis = 2 * (_at(self.catalogue.user_counts, users) == 0) + ~self._has_ratings(items)
        return np.where(items == ABSENT, 3, basis)

    def _std(self, users: Positions, items: Positions) -> Floats:
        """The scorer's own where it has one; otherwise that of the plain biases, which is a little wide."""
        biases, catalogue = self.biases, self.catalogue
        doubt = 1 / (_at(catalogue.user_counts, users) + biases.user_shrinkage)
        doubt += 1 / (_at(catalogue.item_counts, items) + biases.item_shrinkage)
        std = (biases.noise * np.sqrt(1 + doubt)).astype(np.float32)
        if isinstance(self.scorer, Uncertain):
            scored = self._is_scored(users, items)
            std[scored] = self.scorer.std(users[scored], items[scored])
        return std

    def save(self, path: PathLike) -> None:
        """Write one file that is enough by itself. If that fails, any earlier file stays whole."""
        parts = {
            "scorer": self.scorer.to_arrays(),
            "catalogue": self.catalogue,
            "scale": self.scale,
            "biases": self.biases,
        }
        write_model(path, self.info, flatten(parts))

    @classmethod
    def load(cls, path: PathLike) -> "Recommender":
        info, arrays = read_model(path)
        kind = registry.find(str(info.get("model"))).scorer
        try:
            return cls(
                info,
                kind.from_arrays({k.removeprefix("scorer."): v for k, v in arrays.items() if k.startswith("scorer.")}),
                unflatten(Catalogue, arrays, "catalogue"),
                unflatten(Scale, arrays, "scale"),
                unflatten(Biases, arrays, "biases"),
            )
        except (LookupError, ValueError, TypeError) as error:
            raise damaged(path) from error

    def __repr__(self) -> str:
        return f"<Recommender {self.name}: {len(self.catalogue.users):,} users, {len(self.catalogue.items):,} items>"


def _columns(given: dict[str, Any]) -> dict[str, pd.Series]:
    """Equally long columns, with each lone value repeated."""
    listed = {name: pd.Series(v).reset_index(drop=True) for name, v in given.items() if pd.api.types.is_list_like(v)}
    sizes = {len(column) for column in listed.values()} or {1}
    if len(sizes) > 1:
        counts = " and ".join(f"{len(column)} {name}s" for name, column in listed.items())
        raise InputError(f"Got {counts}. Give as many of each, or a single one to pair with all.")
    size = sizes.pop()
    return {name: (listed[name] if name in listed else pd.Series([given[name]] * size)).rename(name) for name in given}


def _position(row: int) -> str:
    return f"Pair {row}"


def _at(array: NDArray[Any], positions: Positions) -> NDArray[Any]:
    """Look up, with 0 for `ABSENT`."""
    return np.where(positions == ABSENT, 0, array[positions])
