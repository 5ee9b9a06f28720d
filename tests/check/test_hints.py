"""A hint works when it is followed, and a note claims only what is known."""

import ast
import json
import re
import shlex
from pathlib import Path

import click
import pytest

import govern
from govern.check.rules import all_rules
from govern.cli import VERBS
from govern.cli import govern as command_line
from govern.sweep.options import ResweepOptions
from tests.governed import AGENTIC, CHANGELOG, DISAGG, DISAGG_RECIPE, FIXED, LINK, MASTER, RECIPE, SCRIPT

SOURCE = Path(govern.__file__).parent
COMMAND = re.compile(rf"(?:^|`|hint: )govern ((?:{'|'.join(VERBS)})\b[^`,;]*)")


def hints(repo, rule, *args):
    return [finding["hint"] for finding in repo.json("check", *args)["findings"] if finding["rule"] == rule]


def follow(repo, hint, *more):
    """Run the first command that a hint gives."""
    done = repo.govern(*shlex.split(COMMAND.search(hint)[1]), *more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def messages():
    """Every string in the source but docstrings, with `1` for each value that is filled in."""
    found = set()
    for path in SOURCE.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.JoinedStr):
                skipped.update(node.values)
                found.add("".join(p.value if isinstance(p, ast.Constant) else "1" for p in node.values))
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in skipped:
                found.add(node.value)
    return sorted(found)


def objection_to(words):
    """Why govern would refuse this command line before it looks at any repository."""
    command = command_line
    while isinstance(command, click.Group) and words:
        command = command.get_command(click.Context(command), words[0])
        words = words[1:]
    if command is None:
        return "no such command"
    if not words:
        return None
    try:
        given = command.make_context("govern", words).params
    except click.UsageError as error:
        return error.format_message()
    if command.name == "resweep":
        return ResweepOptions(**given).conflict()
    if command.name == "explain" and given["name"] not in all_rules():
        return "no such rule"
    return None


def test_every_command_that_a_message_gives_is_one_that_govern_takes(messages):
    commands = {found for message in messages for found in COMMAND.findall(message)}
    # Its options are filled in when it is printed.
    commands.remove("resolve-image 1 --for 1")
    objections = {text: objection_to(shlex.split(text)) for text in commands}
    assert len(objections) > 25
    assert {text: objection for text, objection in objections.items() if objection} == {}


def test_every_setting_that_a_message_names_exists(messages):
    schema = json.loads((SOURCE.parent / "schemas/settings.schema.json").read_text())
    tables = "|".join(schema["properties"])
    names = set()
    for message in messages:
        names.update(re.findall(rf"(?<=\w )((?:{tables})(?:\.[a-z-]+)+)", message))
    known = set(schema["properties"])
    for table in schema["$defs"].values():
        known.update(table.get("properties", ()))
    assert len(names) > 8
    assert [name for name in names if not known.issuperset(name.split("."))] == []


def test_the_hints_lead_from_a_retune_to_a_change_that_can_merge(governed):
    governed.replace(RECIPE, "max-num-seqs: 8", "max-num-seqs: 7")
    [hint] = hints(governed, "changelog-missing")
    follow(governed, hint, "--yes")
    [hint] = hints(governed, "changelog-link", "--stage", "merge", "--pr", "7")
    follow(governed, hint)
    assert governed.govern("check", "--stage", "merge", "--pr", "7").returncode == 0


def test_an_edited_old_entry_is_restored_by_its_hint(governed):
    history = governed.read(CHANGELOG)
    governed.replace(CHANGELOG, '"Add M."', "'Add M.'")
    [hint] = hints(governed, "changelog-rewritten")
    follow(governed, hint)
    assert governed.read(CHANGELOG) == history


def test_an_unknown_field_is_accepted_once_it_is_listed(governed):
    governed.replace(MASTER, "  runner: b200\n", "  runner: b200\n  owner: serving-team\n")
    assert hints(governed, "schema") == ["if it is meant, list it under layout.extra-fields in govern.toml"]
    governed.write("govern.toml", '[layout]\nextra-fields = ["owner"]\n')
    assert hints(governed, "schema") == []


