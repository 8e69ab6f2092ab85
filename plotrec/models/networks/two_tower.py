"""Two towers, one for the user and one for the item, that meet only at the end."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from plotrec.models.base import Count, NonNegative, Positive
from plotrec.models.networks.inputs import Attributes, Genres, Inputs, Table, embedding, stack
from plotrec.models.networks.model import NetworkModel
from plotrec.models.networks.network import Network, TowerScorer, rows_of


class TwoTower(NetworkModel, frozen=True):
    """PaddlePaddle's film recommender: towers on ids, attributes, genres and title, joined by a cosine.

    prediction = top rating * cos(user tower, item tower). Each tower concatenates its embedded fields, then has a tanh
    layer of 200 and ReLU layers of 128, 64 and 32. The title passes two convolutions of height 3, and is summed.
    """

    scorer = TowerScorer

    title: bool = True
    genres: bool = True
    age_and_occupation: bool = True
    epochs: Count = 10
    learning_rate: Positive = 0.004
    penalty: NonNegative = 2.0

    def network(self, inputs: Inputs) -> Network:
        return _Towers(self, inputs)


class _Towers(Network):
    def __init__(self, config: TwoTower, inputs: Inputs) -> None:
        super().__init__()
        names = [n for n in inputs.attribute_names if config.age_and_occupation or n not in ("age", "occupation")]
        self.user, self.item = (
            nn.Sequential(embedding(rows, 32), stack(32, 32)) for rows in (inputs.users, inputs.items)
        )
        self.attributes = Attributes(inputs, 16, names)
        self.attribute_layers = nn.ModuleList(stack(16, 16) for _ in names)
        fields: list[nn.Module] = []
        if config.genres and inputs.genres.any():
            fields.append(nn.Sequential(Genres(inputs, 32), nn.Linear(32, 32)))
        if config.title and inputs.titles.any():
            fields.append(_Title(inputs))
        self.fields = nn.ModuleList(fields)
        self.user_tower, self.item_tower = (
            nn.Sequential(stack(size, 200, activation=nn.Tanh), stack(200, 128, 64, 32))
            for size in (32 + 16 * len(names), 32 + 32 * len(fields))
        )
        for layer in (module for module in self.modules() if isinstance(module, nn.Linear)):
            nn.init.kaiming_normal_(layer.weight)  # torch's default lets the signal fade through so many layers
        self.zero, self.high = inputs.zero, inputs.high

    def user_side(self, users: Tensor) -> Tensor:
        attributes = (
            layer(vector) for layer, vector in zip(self.attribute_layers, self.attributes(users).unbind(1), strict=True)
        )
        return functional.normalize(self.user_tower(torch.cat([self.user(users), *attributes], dim=1)), eps=1e-6)

    def item_side(self, items: Tensor) -> Tensor:
        fields = [self.item(items), *(field(items) for field in self.fields)]
        return functional.normalize(self.item_tower(torch.cat(fields, dim=1)), eps=1e-6)

    def join(self, users: Tensor, items: Tensor) -> Tensor:
        return self.zero + (self.high - self.zero) * super().join(users, items)


class _Title(nn.Module):
    def __init__(self, inputs: Inputs) -> None:
        super().__init__()
        self.codes, self.words = Table(inputs.titles), embedding(int(inputs.titles.max()) + 1, 32, padded=True)
        self.first, self.second = nn.Parameter(torch.full((3,), 0.5)), nn.Parameter(torch.full((3,), 0.5))

    def forward(self, items: Tensor) -> Tensor:
        """Each filter is one word-vector dimension wide, so both together are one small matrix over positions."""
        positions = torch.eye(self.codes.rows.shape[1], device=items.device)
        mixing = (positions.unfold(1, 3, 2) @ self.first).unfold(1, 3, 1) @ self.second
        words = rows_of(self.words.weight, self.codes(items))
        return (words.transpose(1, 2) @ mixing).relu().sum(2)


class TwoTowerDnn(NetworkModel, frozen=True):
    """Two small towers on ids, attributes and the commonest genre, joined by a dot product and a sigmoid.

    prediction = low + (high - low) * sigmoid(w * user tower . item tower + b). Ids have 100 dimensions and the other
    fields 2; each tower has ReLU layers of 32 and 8.
    """

    scorer = TowerScorer

    learning_rate: Positive = 0.005
    penalty: NonNegative = 6.0

    def network(self, inputs: Inputs) -> Network:
        return _SmallTowers(inputs)


class _SmallTowers(Network):
    def __init__(self, inputs: Inputs) -> None:
        super().__init__()
        self.user, self.item = embedding(inputs.users, 100), embedding(inputs.items, 100)
        self.attributes = Attributes(inputs, 2)
        commonest = np.pad(inputs.genres, ((0, 0), (1, 0))).argmax(axis=1)
        self.genre = nn.Sequential(Table(commonest), embedding(inputs.genres.shape[1] + 1, 2))
        self.user_tower, self.item_tower = stack(100 + 2 * self.attributes.count, 32, 8), stack(102, 32, 8)
        for tower in (self.user_tower, self.item_tower):  # of only eight units, none may start dead
            nn.init.constant_(tower.get_parameter("2.bias"), 0.5)
        self.weight, self.bias = nn.Parameter(torch.ones(())), nn.Parameter(torch.tensor(-1.5))
        self.low, self.high = inputs.low, inputs.high

    def user_side(self, users: Tensor) -> Tensor:
        return self.user_tower(torch.cat([self.user(users), self.attributes(users).flatten(1)], dim=1))

    def item_side(self, items: Tensor) -> Tensor:
        return self.item_tower(torch.cat([self.item(items), self.genre(items)], dim=1))

    def join(self, users: Tensor, items: Tensor) -> Tensor:
        return self.low + (self.high - self.low) * (self.weight * super().join(users, items) + self.bias).sigmoid()
