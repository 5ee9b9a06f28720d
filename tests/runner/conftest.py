import pytest

from tests.runner.bench import Bench
from tests.runner.cluster import one_node
from tests.sweep.lab import Lab


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "bench")


@pytest.fixture
def lab(repo, bench):
    return Lab(repo, bench)


@pytest.fixture(scope="session")
def _cluster():
    with one_node() as running:
        yield running


@pytest.fixture
def cluster(_cluster):
    yield _cluster
    _cluster.drain()
