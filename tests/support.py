import socket
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from corpora.scale import Scale

# Settings that make each model quick on the tests' small data.
QUICK = defaultdict(
    dict,
    {
        "mkcnn-nmf": {"factors": 8, "sweeps": 40, "word_dimensions": 24, "filters": 8, "company_rank": 16},
        "nmf": {"factors": 8, "sweeps": 40, "company_rank": 16},
        "paper-cnn-nmf": {"factors": 12, "word_dimensions": 24},
        "paper-mkcnn-nmf": {"factors": 12, "word_dimensions": 24},
        "lda-pmf": {"topics": 12},
        "ctr": {"topics": 12},
        "convmf": {"word_dimensions": 24, "filters": 8},
        "lstm-mf": {"word_dimensions": 24},
    },
)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def wait_for_port(port):
    for _ in range(600):
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return
        time.sleep(0.05)
    raise TimeoutError(f"nothing listens on port {port}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def scale_of(ratings):
    return Scale.of_levels(*np.unique(ratings, return_counts=True), None)


def rmse(predictions, truth):
    return float(np.sqrt(np.mean((np.asarray(predictions) - np.asarray(truth)) ** 2)))


def client_of(model):
    from fastapi.testclient import TestClient

    from plotrec.server.app import create_app
    from plotrec.server.served import ModelFile

    model.save("served.plotrec")
    return TestClient(create_app(ModelFile(Path("served.plotrec"))))


def tiny_encoder(data, folder):
    """A sentence encoder of random weights."""
    import tokenizers
    import torch
    import transformers

    tokenizer = tokenizers.BertWordPieceTokenizer()
    tokenizer.train_from_iterator(data.items["plot"], min_frequency=1, show_progress=False)
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.BertConfig(vocab_size=tokenizer.get_vocab_size(), **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    tokenizer.save(f"{folder}/tokenizer.json")
    return folder
