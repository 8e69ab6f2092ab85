import pytest

import plotrec
from plotrec import encoders
from plotrec.core.runtime import Runtime
from plotrec.encoders.ensemble import encoder_kinds
from plotrec.encoders.features import Features
from tests.support import QUICK, rmse, write


def test_the_feature_cache_minds_keyword_arguments(data):
    features = Features.of(data, Runtime())
    assert (features.topics(count=3).shape[1], features.topics(count=5).shape[1]) == (3, 5)
    assert features.topics(5) is features.topics(count=5)


LETTERS = """
import numpy as np
from plotrec.core.linalg import unit_rows
from plotrec.encoders.base import Encoder, Similarity

class Letters(Encoder):
    name, kernels = "letters", ("letters",)

    @classmethod
    def fit(cls, features, targets, settings, runtime):
        return cls(), cls().encode(features)

    def encode(self, features):
        counts = [
            [plot.count(letter) for letter in "abcdefghijklmnopqrstuvwxyz"] for plot in features.items["plot"]
        ]
        return {"letters": np.array(counts, np.float32)}

    def similarities(self, features):
        return {"letters": Similarity(unit_rows(self.encode(features)["letters"]), for_neighbours=0.2, for_search=1)}

    def to_arrays(self):
        return {}

    @classmethod
    def from_arrays(cls, saved):
        return cls()
"""


@pytest.fixture
def letters(tmp_path, monkeypatch):
    """One more file in the package."""
    write("letters.py", LETTERS)
    monkeypatch.setattr(encoders, "__path__", [*encoders.__path__, str(tmp_path)])
    encoder_kinds.cache_clear()
    yield
    encoder_kinds.cache_clear()


def test_a_new_encoder_needs_no_other_change(data, letters):
    is_new = data.events.items % 5 == 0
    plotrec.train(data.take(~is_new), settings=QUICK["mkcnn-nmf"] | {"kernels": "letters"}).save("model")
    model, test = plotrec.Recommender.load("model"), data.events.take(is_new)
    blind = plotrec.train(data.take(~is_new), "bias")
    assert model.kernel_weights == {"letters": 1}
    assert rmse(model.estimate(test.users, test.items), test.values) < rmse(
        blind.estimate(test.users, test.items), test.values
    )
    assert model.similar(plot=data.items["plot"]["7"])["item"][0] == "7"
    later = model.predict_plot(data.items["plot"]["6"], user=5)["prediction"].item()
    assert later == pytest.approx(model.predict(5, 6)["prediction"].item(), abs=0.01)


def test_an_unknown_kernel_names_the_known_ones(data):
    with pytest.raises(plotrec.InputError, match=r"no kernel 'colour' among convolution, .*genres-x-year"):
        plotrec.train(data, settings={"kernels": "year,colour"})
