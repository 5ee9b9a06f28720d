import pytest

from tests.resweep.lab import Lab
from tests.runner.bench import Bench


@pytest.fixture
def lab(repo, tmp_path):
    return Lab(repo, Bench(tmp_path / "bench"))
