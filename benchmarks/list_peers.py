"""plotrec's lists beside those of RecTools, LightFM and implicit: the same splits and threads, and one metric."""

import tomllib
from pathlib import Path

import pandas as pd
from figures import DEFAULT, ROOT, Blocks, table
from list_tasks import TITLES, Task, task
from matplotlib.figure import Figure

from plotrec.core.runtime import available_cores

PEERS = {
    "neighbours": "implicit: item neighbours",
    "als": "implicit: ALS",
    "lightfm": "LightFM",
    "ease": "RecTools: EASE",
    "two_stage": "RecTools: two stages",
    "sasrec": "RecTools: SASRec",
}
# The sizes that RecTools' authors chose for ml-1m. A search would take days on two cores.
SASREC = {"n_factors": 64, "n_blocks": 2, "n_heads": 1, "session_max_len": 200, "dropout_rate": 0.1, "minutes": 20}
AS_GOOD = 0.99  # a peer's earlier stop counts as its best if it has this share of that
WITHOUT_ENCODER = "the default, without the encoder"
BRIEF = {"factors": 7, "sweeps": 6, "blocks": 1, "company_rank": 6, "neighbours": 0, "held_out": 0, "queries": 0}


def own_entries(name: str) -> dict[str, tuple[str, dict]]:
    if name == "new":
        lean = {"lean": BRIEF | {"factors": 22, "watched_items": 300, "kernels": ["title"]}}
    else:
        plain = BRIEF | {"kernels": ["genres"]}
        lean = {
            "lean": plain | {"watched_items": 500},
            "lean, on 1,000 items": plain | {"watched_items": 1000},
            "lean, with a second stage": plain | {"watched_items": 1500, "queries": 6000},
        }
    settings = lean | {"--fast": {"preset": "fast"}, WITHOUT_ENCODER: {"encoder": "none"}}
    settings |= {"the default": {}} if name == "new" else {}
    baselines = {"trending": ("trending", {})} if name == "weeks" else {}
    return baselines | {label: (DEFAULT, own) for label, own in settings.items()}


def _searched(name: str) -> dict[str, dict]:
    return tomllib.loads((ROOT / "configs/peers.toml").read_text())[name]


def _run(on: Task, name: str) -> pd.DataFrame:
    peers, threads, found = _searched(name), available_cores(), []
    peers |= {"sasrec": SASREC} if name == "next" else {}
    entries = [("plotrec", f"plotrec: {label}", *entry) for label, entry in own_entries(name).items()]
    for who, label, model, settings in (
        *entries,
        *((PEERS[peer], PEERS[peer], peer, own) for peer, own in peers.items()),
    ):
        found.append(on.run(who, model, [settings], threads).assign(who=who, label=label))
        print(found[-1][["label", "epochs", "fitting", "listing", "ndcg"]].to_string(header=False), flush=True)
    return pd.concat(found, ignore_index=True)


def _block(stops: pd.DataFrame) -> str:
    ours, rows = stops[stops["who"] == "plotrec"], {}
    for label, own in stops.groupby("label", sort=False):
        best = own[own["ndcg"] >= AS_GOOD * own["ndcg"].max()].iloc[0]
        row = rows[label + f", {best['epochs']} epochs" * bool(best["epochs"])] = {
            "NDCG@10": f"{best['ndcg']:.3f}",
            "Recall@10": f"{best['recall_at_10']:.3f}",
            "Seconds": f"{best['seconds']:.2f}",
        }
        if best["who"] != "plotrec":
            seconds = ours["seconds"][ours["ndcg"] >= best["ndcg"]]
            row["Over ours to the same NDCG"] = (
                f"{best['seconds'] / seconds.min():.2f}" if len(seconds) else "not reached"
            )
    text, sasrec = table("Library and setting", rows), stops[stops["who"] == PEERS["sasrec"]]
    if len(sasrec):
        last, fit = sasrec.iloc[-1], ours["fitting"][ours["label"].str.endswith(WITHOUT_ENCODER)].item()
        text += (
            f"\nSASRec ran for {last['fitting'] / 60:.0f} minutes, at {last['fitting'] / last['epochs']:.1f} s an epoch, "
            f"and ended at {last['ndcg']:.3f}. Our whole fit without the encoder takes {fit:.1f} s."
        )
    return text


def _draw(stops: pd.DataFrame, name: str) -> None:
    figure = Figure(figsize=(7.6, 3.8), layout="constrained")
    title = f"{TITLES[name]}, {available_cores()} cores"
    axes = figure.add_subplot(
        xscale="log", xlabel="seconds to fit and list", ylabel="NDCG@10 (higher is better)", title=title
    )
    for number, who in enumerate(("plotrec", *PEERS.values())):
        if len(own := stops[stops["who"] == who].sort_values("seconds")):
            axes.plot(own["seconds"], own["ndcg"], marker="osD^vPX"[number], color=f"C{number}", label=who)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right center")
    figure.savefig(ROOT / f"docs/images/peers-{name}.png", dpi=110)


def _beside_peers(folder: Path, name: str) -> Blocks:
    _draw(stops := _run(task(folder, name), name), name)
    yield f"peers-{name}", _block(stops)


def peers_next(folder: Path) -> Blocks:
    return _beside_peers(folder, "next")


def peers_weeks(folder: Path) -> Blocks:
    return _beside_peers(folder, "weeks")


def peers_new(folder: Path) -> Blocks:
    return _beside_peers(folder, "new")


def top_ten(folder: Path) -> Blocks:
    """The lists alone are timed."""
    on, rows = task(folder, "all"), {}
    for who, label, model, settings in (
        ("implicit", "ALS", "als", _searched("all")["als"]),
        ("plotrec", "ease, on 1,500 items", "ease", {"max_items": 1500}),
        ("plotrec", "--fast", DEFAULT, {"preset": "fast"}),
        ("plotrec", WITHOUT_ENCODER, DEFAULT, {"encoder": "none"}),
    ):
        found = on.run(who, model, [settings], available_cores()).iloc[0]
        rows[f"{who}: {label}"] = {
            "Precision@10": f"{found['precision_at_10']:.3f}",
            "Seconds": f"{found['listing']:.2f}",
        }
    yield "top-ten", table(f"{len(set(on.wanted.users)):,} users", rows)
