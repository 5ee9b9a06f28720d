import itertools
from contextlib import ExitStack

import pytest

from govern.images.answer import Question
from govern.images.changes import parse_change
from govern.images.resolve import resolve
from govern.images.session import Session
from govern.images.settings import ImageSettings
from govern.images.targets import family_like
from tests.images.servers import docker_registry, free_port, stub
from tests.support import Repo

_numbers = itertools.count()


@pytest.fixture(autouse=True)
def _no_outside_host(monkeypatch):
    """A request that a test forgot to redirect fails on a closed loopback port."""
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("NO_PROXY", raising=False)


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    with docker_registry(tmp_path_factory.mktemp("registry")) as running:
        yield running


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda respond: stack.enter_context(stub(respond))


@pytest.fixture
def session(tmp_path):
    with Session(ImageSettings(), tmp_path, lambda message: None) as opened:
        yield opened


class Engine(Repo):
    """An upstream project, with a repository of its own in the registry."""

    def __init__(self, path, registry, session):
        super().__init__(Repo.create(path).path)
        self.registry, self.session = registry, session
        self.repository = f"team{next(_numbers)}/engine"
        self.image = f"{registry.host}/{self.repository}"
        self.land("Start")

    def land(self, subject, body=""):
        self.git("commit", "-q", "--allow-empty", "-m", subject, "-m", body)
        return self.git("rev-parse", "HEAD")

    def build(self, tag="nightly-{sha}", at="HEAD", **options):
        sha = self.git("rev-parse", at)
        tag = tag.format(sha=sha, short=sha[:8])
        self.digest = self.registry.push(self.repository, tag, **options)
        return tag

    def ask(self, *contains, without=(), like=f"nightly-{'a' * 40}"):
        """The JSON answer, without the cost of a process. A number is a pull request, and text a hash."""
        self.session.forget()
        wanted, unwanted = (
            tuple(parse_change(f"engine{'#' if isinstance(ref, int) else '@'}{ref}") for ref in refs)
            for refs in (contains, without)
        )
        upstream = self.session.catalog.upstream(list(wanted), str(self.path))
        family = family_like(self.session, upstream, f"{self.image}:{like}" if like else self.image)
        return resolve(self.session, Question(upstream, wanted, unwanted), [family])[0].to_json()

    def flags(self, number):
        like = f"{self.image}:nightly-{'a' * 40}"
        return "resolve-image", "--contains", f"engine#{number}", "--like", like, "--source", self.path


@pytest.fixture
def engine(tmp_path, registry, session):
    return Engine(tmp_path / "engine", registry, session)
