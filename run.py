"""Runs plotrec from this checkout, setting up `.venv` first if it has to. Needs only Python.

python run.py eval --folds 5    any plotrec command
python run.py test              the tests; further arguments go to pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up() -> None:
    """Install the tested versions, unless that has been done for these very requirements."""
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = ENVIRONMENT / f"installed-{hashlib.sha256(wanted + bytes(ROOT)).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing plotrec into {ENVIRONMENT}. This happens once, and torch may take gigabytes.", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True)
    install = [PYTHON, "-m", "pip", "install", "--constraint", "constraints.txt", "--editable", ".[dev]"]
    if subprocess.call(install, cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed. pip gives its reason above. Mend that, and run this again.")
    stamp.touch()


if __name__ == "__main__":
    set_up()
    if sys.argv[1:2] == ["test"]:
        sys.exit(subprocess.call([PYTHON, "-m", "pytest", *sys.argv[2:]], cwd=ROOT))
    sys.exit(subprocess.call([PYTHON, "-m", "plotrec", *sys.argv[1:]]))
