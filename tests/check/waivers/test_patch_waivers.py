import pytest

from tests.check.waivers.samples import (
    COMPLETE,
    FOLDER,
    HELPER,
    LIBRARY,
    MASTER,
    REMOVAL,
    SED,
    config,
    excuse,
    script,
)

OTHER = SED.replace("a/b", "c/d")


def test_a_new_patch_is_reported_once_at_its_line_until_a_complete_waiver_comes(bench):
    bench.repo.append(script("a"), SED + OTHER)
    (found,) = [finding for finding in bench.findings() if finding["rule"] == "waiver-missing"]
    assert (found["severity"], found["path"], found["line"]) == ("error", script("a"), 3)
    assert found["details"] == ["line 4: edits installed vllm in place with sed"]
    assert "docs/waiver/XXX.md" in found["hint"]
    bench.waive(COMPLETE.replace(REMOVAL, ""))
    assert bench.verdict() == ["waiver-incomplete"]
    bench.waive("\ufeff" + COMPLETE.replace("\n", "\r\n"))
    assert bench.verdict() == []


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("XXX", [], []),
        ("12", ["--pr", 12], []),
        ("11", ["--pr", 12], ["waiver-missing a"]),
        ("12_zh", [], ["waiver-missing a"]),
        ("TEMPLATE", [], ["waiver-missing a"]),
        ("PENDING-fix", [], ["waiver-missing a"]),
    ],
)
def test_a_waiver_is_named_after_its_pull_request(bench, name, args, expected):
    bench.repo.append(script("a"), SED)
    bench.waive(name=name)
    assert bench.verdict(*args) == expected


def test_an_old_patch_is_left_to_the_audit_through_edits_moves_and_renames(bench):
    bench.repo.append(script("a"), SED)
    bench.repo.commit()
    bench.repo.replace(script("a"), SED, "export FAST=1\n" + HELPER)
    bench.repo.write(f"{FOLDER}/helper.sh", f"# moved\n{SED}")
    bench.repo.replace(MASTER, "a-fp8", "c-fp8")
    assert bench.verdict() == []
    assert bench.verdict("--all") == ["waiver-missing c"]


@pytest.mark.parametrize("names", ["", "a-fp8-h200-vllm", "helper.sh", "a_fp8_h200.sh"])
def test_a_merged_waiver_covers_its_patch_for_any_config_and_no_other_patch(bench, names):
    repo = bench.repo
    repo.append(script("a"), HELPER)
    repo.write(f"{FOLDER}/helper.sh", SED)
    bench.waive(f"{COMPLETE}\n{names}\n")
    repo.commit()
    repo.append(script("b"), HELPER)
    assert bench.verdict("--all") == []
    repo.append(script("a"), OTHER)
    assert bench.verdict() == ["waiver-missing a"]
    repo.append("docs/waiver/12.md", "\nIt also covers `a_fp8_h200.sh`.\n")
    assert bench.verdict() == []


def test_a_new_config_that_reaches_an_old_unwaived_patch_is_reported(bench):
    bench.repo.append(script("a"), SED)
    bench.repo.commit()
    bench.repo.append(MASTER, config("c", prefix="a"))
    assert bench.verdict() == ["waiver-missing c"]


def test_deleting_a_waiver_needs_its_patch_to_go_too(bench):
    bench.repo.append(script("a"), SED)
    bench.waive()
    bench.repo.commit()
    bench.repo.git("rm", "-q", "docs/waiver/12.md")
    assert bench.verdict() == ["waiver-missing a"]
    bench.repo.replace(script("a"), SED, "")
    assert bench.verdict() == []


def test_only_what_a_point_can_reach_counts(bench):
    repo = bench.repo
    repo.write(f"{FOLDER}/unused.sh", SED)
    repo.write(f"{FOLDER}/helper.sh", f"fix() {{\n{SED}}}\n")
    repo.append(script("a"), f'{HELPER.replace("bash", "source")}if [ "$TP" = 8 ]; then fix; fi\n')
    assert bench.verdict() == []
    repo.commit()
    repo.write(MASTER, config("a", tp=8) + config("b"))
    assert bench.verdict() == ["waiver-missing a"]


def test_an_edit_to_a_patch_file_is_a_new_patch(bench):
    bench.repo.append(script("a"), 'git apply "$(dirname "$0")/fix.patch"\n')
    bench.repo.write(f"{FOLDER}/fix.patch", "+++ b/vllm/envs.py\n+A = 1\n")
    bench.repo.commit()
    bench.repo.append(f"{FOLDER}/fix.patch", "+B = 1\n")
    assert bench.verdict() == ["waiver-missing a"]


def test_a_shared_input_counts_only_in_the_change_that_patches_it(bench):
    bench.repo.append(LIBRARY, f"fix() {{\n{SED}}}\n")
    assert bench.verdict() == ["waiver-missing"]
    bench.repo.commit()
    bench.repo.append(LIBRARY, "other() { :; }\n")
    bench.repo.append(script("a"), "fix\n")
    assert bench.verdict() == []


def test_a_setup_script_that_a_launcher_picks_is_searched(bench):
    bench.repo.append("runners/launch_h200-cw.sh", 'SRTCTL_SETUP_SCRIPT="fixes.sh"\n')
    bench.repo.write("benchmarks/multi_node/srt-slurm-recipes/configs/fixes.sh", SED)
    assert bench.verdict() == ["waiver-missing"]


@pytest.mark.parametrize(
    ("addition", "expected"),
    [
        ("extra_mount:\n    - /home/me/vllm:/usr/lib/python3/dist-packages/vllm", ["waiver-missing"]),
        ("extra_mount:\n    - /data/models:/models", []),
        (f"preamble: {SED}", ["waiver-missing"]),
    ],
)
def test_a_recipes_own_mounts_and_shell_are_searched(corpus_change, addition, expected):
    repo = corpus_change("4887")
    (recipe,) = [path for path in repo.git("diff", "--name-only").split() if "srt-slurm-recipes" in path]
    repo.replace(recipe, "base:\n", f"base:\n  {addition}\n")
    rules = [finding["rule"] for finding in repo.json("check")["findings"]]
    assert [rule for rule in rules if rule.startswith("waiver-")] == expected


def test_front_matter_narrows_a_patchs_waiver_and_an_excuse_is_not_one(bench):
    for name in "ab":
        bench.repo.append(script(name), SED)
    bench.waive(f"---\nconfigs: [a-*]\n---\n{COMPLETE}")
    assert bench.verdict() == ["waiver-missing b"]
    bench.waive(excuse("changelog-missing", "*"))
    assert bench.verdict() == ["waiver-missing a", "waiver-missing b"]


def test_the_audit_reports_expired_and_unused_waivers(bench):
    bench.repo.append(script("a"), SED)
    bench.waive(f"---\nexpires: 2020-01-01\n---\n{COMPLETE}")
    bench.waive(f"{COMPLETE}\nFor b-fp8-h200-vllm.\n", name="13")
    bench.repo.commit()
    assert bench.verdict() == []
    assert bench.verdict("--all") == ["waiver-missing a", "waiver-expired", "waiver-unused"]
