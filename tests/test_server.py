import asyncio
import io
import json
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from unittest.mock import AsyncMock

import httpx
import pandas as pd
import pytest
import uvicorn
from fastapi.testclient import TestClient

import plotrec
from plotrec import Recommender
from plotrec.server.app import create_app
from plotrec.server.guards import LOOPBACK_NAMES
from plotrec.server.plain_lists import PlainLists
from plotrec.server.served import ModelFile
from tests.support import free_port, wait_for_port, write

PLOT = "An astronaut charts a wormhole. A stunning revelation redeems every wrong."


def table_of(reply):
    return pd.read_json(io.StringIO(reply.raise_for_status().text), dtype=False)


@pytest.fixture(scope="module")
def client(model_file):
    with TestClient(create_app(ModelFile(model_file), LOOPBACK_NAMES), "http://localhost") as running:
        yield running


@pytest.mark.parametrize(
    ("path", "method", "body"),
    [
        ("predict", "predict", {"users": [5, "6"], "items": "11"}),
        ("predict", "predict_plot", {"plot": PLOT, "genres": ["Sci-Fi"], "n": 2}),
        ("recommend", "recommend", {"user": "5", "n": 3}),
        ("recommend", "recommend", {"ratings": {"2": 5, "3": 1.5}, "groups": 2, "exclude_genres": ["Crime"]}),
        ("recommend", "recommend", {"user": [5, 6], "n": 3, "reasons": True}),
        ("items", "describe", {"items": [3, "nothing", "2"]}),
        ("similar", "similar", {"item": 2}),
        ("similar", "similar", {"plot": PLOT}),
        ("similar", "similar", {"user": 2, "liked": True}),
        ("phrases", "phrases", {"plot": PLOT}),
    ],
)
def test_endpoints_mirror_the_python_api(client, trained, path, method, body):
    served = table_of(client.post(path, json=body))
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


def test_many_clients_get_the_answers_that_one_does(client, trained):
    bodies = [{"user": n % 40, "n": 3 + n % 3} if n % 2 else {"ratings": {str(n): 5}} for n in range(1, 120)]
    with ThreadPoolExecutor(32) as clients:
        replies = list(clients.map(lambda body: client.post("recommend", json=body), bodies))
    for body, reply in zip(bodies, replies, strict=True):
        pd.testing.assert_frame_equal(table_of(reply), trained.recommend(**body), check_dtype=False, rtol=1e-4)


def test_usual_lists_are_made_before_they_are_asked_for(trained, monkeypatch):
    async def first_item():
        await (lists := PlainLists(trained)).make_ahead()
        monkeypatch.setattr(Recommender, "recommend_columns", None)
        return json.loads(await lists.of("5", 10))[0]["item"]

    assert trained.recommend(5)["item"][0] == asyncio.run(first_item())


def test_a_replaced_file_is_taken_up_and_a_damaged_one_is_not(trained, caplog):
    def items_of_user_5():
        return [row["item"] for row in client.post("recommend", json={"user": 5}).raise_for_status().json()]

    def wait_until(has_happened):
        assert any(items_of_user_5() and (has_happened() or time.sleep(0.02)) for _ in range(1500))

    trained.save("model")
    with TestClient(create_app(ModelFile(Path("model")))) as client:
        first = items_of_user_5()[0]
        write("model", Path("model").read_bytes()[:999])
        wait_until(lambda: "The earlier model stays" in caplog.text)
        trained.remove(items=first).save("model")
        wait_until(lambda: client.get("health").json()["items"] == 119)
        assert first not in items_of_user_5()


@pytest.mark.parametrize("limit", ["messages.MAX_WAITING", "guards.MAX_LARGE_BODIES"])
def test_a_full_queue_refuses_and_abandoned_work_is_dropped(model_file, monkeypatch, limit):
    """Over real sockets, with bodies so large that the server stops reading them for a while."""
    begun, may_end = [], threading.Event()
    monkeypatch.setattr(PlainLists, "make_ahead", AsyncMock())
    monkeypatch.setattr(f"plotrec.server.{limit}", 3)
    server = uvicorn.Server(uvicorn.Config(create_app(ModelFile(model_file)), port=free_port(), log_config=None))
    monkeypatch.setattr(
        Recommender, "recommend_columns", lambda *_, n, **__: (begun.append(n), may_end.wait(60), {})[2]
    )

    def send(n):
        connection, body = HTTPConnection("127.0.0.1", server.config.port), {"user": [5], "n": n}
        connection.request("POST", "/recommend", json.dumps(body) + " " * 2**18, {"Content-Type": "application/json"})
        return connection

    def answered(connections):
        return select.select([own.sock for own in connections], [], [], 0.3)[0]

    (thread := threading.Thread(target=server.run)).start()
    try:
        wait_for_port(server.config.port)
        waiting = [own for n in (1, 2, 3) if not answered([own := send(n)])]
        refused = send(4).getresponse()
        assert (len(waiting), refused.status, refused.headers["Retry-After"]) == (3, 503, "1")
        assert httpx.get(f"http://127.0.0.1:{server.config.port}/search?q=comet", trust_env=False).status_code == 200
        for connection in waiting[1:]:
            connection.close()
        assert not answered(waiting[:1])
        assert not answered([last := send(5)])
        may_end.set()
        assert (last.getresponse().status, begun) == (200, [1, 5])
    finally:
        may_end.set()
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize("name", ["pmf", "item-knn", "bias"])
def test_health_offers_only_what_works(data, name):
    plotrec.train(plotrec.Dataset(data.to_frame()), name).save("model")
    with TestClient(create_app(ModelFile(Path("model")))) as client:
        offered = set(client.get("health").json()["abilities"])
        assert offered - {"visitors"} == {"ratings", "stars", "explanations"}
        assert client.post("recommend", json={"ratings": {"2": 5}}).is_success == ("visitors" in offered)
        assert client.post("explain", json={"user": 1, "item": 2, "phrases": False}).is_success
        assert [row["item"] for row in client.get("search?q=11").json()][:1] == ["11"]
