"""He, Liao, Zhang, Nie, Hu and Chua, "Neural collaborative filtering", 2017."""

from collections.abc import Callable
from typing import ClassVar, Literal

import msgspec
import torch
from torch import Tensor, nn

from plotrec.core.runtime import Runtime
from plotrec.models.base import NonNegative, Size
from plotrec.models.networks.inputs import Inputs, embedding, stack
from plotrec.models.networks.model import NetworkModel
from plotrec.models.networks.network import Network, rows_of

_LAYERS = (64, 32, 16, 8)


class Gmf(NetworkModel, frozen=True):
    """Generalised matrix factorisation: the element-wise product of two embeddings, into one unit.

    score = h . (p_u * q_i) + b. The implicit objective is log loss against unrated items, drawn afresh each epoch; the
    explicit one is squared error on stars. He et al., "Neural collaborative filtering", 2017.
    """

    branches: ClassVar[tuple[str, ...]] = ("gmf",)

    objective: Literal["implicit", "explicit"] = "implicit"
    factors: Size = 32
    negatives: Size = 4
    penalty: NonNegative = 16.0

    @property
    def negatives_each(self) -> int:
        return self.negatives if self.objective == "implicit" else 0

    def network(self, inputs: Inputs) -> Network:
        return _Ncf(inputs, self.factors, self.branches)


class Mlp(Gmf, frozen=True):
    """Two embeddings, concatenated, through ReLU layers of 64, 32, 16 and 8.

    score = h . MLP(p_u, q_i) + b, with the objectives of `gmf`. He et al., "Neural collaborative filtering", 2017.
    """

    branches = ("mlp",)

    penalty: NonNegative = 10.0


class NeuMf(Gmf, frozen=True):
    """GMF and MLP, with embeddings of their own, joined before the last unit.

    score = h . (p_u * q_i, MLP(p'_u, q'_i)) + b. With `pretrained`, it starts from the two parts trained alone.
    He et al., "Neural collaborative filtering", 2017.
    """

    branches = ("gmf", "mlp")

    pretrained: bool = False

    def pretrain(self, network: Network, train: Callable[[NetworkModel], Network], runtime: Runtime) -> None:
        for part in (Gmf, Mlp) if self.pretrained else ():
            weights = train(
                msgspec.convert({key: getattr(self, key) for key in part.__struct_fields__}, part)
            ).state_dict()
            halved = {name: value / 2 if ".unit." in name else value for name, value in weights.items()}
            network.load_state_dict(halved, strict=False)


class _Ncf(Network):
    def __init__(self, inputs: Inputs, factors: int, branches: tuple[str, ...]) -> None:
        super().__init__()
        self.branches = nn.ModuleDict({name: (_Gmf if name == "gmf" else _Mlp)(inputs, factors) for name in branches})

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return torch.stack([branch(users, items) for branch in self.branches.values()]).sum(0)


class _Gmf(Network):
    def __init__(self, inputs: Inputs, factors: int) -> None:
        super().__init__()
        self.user, self.item = embedding(inputs.users, factors), embedding(inputs.items, factors)
        self.unit = nn.Linear(factors, 1)
        nn.init.ones_(self.unit.weight)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        weighted = self.user(users) * self.unit.weight
        return (rows_of(self.item.weight, items) * weighted[:, None]).sum(-1) + self.unit.bias


class _Mlp(Network):
    def __init__(self, inputs: Inputs, factors: int) -> None:
        super().__init__()
        half, first = _LAYERS[0] // 2, _LAYERS[1]
        # A layer on a concatenation is the sum of a layer on each half.
        self.user = nn.Sequential(embedding(inputs.users, half), nn.Linear(half, first))
        self.item = nn.Sequential(embedding(inputs.items, half), nn.Linear(half, first, bias=False))
        self.layers, self.unit = stack(*_LAYERS[1:]), nn.Linear(_LAYERS[-1], 1)
        for name, weight in self.layers.named_parameters():
            nn.init.kaiming_normal_(weight) if name.endswith("weight") else nn.init.constant_(weight, 0.1)

    def user_side(self, users: Tensor) -> Tensor:
        return self.user(users)

    def item_side(self, items: Tensor) -> Tensor:
        return self.item(items)

    def join(self, users: Tensor, items: Tensor) -> Tensor:
        return self.unit(self.layers((users + items).relu_()))[..., 0]
