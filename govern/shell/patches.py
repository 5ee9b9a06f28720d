"""Find the places where a file patches the serving stack. Each reader is a pure function of the bytes."""

import hashlib
import posixpath
import re

from govern.shell.commands import Command
from govern.shell.judge import DIFF_TARGET, Found, Judge
from govern.shell.python import find_edit
from govern.shell.reach import Condition, Patch, PatchFacts, Routine
from govern.shell.stack import STACK, TOOL, imported_engine
from govern.shell.syntax import clean, parse_tree
from govern.shell.trace import Tracer


def read_patches(source: bytes) -> PatchFacts:
    """A shell script's patches: under "" those of a plain run, and under each other function its own."""
    text = clean(source)
    tracer = Tracer()
    try:
        tracer.run(parse_tree(text))
        facts = {"": _routine(tracer.commands, tracer)}
        ran = {name for command in tracer.commands for name in command.callers}
        for name in [name for name in tracer.functions if name not in ran]:
            alone = Tracer()
            alone.functions, alone.variables = dict(tracer.functions), dict(tracer.variables)
            facts[name] = _routine(alone.call(name, []), alone)
    except RecursionError:
        return _only(1, "nests too deeply to rule out a patch", text.decode(errors="replace"))
    return facts


def read_python_patches(source: bytes) -> PatchFacts:
    edit = find_edit(clean(source).decode(errors="replace"))
    return _only(edit.line, edit.what, edit.code) if edit else {}


def read_startup_patches(source: bytes) -> PatchFacts:
    """Python imports a sitecustomize.py by itself, so one that names an engine is there to change it."""
    text = clean(source).decode(errors="replace")
    if not (engine := imported_engine(text)):
        return read_python_patches(source)
    return _only(1, f"monkey-patches {engine} at start-up", text)


def read_diff_patches(source: bytes) -> PatchFacts:
    text = clean(source).decode(errors="replace")
    targets = [path for path in DIFF_TARGET.findall(text) if not TOOL.search(path)]
    match = STACK.search(" ".join(map(posixpath.dirname, targets)))
    if not match:
        return {}
    changes = "\n".join(line for line in text.splitlines() if line.startswith(("+", "-")))
    return _only(1, f"is a patch to {match[1].lower()}", changes)


def _only(line: int, what: str, content: str) -> PatchFacts:
    return {"": {"patches": [_patch(line, Found(what), content, [])], "calls": []}}


def _patch(line: int, found: Found, content: str, needs: list[Condition]) -> Patch:
    identity = hashlib.sha256(content.encode(errors="replace")).hexdigest()[:16]
    return {
        "line": line,
        "what": found.what,
        "identity": identity,
        "conditions": needs,
        "build": found.build,
        "certain": found.certain,
    }


def _routine(commands: list[Command], tracer: Tracer) -> Routine:
    judge = Judge()
    patches: list[Patch] = []
    calls: list[tuple[str, list[Condition]]] = []
    for command in commands:
        name = command.words[0] if command.words else ""
        if name not in tracer.functions:
            if found := next(judge.findings(command), None):
                patch = _patch(
                    command.line, found, found.content or judge.content(command), command.conditions
                )
                patches += [patch] if patch not in patches else []
            if re.fullmatch(r"[\w:.-]+", name) and (name, command.conditions) not in calls:
                calls.append((name, command.conditions))
    return {"patches": patches, "calls": calls}
