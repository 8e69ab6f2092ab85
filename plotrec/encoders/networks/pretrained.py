"""A pretrained transformer, whole: its layout, tokenizer and weights. Torch loads only when it has a text to read."""

import hashlib
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched, chain
from pathlib import Path
from typing import Any

import numpy as np

from corpora.errors import InputError
from corpora.shares import HERE, Shares, Workers
from plotrec.core.arrays import Arrays, Floats
from plotrec.core.runtime import Runtime, pool

_LAYERS = 4
_MOST_TOKENS = 128  # 256 take twice as long, and gained next to nothing
_TEXTS_A_PART, _TEXTS_A_TASK = 256, 64
_MOST_CHARACTERS_A_TOKEN = 12
_TOKENS_A_BATCH = {"cpu": 2048, "cuda": 32_768}


@dataclass(frozen=True, eq=False)
class Pretrained:
    name: str
    config: dict[str, Any]
    tokenizer: bytes
    """Its JSON, compressed."""
    weights: Arrays
    """A matrix is kept as bytes, to be multiplied by its rows' `scales`."""
    scales: dict[str, Floats]
    layers: list[int]
    """Those that are read, evenly spaced. 0 is the embeddings."""
    most_tokens: int

    @classmethod
    def read(cls, name: str, config_file: Path, tokenizer_file: Path, weights_file: Path) -> Pretrained:
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        try:
            config, tensors = json.loads(config_file.read_bytes()), load_file(weights_file)
            depth = config.get("num_hidden_layers") or config["n_layers"]
        except (ValueError, LookupError, SafetensorError) as error:
            raise InputError(f"{name} is not a whole text encoder of BERT's kind. Choose another.") from error
        weights = {key: tensor.float().numpy() for key, tensor in tensors.items() if tensor.is_floating_point()}
        matrices = {key: array for key, array in weights.items() if array.ndim == 2}
        scales = {key: np.abs(array).max(axis=1, keepdims=True).clip(1e-9) / 127 for key, array in matrices.items()}
        weights |= {key: (array / scales[key]).round().astype(np.int8) for key, array in matrices.items()}
        layers = sorted({round(depth * n / (_LAYERS - 1)) for n in range(_LAYERS)})
        most_tokens = min(_MOST_TOKENS, config.get("max_position_embeddings", _MOST_TOKENS) - 2)
        return cls(name, config, zlib.compress(tokenizer_file.read_bytes()), weights, scales, layers, most_tokens)

    @property
    def width(self) -> int:
        return int(self.config.get("hidden_size") or self.config["dim"])

    @cached_property
    def digest(self) -> str:
        """Of all that a text's vectors depend on."""
        digest = hashlib.sha256(json.dumps([self.config, self.layers, self.most_tokens]).encode() + self.tokenizer)
        for name in sorted(self.weights):
            digest.update(np.ascontiguousarray(self.weights[name]).data)
        return digest.hexdigest()

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_str(zlib.decompress(self.tokenizer).decode())
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.most_tokens)
        return tokenizer

    @cached_property
    def _network(self) -> Any:
        import torch

        from plotrec.encoders.networks.bert import Bert, is_plain_bert

        weights = {
            name: torch.from_numpy(array * self.scales.get(name, np.float32(1))) for name, array in self.weights.items()
        }
        try:
            return (Bert if is_plain_bert(self.config, weights) else _by_transformers)(self.config, weights)
        except (ValueError, LookupError, TypeError, RuntimeError, AssertionError) as error:
            raise InputError(f"The encoder {self.name} cannot be built: {error}") from error

    def read_in_parts(
        self, texts: Sequence[str], runtime: Runtime, workers: Workers = HERE
    ) -> Iterator[dict[str, bytes]]:
        """For each text and each layer, the direction of the mean of its tokens' vectors, in half precision."""
        texts_of = dict[tuple[int, ...], list[str]]()  # those that differ only past the cut are read once
        tasks = list(batched(texts, _TEXTS_A_TASK, strict=False))
        # In a server, one plot must not queue behind others' lists in the pool.
        tokenized = pool(runtime.threads).map(self._tokens_of, tasks) if tasks[1:] else map(self._tokens_of, tasks)
        for text, tokens in zip(texts, chain.from_iterable(tokenized), strict=True):
            texts_of.setdefault(tokens, []).append(text)
        waiting = sorted(texts_of, key=len, reverse=True)
        parts = list(batched(waiting, _TEXTS_A_PART, strict=False))
        parts += [()] * (-len(parts) % workers.count)
        # A worker builds the network once, in a copy that stays with it.
        readers = workers.place(*[replace(self) if workers.are_remote else self] * workers.count)
        theirs = Runtime(runtime.seed, runtime.device, workers.threads or runtime.threads)
        for turn in runtime.steps("Sentence encoder", len(parts) // workers.count):
            given = parts[turn * workers.count : (turn + 1) * workers.count]
            read = readers.each(Pretrained._read, Shares.of(*given), theirs)
            pairs = zip(chain(*given), chain(*read), strict=True)
            yield {text: vectors for tokens, vectors in pairs for text in texts_of[tokens]}

    def _tokens_of(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        """A batch of one frees the GIL, as `encode` does not. A larger one would take every core."""
        cut = (text[: _MOST_CHARACTERS_A_TOKEN * self.most_tokens].encode(errors="replace").decode() for text in texts)
        return [tuple(self._tokenizer.encode_batch_fast([start])[0].ids or [0]) for start in cut]

    def _read(self, tokens: Sequence[tuple[int, ...]], runtime: Runtime) -> list[bytes]:
        """The longest text comes first."""
        vectors = list[bytes]()
        with runtime.torch() as device:
            network = self._network.to(device, _quickest_type(device.type))
            while rest := tokens[len(vectors) :]:
                vectors += self._means(network, rest[: _TOKENS_A_BATCH[device.type] // len(rest[0])])
        return vectors

    def _means(self, network: Any, tokens: Sequence[tuple[int, ...]]) -> list[bytes]:
        import torch

        ids = torch.tensor(
            [own + (-1,) * (len(tokens[0]) - len(own)) for own in tokens], device=next(network.parameters()).device
        )
        mask, padding = ids >= 0, self.config.get("pad_token_id") or 0
        with torch.inference_mode():
            found = network(ids.where(mask, padding), mask)
            states = found if isinstance(found, list) else found.hidden_states
            sums = torch.cat([mask[:, None].float() @ states[layer].float() for layer in self.layers], 1)
        return [row.tobytes() for row in torch.nn.functional.normalize(sums, dim=2).half().cpu().numpy()]

    def to_arrays(self) -> Arrays:
        return {
            "name": self.name, "config": json.dumps(self.config), "tokenizer": np.frombuffer(self.tokenizer, np.uint8),
            "weights": self.weights, "scales": self.scales, "layers": self.layers, "most_tokens": self.most_tokens,
        }  # fmt: skip

    @classmethod
    def from_arrays(cls, saved: Arrays) -> Pretrained:
        config, tokenizer = json.loads(saved["config"]), saved["tokenizer"].tobytes()
        return cls(
            saved["name"], config, tokenizer, saved["weights"], saved["scales"], saved["layers"], saved["most_tokens"]
        )


def _by_transformers(config: dict[str, Any], weights: Arrays) -> Any:
    import transformers

    # Only the library's own code is built: keys that could name other code are dropped.
    layout = {key: value for key, value in config.items() if not key.startswith(("_", "auto_map", "quant"))}
    layout = {key: value for key, value in layout.items() if "implementation" not in key and "dtype" not in key}
    checked = transformers.AutoConfig.for_model(**layout)
    checked.output_hidden_states = True
    kind: Any = transformers.MODEL_MAPPING[type(checked)]
    with _quietly(transformers.logging):
        return kind.from_pretrained(None, config=checked, state_dict=weights)


@contextmanager
def _quietly(logging: Any) -> Iterator[None]:
    """Loading would draw a bar, and list the weights of heads that are not needed."""
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()


def _quickest_type(device: str) -> Any:
    """bfloat16 is several times faster where the hardware has it, and far slower where it is emulated."""
    import torch

    if device == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32
