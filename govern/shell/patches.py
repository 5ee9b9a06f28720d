"""Find the places where a file patches the serving stack. Each reader is a pure function of the bytes."""

import hashlib
import posixpath
from itertools import islice

from govern.shell.commands import plain_command
from govern.shell.evaluator import evaluate
from govern.shell.judge import DIFF_TARGET, Found, Judge
from govern.shell.python import find_edit
from govern.shell.reach import Patch, ScriptFacts
from govern.shell.stack import STACK, TOOL, imported_engine
from govern.shell.steps import LIMIT

_SCRIPT = "script.sh"


class OneScript:
    """A repository that holds one script."""

    def __init__(self, text: str) -> None:
        self._text = text

    def resolve(self, path: str) -> str | None:
        return None

    def under(self, folder: str) -> list[str]:
        return []

    def has_folder(self, folder: str) -> bool:
        return False

    def glob(self, pattern: str) -> list[str]:
        return []

    def has_name(self, name: str) -> bool:
        return False

    def script(self, path: str) -> ScriptFacts:
        raise KeyError(path)

    def text(self, path: str) -> str:
        return self._text

    def is_shared(self, path: str) -> bool:
        return False

    def is_executable(self, path: str) -> bool:
        return True

    def ask_library(self, path: str, subject: str) -> object:
        return None


def read_patches(source: bytes) -> list[Patch]:
    """Every patch that a shell script holds, whichever variables and calls it takes to get there."""
    text = _text(source)
    evaluation = evaluate(OneScript(text), _SCRIPT, "", {}, knows_arguments=False, surveys=True)
    judge = Judge()
    patches: dict[tuple[int, str], Patch] = {}
    of_variables = set()
    for step in evaluation.steps:
        if step.kind == "note":
            continue
        command = plain_command(step, evaluation.guesses)
        # A variable that mounts or imports other files does so for every later command, and counts once.
        settings = [setting for setting in command.settings if setting not in of_variables]
        of_variables.update(settings)
        for setting in settings:
            _, line = step.places.get(setting.partition("=")[0], (step.path, step.line))
            for found in judge.findings(command._replace(words=[], settings=[setting])):
                patch = _patch(line, line, found, found.content)
                patches.setdefault((line, patch["identity"]), patch)
        command = command._replace(settings=[])
        for found in islice(judge.findings(command), 1):
            patch = _patch(step.line, step.anchor, found, found.content or judge.content(command))
            patches.setdefault((step.line, patch["identity"]), patch)
    for gap in evaluation.gaps:
        if gap.kind == LIMIT and not patches:
            return [_patch(gap.line, gap.line, Found("is too long to rule out a patch", certain=False), text)]
    return list(patches.values())


def read_python_patches(source: bytes) -> list[Patch]:
    edit = find_edit(_text(source))
    if edit is None:
        return []
    return [_patch(edit.line, edit.line, Found(edit.what), edit.code)]


def read_startup_patches(source: bytes) -> list[Patch]:
    """Python imports a sitecustomize.py by itself, so one that names an engine is there to change it."""
    engine = imported_engine(_text(source))
    if not engine:
        return read_python_patches(source)
    return [_patch(1, 1, Found(f"monkey-patches {engine} at start-up"), _text(source))]


def read_diff_patches(source: bytes) -> list[Patch]:
    text = _text(source)
    targets = [path for path in DIFF_TARGET.findall(text) if not TOOL.search(path)]
    match = STACK.search(" ".join(map(posixpath.dirname, targets)))
    if not match:
        return []
    changes = "\n".join(line for line in text.splitlines() if line.startswith(("+", "-")))
    return [_patch(1, 1, Found(f"is a patch to {match[1].lower()}"), changes)]


def _text(source: bytes) -> str:
    return source.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _patch(line: int, anchor: int, found: Found, content: str) -> Patch:
    return {
        "line": line,
        "anchor": anchor,
        "what": found.what,
        "identity": hashlib.sha256(content.encode(errors="replace")).hexdigest()[:16],
        "build": found.build,
        "certain": found.certain,
    }
