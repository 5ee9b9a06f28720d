import itertools
from contextlib import ExitStack

import pytest

from govern.images.answer import ImageQuestion
from govern.images.changes import parse_change
from govern.images.family_choice import family_like
from govern.images.resolve import resolve
from govern.images.session import ImageSession
from govern.images.settings import ImageSettings
from govern.output.resolve_image import answer_json
from tests.images.servers import docker_registry, stub
from tests.support import Repo, free_port

ROCM, CUDA = "vllm/vllm-openai-rocm", "vllm/vllm-openai"
RECIPES = "benchmarks/multi_node/srt-slurm-recipes"
CHANGELOG = """\
- config-keys:
    - first
  description:
    - "Start."
  pr-link: https://github.com/example/benchmarks/pull/1
"""
CONFIG = """\
{key}:
  image: {image}
  model: example/k3
  model-prefix: k3
  runner: {gpu}
  precision: fp4
  framework: {framework}
  multinode: {multinode}
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - {{ {shape}, conc-list: {concs} }}

"""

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
    with ImageSession(ImageSettings(), tmp_path, lambda message: None) as opened:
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

    def build(self, tag="nightly-{sha}", at="HEAD", repository=None, **options):
        sha = self.git("rev-parse", at)
        tag = tag.format(sha=sha, short=sha[:8])
        self.digest = self.registry.push(repository or self.repository, tag, **options)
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
        (answer,) = resolve(self.session, ImageQuestion(upstream, wanted, unwanted), [family])
        return answer_json(answer)

    def flags(self, number):
        like = f"{self.image}:nightly-{'a' * 40}"
        return "resolve-image", "--contains", f"engine#{number}", "--like", like, "--source", self.path


class Team(Repo):
    """A governed repository. Its `vllm` and its Docker Hub are on this host, and it sets nothing else."""

    MASTER = "configs/amd-master.yaml"

    def __init__(self, path, vllm):
        super().__init__(Repo.create(path).path)
        self.vllm = vllm
        self.write("perf-changelog.yaml", CHANGELOG)
        self.write(self.MASTER, "")
        self.write("configs/runners.yaml", "mi355x: [mi355x-a_0]\nb300: [b300-a_0]\n")
        hosts = "".join(
            f'registries."{name}" = "{vllm.registry.host}"\n' for name in ("docker.io", "nvcr.io")
        )
        self.write("govern.toml", f'[images]\n{hosts}upstreams.vllm.url = "{vllm.path}"\n')

    def add(self, key, image, *, recipe=None, framework="vllm", gpu="mi355x", concs=(1, 2, 4, 8, 16)):
        """A single-node config, or with the name of a recipe a multi-node one."""
        worker = "num-worker: 1, tp: 8, ep: 1, dp-attn: false"
        shape = "tp: 8"
        if recipe:
            settings = f'additional-settings: ["CONFIG_FILE=recipes/{recipe}"]'
            shape = f"prefill: {{ {worker}, {settings} }}, decode: {{ {worker} }}"
        else:
            self.write(f"benchmarks/single_node/fixed_seq_len/k3_fp4_{gpu}_{framework}.sh", "vllm serve k3\n")
        fields = {"image": image, "framework": framework, "gpu": gpu, "multinode": str(bool(recipe)).lower()}
        self.append(self.MASTER, CONFIG.format(key=key, shape=shape, concs=list(concs), **fields))

    def branch(self):
        self.commit("Base")
        self.git("switch", "-q", "-c", "change")

    def resolve(self, *flags):
        return self.json("resolve-image", "--contains", "vllm#2", *flags)

    def files(self):
        paths = self.git("ls-files", "-co").splitlines()
        return {path: self.read(path) for path in paths}


@pytest.fixture
def team(tmp_path, session):
    (tmp_path / "hub").mkdir()
    with docker_registry(tmp_path / "hub") as hub:
        vllm = Engine(tmp_path / "vllm", hub, session)
        vllm.repository = ROCM
        yield Team(tmp_path / "team", vllm)


@pytest.fixture
def engine(tmp_path, registry, session):
    return Engine(tmp_path / "engine", registry, session)
