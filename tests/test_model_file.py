import dataclasses
import errno
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from safetensors.numpy import save_file

import plotrec
from plotrec.core.fields import flatten, unflatten
from plotrec.storage import model_file as format_module
from plotrec.storage.model_file import read_model, write_model
from tests.support import write

_NUMBERS = st.sampled_from(["?", "u1", "i1", "u2", "i2", "u4", "i4", ">i4", "u8", "i8", "f2", "f4", "f8"])


@given(st.lists(arrays(_NUMBERS, array_shapes(min_dims=0, min_side=0, max_side=4)), max_size=5))
def test_the_library_reads_arrays_of_any_type_and_layout_as_they_were(given_arrays):
    parts = {str(n): array.T for n, array in enumerate(given_arrays)}
    write_model("m", parts)
    for name, found in read_model("m").items():
        assert found.dtype == parts[name].dtype.newbyteorder("=")
        np.testing.assert_array_equal(found, parts.pop(name))
    assert not parts


def test_saving_holds_no_copy_of_the_arrays():
    array = np.ones(2**21)
    tracemalloc.start()
    write_model("m", {"a": array})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 4


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty", "pickle", "foreign"])
def test_a_damaged_or_foreign_file_is_a_clear_error(model_file, damage):
    whole = model_file.read_bytes()
    flipped = whole[:-999] + bytes([whole[-999] ^ 1]) + whole[-998:]
    write("m", {"cut": whole[:-9], "flipped": flipped, "pickle": b"cos\nmkdir\n(S'ran'\ntR."}.get(damage, b""))
    if damage == "foreign":
        save_file({"weights": np.ones(3)}, "m")
    with pytest.raises(plotrec.InputError, match="damaged or is not a plotrec model"):
        plotrec.Recommender.load("m")
    assert not Path("ran").exists()


def test_a_newer_format_asks_for_an_upgrade(trained, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(format_module, "FORMAT", 99)
        trained.save("m")
    with pytest.raises(plotrec.InputError, match=r"format 99.*Upgrade"):
        plotrec.Recommender.load("m")


def test_a_full_disk_leaves_the_earlier_file_whole(trained, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    earlier = write("out/m", "earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(plotrec.PlotrecError, match="No space left"):
        trained.save(earlier)
    assert earlier.read_text() == "earlier"
    assert list(earlier.parent.iterdir()) == [earlier]


def test_predicting_imports_no_heavy_library(model_file):
    program = (
        f"import sys, plotrec; model = plotrec.Recommender.load({str(model_file)!r})\n"
        "model.predict(2, [1, 2]); model.recommend(2); model.recommend(ratings={2: 5})\n"
        "print(*{'torch', 'numba', 'scipy', 'sklearn', 'gensim', 'nltk', 'duckdb'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []


def test_an_outside_scorer_may_gain_a_field_with_a_default():
    before = dataclasses.make_dataclass("Scorer", [("means", np.ndarray)])
    after = dataclasses.make_dataclass("Scorer", [("means", np.ndarray), ("gain", float, 2.0)])
    assert unflatten(after, flatten(before(np.ones(1)))) == after(np.ones(1), 2.0)


def test_a_file_keeps_the_constants_that_it_was_made_with(model_file):
    def visitor(path):
        return plotrec.Recommender.load(path).recommend(ratings={2: 5, 3: 1}, by="rating")["prediction"].tolist()

    parts = read_model(model_file)
    parts["scorer"]["rated"]["factors"]["fold_in"]["noise_inflation"] = 9.0
    write_model("other", parts)
    assert visitor("other") != visitor(model_file)
