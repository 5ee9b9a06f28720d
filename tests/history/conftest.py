import pytest

from tests.governed import Governed


@pytest.fixture
def governed(tmp_path):
    return Governed.create(tmp_path / "repo")
