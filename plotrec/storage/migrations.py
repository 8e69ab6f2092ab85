"""Brings the contents of an older model file to today's format. No other code knows of older formats.

The figures here are those that the older code had as constants. They stay as they are, whatever today's defaults
become, so that an old file goes on giving its answers.
"""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from corpora.scale import Scale
from plotrec.core.arrays import Arrays
from plotrec.core.catalogue import Items, are_old
from plotrec.core.fields import unpack_texts
from plotrec.core.history import History
from plotrec.core.log import Log
from plotrec.models import registry
from plotrec.models.factors import Factors
from plotrec.ranking.settings import ListSettings
from plotrec.ranking.tastes import Tastes
from plotrec.ranking.trends import ItemCounts
from plotrec.solvers.biases import Biases

_FOLD_IN = {
    "users_studied": 3000, "history_lengths": (5, 15, 60), "shrinkage": 5.0, "ridge": 0.03,
    "covariance_inflation": 1.5, "noise_inflation": 1.25,
}  # fmt: skip
_LATER_SETTINGS: dict[str, dict[str, Any]] = {
    "amiti": {"history": 32, "title_words": 6},
    **{name: {"attribute_centre": 1.5} for name in ("uamc", "uamc-inner", "uamc-equal")},
}
_STOP_WORDS = """a about after again all also although am an and another any are aren as at be because been before
    being both but by can could couldn d did didn do does doesn doing don during each either even ever
    every few for from had hadn has hasn have haven having he her here hers herself him himself his how
    however i if in into is isn it its itself just ll m may me might more most much must my myself
    neither no nor not now of off on once only onto or other our ours out over own re s same shall she
    should shouldn since so some still such t than that the their theirs them themselves then there
    these they this those though through thus to too until up upon us ve very was wasn we were weren
    what when where whether which while who whom whose why will with within would wouldn yet you your
    yours""".split()


def from_format_1(header: dict[str, Any], arrays: Arrays) -> Arrays:
    """Format 1 named each array by the path of dataclass fields that led to it, such as `scorer.rated.factors.mean`."""
    old, name = _nested({key: array for key, array in arrays.items() if not key.startswith("scorer.")}), header["model"]
    users, items, data = old["users"], old["items"], header["data"]
    ratings = users["levels"][users["codes"]] if data["scale"] else None
    repeats = data.pop("repeats_dropped")
    parts = {
        "info": header
        | {
            "notes": [],
            "settings": header["settings"] | _LATER_SETTINGS.get(name, {}),
            "data": data
            | {"events": data["ratings"] + repeats, "repeats": repeats, "unrated_events": 0, "columns": {}},
        },
        "users": {
            "ids": users["names"],
            "log": users["history"] | {"ratings": ratings},
            "counts": np.diff(users["history"]["starts"]),
        },
        "items": _renamed(items, names="ids", packed_plots="plots")
        | {
            "was_old": are_old(items["years"], items["counts"], None),
            "columns": {},
            "vectors": np.zeros((len(items["counts"]), 0), np.float32),
            "unlearned": np.zeros(len(items["counts"]), np.int32),
            "trained": _trained_items(items),
        },
        "scale": Scale.between(**old["scale"]).to_arrays(),
        "biases": old["biases"] | {"audience": 64},
        "similarity": {"shrinkage": 3.0, "nearest_users": 50},
        "scorer": _scorer(name, _under("scorer.", arrays)),
    }
    return parts | {"ranker": _ranker(old["watching"], parts) if "watching" in old else None}


def _trained_items(items: Arrays) -> int:
    """Format 1 did not say. Only `add` listed an item that had neither a title nor ratings, among titled ones."""
    has_title = np.array([bool(title) for title in items["titles"]])
    was_added = items["is_listed"] & ~has_title & (items["counts"] == 0) & has_title.any()
    return int(np.argmax(np.append(was_added, True)))


