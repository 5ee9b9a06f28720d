"""Run the commands of docs/tutorial.md in order, and compare what they print with the page.

An `sh` block is one script that prints nothing. In a `console` block, a command is followed by its output.
"""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import GOVERN, Repo, needs

PAGE = Path(__file__).parents[1] / "docs/tutorial.md"
BLOCK = re.compile(r"^(<!-- needs the engine -->\n)?```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMIT = r"\b[0-9a-f]{8}\b"
DATE = r"\d{4}-\d\d-\d\d"
FIGURE = r"[\d,.]+% (?:better|worse), not confirmed|inconclusive|(?<= )[+-]?[\d,]+\.\d+%?"


class Step(NamedTuple):
    command: str
    output: str
    needs_engine: bool


def steps():
    for mark, language, text in BLOCK.findall(PAGE.read_text(encoding="utf-8")):
        if language == "sh":
            yield Step(text, "", bool(mark))
            continue
        assert language == "console", f"a block of {language!r} would not be run"
        for exchange in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            command, _, output = exchange.partition("\n")
            yield Step(command, output, bool(mark))


def steady(text):
    """The text without its layout, and without what differs from one run to the next."""
    return " ".join(re.sub(f"{COMMIT}|{DATE}|{FIGURE}", "_", text).split())


def is_as_shown(shown, printed):
    """A line of three dots stands for any lines."""
    parts = re.split(r"^\.\.\.$", shown, flags=re.MULTILINE)
    pattern = ".*".join(re.escape(steady(part)) for part in parts)
    return re.fullmatch(pattern, steady(printed)) is not None


def follow(chosen, folder, programs):
    """Other output does not stop the run, so that one run of the engine shows every difference."""
    folders = [str(program.parent) for program in programs]
    env = os.environ | {"PATH": os.pathsep.join([*folders, os.environ["PATH"]])}
    differing = []
    for step in chosen:
        done = subprocess.run(
            ["bash", "-e", "-c", step.command],
            cwd=folder,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1800,
        )
        print(f"$ {step.command}\n{done.stdout}")
        is_refused = "error[" in step.output
        assert done.returncode == int(is_refused)
        if not is_as_shown(step.output, done.stdout):
            differing.append(step.command)
    assert differing == []


def assert_retune_is_merged(repo):
    assert (repo.git("branch", "--show-current"), repo.git("status", "--porcelain")) == ("main", "")
    events = repo.json("diff", "--base", "HEAD~1")["events"]
    assert [(event["type"], event["conc"]) for event in events] == [
        ("point-changed", 4),
        ("entry-appended", None),
    ]


@pytest.mark.slow
def test_the_steps_that_need_no_engine(tmp_path):
    follow([step for step in steps() if not step.needs_engine], tmp_path, [GOVERN])
    assert_retune_is_merged(Repo(tmp_path))


@pytest.mark.engine
def test_the_whole_page_on_a_real_engine(tmp_path):
    follow(steps(), tmp_path, [GOVERN, needs("transformers")])
    repo = Repo(tmp_path)
    assert_retune_is_merged(repo)
    (status,) = repo.json("status")["configs"]
    assert (status["measured"], status["stale"], status["missing"]) == (3, 0, 0)
