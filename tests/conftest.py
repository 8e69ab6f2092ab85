import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import plotrec
from plotrec.cli.main import main
from scrapers import http, wikimedia
from tests.servers import serving
from tests.support import QUICK

ADDRESSES = {
    "PLOTREC_MOVIELENS_URLS": "/movielens",
    "PLOTREC_IMDB_URLS": "/imdb",
    "PLOTREC_SPARQL_URLS": "/sparql",
    "PLOTREC_WIKIPEDIA_URL": "/w/api.php",
    "PLOTREC_OMDB_URL": "/omdb",
}

os.environ["PLOTREC_ENCODER"] = "none"  # only the tests of real data download a network
# Two workers share the cores, so their libraries' idle threads must sleep. They inherit these.
os.environ |= {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}

settings.register_profile(
    "quick", max_examples=30, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """No test sees the user's data folder, calls a real service, or leaves files in the checkout."""
    monkeypatch.setenv("PLOTREC_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    for variable in ADDRESSES:
        monkeypatch.setenv(variable, "none://no-test-calls-a-real-service")


@pytest.fixture
def services(monkeypatch):
    """A server on loopback that stands in for every outside address, and no pauses."""
    monkeypatch.setattr(http, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(wikimedia, "PAUSE", 0)
    monkeypatch.setattr(wikimedia, "PAUSE_AFTER_SLOW_REPLY", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving() as running:
        for variable, path in ADDRESSES.items():
            monkeypatch.setenv(variable, running.url + path)
        yield running


@pytest.fixture(scope="session")
def data():
    return plotrec.sample(users=150, items=120, ratings=5000)


@pytest.fixture(scope="session")
def trained(data):
    """The default model, with every tenth item left unrated."""
    return plotrec.train(data.take(data.ratings.items % 10 != 0), settings=QUICK["mkcnn-nmf"])


@pytest.fixture(scope="session")
def model_file(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.plotrec"
    trained.save(path)
    return path


@pytest.fixture(scope="session")
def folder(data, tmp_path_factory):
    """`data` as a user's own files."""
    path = tmp_path_factory.mktemp("folder")
    data.to_frame().to_csv(path / "ratings.csv", index=False)
    data.items.to_csv(path / "items.csv", index_label="item")
    data.users.to_csv(path / "users.csv", index_label="user")
    return path


@pytest.fixture(scope="session")
def real():
    """The folder that holds `data/` and `replies/`, which may not be passed on with the project."""
    path = Path(os.environ.get("PLOTREC_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (path / "data").is_dir():
        pytest.skip("real data is absent: set PLOTREC_TEST_DATA")
    return path


@dataclass
class Ran:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Ran(stopped.value.code or 0, *capsys.readouterr())

    return run
