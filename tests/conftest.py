import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.governed import Governed
from tests.support import Repo, git, unavailable

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _isolated_environment(tmp_path_factory):
    """Keep the developer's git settings, hook variables and caches out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if (
                name.startswith(("GIT_", "GITHEAD_", "GITHUB_", "GH_", "PRE_COMMIT"))
                or name == "GOVERN_STAGE"
            ):
                patch.delenv(name)
        config = tmp_path_factory.mktemp("git") / "config"
        config.write_text(
            "[user]\nname = govern tests\nemail = tests@example.com\n[init]\ndefaultBranch = main\n"
        )
        patch.setenv("GIT_CONFIG_GLOBAL", str(config))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("GOVERN_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("DOCKER_CONFIG", str(tmp_path_factory.mktemp("docker")))
        patch.setenv("VLLM_NO_USAGE_STATS", "1")
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        patch.setenv("DO_NOT_TRACK", "1")
        yield


class Corpus:
    """The folder of real histories and expected answers. A test that reads an absent file is skipped."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def __truediv__(self, name):
        path = self.folder / name
        if not path.exists():
            unavailable(f"no {name} in GOVERN_CORPUS: docs/architecture.md says how to get the histories")
        return path


@pytest.fixture(scope="session")
def corpus():
    return Corpus(os.environ.get("GOVERN_CORPUS", Path(__file__).parents[2] / "shared" / "corpus"))


@pytest.fixture(scope="session")
def history(corpus, tmp_path_factory):
    """InferenceX's history, shared between tests: read it, never edit it."""
    path = tmp_path_factory.mktemp("history")
    git(path, "clone", "-q", corpus / "inferencex.bundle", ".")
    return Repo(path)


@pytest.fixture
def tip(history, tmp_path):
    """A private checkout of InferenceX's last commit."""
    git(tmp_path, "clone", "-q", "--shared", history.path, "tip")
    return Repo(tmp_path / "tip")


@pytest.fixture
def repo(tmp_path):
    """A repository with no commit."""
    return Repo.create(tmp_path / "repo")


@pytest.fixture
def governed(tmp_path):
    """A small committed repository with one config of each kind."""
    return Governed.create(tmp_path / "governed")


@pytest.fixture
def corpus_change(corpus, repo):
    """Commit a corpus change's base on main, and leave its head in the working tree of a branch."""

    def load(name):
        repo.copy(corpus / "changes" / name / "base")
        repo.commit("Base")
        repo.git("switch", "-q", "-c", "change")
        repo.copy(corpus / "changes" / name / "head")
        return repo

    return load
