"""BERT's weights in torch's own layers. transformers builds the same, but takes seconds to import."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

_LAYER_NAMES = {
    "self_attn.out_proj": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "linear1": "intermediate.dense",
    "linear2": "output.dense",
    "norm2": "output.LayerNorm",
}


def is_plain_bert(config: Mapping[str, Any], weights: Mapping[str, Any]) -> bool:
    usual = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
    is_usual = all(config.get(key, value) == value for key, value in usual.items())
    return is_usual and config.get("model_type") == "bert" and "embeddings.LayerNorm.weight" in weights


class Bert(nn.Module):
    """It has no dropout, and stays in training mode: under a mask, torch's path for inference takes twice as long."""

    places: Tensor

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        width, epsilon = config["hidden_size"], config.get("layer_norm_eps", 1e-12)
        words, places, kinds = (
            weights[f"embeddings.{n}_embeddings.weight"] for n in ("word", "position", "token_type")
        )
        self.words, self.norm = nn.Embedding.from_pretrained(words), nn.LayerNorm(width, epsilon)
        self.register_buffer("places", places + kinds[0])
        self.norm.load_state_dict({part: weights[f"embeddings.LayerNorm.{part}"] for part in ("weight", "bias")})
        sizes, self.layers = (width, config["num_attention_heads"], config["intermediate_size"]), nn.ModuleList()
        for number in range(config["num_hidden_layers"]):
            layer = nn.TransformerEncoderLayer(*sizes, 0.0, "gelu", epsilon, batch_first=True, device="meta")
            layer.load_state_dict(_renamed(weights, f"encoder.layer.{number}"), assign=True)
            self.layers.append(layer)

    def forward(self, ids: Tensor, is_token: Tensor) -> list[Tensor]:
        """The embeddings, and then each layer's output."""
        states = [self.norm(self.words(ids) + self.places[: ids.shape[1]])]
        is_padding = None if is_token.all() else ~is_token  # torch imports sympy to check a mask
        for layer in self.layers:
            states.append(layer(states[-1], src_key_padding_mask=is_padding))
        return states


def _renamed(weights: Mapping[str, Tensor], layer: str) -> dict[str, Tensor]:
    renamed = dict[str, Tensor]()
    for part in ("weight", "bias"):
        renamed |= {f"{ours}.{part}": weights[f"{layer}.{theirs}.{part}"] for ours, theirs in _LAYER_NAMES.items()}
        projections = [weights[f"{layer}.attention.self.{role}.{part}"] for role in ("query", "key", "value")]
        renamed[f"self_attn.in_proj_{part}"] = torch.cat(projections)
    return renamed
