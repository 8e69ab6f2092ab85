"""Runs the GPU tests, and then times the sentence encoder, the CNN and two networks on the CPU and on the GPU.

python benchmarks/gpu.py [DATA [PLOTS]]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import plotrec
from plotrec.core.runtime import Runtime
from plotrec.encoders.sentences import DEFAULT_ENCODER


def stage_seconds(data: plotrec.Dataset, model: str, stage: str, device: str) -> float:
    moments = []
    with tempfile.TemporaryDirectory() as os.environ["PLOTREC_HOME"]:  # so that no text's vectors are known
        plotrec.train(
            data,
            model,
            settings={"encoder": DEFAULT_ENCODER} if stage == "Sentence" else {},
            device=device,
            progress=lambda name, *_: name.startswith(stage) and moments.append(time.perf_counter()),
        )
    return moments[-1] - moments[0]


def main(source: str | None = None, plots: str | None = None) -> None:
    Runtime(device="cuda").torch_device()
    subprocess.run([sys.executable, "-m", "pytest", "-m", "gpu"], cwd=Path(__file__).parents[1], check=True)
    data = plotrec.load(source, plots=plots) if source else plotrec.sample(6000, 4000, 1_000_000)
    plotrec.train(plotrec.sample(), device="cuda")  # starts CUDA
    for model, stage in (
        ("mkcnn-nmf", "Sentence"),
        ("mkcnn-nmf", "CNN"),
        ("convmf", "Least squares"),
        ("neumf", "Epochs"),
    ):
        cpu, gpu = (stage_seconds(data, model, stage, device) for device in ("cpu", "cuda"))
        print(f"{model} on {data.name}: {cpu:.1f} s on the CPU, {gpu:.1f} s on the GPU, ratio {cpu / gpu:.1f}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except plotrec.InputError as error:
        sys.exit(str(error))
