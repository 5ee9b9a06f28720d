import pytest

from tests.report.lab import upstream_row

GATE = '[severity]\nresults-missing = "error"\n'


def findings(lab, *args, stage="merge"):
    found = lab.json("check", "--stage", stage, *args)["findings"]
    return [(f["severity"], f["message"]) for f in found if f["rule"] == "results-missing"]


def error(message):
    return [("error", f"m-h100: {message}")]


def test_it_is_off_by_default(lab):
    lab.start().retune(4)
    assert findings(lab) == []


def test_only_affected_points_need_a_result_and_only_to_merge(lab):
    lab.start(settings=GATE).retune(4, 8)
    lab.measure(4)
    assert findings(lab, stage="commit") == []
    [found] = (f for f in lab.json("check", "--stage", "merge")["findings"] if f["rule"] == "results-missing")
    assert (found["severity"], found["config"], found["details"]) == ("error", "m-h100", ["1 point (c8)"])
    lab.measure(8)
    assert findings(lab) == []


def test_a_rebase_keeps_results_and_an_edit_after_the_sweep_does_not(lab):
    lab.start(settings=GATE).retune(4)
    lab.measure(4)
    lab.commit()
    lab.git("switch", "-q", "main")
    lab.write("README.md", "Main moves on.\n")
    lab.commit()
    lab.git("rebase", "-q", "main", "change")
    assert findings(lab, "--head", "HEAD") == []
    lab.retune(4, seqs=16)
    assert findings(lab) == error("no result for the present settings")


def test_a_result_that_is_not_committed_does_not_count(lab):
    lab.start(settings=GATE).retune(4)
    lab.commit()
    lab.measure(4)
    assert findings(lab, "--head", "HEAD") == error("the result is on disk, but not in git")


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"validity": "invalid", "reasons": ["a stall"]}, "invalid: a stall"),
        ({"origin": "substitute"}, "run on a substitute"),
    ],
)
def test_a_result_that_cannot_be_trusted_does_not_count(lab, fields, why):
    lab.start(settings=GATE).retune(4)
    lab.measure(4, **fields)
    assert findings(lab) == error(f"the result does not count: {why}")


def test_a_revoked_result_does_not_count(lab):
    lab.start(settings=GATE).retune(4)
    lab.govern("results", "revoke", lab.measure(4)[0].id, "--reason", "throttled")
    assert findings(lab) == error("the result does not count: revoked: throttled")


@pytest.mark.parametrize("side", ["base", "head"])
def test_only_base_can_let_unverified_results_count(lab, side):
    allow = "[report]\nallow-unverified = true\n"
    lab.start(settings=GATE + allow * (side == "base")).retune(4)
    lab.append("govern.toml", allow * (side == "head"))
    lab.import_rows([upstream_row(4)], rev=lab.commit())
    refused = error("the result is unverified, since govern did not launch it")
    assert findings(lab) == ([] if side == "base" else refused)


def test_a_damaged_result_is_named(lab):
    lab.start(settings=GATE).retune(4)
    lab.measure(4)
    next(lab.path.glob("perf-results/*/*.json")).write_text("[]")
    skipped = ("warning", "this result is skipped: Input should be an object")
    assert findings(lab) == [*error("no result for the present settings"), skipped]