def _ranker(watching: Arrays, parts: Arrays) -> Arrays:
    """Its two EASE tables under fixed weights. A second stage would need times, which format 1 did not keep."""
    log, items, scale = (
        History.from_arrays(parts["users"]["log"]),
        Items.from_arrays(parts["items"]),
        Scale(**parts["scale"]),
    )
    settings = ListSettings("any", len(watching["items"]), candidates=(48, 0, 0, 16))
    vectors = Factors.from_arrays(parts["scorer"]["rated"]["factors"]).vectors()
    is_unused = ~parts["scorer"]["is_rated"]
    near, shares = watching["items"][watching["stand_ins"][is_unused]], watching["shares"][is_unused].astype(np.float32)
    stand_ins = {"items": near, "weights": (shares / shares.sum(axis=1, keepdims=True).clip(1e-9)).astype(np.float16)}
    counts = np.log1p(items.counts, dtype=np.float32)
    ties = {
        "items": np.flatnonzero(is_unused),
        "stand_ins": stand_ins,
        "audience": {name: table[:, :0] for name, table in stand_ins.items()},
        "usual_audience": np.zeros(len(items), np.float32),
        "descriptions": parts["scorer"]["content"]["descriptions"],
        "guesses": {"count by stand-ins": np.vecdot(counts[near] - counts[~is_unused].mean(), stand_ins["weights"])},
        "used": int(np.count_nonzero(~is_unused)),
    }
    odds = {"stale": 0.1, "waiting": 1.0, "added": 1.0}
    return {
        "second_stage": None,
        "new_items": {"ties": ties, "stage": None, "odds": odds},
        "audiences": None,
        "sources": {
            "settings": asdict(settings),
            "scale": parts["scale"],
            "head": watching["items"],
            "tables": {"ease": watching["long"], "smooth": watching["short"]},
            "neighbours": {},
            "is_unused": is_unused,
            "stand_ins": {"items": near[:, :4], "weights": (shares[:, :4] > 0).astype(np.float16)},
            "counts": ItemCounts.fit(Log.of(log), scale, items.years, None, settings).to_arrays(),
            "genres": np.zeros((len(items), 0), np.float16),
            "tastes": Tastes.fit(*vectors, Biases.from_arrays(parts["biases"]), Log.of(log)).to_arrays(),
        },
    }


def _scorer(model: str, arrays: Arrays) -> Arrays:
    """A scorer of another package's own making is still saved as it was."""
    kind = registry.find(model).scorer
    ours: dict[str, Callable[[Arrays], Arrays]] = {
        "NmfScorer": _default,
        "Factors": lambda flat: _factors(_nested(flat)),
        "KnnScorer": _item_knn,
        "EaseScorer": lambda flat: (
            _nested(flat) | {"for_short": None, "short_history": 0, "lengths": None, "decay": 1.0}
        ),
        "NetworkScorer": _network,
        "TowerScorer": _network,
    }
    return ours[kind.__name__](arrays) if kind.__module__.startswith("plotrec.") and kind.__name__ in ours else arrays


def _factors(old: Arrays) -> Arrays:
    return old | {"fold_in": _FOLD_IN}


def _neighbours(old: Arrays) -> Arrays:
    return _renamed(old, doubt="shrinkage")


def _item_knn(arrays: Arrays) -> Arrays:
    old = _nested(arrays)
    return old | {"biases": _factors(old["biases"]), "neighbours": _neighbours(old["neighbours"])}


def _network(arrays: Arrays) -> Arrays:
    inputs = {"attribute_names": []} | _nested(_under("inputs.", arrays))
    return {"inputs": inputs, "weights": _under("weights.", arrays)} | {n: arrays[n].item() for n in ("mean", "spread")}


def _default(arrays: Arrays) -> Arrays:
    def part(old: Arrays) -> Arrays:
        return old | {"factors": _factors(old["factors"]), "neighbours": _neighbours(old["neighbours"])}

    old = _nested(arrays)
    content, spans = old["content"], (("user", 86_400), ("user", 600), ("item", 120 * 86_400))
    by_text = {"tf-idf": 3.0} if content.get("reader") else {}
    return {name: old[name] for name in ("is_rated", "history", "spread", "item_variance")} | {
        "rated": part(old["rated"]),
        "cold": part(old["head"]),
        "time_offsets": old.get("time_offsets") and old["time_offsets"] | {"spans": spans},
        "new_user_shrinkage": 2.0,
        "bias_shrinkage": 5.0,
        "is_described": np.zeros(0, bool),
        "selection": np.zeros(0, np.float32),
        "rated_search": {
            "weights": {"factors": 1.0} | dict.fromkeys(by_text, 1.0),
            "exponent": 7.0,
            "candidates": 12_000,
        },
        "cold_search": {"weights": {"factors": 1.0} | by_text, "exponent": 4.5, "candidates": 12_000},
        "content": {
            "model": _content_model(content, _under("content.reader.cnns.cnns.", arrays), by_text),
            "directions": None,
            "descriptions": np.zeros((len(old["is_rated"]), 0), np.float16),
        },
    }


