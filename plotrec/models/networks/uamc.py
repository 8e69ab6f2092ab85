"""UAMC, and its two ablations."""

from itertools import combinations
from typing import Literal

import torch
from torch import Tensor, nn

from plotrec.models.base import NonNegative, Positive, Share
from plotrec.models.networks.inputs import Attributes, Inputs, Table, embedding
from plotrec.models.networks.model import NetworkModel
from plotrec.models.networks.network import Network, rows_of

_SIDE = 8  # the convolution's stride, and the side of its output
_SIZE = _SIDE * _SIDE
_MOST_ATTRIBUTES = 3


class Uamc(NetworkModel, frozen=True):
    """Convolves how a user's attributes interact with the item, and mixes that with the user's vector by attention.

    With p_a = attribute a's vector * v_i, m = conv3d(outer products of each two p_a), and prediction =
    (w m + (1 - w) u) . v_i, where a linear layer gives w. The loss adds the RMSEs of the mix and of each part. The
    first three attributes are used. Unlike the source, it adds the plain biases: without them it loses to `bias` on
    sparse data. Pan, Qian, Zhao and Zhang.
    """

    needs = ("stars", "user attributes")

    interaction: Literal["convolution", "inner"] = "convolution"
    attention: bool = True
    biases: bool = True
    attribute_centre: Positive = 1.5
    dropout: Share = 0.1
    penalty: NonNegative = 24.0

    def network(self, inputs: Inputs) -> Network:
        return _Uamc(self, inputs)


class UamcInner(Uamc, frozen=True):
    """`uamc` with element-wise inner products in place of the convolution."""

    interaction: Literal["convolution", "inner"] = "inner"


class UamcEqual(Uamc, frozen=True):
    """`uamc` with equal weights in place of attention."""

    attention: bool = False


class _Uamc(Network):
    def __init__(self, config: Uamc, inputs: Inputs) -> None:
        super().__init__()
        self.config = config
        self.user_biases, self.item_biases = Table(inputs.user_biases), Table(inputs.item_biases)
        self.user, self.item = embedding(inputs.users, _SIZE), embedding(inputs.items, _SIZE)
        self.attributes = Attributes(inputs, _SIZE, inputs.attribute_names[:_MOST_ATTRIBUTES])
        self.pairs = list(combinations(range(self.attributes.count), 2)) or [(0, 0)]
        reach = 3 if len(self.pairs) > 1 else 1
        self.kernel, self.bias = (
            nn.Parameter(torch.randn(len(self.pairs), reach, reach) / 3),
            nn.Parameter(torch.zeros(())),
        )
        self.attention, self.dropout = nn.Linear(_SIZE, 1, bias=False), nn.Dropout(config.dropout)

    def attribute_vectors(self, users: Tensor) -> Tensor:
        """The penalty pulls them toward a constant. Toward zero, their products would vanish and never recover."""
        return self.config.attribute_centre * (1 + self.attributes(users))

    def interactions(self, users: Tensor, items: Tensor) -> Tensor:
        attributes = self.attribute_vectors(users)
        if self.config.interaction == "inner":
            both = torch.stack([attributes[:, a] * attributes[:, b] for a, b in self.pairs]).sum(0)
            return both[:, None] * items.square() + self.bias
        # At stride 8 the kernel reads only the first `reach` of every 8 rows and columns, so only those are made.
        # The kernel and the attributes, which depend on the user alone, are multiplied together first.
        reach = self.kernel.shape[1]
        read = attributes.unflatten(2, (_SIDE, _SIDE))[..., :reach].flatten(2)
        spread = self.kernel.repeat(1, _SIDE, _SIDE)
        forms = torch.stack(
            [read[:, a, :, None] * read[:, b, None] * spread[n] for n, (a, b) in enumerate(self.pairs)]
        ).sum(0)
        seen = items.unflatten(2, (_SIDE, _SIDE))[..., :reach]
        halves = torch.einsum("nlia,niax->nlix", seen, forms.unflatten(1, (_SIDE, reach)))
        pooling = torch.eye(_SIDE, device=items.device).repeat_interleave(reach, 0)
        return ((halves * seen.flatten(2)[:, :, None]) @ pooling).flatten(2) + self.bias

    def parts(self, users: Tensor, items: Tensor) -> Tensor:
        """The prediction of the mix, of the attributes alone, and of the user alone."""
        own, vectors = self.user(users)[:, None], rows_of(self.item.weight, items)
        learned = self.dropout(self.interactions(users, vectors))
        by_attributes, by_user = (learned * vectors).sum(-1), (own * vectors).sum(-1)
        weight = (self.attention(learned) - self.attention(own))[..., 0].sigmoid() if self.config.attention else 0.5
        plain = (self.user_biases(users)[:, None] + self.item_biases(items)) * self.config.biases
        return plain + torch.stack([weight * by_attributes + (1 - weight) * by_user, by_attributes, by_user])

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return self.parts(users, items)[0]

    def error(self, users: Tensor, items: Tensor, ratings: Tensor, weights: Tensor) -> Tensor:
        return (((self.parts(users, items) - ratings).square() * weights).sum((1, 2)) + 1e-8).sqrt().sum()
