import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import plotrec
from plotrec.encoders.networks.cnn import PlotCnn
from plotrec.encoders.networks.training import as_cnn_input, read_outputs, train_reader
from plotrec.models import registry
from tests.support import QUICK

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")]

WITHOUT_TORCH = {"mean", "user-mean", "bias", "popular", "trending", "ease", "pmf", "lda-pmf", "ctr", "item-knn"}
WITH_TORCH = [name for name in registry.names() if name not in WITHOUT_TORCH]


@pytest.mark.parametrize("model", WITH_TORCH)
def test_a_seed_repeats_on_the_gpu(model):
    first, second = (plotrec.train(plotrec.sample(), model, settings=QUICK[model], device="cuda") for _ in range(2))
    assert first.recommend(user=first.user_ids[:50]).equals(second.recommend(user=first.user_ids[:50]))


def test_replayed_steps_learn_the_weights_that_plain_ones_do():
    rng = np.random.default_rng(0)
    vectors, sentences = as_cnn_input(rng.normal(size=(50, 16))), rng.integers(50, size=(200, 30), dtype=np.int32)
    sentences[np.arange(30) >= rng.integers(26, size=(200, 1))] = 50
    targets, importance = rng.normal(0, 0.3, (200, 4)), (np.arange(200) > 2) * 1.0  # batches of two sizes

    def outputs(device, epochs):
        torch.manual_seed(0)
        network = PlotCnn(torch.tensor(vectors).float(), 8, 16, 4).to(device)
        train_reader(network, sentences, 50, targets, importance, range(epochs), 5, np.random.default_rng(0))
        return read_outputs(network, sentences, 50)

    np.testing.assert_allclose(outputs("cuda", 5), outputs("cpu", 5), atol=1e-3)
    assert np.abs(outputs("cuda", 5) - outputs("cuda", 0)).mean() > 0.05


@pytest.mark.parametrize("model", WITH_TORCH)
def test_the_cpu_and_the_gpu_agree(model):
    data = plotrec.sample()
    cpu, gpu = (
        plotrec.evaluate(data, [model], folds=1, settings=QUICK, device=d).table().iloc[0] for d in ("cpu", "cuda")
    )
    metric = "rmse" if "rmse" in cpu else "ndcg"
    assert gpu[metric] == pytest.approx(cpu[metric], abs=0.025)


@pytest.mark.parametrize(
    ("model", "command"),
    [("mkcnn-nmf", ["predict", "--plot", "A pilot charts a wormhole."]), ("neumf", ["recommend", "--user", "5"])],
)
def test_a_file_trained_on_the_gpu_works_without_one(data, model, command):
    plotrec.train(data, model, settings=QUICK[model], device="cuda").save("model")
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    assert (
        len(subprocess.check_output([sys.executable, "-m", "plotrec", *command, "model"], env=hidden).splitlines()) > 10
    )
