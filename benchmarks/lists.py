"""The quality of lists, new users, new items and intervals, on one 80/20 split.

python benchmarks/lists.py DATA [PLOTS]
"""

import sys

import plotrec
from plotrec.evaluation.splits import make_folds


def main(source: str, plots: str | None = None) -> None:
    data = plotrec.load(source, plots=plots)
    for split, models in (
        ("random", ["popular", "pmf", "ease", "mkcnn-nmf"]),
        ("new-users", ["popular", "bias", "ease", "mkcnn-nmf"]),
        ("new-items", ["nmf", "mkcnn-nmf"]),
    ):
        table = plotrec.evaluate(data, models, split=split, holdout="80/20", lists=True).table()
        print(
            split, table[["rmse", "ndcg", "precision_at_10", "recall_at_10", "coverage"]].round(4), sep="\n", flush=True
        )
    # The peer's best case: its penalty is chosen on the test ratings.
    for penalty in (60, 125, 250, 500, 1000):
        ndcg = plotrec.evaluate(data, ["ease"], holdout="80/20", settings={"penalty": penalty}).table()["ndcg"].item()
        print(f"ease with penalty {penalty}: NDCG@10 {ndcg:.4f}")

    ratings, items = (make_folds(data, split, 1, 0, "90/10")[0] for split in ("random", "new-items"))
    is_training = ratings.is_training & items.is_training
    test = data.take(~is_training).to_frame()
    found = plotrec.train(data.take(is_training)).predict(test["user"], test["item"])
    found["within the 90% interval"] = (found["prediction"] - test["rating"]).abs() <= 1.645 * found["std"]
    print(found.groupby("basis")[["std", "within the 90% interval"]].mean().round(3))


if __name__ == "__main__":
    main(*sys.argv[1:])
