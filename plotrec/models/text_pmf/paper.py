"""Huo, Zuo and Zhang's recipe as published, with and without its kernel combination."""

from typing import TYPE_CHECKING

import numpy as np

from plotrec.models.base import Count, Floats, Model, NonNegative, Positive, Size
from plotrec.models.factors import Factors, Vectors

if TYPE_CHECKING:
    from corpora.dataset import Dataset
    from plotrec.core.runtime import Runtime
    from plotrec.encoders.features import Features

_WARM_UP_ROUNDS = 40
_SMALLEST_START = 1e-3  # a multiplicative update cannot leave zero
_HIDDEN = 200


class PaperCnnNmf(Model, frozen=True):
    """The published recipe without kernels: a CNN's output starts the item factors of an NMF.

    prediction = U_u . V_i with U, V >= 0, by multiplicative updates under Frobenius penalties, each row weighted by
    its count. The CNN is trained toward the item factors of a short fit without text.
    """

    scorer = Factors
    needs = ("stars", "plots")
    scores_new_items = True

    factors: Size = 100
    word_dimensions: Size = 200
    filters: Size = 2
    cnn_epochs: Count = 8
    rounds: Count = 200
    tolerance: NonNegative = 1e-5
    penalty: Positive = 0.06

    def fit(self, train: Dataset, features: Features, runtime: Runtime) -> Factors:
        from plotrec.solvers.multiplicative import multiplicative_nmf
        from plotrec.solvers.rows import Rows

        ratings, rng = train.ratings, runtime.rng()
        # Any scale is mapped onto 1 to 5, which is non-negative and is what the penalty was chosen for.
        unit = (train.scale.high - train.scale.low) / 4 or 1.0
        zero = train.scale.low - unit
        values = ((ratings.values - zero) / unit).astype(np.float32)
        by_user = Rows.group(ratings.users, ratings.items, train.shape[0])
        by_item = Rows.group(ratings.items, ratings.users, train.shape[1])

        def random_factors(size: int) -> Floats:
            return rng.random((size, self.factors), np.float32) * np.float32(2 * np.sqrt(values.mean() / self.factors))

        def factorise(items: Floats, stage: str, rounds: int) -> Floats:
            users, steps = random_factors(train.shape[0]), runtime.steps(stage, rounds)
            multiplicative_nmf(
                by_user, by_item, values, users, items, self.penalty, steps, self.tolerance, runtime.threads
            )
            return users

        targets = random_factors(train.shape[1])
        factorise(targets, "Factors without text", _WARM_UP_ROUNDS)
        items = np.maximum(self._read_plots(targets, train.item_counts, features, runtime), _SMALLEST_START)
        users = factorise(items, "Multiplicative updates", self.rounds)
        no_bias = [np.zeros(size, np.float32) for size in train.shape]
        return Factors(zero, Vectors(no_bias[0], users), Vectors(no_bias[1], items), unit)

    def _read_plots(self, targets: Floats, counts: np.ndarray, features: Features, runtime: Runtime) -> Floats:
        import torch

        from plotrec.encoders.networks.cnn import PlotCnn
        from plotrec.encoders.networks.training import read_layers, train_reader
        from plotrec.solvers.kernel_ridge import importance_of

        plots, vectors = features.plots(), features.word_vectors(self.word_dimensions)
        importance = importance_of(counts)
        centre = np.average(targets, axis=0, weights=importance).astype(np.float32)
        with runtime.torch() as device:
            network = PlotCnn(torch.tensor(vectors), self.filters, _HIDDEN, self.factors).to(device)
            steps, seen = runtime.steps("CNN", self.cnn_epochs), importance * (plots.lengths > 0)
            train_reader(
                network,
                plots.sentences,
                len(vectors) - 1,
                targets - centre,
                seen,
                steps,
                self.cnn_epochs,
                runtime.rng(),
            )
            layers = read_layers(network, plots.sentences, whole_maps=True)
        for activations in layers.values():
            activations[plots.lengths == 0] = np.nan
        return centre + self._from_layers(layers, targets - centre, importance)

    def _from_layers(self, layers: dict[str, Floats], targets: Floats, importance: np.ndarray) -> Floats:
        return np.nan_to_num(layers["output"])


class PaperMkcnnNmf(PaperCnnNmf, frozen=True):
    """The published recipe: the CNN's four layer kernels, at fixed weights, start the item factors of an NMF.

    kernel = 0.2 convolution + 0.1 pooling + 0.1 projection + 0.6 output. Kernel ridge regression turns it into factors.
    """

    def _from_layers(self, layers: dict[str, Floats], targets: Floats, importance: np.ndarray) -> Floats:
        from plotrec.encoders.cnn import PAPER_WEIGHTS
        from plotrec.solvers.kernel_ridge import fit_kernel_ridge

        return fit_kernel_ridge(layers, targets, importance, PAPER_WEIGHTS)[0].predict(layers).astype(np.float32)
