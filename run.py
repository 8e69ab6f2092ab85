"""Runs plotrec from this checkout, setting up `.venv` first if it has to. Needs Python and a C++ compiler.

python run.py eval --folds 5    any plotrec command
python run.py test              the tests; further arguments go to pytest
python run.py install           plotrec, into the Python that runs this; further arguments replace pip's "."
"""

import hashlib
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import venv
from pathlib import Path
from sysconfig import get_python_version

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
GENSIM = "4.4.0"


def pip(python: Path, *arguments: str | Path) -> None:
    if subprocess.call([python, "-m", "pip", *arguments], cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed. pip gives its reason above. Mend that, and run this again.")


def build_gensim(python: Path) -> None:
    """gensim has no wheel past Python 3.13, and the C files in its source are too old to compile.

    Without them, its own build makes them afresh from their Cython. That of its Levenshtein search is not in the
    source, so this build leaves that search out, and its version says so. Word2Vec is whole.
    """
    with tempfile.TemporaryDirectory() as folder:
        pip(python, "download", "--no-deps", "--no-binary", "gensim", "--dest", folder, f"gensim=={GENSIM}")
        source = Path(folder, f"gensim-{GENSIM}")
        with tarfile.open(f"{source}.tar.gz") as archive:
            archive.extractall(folder, [entry for entry in archive if not entry.name.endswith((".c", ".cpp"))])
        for name, old, new in (
            ("setup.py", r".*fastss.*", ""),
            ("setup.py", r"(?<= version=')[\d.]+", f"{GENSIM}+no.levenshtein"),
            ("gensim/similarities/__init__.py", r".*levenshtein.*", ""),
        ):
            file = source / name
            file.write_text(re.sub(old, new, file.read_text(encoding="utf-8")), encoding="utf-8")
        pip(python, "install", "--no-deps", source)


def install(python: Path, *arguments: str) -> None:
    if subprocess.run([python, "-m", "pip", "show", "gensim"], capture_output=True).returncode:
        build_gensim(python)
    pip(python, "install", *arguments)


def set_up() -> None:
    """Install the tested versions, unless that has been done for these very requirements."""
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = ENVIRONMENT / f"installed-{hashlib.sha256(wanted + bytes(ROOT)).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing plotrec into {ENVIRONMENT}. This happens once, and torch may take gigabytes.", file=sys.stderr)
    settings = ENVIRONMENT / "pyvenv.cfg"
    is_for_another_python = settings.exists() and f"version = {get_python_version()}." not in settings.read_text()
    venv.create(ENVIRONMENT, clear=is_for_another_python, with_pip=True)
    install(PYTHON, "--constraint", "constraints.txt", "--editable", ".[dev]")
    stamp.touch()


if __name__ == "__main__":
    if sys.version_info < (3, 14):  # noqa: UP036
        sys.exit(f"plotrec needs Python 3.14 or later, and this is {get_python_version()}.")
    if sys.argv[1:2] == ["install"]:
        install(Path(sys.executable), *sys.argv[2:] or ["."])
        sys.exit()
    set_up()
    if sys.argv[1:2] == ["test"]:
        sys.exit(subprocess.call([PYTHON, "-m", "pytest", *sys.argv[2:]], cwd=ROOT))
    sys.exit(subprocess.call([PYTHON, "-m", "plotrec", *sys.argv[1:]]))
