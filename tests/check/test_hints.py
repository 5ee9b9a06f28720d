"""A hint works when it is followed, and a note claims only what is known."""

import re
from pathlib import Path

import govern
from tests.governed import AGENTIC, MASTER, RECIPE, SCRIPT


def hints(repo, rule):
    return [finding.hint for finding in repo.findings() if finding.rule == rule]


def test_a_label_only_fix_is_offered_a_waiver_that_works(governed):
    governed.replace(
        MASTER, "  precision: fp4\n  framework: vllm\n", "  precision: nvfp4\n  framework: vllm\n"
    )
    [hint] = hints(governed, "changelog-missing")
    path = re.search(r"add (\S+\.md)", hint)[1]
    fields = re.findall(r"`(\w+: \[.*?\])`", hint)
    assert f"configs: [{AGENTIC}]" in fields
    governed.write(path, "\n".join(["---", *fields, "reason: The label was wrong.", "---", ""]))
    assert "note[changelog-missing]" in governed.verdicts()


def test_a_retune_beside_a_label_is_offered_no_waiver(governed):
    governed.replace(
        MASTER, "  precision: fp4\n  framework: vllm\n", "  precision: nvfp4\n  framework: vllm\n"
    )
    governed.replace(RECIPE, "max-num-seqs: 8", "max-num-seqs: 9")
    assert hints(governed, "changelog-missing") == ["govern changelog add"]


def test_an_unknown_scenario_is_told_the_known_ones(governed):
    governed.replace(MASTER, "    agentic-coding:", "    chat:")
    assert "a scenario is one of fixed-seq-len, agentic-coding, video-generation" in hints(governed, "schema")


def test_no_script_is_called_idle_while_a_master_has_a_conflict(governed):
    governed.append(SCRIPT, "serve again\n")
    governed.replace(MASTER, "  runner: b200\n", "<<<<<<< HEAD\n  runner: b200\n=======\n>>>>>>> main\n")
    done = governed.govern("check")
    assert (done.returncode, "no point runs" in done.stdout) == (1, False)


def test_no_message_names_a_page_that_only_this_repository_has():
    sources = [path for path in Path(govern.__file__).parent.rglob("*.py") if path.name != "plugin.py"]
    assert [path.name for path in sources if re.search(r"docs/\w+\.md", path.read_text("utf-8"))] == []
