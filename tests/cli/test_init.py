"""Adoption: a new repository, InferenceX, and one that looks like neither."""

import pytest

from tests.governed import AGENTIC, FILES, FIXED, MASTER, SCRIPT

CONFIG = """\
chat-8b:
  image: registry.example.com/serving/vllm:1.4
  model: lab/Chat-8B
  model-prefix: chat
  runner: l40s
  precision: bf16
  framework: vllm
  multinode: false
  owner: search-team
  srt-recipe-dir: chat
  scenarios:
    fixed-seq-len:
    - isl: 500
      osl: 200
      search-space:
      - { tp: 1, conc-list: [2, 8], srt-recipe: serve.yml }
"""


@pytest.fixture
def unlike(repo):
    repo.write("perf lab/suites/chat é.yml", CONFIG)
    repo.write("perf lab/serving/chat/serve.yml", "roles: {agg: {args: {max-num-seqs: 8}}}\n")
    link = "https://git.example.com/lab/perf/-/merge_requests/1"
    repo.write(
        "perf lab/HISTORY.yml", f"- config-keys: [chat-8b]\n  description: [Add it.]\n  pr-link: {link}\n"
    )
    return repo


def test_a_starter_passes_at_once_and_after_its_commit(repo):
    assert repo.govern("init").returncode == 0
    assert len(repo.json("points")["points"]) == 8
    assert repo.json("check")["findings"] == []
    repo.commit()
    assert repo.json("check", "--all")["findings"] == []


def test_a_starter_passes_in_a_repository_that_has_commits(repo):
    repo.write("README.md", "Benchmarks\n")
    repo.commit()
    repo.govern("init")
    assert repo.json("check")["findings"] == []


def test_init_overwrites_nothing(repo):
    repo.write("perf-changelog.yaml", "mine\n")
    assert "would overwrite perf-changelog.yaml" in repo.govern("init").stderr
    repo.write("govern.toml", "# mine\n")
    assert repo.govern("init").returncode == 0
    assert repo.git("status", "--short").splitlines() == ["?? govern.toml", "?? perf-changelog.yaml"]
    assert repo.read("govern.toml") == "# mine\n"


@pytest.mark.slow
def test_on_inferencex_init_names_the_preset_and_changes_no_point(tip):
    tip.govern("init")
    assert tip.git("status", "--short") == "?? govern.toml"
    assert 'preset = "inferencex"' in tip.read("govern.toml")
    assert (tip.json("diff")["events"], tip.json("check")["findings"]) == ([], [])


@pytest.mark.slow
def test_init_finds_an_unlike_layout_and_settings_alone_govern_it(unlike):
    unlike.commit()
    assert "run `govern init`" in unlike.govern("check").stderr
    unlike.govern("init")
    unlike.append("govern.toml", 'extra-fields = ["owner"]\n')
    assert unlike.json("check", "--all")["findings"] == []
    unlike.commit()
    unlike.replace("perf lab/serving/chat/serve.yml", "8", "16")
    found = unlike.json("check", env={"LC_ALL": "C"})["findings"]
    assert [(f["rule"], f["path"]) for f in found] == [("changelog-missing", "perf lab/suites/chat é.yml")]
    assert "2 of 2 points: max-num-seqs 8 -> 16" in unlike.govern("check", env={"LC_ALL": "C"}).stdout
    unlike.append(
        "perf lab/HISTORY.yml", "\n- config-keys: [chat-8b]\n  description: [Retune.]\n  pr-link: XXX\n"
    )
    assert unlike.govern("-C", "perf lab/serving", "check").returncode == 0


def test_a_repositorys_own_schema_replaces_governs(unlike):
    unlike.govern("init")
    unlike.append("govern.toml", 'schema = "master.json"\n')
    unlike.write("master.json", '{"additionalProperties": {"required": ["owner", "budget"]}}')
    assert [found["message"] for found in unlike.json("check")["findings"] if found["rule"] == "schema"] == [
        "chat-8b: budget is missing"
    ]
    unlike.write("master.json", '{"type": 5}')
    assert "is not a JSON Schema" in unlike.govern("check").stderr


