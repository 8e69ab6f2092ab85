"""Machines that are unlike the developer's."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import plotrec
from corpora.atomic import atomic_path, write_text
from plotrec.core import runtime
from tests.support import write

TRAIN = "import plotrec; print(plotrec.train(plotrec.sample(20, 20, 100), 'pmf'))"


def test_training_needs_nowhere_to_keep_compiled_code():
    nowhere = "from numba.core import caching; caching.CacheImpl._locator_classes = []; "
    assert "Recommender" in subprocess.check_output([sys.executable, "-c", nowhere + TRAIN], text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit")
@pytest.mark.parametrize("name", ["r.csv", "r.csv.gz"])
def test_a_small_file_reads_in_little_memory(name):
    plotrec.sample(2, 2, 4).to_frame().to_csv(name, index=False)
    program = f"import plotrec; print(plotrec.load('{name}'))"
    command = ["sh", "-c", 'ulimit -v 2400000; exec "$0" -c "$1"', sys.executable, program]
    assert "4 ratings" in subprocess.check_output(command, text=True, env=os.environ | {"OMP_NUM_THREADS": "2"})


def test_a_gpu_without_kernels_gives_way_to_the_cpu(monkeypatch, caplog):
    def no_kernels(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernels)
    monkeypatch.setattr(runtime, "_gpu_works", runtime._gpu_works.__wrapped__)
    assert runtime.Runtime().torch_device().type == "cpu"
    assert "cannot run on this GPU" in caplog.text
    with pytest.raises(plotrec.InputError, match="cannot run on this GPU"):
        runtime.Runtime(device="cuda").torch_device()


def test_the_next_save_clears_what_a_killed_one_left_and_not_a_live_ones():
    earlier = write("out/m", "earlier")
    program = (
        "import os\nfrom corpora.atomic import atomic_path\nwith atomic_path('out/m') as p: "
        "p.write_text('x'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    assert (earlier.read_text(), len(list(Path("out").iterdir()))) == ("earlier", 2)
    with atomic_path(earlier) as live:
        live.write_text("slow")
        write_text(earlier, "quick")
        assert sorted(Path("out").resolve().iterdir()) == [live, earlier.resolve()]
    assert (earlier.read_text(), list(Path("out").iterdir())) == ("slow", [earlier])
