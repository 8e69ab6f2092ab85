"""The peers' own environments. They cannot share one: RecTools needs a numpy below 2.

That numpy and LightFM end at Python 3.12, so it must be on the PATH, or be named by PLOTREC_PEERS_PYTHON.
"""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
PACKAGES = {
    "ratings": (
        "scikit-surprise==1.1.5", "cornac==3.4.0", "cmfrec==3.5.1.post14", "myfm==0.5.0", "setuptools<80", "pandas",
        "threadpoolctl",  # cmfrec imports it, and does not ask for it
    ),
    "convmf": ("cornac==3.4.0", "tensorflow-cpu==2.20.0", "tf_keras==2.20.1", "numpy<2.4"),  # 2.6 breaks TensorFlow
    "lists": ("torch==2.16.0", "rectools[torch,catboost]==0.19.0", "lightfm-next==1.19.0"),  # with implicit 0.7.3
}  # fmt: skip


def python_for(peers: str) -> Path:
    folder = HERE / ".venv-peers" / peers
    if not (folder / "installed").exists():
        subprocess.run([os.environ.get("PLOTREC_PEERS_PYTHON", "python3.12"), "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", *PACKAGES[peers]], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"
