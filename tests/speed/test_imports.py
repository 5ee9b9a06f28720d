"""Most of a warm run is spent importing, so what may be imported is pinned."""

import subprocess
import sys

import pytest

from tests.governed import AGENTIC, DISAGG, FIXED, MASTER, RECIPE, SCRIPT, Governed

pytestmark = pytest.mark.slow

LISTING = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from govern.cli import main
main()
"""
NEVER = {"pydantic", "git", "httpx", "numpy", "rich", "aiohttp", "yaml", "govern_runner"}
HEAVY = NEVER | {"ruamel", "jsonschema", "tree_sitter", "deepdiff"}
EDITS = {
    "master": (FIXED, MASTER, "v0.5.1", "v0.5.2"),
    "recipe": (AGENTIC, RECIPE, "NCCL_DEBUG: WARN", "NCCL_DEBUG: INFO"),
    "script": (FIXED, SCRIPT, "0.8", "0.9"),
}


@pytest.fixture
def warm(tmp_path):
    repo = Governed.create(tmp_path / "repo")
    repo.govern("check")
    return repo


def imported(repo, *args, status=0):
    done = subprocess.run(
        [sys.executable, "-c", LISTING, *args], cwd=repo.path, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return HEAVY & set(done.stderr.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("kind", "passing", "allowed"),
    [
        ("master", True, {"ruamel", "tree_sitter"}),
        ("recipe", True, {"ruamel"}),
        ("script", True, {"ruamel", "tree_sitter"}),
        ("master", False, {"ruamel", "tree_sitter"}),
        ("recipe", False, {"ruamel"}),
        ("script", False, {"ruamel", "tree_sitter"}),
    ],
)
def test_check_imports_only_what_the_edit_needs(warm, kind, passing, allowed):
    key, *edit = EDITS[kind]
    warm.replace(*edit)
    if passing:
        warm.entry(key)
    warm.git("add", "-A")
    assert imported(warm, "check", "--staged", status=int(not passing)) <= allowed


def test_only_an_entry_with_a_fault_needs_the_validator(warm):
    warm.entry(FIXED)
    assert imported(warm, "check") == {"ruamel"}
    warm.append("perf-changelog.yaml", "  evals-only: maybe\n")
    assert "jsonschema" in imported(warm, "check", status=1)


def test_a_check_with_nothing_to_judge_imports_no_parser(warm):
    warm.write("README.md", "Words.\n")
    assert imported(warm, "check") == set()


def test_a_warm_log_imports_no_parser_and_show_only_one(warm):
    warm.govern("log")
    assert imported(warm, "log", FIXED) == set()
    assert imported(warm, "show", f"{DISAGG}/*/c8") == {"ruamel"}
