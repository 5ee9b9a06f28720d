"""The manual and the schemas stay true to the code."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from govern.settings.load import parse_settings
from govern.support.cache import Cache

TOP = Path(__file__).parents[1]
PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]


def test_generated_files_are_current():
    # In this process, other tests have used the commands, and click keeps what it first made of `--help`.
    stale = subprocess.check_output([sys.executable, TOP / "tools" / "generate.py", "--check"], text=True)
    assert stale == "", "run `python tools/generate.py`"


@pytest.mark.parametrize("path", sorted((TOP / "schemas").iterdir()), ids=lambda path: path.name)
def test_each_schema_is_a_schema(path):
    assert Draft202012Validator.check_schema(json.loads(path.read_text())) is None


@pytest.mark.parametrize(
    "path", sorted((TOP / "govern/settings/presets").iterdir()), ids=lambda path: path.name
)
def test_each_preset_is_a_valid_settings_file(path):
    assert parse_settings(Cache(None), path.read_bytes(), path.name)["format"] == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere_and_settings_examples_are_valid(page):
    text = page.read_text(encoding="utf-8")
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for example in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
        assert parse_settings(Cache(None), example.encode(), page.name)


def anchors(page):
    """As GitHub makes them from a page's headings."""
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_to_sections_lead_to_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text(encoding="utf-8"))
    broken = []
    for target, anchor in links:
        if anchor not in anchors(page.parent / (target or page.name)):
            broken.append(f"{target}#{anchor}")
    assert broken == []
