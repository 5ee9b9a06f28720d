"""What holds in each of the other formats, with no settings."""

import pytest

from tests.formats.others.samples import (
    CATALOGUE,
    FORMATS,
    OLDER_SUITE,
    RECIPE,
    SUITE,
    WORKLOAD,
    committed,
    counts,
    findings,
)

RETUNES = {
    "srt-slurm": (RECIPE, "requests: 64", "requests: 32", 2, "srt-slurm's recipes"),
    "perf-eval": (WORKLOAD, "seqs=64", "seqs=32", 2, "perf-eval's workloads"),
    "atom": (CATALOGUE, "tokens 3", "tokens 2", 2, "ATOM's model catalogue"),
    "vllm": (SUITE, 'seqs": 64', 'seqs": 32', 1, "vLLM's serving tests"),
    "older vllm": (OLDER_SUITE, 'seqs": 64', 'seqs": 32', 2, "vLLM's serving tests"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMATS)
def test_a_retune_goes_through_every_command(repo, name):
    path, old, new, changed, words = RETUNES[name]
    committed(repo, FORMATS[name])
    assert repo.json("check", "--all")["findings"] == []
    repo.replace(path, old, new)
    assert counts(repo) == {"changed": changed}
    assert sum(config["missing"] for config in repo.json("status")["configs"]) >= changed
    assert len(repo.json("resweep", "--affected", "--dry-run")["points"]) == changed
    assert {point["source"] for point in repo.json("report")["points"]} == {"missing"}
    assert findings(repo) == []

    # The first entry opts in.
    assert repo.govern("changelog", "add", "--yes").returncode == 0
    assert findings(repo) == []
    commit = repo.commit("Retune")
    logged = [event for event in repo.json("log")["events"] if event["type"] == "point-changed"]
    assert [event["commit"] for event in logged] == [commit] * changed
    repo.replace(path, new, old)
    assert [rule for rule, _ in findings(repo)] == ["changelog-missing"]

    assert f"found {words}" in repo.govern("init").stdout
    assert repo.git("status", "--short", "govern.toml", "configs") == "?? govern.toml"
    assert counts(repo) == {"changed": changed}


@pytest.mark.parametrize("name", ["srt-slurm", "perf-eval", "atom", "vllm"])
def test_a_file_that_does_not_parse_is_an_error_and_removes_no_point(repo, name):
    path = RETUNES[name][0]
    committed(repo, FORMATS[name])
    repo.append(path, "\n]]\n")
    assert [rule for rule, _ in findings(repo)] == ["yaml-invalid"]
    assert counts(repo) == {"file-unreadable": 1}
    done = repo.govern("init")
    assert done.returncode == 2 and path in done.stderr


def test_a_severity_opts_in_and_deleting_the_changelog_does_not_opt_out(repo):
    committed(repo, FORMATS["perf-eval"] | {"govern.toml": '[severity]\nchangelog-missing = "error"\n'})
    repo.replace(WORKLOAD, "seqs=64", "seqs=32")
    assert findings(repo) == [("changelog-missing", 1)]
    repo.git("rm", "-q", "govern.toml")
    committed(repo, {"perf-changelog.yaml": ""})
    repo.git("rm", "-q", "perf-changelog.yaml")
    repo.replace(WORKLOAD, "seqs=32", "seqs=16")
    assert ("changelog-missing", 1) in findings(repo)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("suite/chat.yaml", "model: a/b\ninput_len: 128\nconcurrency: [1, 2]\n"),
        ("run.sh", "vllm bench serve --model a/b\n"),
        (CATALOGUE, '[{"path": "a/b", "isl": 8, "concurrency": 4}]'),
    ],
)
def test_init_writes_no_starter_beside_benchmarks_that_it_cannot_read(repo, path, text):
    committed(repo, {path: text})
    done = repo.govern("init")
    assert done.returncode == 2 and f"cannot read ({path})" in done.stderr
    assert repo.git("status", "--short") == ""


def test_a_workflows_concurrency_is_no_benchmark(repo):
    committed(repo, {".github/workflows/lint.yml": "concurrency: {group: lint}\n"})
    assert "starter" in repo.govern("init").stdout
