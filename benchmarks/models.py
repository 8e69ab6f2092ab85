"""Every model on one split, and which of their sources' claims hold."""

import tomllib
from pathlib import Path

from figures import DEFAULT, ROOT, Blocks, evaluate, load, read_table, table

import plotrec

# The source, the claim, the model that it is made for, and that model's published gain in RMSE over each other one.
CLAIMS = [
    ("Huo, Zuo and Zhang", "The kernels beat the CNN alone", "paper-mkcnn-nmf", {"paper-cnn-nmf": None}),
    ("", "The recipe beats other readers of plots", "paper-mkcnn-nmf", dict.fromkeys(("lda-pmf", "convmf", "lstm-mf"))),
    ("", "It beats Bayesian and deep belief networks", "paper-mkcnn-nmf", dict.fromkeys(("bayes-dnn", "dbn"))),
    ("Pan et al.", "`uamc` gains", "uamc", {"pmf": 1.78, "nfm": 2.78, "uamc-inner": 0.71}),
    ("", "Attention beats equal weights", "uamc", {"uamc-equal": None}),
    ("Li et al.", "`amiti` gains", "amiti", {"item-knn": 14.09, "cdl": 4.46, "nais": 2.37, "neumf": 2.04}),
]
LEAST_GAIN = 0.1  # in percent


def all_models(folder: Path) -> Blocks:
    settings = tomllib.loads((ROOT / "configs/ml-1m.toml").read_text())
    scores = evaluate(load(folder, "ml-1m"), "all", holdout="90/10", settings=settings).table()
    scores["gap"] = scores["rmse"] - scores["rmse"][DEFAULT]
    formats = {
        "rmse": ("RMSE", "{:.4f}"),
        "gap": ("Above the default's", "{:+.4f}"),
        "auc": ("AUC", "{:.3f}"),
        "ndcg": ("NDCG@10", "{:.3f}"),
        "fit_seconds": ("Seconds", "{:.1f}"),
    }
    rows = {
        f"`{name}`": {formats[metric][0]: formats[metric][1].format(value) for metric, value in row.dropna().items()}
        for name, row in scores[list(formats)].drop(DEFAULT).iterrows()
    }
    yield "models", table("Model", rows)


def leave_one_out(folder: Path) -> Blocks:
    models = {f"`{name}`": name for name in (DEFAULT, "popular", "ease", "gmf", "mlp", "neumf")}
    models["`neumf`, pretrained"] = plotrec.configure("neumf", pretrained=True)
    scores = evaluate(load(folder, "ml-1m"), models, split="leave-one-out").table()[["hit_rate", "ndcg"]]
    scores = scores.set_axis(["Hit rate@10", "NDCG@10"], axis="columns").map("{:.3f}".format)
    yield "leave-one-out", table("Model", scores.to_dict("index"))


def claims(folder: Path) -> Blocks:
    errors, rows = read_table("models")["RMSE"].rename(lambda name: name.strip("`")), {}
    for source, claim, model, published in CLAIMS:
        gains = {other: 100 * (1 - float(errors[model]) / float(errors[other])) for other in published}
        wins = sum(gain >= LEAST_GAIN for gain in gains.values())
        is_whole = all(gain >= (published[other] or LEAST_GAIN) for other, gain in gains.items())
        rows[claim] = {
            "Source": source,
            "Published": ", ".join(f"{gain:+.2f}%" for gain in published.values() if gain),
            "Here": ", ".join(f"{gain:+.1f}% over `{other}`" for other, gain in gains.items()),
            "Held": "Yes" if is_whole else "In part" if wins else "No",
        }
    yield "claims", table("Claim", rows)