def _content_model(content: Arrays, networks: Arrays, by_text: dict[str, float]) -> Arrays:
    """It had no kernel of content neighbours, and no descriptions. Items that are added find stand-ins all the same."""
    ridge, nothing, attributes = content["ridge"], np.zeros(0, np.float32), content["attributes"]
    weights = by_text | {
        name: 0.5 for name, key in (("genres", "genres"), ("year", "year_knots")) if len(attributes.get(key, ()))
    }
    return {
        "encoders": _encoders(content, networks),
        "neighbours": {
            "search": {"weights": weights, "exponent": 4.5, "candidates": 12_000},
            "shrinkage": 1.0, "masses": nothing, "targets": nothing, "size": 64,
        },
        "neighbours_trend": None,
        "ridge": {"kernels": ridge["names"], "weights": ridge["weights"], "linear": _linear(ridge), "gains": nothing},
        "quality_offset": content["quality_offset"],
        "mean_quality": content["mean_quality"],
        "personal_centres": content.get("extra_centres", {}),
        "personal_axes": dict(sorted(content.get("extra_axes", {}).items())),
        "describe": {"centre": ridge["centre"], "coefficients": ridge["coefficients"][:, :0], "intercept": nothing},
        "renown": 0.0,
    }  # fmt: skip


def _encoders(content: Arrays, networks: Arrays) -> Arrays:
    encoders = {"attributes": {"genres": []} | content["attributes"] | {"year_width": 1.2, "year_share": 0.4}}
    ensemble = {"encoders": encoders, "kernels": content["ridge"]["names"], "vocabulary": None, "length_trends": None}
    if not (reader := content.get("reader")):
        return ensemble
    encoders["tf-idf"] = {
        "axes": reader["tfidf_axes"],
        "in_queries": np.ones(len(reader["tfidf_axes"]), np.float32),
        "for_search": 2.0,
    }
    encoders["word-vectors"] = {"vectors": reader["word_vectors"], "for_search": 1.0}
    if cnns := reader.get("cnns"):
        encoders["cnn"] = {
            "vectors": cnns["vectors"],
            "weights": [_under(f"{n}.weights.", networks) for n in range(len(cnns["cnns"]))],
            "readouts": [{ridge["names"][0]: _linear(ridge) for ridge in cnn["ridges"]} for cnn in cnns["cnns"]],
        }
    return ensemble | {
        "vocabulary": reader["vocabulary"] | {"stop_words": _STOP_WORDS, "sentence_length": 250},
        "length_trends": {"slopes": reader.get("length_trends", {}), "extent": reader["log_length_range"]},
    }


def _linear(ridge: Arrays) -> Arrays:
    return {name: ridge[name] for name in ("centre", "coefficients", "intercept")}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _renamed(old: Arrays, **names: str) -> Arrays:
    return {names.get(name, name): value for name, value in old.items()}


def _nested(arrays: Arrays) -> Any:
    """A tree by the dots in the names, with its texts, lists and numbers restored. An empty list left no trace."""
    if arrays.keys() == {"bytes", "offsets"}:
        return unpack_texts(arrays["bytes"], arrays["offsets"])
    tree = {}
    for name in dict.fromkeys(path.partition(".")[0] for path in arrays):
        leaf = arrays.get(name)
        tree[name] = _nested(_under(f"{name}.", arrays)) if leaf is None else leaf if leaf.ndim else leaf.item()
    is_list = tree.keys() == set(map(str, range(len(tree))))
    return [tree[str(n)] for n in range(len(tree))] if is_list else tree
