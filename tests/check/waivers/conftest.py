import pytest

from tests.check.waivers.samples import Bench


@pytest.fixture
def bench(repo):
    """Configs `a` and `b` in InferenceX's layout, each with a launch script, committed on main."""
    return Bench(repo)