def test_a_change_cannot_switch_off_its_own_gate(governed):
    governed.replace(MASTER, "v0.5.1", "v0.5.2")
    governed.write("govern.toml", '[severity]\nchangelog-missing = "off"\n')
    assert governed.verdicts() == ["error[changelog-missing]"]
    assert "count once they are merged" in governed.govern("check").stdout
    governed.git("add", "govern.toml")
    governed.git("commit", "-m", "Relax")
    assert governed.verdicts() == []


def test_a_policy_is_data_and_adds_to_the_presets(governed):
    governed.write(
        "govern.toml",
        '[[policy.forbidden]]\nnames = ["NCCL_DEBUG"]\nallow = ["ERROR"]\nreason = "it is slow"\n',
    )
    governed.commit()
    governed.replace(MASTER, '["CONFIG_FILE', '["SYNTHETIC_ACCEPTANCE=1", "CONFIG_FILE')
    banned = [
        found.message.partition(": ")[2]
        for found in governed.findings(audit=True)
        if found.rule == "forbidden-setting"
    ]
    assert sorted(banned) == [
        "NCCL_DEBUG is WARN, but it is slow",
        "SYNTHETIC_ACCEPTANCE is 1, but only agentic points simulate acceptance",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[layout\n", "not valid TOML"),
        ("[layout]\nmaster = []\n", "did you mean masters?"),
        ('[layout]\nresults = "../elsewhere"\n', "inside the repository"),
        ('[layout]\nchangelog = ".git/config"\n', "inside the repository"),
        ('[severity]\nplaceholders = "off"\n', "did you mean placeholder?"),
        ('[severity]\nplaceholder = "warn"\n', "must be one of error, warning, off"),
        ('[policy]\nmin-curve-points = "5"\n', "remove the quotes"),
        ("target-branch = 2026-01-01\n", "must be text"),
        ("format = 2\n", "upgrade govern"),
        ('[changelog]\nlink = "https://example.com/pull/"\n', "must hold {pr}"),
    ],
)
def test_bad_settings_get_one_line_with_the_cause(governed, text, cause):
    governed.write("govern.toml", text)
    done = governed.govern("check")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr


@pytest.mark.parametrize("text", ["", "\ufeff# 设置\r\nformat = 1  \r\n"])
def test_settings_as_people_save_them(governed, text):
    governed.write("govern.toml", text)
    assert (len(governed.points()), governed.verdicts()) == (15, [])


def test_broken_settings_in_base_do_not_block_their_repair(governed):
    governed.write("govern.toml", "[layout\n")
    governed.commit()
    governed.write("govern.toml", "format = 1\n")
    assert governed.verdicts() == []


def test_moving_the_project_into_a_folder_changes_nothing(governed):
    for name, text in FILES.items():
        governed.git("rm", "-q", name)
        governed.write(f"inferencex-e2e/{name.replace('golden_al', 'infx/golden_al')}", text)
    assert (governed.events(), governed.verdicts()) == ([], [])


def test_init_finds_inferencex_in_any_folder(repo):
    for name, text in FILES.items():
        repo.write(f"性能 e2e/{name.replace('golden_al', 'infx/golden_al')}", text)
    repo.govern("init")
    repo.commit()
    repo.replace("性能 e2e/infx/golden_al_distribution/m_mtp.yaml", "2.9", "2.8")
    repo.replace(f"性能 e2e/{SCRIPT}", "0.8", "0.9")
    assert {event["config"] for event in repo.json("diff")["events"]} == {FIXED, AGENTIC}


def test_init_finds_shared_blocks_and_golden_curves(unlike):
    unlike.write("perf lab/common/fixed-sequence-single.yaml", "benchmark: {env: {WARMUP: '1'}}\n")
    unlike.write("perf lab/lengths/chat_mtp.yaml", "Chat: {thinking_on: {1: 1.8}}\n")
    unlike.govern("init")
    unlike.commit()
    assert 'golden = "perf lab/lengths"' in unlike.read("govern.toml")
    unlike.replace("perf lab/common/fixed-sequence-single.yaml", "'1'", "'2'")
    assert [event["conc"] for event in unlike.json("diff")["events"]] == [2, 8]


def test_init_names_a_master_that_does_not_parse(repo):
    repo.write("suites/a.yaml", CONFIG.replace("  model:", "\tmodel:"))
    done = repo.govern("init")
    assert (done.returncode, "suites/a.yaml:3" in done.stderr) == (2, True)
    assert repo.git("status", "--short") == "?? suites/"
