"""The networks' shortcuts, against the formulas as their sources write them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

import plotrec
from plotrec.core.runtime import Runtime
from plotrec.encoders.features import Features
from plotrec.models import registry
from plotrec.models.networks.inputs import Inputs
from plotrec.models.networks.network import runs

USERS, ITEMS = torch.tensor([3, 9]), torch.tensor([[1, 5, 7], [5, 2, 0]])


def build(name, data, **settings):
    torch.manual_seed(0)
    inputs = Inputs.of(data, Features.of(data, Runtime()), 3.0, 1.0, with_history=True)
    network = registry.configure(name, **settings).network(inputs).eval()
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    return network


@given(st.lists(st.integers(0, 5), min_size=1, max_size=200), st.booleans())
def test_runs_hold_each_rating_once_and_one_user_to_a_row(users, is_shuffled):
    users = np.array(users)
    table = runs(users, np.random.default_rng(0) if is_shuffled else None)
    assert sorted(table[table >= 0]) == list(range(len(users)))
    assert ((users[table] == users[table[:, :1]]) | (table < 0)).all()


@pytest.mark.parametrize("attributes", [2, 3])
def test_uamc_matches_a_strided_convolution_of_whole_outer_products(data, attributes):
    people = data.users.assign(town=list("abc") * 50).iloc[:, :attributes].rename_axis("user")
    network = build("uamc", plotrec.Dataset(data.to_frame(), users=people))
    products = network.attribute_vectors(USERS)[0] * network.item(ITEMS)[0, 1]
    cube = torch.stack([torch.outer(products[a], products[b]) for a, b in network.pairs])
    expected = functional.conv3d(cube[None, None], network.kernel[None, None], network.bias[None], stride=8)
    torch.testing.assert_close(network.interactions(USERS, network.item(ITEMS))[0, 1], expected.flatten())


def test_nfm_pools_every_pair_of_fields(data):
    network, user, item = build("nfm", data), USERS[:1], ITEMS[0, :1]
    fields = torch.cat([network.user(user), network.attributes(user)[0], network.item(item), network.genres(item)])
    pooled = sum(a[:-1] * b[:-1] for n, a in enumerate(fields) for b in fields[:n])
    torch.testing.assert_close(network(USERS, ITEMS)[0, 0], network.mlp(pooled)[0] + fields[:, -1].sum())


def test_nais_attends_over_the_other_items_of_the_history(data):
    network = build("nais", data)
    (item, *others), residuals = network.history(USERS)[0].tolist(), network.residuals(USERS)[0, 1:]
    others = [other for other in others if other >= 0]
    products = network.target.weight[item] * network.past.weight[others]
    attention = (network.hidden(products).relu() @ network.judge).exp()
    votes = (attention * products.sum(1) * residuals[: len(others)]).sum() / attention.sum() ** 0.5
    expected = network.user_biases(USERS)[0] + network.item_biases.rows[item] + votes
    torch.testing.assert_close(network(USERS[:1], torch.tensor([[item]]))[0, 0], expected)


def test_the_title_tower_matches_two_convolutions(data):
    title = build("two-tower", data).fields[1]
    words = title.words(title.codes(ITEMS[0]))[:, None]
    first = functional.conv2d(words, title.first.view(1, 1, 3, 1), stride=(2, 1))
    torch.testing.assert_close(
        title(ITEMS[0]), functional.conv2d(first, title.second.view(1, 1, 3, 1)).relu().sum((1, 2))
    )


def test_a_model_names_what_the_data_lacks(data):
    for name, cure in (("uamc", "users="), ("amiti", "items="), ("convmf", "plots=")):
        with pytest.raises(plotrec.InputError, match=cure):
            plotrec.train(plotrec.Dataset(data.to_frame()), name)


def test_rankers_learn_from_clicks(data):
    clicks = plotrec.Dataset(data.to_frame()[["user", "item"]])
    assert plotrec.evaluate(clicks, ["ease", "gmf"], folds=1).table()["hit_rate"].min() > 0.7


def test_negatives_need_no_table_of_users_by_items():
    clicks = plotrec.Dataset(pd.DataFrame({"user": np.arange(40_000), "item": np.arange(40_000)}))
    tracemalloc.start()
    model = plotrec.train(clicks, "gmf", settings={"epochs": 1, "factors": 2})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(model.recommend(1)), peak < 40_000**2 / 8) == (10, True)
