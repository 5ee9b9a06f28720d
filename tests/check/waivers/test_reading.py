import re
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from govern.check.waivers import PARTS, parse_waiver
from govern.support.cache import Cache
from tests.check.waivers import samples
from tests.check.waivers.samples import COMPLETE

LINK = "https://github.com/vllm-project/vllm/issues/7"
SECTIONS = [samples.WHAT, samples.WHY, samples.UPSTREAM, samples.REMOVAL]
FRONT = "---\nrules: [placeholder]\nconfigs:\n  - a-*\nreason: 只改了日志级别\nexpires: 2031-02-03\n---\n"


def parse(text):
    return parse_waiver(Cache(None), "docs/waiver/12.md", text.encode() if isinstance(text, str) else text)


@pytest.mark.parametrize(
    "text",
    [
        COMPLETE,
        COMPLETE.replace("## ", "##"),
        re.sub(r"## (.*)", r"\1\n---", COMPLETE),
        re.sub(r"## (.*)\n\n", r"- **\1:** ", COMPLETE),
        re.sub(r"## (.*)\n\n", r"\1: ", COMPLETE),
        COMPLETE.replace("The queue", "### On MI355X\n\nThe queue"),
        COMPLETE.replace("The queue stalls above 64 requests.", "```\n# removal fails\n```"),
        COMPLETE.replace("https://github.com/vllm-project/vllm/pull/45406", "vllm#45406"),
        COMPLETE.replace("## Why the image cannot run this\n\nThe queue", "## Background\n\nIt hangs, and"),
        f"We patch the scheduler, because it stalls ({LINK}). Once a release\nhas the fix, this is removed.",
        f"# 补丁豁免\n## 范围\n调度器。\n## 为何无法使用原镜像\n会死锁。\n"
        f"## 上游跟踪\n见{LINK}。\n## 移除计划\n下个版本。",
        f"**补丁内容**\uff1a调度器\n\n**原因**\uff1a死锁\uff0c见{LINK}的说明\n\n移除计划\uff1a下个版本",
    ],
)
def test_the_four_parts_are_found_however_they_are_headed(text):
    assert parse(text).missing_parts() == []


@pytest.mark.parametrize(("section", "part"), list(zip(SECTIONS, PARTS, strict=True)))
@pytest.mark.parametrize(
    "left", ["", "{}\n", "{}\n\nTBD\n", "{}\n<fill in>\n", "{}\n<!-- fails when dropped -->\n"]
)
def test_a_part_that_is_absent_or_unfilled_is_missing(section, part, left):
    text = COMPLETE.replace(section, left.format(section.partition("\n")[0]))
    assert parse(text).missing_parts() == [part]


def test_a_placeholder_link_is_not_an_upstream_link():
    assert parse(COMPLETE.replace("45406", "XXXX")).missing_parts() == [PARTS[2]]


def test_upstreams_waiver_passes_and_needs_each_of_its_parts(history):
    text = history.read("docs/waiver/2508.md")
    assert parse(text).missing_parts() == []
    for section, part in zip(re.split(r"(?m)^(?=## )", text)[2:], PARTS, strict=True):
        assert parse(text.replace(section, "")).missing_parts() == [part]


def test_the_template_says_nothing_until_it_is_filled_in():
    template = (Path(__file__).parents[3] / "docs/waiver/TEMPLATE.md").read_text()
    assert (parse(template).fault, parse(template).missing_parts()) == (None, list(PARTS))
    assert parse(re.sub("<!--.*-->", f"See {LINK}", template)).missing_parts() == []
    assert parse(re.sub(r"# (\w+:)", r"\1", template)).rules == ("changelog-missing",)


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), "\n{}".format])
def test_front_matter_reads_the_same_however_it_is_saved(save):
    waiver = parse(save(FRONT + COMPLETE))
    assert waiver[1:] == (COMPLETE, ("placeholder",), ("a-*",), "只改了日志级别", date(2031, 2, 3), None)


def test_names_may_be_typed_without_brackets():
    assert parse(FRONT.replace("[placeholder]", "placeholder, schema")).rules == ("placeholder", "schema")


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (FRONT.encode("gbk"), 5, "not saved as UTF-8"),
        (FRONT.encode("utf-16"), 1, "not saved as UTF-8"),
        (FRONT.removesuffix("---\n"), 1, "no closing ---"),
        (FRONT.replace("  - a", "\t- a"), 4, "not YAML"),
        (FRONT.replace("expires", "reason"), 6, "repeats reason"),
        (FRONT.replace("expires", "expiry"), 1, "has expiry"),
        (FRONT.replace("2031-02-03", "3/2/2031"), 1, "YYYY-MM-DD"),
        (FRONT.replace("  - a-*\n", ""), 1, "no configs"),
        (FRONT.replace("只改了日志级别", "TODO"), 1, "no reason"),
        (FRONT.replace("[placeholder]", "{a: b}"), 1, "list of names"),
    ],
)
def test_a_waiver_that_cannot_be_read_names_the_cause_and_excuses_nothing(content, line, cause):
    waiver = parse(content)
    assert (waiver.fault[0], waiver.rules) == (line, ())
    assert cause in waiver.fault[1]


def test_a_name_is_mentioned_only_whole():
    waiver = parse("配置a-vllm-mtp使用 `bench/run_mtp.sh`.")
    names = ["a-vllm-mtp", "run_mtp.sh", "a-vllm", "mtp.sh", "run_mtp"]
    assert [name for name in names if waiver.mentions(name)] == names[:2]


@given(st.lists(st.sampled_from(["---\n", "rules: ", "[", "\n", "# ", "**", "```", "<!--", "why", ":", "1"])))
def test_text_with_no_link_is_never_complete(pieces):
    assert PARTS[2] in parse("".join(pieces)).missing_parts()
