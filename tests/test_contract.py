from plotrec.models import registry
from plotrec.testing import ModelContract
from tests.support import QUICK

for _name in registry.names():
    _fields = {"model": _name, "settings": QUICK[_name], "learns": _name != "mean"}
    globals()[f"Test_{_name.replace('-', '_')}"] = type("Contract", (ModelContract,), _fields)
