"""The default model with each of its parts taken away in turn."""

from typing import Any

from msgspec import structs

from corpora.attributes import CORE_COLUMNS
from corpora.dataset import Dataset
from corpora.errors import InputError, option
from plotrec.encoders.cnn import PAPER_WEIGHTS
from plotrec.encoders.features import Features
from plotrec.encoders.sentences import encoder_for
from plotrec.evaluation.splits import ITEM_SPLITS
from plotrec.evaluation.tasks import ModelSpec
from plotrec.models.default.settings import KERNELS, WITHOUT_TEXT

_SHUFFLED = "shuffled plots"


def ablations(whole: ModelSpec, data: Dataset, features: Features, split: str) -> list[ModelSpec]:
    """Only those that take away something which the model has, under its settings and on this data."""
    has_plots, has_text = features.describes(data.item_counts), any(features.texts())
    has_columns, settings = len(data.items.columns) > len(CORE_COLUMNS), whole.config.settings()
    if not (has_text or has_columns):
        raise InputError(f"The ablations are about plots, and the data has none. Give {option('plots', 'FILE')}.")
    kernels, layers = set(settings["kernels"]), set(PAPER_WEIGHTS)
    text = set(KERNELS) - set(WITHOUT_TEXT)
    has_encoder = has_text and encoder_for(settings["encoder"], features, data.item_counts > 0) is not None
    reads_plots, has_layers = has_plots and bool(kernels & text - {"title"}), has_plots and len(kernels & layers) > 1

    def without(parts: set[str]) -> dict[str, Any]:
        return {"kernels": tuple(name for name in settings["kernels"] if name not in parts)}

    variants: dict[str, tuple[bool, dict[str, Any], str]] = {
        "no plots": (has_text, without(text), "Reads no text at all, nor titles."),
        _SHUFFLED: (reads_plots, {}, "Each plot is given to another item. Titles stay."),
        "no sentence encoder": (has_encoder, without({"sentence"}), "Without the pretrained encoder's layers."),
        "no other columns": (has_columns, without({"column", "vectors"}), "Without other columns and given vectors."),
        "no content neighbours": (True, without({"neighbours"}), "Without the mean target of the items most alike."),
        "no CNN": (has_plots, without(layers), "Without the CNN's four layers."),
        "output layer alone": (has_layers, without(layers - {"output"}), "Of the CNN's layers, only the last."),
        "paper's weights": (has_layers, {"layer_weights": "paper"}, "The CNN's layers keep the published ratios."),
        # An item without ratings has no chain to start, so there it would be "no plots" again.
        "text as start only": (
            reads_plots and split not in ITEM_SPLITS,
            {"text_as_start_only": True},
            "As in the paper, text starts the chain, and has no part in the prior, the neighbours or cold start.",
        ),
    }
    found = (
        ModelSpec(label, whole.name, structs.replace(whole.config, **changes), label == _SHUFFLED, words)
        for label, (applies, changes, words) in variants.items()
        if applies and changes.get("kernels", True)
    )
    return [spec for spec in found if spec.shuffles_plots or spec.config != whole.config]
