"""For the tests of a model, ours or another package's. It needs pytest."""

from plotrec.testing.contract import ModelContract

__all__ = ["ModelContract"]
