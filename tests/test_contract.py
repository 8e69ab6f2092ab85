import tomllib
from pathlib import Path

import pytest

from plotrec.models import registry
from plotrec.testing import ModelContract
from tests.support import QUICK, write

ROOT = Path(__file__).parents[1]
VARIANTS = {name: (name, QUICK[name]) for name in registry.names()} | {
    "fast": ("mkcnn-nmf", {"preset": "fast"}),
    "neumf-explicit": ("neumf", {"objective": "explicit"}),
    "neumf-pretrained": ("neumf", {"pretrained": True}),
}

for _label, (_name, _settings) in VARIANTS.items():
    _fields = {"model": _name, "settings": _settings, "learns": _name != "mean"}
    globals()[f"Test_{_label.replace('-', '_')}"] = type("Contract", (ModelContract,), _fields)


class TestOutsideModel(ModelContract):
    model = "genre-mean"

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def installed(cls, tmp_path_factory):
        """What pip would leave behind for the example."""
        example, site = ROOT / "examples/outside_model", tmp_path_factory.mktemp("site")
        ((group, points),) = tomllib.loads((example / "pyproject.toml").read_text())["project"]["entry-points"].items()
        write(site / "genre_mean-1.0.dist-info/entry_points.txt", f"[{group}]\n{cls.model} = {points[cls.model]}\n")
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(example)
            patch.syspath_prepend(site)
            yield


def test_the_sources_settings_are_valid():
    settings = tomllib.loads((ROOT / "configs/sources.toml").read_text())
    assert registry.configure_all(list(settings), settings)[list(settings).index("amiti")].optimizer == "sgd"
