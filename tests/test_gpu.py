import os
import subprocess
import sys

import pytest
import torch

import plotrec
from plotrec.models import registry
from tests.support import QUICK

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")]

WITHOUT_TORCH = {"nmf", "mean", "bias", "popular", "trending", "ease", "pmf", "lda-pmf", "ctr", "item-knn"}


@pytest.mark.parametrize("model", [name for name in registry.names() if name not in WITHOUT_TORCH])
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
