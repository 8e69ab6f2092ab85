import io
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from fastapi.testclient import TestClient

from plotrec.server.app import create_app
from plotrec.server.guards import LOOPBACK_NAMES

PLOT = "An astronaut charts a wormhole. A stunning revelation redeems every wrong."


@pytest.fixture(scope="module")
def client(trained):
    with TestClient(create_app(trained, LOOPBACK_NAMES), "http://localhost") as running:
        yield running


@pytest.mark.parametrize(
    ("path", "method", "body"),
    [
        ("predict", "predict", {"users": [5, "6"], "items": "11"}),
        ("predict", "predict_plot", {"plot": PLOT, "genres": ["Sci-Fi"], "n": 2}),
        ("recommend", "recommend", {"user": "5", "n": 3}),
        ("recommend", "recommend", {"ratings": {"2": 5, "3": 1.5}, "groups": 2, "exclude_genres": ["Crime"]}),
        ("similar", "similar", {"item": 2}),
        ("similar", "similar", {"plot": PLOT}),
        ("similar", "similar", {"user": 2, "liked": True}),
        ("phrases", "phrases", {"plot": PLOT}),
    ],
)
def test_endpoints_mirror_the_python_api(client, trained, path, method, body):
    served = pd.read_json(io.StringIO(client.post(path, json=body).text), dtype=False)
    pd.testing.assert_frame_equal(served, getattr(trained, method)(**body), check_dtype=False)


def test_explain_search_and_health(client, trained):
    why = client.post("explain", json={"user": 5, "item": "11"}).json()
    assert sum(part["value"] for part in why["parts"]) == pytest.approx(why["prediction"])
    assert why["phrases"]
    assert client.get("search", params={"q": trained.items.titles[3]}).json()[0]["item"] == "4"
    assert client.get("health").json()["generated"] is True


@pytest.mark.parametrize(
    ("path", "body", "status", "reason"),
    [
        ("recommend", {"user": "nobody"}, 404, "no user 'nobody'"),
        ("recommend", {"ratings": {"zzzz": 5}}, 404, "no item 'zzzz'"),
        ("predict", {"users": 5, "items": [2, 999]}, 404, "no item '999'"),
        ("explain", {"user": 5, "item": 999}, 404, "no item '999'"),
        ("recommend", {}, 422, "either a user or"),
        ("recommend", {"user": 5, "n": 201}, 422, "n: Input should be less than or equal to 200"),
        ("recommend", {"user": 5, "colour": 1}, 422, "colour"),
        ("recommend", {"ratings": {"2": 50}}, 422, "off the model's scale"),
        ("predict", {"users": [5] * 10_001, "items": 2}, 422, "at most 10000"),
        ("predict", {"users": [5, 6], "items": [2, 3, 4]}, 422, "2 users and 3 items"),
        ("similar", {"plot": "zzz"}, 422, "no word"),
        ("similar", {"plot": "a" * 2**20}, 413, "over the limit"),
    ],
)
def test_refusals_say_why(client, path, body, status, reason):
    reply = client.post(path, json=body)
    assert reply.status_code == status
    assert reason in reply.json()["detail"]


@pytest.mark.parametrize(
    "body", [b"{", b"\xff", b'{"user": "\\ud800"}', b'{"ratings": {"2": NaN}}', b"[" * 100_000], ids=range(5)
)
def test_a_malformed_body_is_a_422(client, body):
    assert client.post("recommend", content=body, headers={"Content-Type": "application/json"}).status_code == 422


def test_a_body_without_a_length_is_limited_too(client):
    assert client.post("recommend", content=iter([b" " * 2**19] * 3)).status_code == 413


def test_another_name_for_loopback_is_refused(client):
    assert client.get("ratings?user=5", headers={"Host": "rebound.example"}).status_code == 421


def test_many_clients_get_the_answers_that_one_does(client):
    bodies = [{"user": n} if n % 2 else {"ratings": {str(n): 5}} for n in range(1, 65)]

    def answer(body):
        return client.post("recommend", json=body).raise_for_status().text

    with ThreadPoolExecutor(32) as clients:
        assert list(clients.map(answer, bodies)) == list(map(answer, bodies))
