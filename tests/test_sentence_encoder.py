"""The pretrained encoder, with a tiny one of random weights in its place. The real ones are in test_real_data.py."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import plotrec
from plotrec.core.runtime import Runtime
from plotrec.encoders.networks.pretrained import Pretrained
from scrapers.hub import FILES, network_files
from tests.servers import Reply
from tests.support import QUICK, rmse, tiny_encoder, write
from tests.test_gpu import pytestmark as NEEDS_GPU

SETTINGS = QUICK["mkcnn-nmf"] | {"kernels": "sentence", "watched_items": 0}


@pytest.fixture(scope="module")
def tiny(data, tmp_path_factory):
    return tiny_encoder(data, tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def reads(monkeypatch):
    """How many texts each call gave the network."""
    counts, read = [], Pretrained.read_in_parts
    monkeypatch.setattr(
        Pretrained,
        "read_in_parts",
        lambda self, texts, *rest: counts.append(len(texts)) or read(self, texts, *rest),
    )
    return counts


@pytest.mark.parametrize("activation", ["gelu", "relu"], ids=["in torch's layers", "built by transformers"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
def test_batched_vectors_agree_with_the_library_reading_one_text_at_a_time(tiny, data, device, activation):
    from transformers import AutoConfig, AutoModel

    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(tiny, hidden_act=activation, initializer_range=0.1)  # the layers do more
    AutoModel.from_config(config).save_pretrained(tiny := shutil.copytree(tiny, "copy"))
    network, texts = Pretrained.read("tiny", *network_files(str(tiny))), [*data.items["plot"][:5], "thief"]
    texts += [f"{'thief ' * 200}{end}" for end in ("one", "two")]  # they differ only past the cut
    (found,), reference = network.read_in_parts(texts, Runtime(device=device)), AutoModel.from_pretrained(tiny)
    for text in texts:
        states = reference(torch.tensor([network._tokenizer.encode(text).ids]), output_hidden_states=True).hidden_states
        expected = torch.nn.functional.normalize(torch.cat(states).mean(1)).detach().numpy()
        np.testing.assert_allclose(np.frombuffer(found[text], np.float16).reshape(4, -1), expected, atol=0.01)


def test_each_layer_is_a_kernel_and_the_file_is_enough_by_itself(tiny, data):
    is_new, folder = data.events.items % 5 == 0, shutil.copytree(tiny, "copy")
    plotrec.train(data.take(~is_new), settings=SETTINGS | {"encoder": folder}).save("model")
    shutil.rmtree(folder)
    shutil.rmtree("home")
    model, test, item = plotrec.Recommender.load("model"), data.events.take(is_new), data.items.loc["6"]
    blind = plotrec.train(data.take(~is_new), "bias")
    assert list(model.kernel_weights) == [f"sentence/{layer}" for layer in range(4)]
    assert rmse(model.estimate(test.users, test.items), test.values) < 0.97 * rmse(
        blind.estimate(test.users, test.items), test.values
    )
    later = model.predict_plot(
        item["plot"], attributes=item[["title", "genres", "year"]].to_dict(), user=model.user_ids
    )
    np.testing.assert_allclose(later["prediction"], model.predict(model.user_ids, "6")["prediction"], atol=0.05)
    assert "6" in set(model.similar(plot=item["plot"], n=3)["item"])
    assert not Path("home").exists()  # what users ask is not kept


def test_a_second_fit_reads_only_what_has_changed_and_gives_the_same_model(tiny, data, reads):
    first, second = (plotrec.train(data, settings=SETTINGS | {"encoder": str(tiny)}) for _ in range(2))
    items = data.items.assign(title=["Another title", *data.items["title"][1:]])
    plotrec.train(plotrec.Dataset(data.to_frame(), items), settings=SETTINGS | {"encoder": str(tiny)})
    assert reads == [120, 1]
    pd.testing.assert_frame_equal(first.item_vectors(), second.item_vectors())


def test_a_damaged_cache_costs_only_time(tiny, data, caplog):
    write("home/vectors.sqlite", "not a database, but long enough to be taken for one " * 9)
    assert "sentence/0" in plotrec.train(data, settings=SETTINGS | {"encoder": str(tiny)}).kernel_weights
    assert "will read every text again" in caplog.text


def test_titles_alone_are_read_from_clicks(tiny, data):
    log = data.to_frame(data.events.take(data.events.items % 5 != 0))[["user", "item"]]
    titled = data.items[[]].assign(title=data.items["plot"].str[:90])
    model = plotrec.train(plotrec.Dataset(log, titled), settings=QUICK["mkcnn-nmf"] | {"encoder": str(tiny)})
    assert {"sentence/3", "title"} <= set(model.kernel_weights)
    assert data.items["genres"][model.similar(plot="charts a wormhole", n=3)["item"]].mode()[0] == "Sci-Fi"


def test_the_sample_needs_no_download_and_a_wrong_folder_is_an_error(data, monkeypatch):
    monkeypatch.setenv("PLOTREC_ENCODER", Path.cwd().as_posix())
    assert plotrec.train(data, settings=SETTINGS).notes == []
    with pytest.raises(plotrec.InputError, match=r"has no config\.json"):
        plotrec.train(plotrec.Dataset(data.to_frame(), data.items), settings=SETTINGS)


def run(services, *arguments):
    """In a process of its own, as the hub's client reads its address when it is imported."""
    hub = {
        "HF_ENDPOINT": services.url,
        "HF_HOME": "hub",
        "HF_HUB_CACHE": "hub",
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_ETAG_TIMEOUT": "10",  # the default; the client overflows on loopback if a machine sets it very high
        "PLOTREC_ENCODER": "owner/tiny",
    }
    settings = [f"--set={key}={value}" for key, value in (SETTINGS | {"kernels": "sentence,genres"}).items()]
    command = [sys.executable, "-m", "plotrec", *map(str, arguments), *settings]
    return subprocess.run(command, env=os.environ | hub, capture_output=True, text=True, check=True)


@pytest.mark.system
def test_it_is_downloaded_once_with_its_size_said_first(tiny, folder, services):
    for n, file in enumerate(FILES):
        reply = Reply((tiny / file).read_bytes(), headers={"X-Repo-Commit": "a" * 40, "ETag": f'"{n}"'})
        services.routes[f"/owner/tiny/resolve/main/{file}"] = lambda _, reply=reply: reply
    first = run(services, "train", "--data", folder)
    services.requests.clear()
    second = run(services, "train", "--data", folder)
    assert "Downloading the sentence encoder owner/tiny, once: 1 MB." in first.stderr
    assert ("Downloading" in second.stderr, services.requests, "sentence/3" in second.stdout) == (False, [], True)


@pytest.mark.system
def test_without_the_hub_training_goes_on_and_everything_says_so(folder, services):
    for file in FILES:
        services.routes[f"/owner/tiny/resolve/main/{file}"] = lambda _: Reply(status=503)
    said = "Trained without the sentence encoder"
    assert said in run(services, "train", "--data", folder).stderr
    assert said in plotrec.Recommender.load("model.plotrec").notes[0]
    ran = run(services, "eval", "--data", folder, "--models=mkcnn-nmf", "--folds=2", "--report=r.html", "--json=r.json")
    assert all(
        said in text
        for text in (ran.stdout, Path("r.html").read_text(), json.loads(Path("r.json").read_text())["notes"][0])
    )
    assert not list(Path("home").glob("runs/*"))
