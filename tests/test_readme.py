"""The README's examples print what it says they do."""

import doctest
import json
import os
import re
import shlex
from pathlib import Path

import pytest

from tests.images.servers import docker_registry
from tests.support import git, needs

TOP = Path(__file__).parents[1]
EXAMPLES = {
    shlex.split(command)[0]: (shlex.split(command), output)
    for command, output in re.findall(
        r"```console\n\$ govern (.*?)\n(.*?)```", (TOP / "README.md").read_text(encoding="utf-8"), re.DOTALL
    )
}
BASE = r"(?<=base )[0-9a-f]{8}"
FIGURE = r"[\d,.]+% (?:better|worse), not confirmed|inconclusive|[+-]?[\d,]+\.\d+%?"


def assert_prints_as_shown(repo, verb, *, varying=BASE, **options):
    args, shown = EXAMPLES[verb]
    printed = repo.govern(*args, **options).stdout
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    wanted, got = (re.sub(varying, "_", text) for text in (shown, printed))
    assert doctest.OutputChecker().check_output(wanted, got, flags), printed


@pytest.fixture
def benchmarks(repo):
    for path in [
        TOP / "govern.toml",
        TOP / "perf-changelog.yaml",
        *TOP.glob("configs/*"),
        *TOP.glob("recipes/*/*"),
    ]:
        repo.write(path.relative_to(TOP), path.read_bytes())
    repo.commit()
    return repo


def retune(repo):
    repo.replace(
        "recipes/smol/transformers-cpu.yaml", "cb-max-batch-tokens: 2\n", "cb-max-batch-tokens: 128\n"
    )


def test_every_example_has_a_test():
    assert set(EXAMPLES) == {"check", "resweep", "resolve-image"}


def test_check(benchmarks):
    retune(benchmarks)
    assert_prints_as_shown(benchmarks, "check")


@pytest.mark.engine
def test_resweep(benchmarks):
    env = {"PATH": f"{needs('transformers').parent}{os.pathsep}{os.environ['PATH']}"}
    assert benchmarks.govern("resweep", "smol-fp32-cpu-transformers", env=env, timeout=1800).returncode == 0
    retune(benchmarks)
    assert_prints_as_shown(benchmarks, "resweep", varying=FIGURE, env=env, timeout=1800)


@pytest.mark.slow
def test_resolve_image(corpus, repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", corpus / "atom.bundle", "atom")
    with docker_registry(tmp_path) as registry:
        for tag in json.loads((corpus / "atom-cases.json").read_text())["tags"]:
            registry.push("atom", tag)
        repo.write(
            "govern.toml",
            f"""\
            [images]
            registries."registry.example.com" = "{registry.host}"
            upstreams.atom.url = "{tmp_path / "atom"}"
            [images.families.atom]
            upstream = "atom"
            image = "registry.example.com/atom"
            tag = "nightly-{{commit}}"
            """,
        )
        assert_prints_as_shown(repo, "resolve-image")
