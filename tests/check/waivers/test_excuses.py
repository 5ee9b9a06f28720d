import pytest

from tests.check.waivers.samples import MASTER, SED, excuse, script


def severities(bench, rule, *args):
    return [
        (found["config"][0], found["severity"]) for found in bench.findings(*args) if found["rule"] == rule
    ]


def test_a_change_with_no_performance_effect_passes_and_is_still_printed(bench):
    bench.repo.append(script("a"), "sleep 1\n")
    assert bench.repo.govern("check").returncode == 1
    bench.waive(excuse("changelog-missing"))
    done = bench.repo.govern("check", "--all")
    assert done.returncode == 0
    assert "changelog-missing" in done.stdout
    assert "reason: Only logging.\n  excused by docs/waiver/12.md\n" in done.stdout
    assert "waiver-unused" not in done.stdout


def test_only_the_named_configs_are_excused(bench):
    for name in "ab":
        bench.repo.append(script(name), "sleep 1\n")
    bench.waive(excuse("changelog-missing"))
    assert severities(bench, "changelog-missing") == [("b", "error"), ("a", "note")]


def test_a_changelog_missing_waiver_covers_only_the_change_that_adds_it(bench):
    bench.waive(excuse("changelog-missing"))
    bench.repo.commit()
    bench.repo.append(script("a"), "sleep 1\n")
    bench.repo.append("docs/waiver/12.md", "Once more.\n")
    assert severities(bench, "changelog-missing") == [("a", "error")]
    assert bench.verdict("--all") == ["waiver-unused"]


@pytest.mark.parametrize(("expires", "severity"), [("2999-01-01", "note"), ("2020-01-01", "error")])
def test_other_rules_stay_excused_until_the_waiver_expires(bench, expires, severity):
    bench.waive(excuse("waiver-missing", "a-*", f"expires: {expires}\n"))
    bench.repo.commit()
    bench.repo.append(script("a"), SED)
    assert severities(bench, "waiver-missing") == [("a", severity)]


def test_some_rules_cannot_be_waived(bench):
    unwaivable = ["yaml-invalid", "duplicate-key", "changelog-rewritten", "changelog-format", "append-only"]
    bench.repo.replace(MASTER, "  runner: h200\n", "  runner: h200\n  runner: h200\n")
    bench.waive(excuse(", ".join(unwaivable), "*"))
    errors = [found for found in bench.findings() if found["severity"] == "error"]
    assert errors[0]["rule"] == "duplicate-key"
    assert [found["message"] for found in errors[1:]] == [f"{rule} cannot be waived" for rule in unwaivable]


def test_a_misspelt_rule_is_named_with_the_nearest(bench):
    bench.waive(excuse("changelog_missing"))
    (found,) = bench.findings()
    assert (found["rule"], found["hint"]) == ("waiver-incomplete", "did you mean changelog-missing?")


def test_an_old_broken_waiver_blocks_only_the_audit(bench):
    bench.waive("Just because.\n")
    bench.repo.commit()
    bench.repo.append("docs/waiver/12.md", "\n")
    assert bench.verdict() == []
    assert bench.verdict("--all") == ["waiver-incomplete", "waiver-unused"]
