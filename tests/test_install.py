"""The package as users get it: outside the checkout, from a wheel and from a git URL."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.system
ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains(source, tmp_path):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT], check=True)
    target = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", target], check=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    def run(*command):
        return subprocess.check_output(command, env=environment, text=True)

    assert run(sys.executable, "-c", "import corpora; print(corpora.__file__)").startswith(str(tmp_path))
    assert "Saved model.plotrec" in run("site/bin/plotrec", "train", "--set", "sweeps=8")