def test_a_moved_repository_is_told_the_setting_that_accepts_its_links(governed):
    governed.replace(MASTER, "v0.5.1", "v0.5.2")
    moved = LINK.replace("example", "elsewhere")
    governed.entry(FIXED, link=f"{moved}2")
    [hint] = hints(governed, "changelog-link")
    assert "set changelog.link in govern.toml" in hint
    governed.write("govern.toml", f'[changelog]\nlink = "{moved}{{pr}}"\n')
    assert hints(governed, "changelog-link") == []


def test_with_no_target_branch_the_setting_or_the_option_names_one(governed):
    governed.git("branch", "-m", "trunk")
    governed.git("switch", "-q", "-c", "retune")
    refused = governed.govern("check")
    assert refused.returncode == 2
    assert "set target-branch in govern.toml, or pass --base" in refused.stderr
    assert governed.govern("check", "--base", "trunk").returncode == 0
    governed.write("govern.toml", 'target-branch = "trunk"\n')
    assert governed.govern("check").returncode == 0


def test_a_patch_is_excused_by_the_waiver_that_its_hints_outline(governed):
    governed.append(SCRIPT, "sed -i s/a/b/ /usr/lib/python3/dist-packages/sglang/srt/server_args.py\n")
    governed.entry(FIXED)
    [hint] = hints(governed, "waiver-missing")
    path = re.search(r"add (\S+\.md)", hint)[1]
    governed.write(path, f"The patch in {SCRIPT}.\n")
    [hint] = hints(governed, "waiver-incomplete")
    outline = re.search(r"(?s)```(?:markdown|md)\n(.*?)```", follow(governed, hint))[1]
    parts = [
        f"It edits server_args.py from {SCRIPT}.",
        "The stock image stops at start-up on this model.",
        "https://github.com/sgl-project/sglang/pull/1",
        "Remove it once the image has that pull request.",
    ]
    sections = [f"{heading}\n\n{part}\n" for heading, part in zip(outline.splitlines(), parts, strict=True)]
    governed.write(path, "\n".join(sections))
    assert governed.govern("check").returncode == 0


def test_a_point_with_no_result_is_told_the_sweep_that_plans_it(governed):
    point = governed.points(AGENTIC)[0].id
    hint = governed.govern("show", point).stdout.splitlines()[-1]
    planned = json.loads(follow(governed, hint, "--dry-run", "--format", "json"))["points"]
    assert [(one["id"], one["status"]) for one in planned] == [(point, "planned")]


def test_a_label_only_fix_is_offered_a_waiver_that_works(governed):
    governed.replace(MASTER, "kv-p2p-transfer: nixl", "kv-p2p-transfer: mooncake")
    [hint] = hints(governed, "changelog-missing")
    path = re.search(r"add (\S+\.md)", hint)[1]
    fields = re.findall(r"`(\w+: \[.*?\])`", hint)
    assert f"configs: [{DISAGG}]" in fields
    governed.write(path, "\n".join(["---", *fields, "reason: The label was wrong.", "---", ""]))
    assert governed.govern("check").returncode == 0


def test_a_retune_beside_a_label_is_offered_no_waiver(governed):
    governed.replace(MASTER, "kv-p2p-transfer: nixl", "kv-p2p-transfer: mooncake")
    governed.replace(DISAGG_RECIPE, "max-model-len: 9472", "max-model-len: 9984")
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
    sources = [path for path in SOURCE.rglob("*.py") if path.name != "plugin.py"]
    assert [path.name for path in sources if re.search(r"docs/\w+\.md", path.read_text("utf-8"))] == []


def test_no_config_is_called_unchanged_while_its_recipe_has_a_conflict(governed):
    governed.entry(AGENTIC)
    governed.append(RECIPE, "<<<<<<< HEAD\n=======\n>>>>>>> main\n")
    done = governed.govern("check")
    assert (done.returncode, "plain re-run" in done.stdout) == (1, False)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("zip_override_low", "zip_overide_low"), ("override_c16", "override-c16"), ("args", "arg")],
)
def test_a_misspelling_that_leaves_points_without_a_variant_is_named(governed, right, wrong):
    governed.replace(RECIPE, f"{right}:", f"{wrong}:")
    assert hints(governed, "schema") == [f"did you mean {right}?"]


def test_a_misspelt_selector_is_told_the_nearest_variant(governed):
    governed.replace(MASTER, "srt-recipe: agentic.yaml", 'srt-recipe: "agentic.yaml:zip_override_lo"')
    assert "did you mean zip_override_low?" in governed.govern("check").stdout
