import pytest

from tests.runner.bench import Bench
from tests.sweep.lab import Lab


@pytest.fixture
def lab(repo, tmp_path):
    return Lab(repo, Bench(tmp_path / "bench"))
