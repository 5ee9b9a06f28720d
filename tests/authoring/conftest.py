import pytest

from tests.authoring.samples import HISTORY, LOG, MASTER, config


@pytest.fixture
def bench(repo):
    """Three configs and two entries on main, and the branch `work` checked out."""
    repo.write("govern.toml", 'preset = "none"\n[severity]\nrecipe-unresolved = "off"\n')
    repo.write(MASTER, "".join(map(config, ("alpha", "beta", "gamma"))))
    repo.write(LOG, HISTORY)
    repo.commit("Base")
    repo.git("switch", "-q", "-c", "work")
    return repo


@pytest.fixture
def hooked(bench):
    assert bench.govern("install").returncode == 0
    return bench
