import pytest

from tests.report.lab import Lab


@pytest.fixture
def lab(repo):
    """Call `start` on it."""
    return Lab(repo.path)
