"""What is said beside the tables: who won, by which protocol, and how to read them."""

from collections.abc import Iterator

from corpora.progress import SAMPLE_WARNING
from plotrec.evaluation.report.tables import FALLBACK_MARK, HEADINGS, LOWER_IS_BETTER, chance_in_words
from plotrec.evaluation.scores import Scores
from plotrec.evaluation.splits import ITEM_SPLITS, SPLITS

_LEVEL = 0.05


def heading(results: Scores) -> str:
    how = f"{len(results.folds)} folds, mean ± standard deviation" if len(results.folds) > 1 else "one fold"
    sampled = " among 100 sampled items" * (results.split == "leave-one-out")
    return f"{results.data['name']}, {results.split} split{sampled}, {how}, seed {results.seed}"


def verdicts(results: Scores) -> list[str]:
    """The best model against the next best, for ratings and for lists."""
    metrics = ("ndcg", "rmse") if results.split in ("leave-one-out", "next-item", "future") else ("rmse", "ndcg")
    return [_verdict(results, metric) for metric in metrics if results.table().filter([metric]).count().any()]


def _verdict(results: Scores, metric: str) -> str:
    ranked = results.table()[metric].dropna().sort_values(ascending=metric in LOWER_IS_BETTER, kind="stable")
    (best, value), name = next(ranked.items()), HEADINGS[metric]
    if len(ranked) == 1:
        return f"{best} has an {name} of {value:.4f}."
    pairs, (second, other) = results.comparisons().query("metric == @metric"), list(ranked.items())[1]
    chance = pairs["p"][pairs[["first", "second"]].isin([best, second]).all(axis="columns")].item()
    if value == other:
        return f"{best} and {second} tie for the best {name}, {value:.4f}."
    share = f" ({abs(value - other) / other:.1%})" if other else ""
    luck = "more than luck explains" if chance < _LEVEL else "within the luck of the test set"
    lead = f"{abs(value - other):.4f}{share} ahead of {second}"
    evidence = f"p {'= ' * (chance >= 0.001)}{chance_in_words(chance)}"
    return f"{best} has the best {name}, {value:.4f}: {lead}, which is {luck} ({evidence})."


def notes(results: Scores) -> list[str]:
    failures = [f"{label} failed. {error}" for label, error in results.failures.items()]
    return [*_protocol(results), *_fallbacks(results), *_reading(results), *results.notes, *failures]


def _protocol(results: Scores) -> Iterator[str]:
    sizes = {key: sum(fold[key] for fold in results.folds) for key in results.folds[0]}
    means, thresholds, left_out = results.table(), results.thresholds, results.data["ratings"] - sizes["train"]
    if results.data["generated"]:
        yield SAMPLE_WARNING
    if results.split in SPLITS:
        yield SPLITS[results.split] if "ndcg" in means else SPLITS[results.split].partition(" Lists")[0]
    elif left_out:
        yield f"{left_out:,} ratings of the data are in the test file, and were left out of training."
    if "ndcg" in means and (goals := sorted({own["goal"] for own in results.settings.values() if own.get("goal")})):
        yield f"Lists aim at: goal={' and '.join(goals)}."
    if "ndcg" in means and results.data["scale"] and results.split not in ("leave-one-out", "next-item"):
        yield f"A listed item is a hit if its test rating is {thresholds.relevant:g} or more."
    if "rmse" in means:
        yield (
            f"For precision, recall, accuracy and AUC, a rating of {thresholds.relevant:g} or more is relevant, "
            f"and a prediction of {thresholds.recommended:g} or more recommends."
        )
    yield (
        f"Of the {sizes['test']:,} test ratings, {sizes['test_with_unseen_user']:,} are by users and "
        f"{sizes['test_with_unseen_item']:,} of items that training had not seen."
        + " All were predicted."
        * ("rmse" in means)
    )


def _fallbacks(results: Scores) -> Iterator[str]:
    shares = results.lists_by_group()["fallback"]
    for share, models in shares[shares > 0].groupby(shares):
        yield (
            f"{FALLBACK_MARK} {', '.join(models.index)}: {share:.1%} of the lists are only the most liked items, "
            "as the model has no events of those users to go by."
        )


def _reading(results: Scores) -> Iterator[str]:
    units = "users"
    if results.split in ITEM_SPLITS:
        units = "the held-out items" + ", and for lists the users too" * ("ndcg" in results.table())
    yield f"Intervals resample {units}." + (
        " p is corrected by Holm's method for all pairs of models. The intervals are not." * (len(results.tallies) > 1)
    )
    shared = f" Text features took {results.text_seconds:.1f} s more in all." * (results.text_seconds >= 0.05)
    yield f"Seconds are for one fit, without start-up.{shared}"
    if results.reused:
        yield f"{results.reused} fits, with their seconds, are from an earlier run."
