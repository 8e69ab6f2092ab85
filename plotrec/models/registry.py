"""Finds models by name, importing each only when it is asked for, and applies settings to them."""

import inspect
import pkgutil
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import msgspec

from corpora.errors import InputError
from plotrec.models.base import Model
from plotrec.models.protocols import Explains, FoldsInUsers, HasVectors, Updates

Choice = str | type[Model] | Model
"""A model as a user names it."""

DEFAULT = "mkcnn-nmf"
_ENTRY_POINTS = "plotrec.models"
_BUILT_IN = {
    "mkcnn-nmf": "default.model:MkcnnNmf",
    "nmf": "default.model:Nmf",
    "paper-mkcnn-nmf": "text_pmf.paper:PaperMkcnnNmf",
    "paper-cnn-nmf": "text_pmf.paper:PaperCnnNmf",
    "mean": "baselines.means:Mean",
    "user-mean": "baselines.means:UserMean",
    "bias": "baselines.means:Bias",
    "popular": "baselines.popularity:Popular",
    "trending": "baselines.popularity:Trending",
    "ease": "baselines.ease:Ease",
    "pmf": "baselines.pmf:Pmf",
    "lda-pmf": "text_pmf.lda_pmf:LdaPmf",
    "ctr": "text_pmf.ctr:Ctr",
    "convmf": "text_pmf.neural:ConvMf",
    "lstm-mf": "text_pmf.neural:LstmMf",
    "cdl": "text_pmf.neural:Cdl",
    "item-knn": "baselines.item_knn:ItemKnn",
    "two-tower": "networks.two_tower:TwoTower",
    "two-tower-dnn": "networks.two_tower:TwoTowerDnn",
    "gmf": "networks.ncf:Gmf",
    "mlp": "networks.ncf:Mlp",
    "neumf": "networks.ncf:NeuMf",
    "uamc": "networks.uamc:Uamc",
    "uamc-inner": "networks.uamc:UamcInner",
    "uamc-equal": "networks.uamc:UamcEqual",
    "amiti": "networks.amiti:Amiti",
    "nfm": "networks.nfm:Nfm",
    "nais": "networks.nais:Nais",
    "bayes-dnn": "networks.bayes_dnn:BayesDnn",
    "dbn": "networks.dbn:Dbn",
}


def names() -> list[str]:
    return [*_BUILT_IN, *sorted(entry_points(group=_ENTRY_POINTS).names - set(_BUILT_IN))]


def find(name: str) -> type[Model]:
    if name not in _BUILT_IN and name not in names():
        raise InputError(f"There is no model {name!r}. Choose from {', '.join(names())}.")
    is_ours = name in _BUILT_IN
    target = f"plotrec.models.{_BUILT_IN[name]}" if is_ours else entry_points(group=_ENTRY_POINTS)[name].value
    kind: type[Model] = pkgutil.resolve_name(target)
    return kind


@cache
def _installed_name(kind: type[Model]) -> str | None:
    targets = {f"plotrec.models.{target}": name for name, target in _BUILT_IN.items()}
    targets |= {point.value: point.name for point in entry_points(group=_ENTRY_POINTS)}
    if name := targets.get(f"{kind.__module__}:{kind.__qualname__}"):
        return name
    return next((name for name in set(names()) - set(_BUILT_IN) if find(name) is kind), None)


def is_installed(kind: type[Model]) -> bool:
    return _installed_name(kind) is not None


def name_of(model: Choice) -> str:
    """A class that is neither ours nor an entry point's goes by its own name."""
    if isinstance(model, str):
        return model
    kind = model if isinstance(model, type) else type(model)
    if not issubclass(kind, Model):
        raise InputError(
            f"Got {model!r} as a model. Give a name, or a subclass of plotrec.Model or an instance of one."
        )
    return _installed_name(kind) or kind.__name__


def summary(name: str) -> str:
    return (inspect.getdoc(find(name)) or "").partition("\n")[0]


def abilities(name: str) -> list[str]:
    kind = find(name)
    can = {
        "stars": "stars" in kind.needs or issubclass(kind.scorer, Explains),
        "lists": True,
        "unrated items": kind.scores_new_items,
        "new users": issubclass(kind.scorer, FoldsInUsers),
        "add": issubclass(kind.scorer, Updates),
        "vectors": issubclass(kind.scorer, HasVectors) and bool(kind.__struct_fields__),
    }
    return [ability for ability, has in can.items() if has]


def configure(model: str | type[Model] = DEFAULT, **settings: Any) -> Model:
    """A model with some settings changed, for `train` or `evaluate`: `configure("pmf", factors=8)`."""
    return configure_all([model], settings)[0]


def configure_all(models: Sequence[Choice], settings: Mapping[str, Any] | None = None) -> list[Model]:
    """A plain key sets every model that has it; `{"pmf": {"factors": 8}}` sets one, and wins. Instances stay."""
    shared = {key.replace("-", "_"): value for key, value in (settings or {}).items() if not isinstance(value, Mapping)}
    own = {name: values for name, values in (settings or {}).items() if isinstance(values, Mapping)}
    kinds = {name_of(m): find(m) if isinstance(m, str) else m for m in models if not isinstance(m, Model)}
    for name in own.keys() - kinds.keys():
        find(name)
    known = {name: kind.__struct_fields__ + ("preset",) * bool(kind.presets) for name, kind in kinds.items()}
    for key in shared:
        if not any(key in fields for fields in known.values()):
            choices = ", ".join(sorted(set().union(*known.values()))) or "there are none"
            whose = ", ".join(kinds) or "a model that is given as an instance"
            raise InputError(f"There is no setting {key!r} for {whose}. The settings: {choices}.")

    def built(name: str, kind: type[Model]) -> Model:
        return _build(name, kind, {key: shared[key] for key in shared if key in known[name]} | dict(own.get(name, {})))

    return [m if isinstance(m, Model) else built(name_of(m), find(m) if isinstance(m, str) else m) for m in models]


def _build(name: str, kind: type[Model], values: Mapping[str, Any]) -> Model:
    lists = {field.name for field in msgspec.structs.fields(kind) if isinstance(field.default, tuple)}
    values, plain = dict(values), {}
    if (preset := values.pop("preset", None)) is not None:
        if preset not in kind.presets:
            raise InputError(f"{name} has no preset {preset!r}. Its presets: {', '.join(kind.presets) or 'none'}.")
        values = {key: value for key, value in kind.presets[preset].items() if key in kind.__struct_fields__} | values
    for key, value in ((key.replace("-", "_"), value) for key, value in values.items()):
        is_listed = key in lists and isinstance(value, str)
        plain[key] = value.split(",") if is_listed else value.tolist() if hasattr(value, "tolist") else value
    try:
        return msgspec.convert(plain, kind, strict=False)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`")
        raise InputError(f"Bad setting for {name}: {problem}. `plotrec models {name}` lists its settings.") from error
