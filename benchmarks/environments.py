"""The peers' own environments. They cannot share one: RecTools needs a numpy below 2."""

import subprocess
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
PACKAGES = {
    "ratings": (
        "scikit-surprise==1.1.5", "cornac==3.0.1", "cmfrec==3.5.1.post14", "myfm==0.4.0", "setuptools<80", "pandas",
    ),
    "convmf": ("cornac==3.0.1", "tensorflow-cpu==2.20.0", "tf_keras==2.20.1"),
    "lists": ("torch==2.13.0", "rectools[torch,catboost]==0.19.0", "lightfm-next==1.19.0"),  # with implicit 0.7.3
}  # fmt: skip


def python_for(peers: str) -> Path:
    folder = HERE / ".venv-peers" / peers
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", *PACKAGES[peers]], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"
