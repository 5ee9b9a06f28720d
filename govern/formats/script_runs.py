"""What a script does for one set of variables, as plain data that is cached by content."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from govern.formats.sources import Question, Sources
from govern.support.hashing import digest, hash_value

_COURSES_KEPT = 40  # For one script: its branches, and the versions of the files that it reads.


class ScriptRun(NamedTuple):
    files: list[tuple[str, str | None, list[int] | None]]
    """Each file, the entry first, with a hash of its steps and their lines. None where its text counts."""
    shared: list[str]
    server: dict[str, Any] | None
    """The engine's command, where exactly one is started. See `server_command.split_off`."""
    client: dict[str, Any]
    gaps: list[tuple[str, str, int, str]]
    faults: list[tuple[str, str, int, str]]
    handed_on: list[tuple[str, dict[str, str]]]


class _Course(NamedTuple):
    """What an evaluation looked at. Runs that differ only in the values of variables share one."""

    name: str
    read: list[str]
    """The job's variables whose values it used."""
    asked: dict[Question, Any]

    def key(self, variables: Mapping[str, str]) -> str:
        """Where the run for these variables is cached."""
        values = [variables[name] for name in self.read]
        return f"script-run:{digest(ascii((self.name, values)).encode())}"


def script_run(
    sources: Sources, entry: str, variables: Mapping[str, str], *, is_launch: bool, finds_server: bool = False
) -> ScriptRun:
    """Most scripts read few of the variables, so points and commits share most runs."""
    cache = sources.cache
    root = sources.layout.root
    script = digest(ascii((root, entry, sources.oid(entry), is_launch, finds_server, *variables)).encode())
    courses = list(map(_Course._make, cache.get(f"script-courses:{script}") or ()))
    for course in courses:
        kept = cache.get(course.key(variables))
        if kept and sources.ask_again(course.asked):
            return ScriptRun._make(kept)

    from govern.shell.evaluator import evaluate
    from govern.shell.steps import ALL_VARIABLES

    # Its questions are recorded apart from the config's, so that they alone decide when the run is stale.
    own = sources.apart()
    evaluation = evaluate(own, entry, root, variables, knows_arguments=is_launch)
    run = _summed_up(own, entry, evaluation, finds_server=finds_server)
    sources.ask_again(own.asked)
    sources.unreadable |= own.unreadable
    if own.unreadable:
        return run
    read = [name for name in variables if name in evaluation.read or ALL_VARIABLES in evaluation.read]
    for course in courses:
        if course.read == read and course.asked == own.asked:
            break
    else:
        course = _Course(digest(ascii((script, read, own.asked)).encode()), read, own.asked)
        cache.put(f"script-courses:{script}", list(map(tuple, [course, *courses][:_COURSES_KEPT])))
    cache.put(course.key(variables), tuple(run))
    return run


def _summed_up(sources: Sources, entry: str, evaluation: Any, *, finds_server: bool) -> ScriptRun:
    from govern.formats.server_command import split_off

    steps, server = evaluation.steps, None
    client: dict[str, Any] = {}
    if finds_server and not evaluation.gaps:
        steps, server, client = split_off(sources, evaluation)
    path_of_entry = sources.resolve(entry) or entry
    digests = step_digests(steps, path_of_entry, sources.layout.root)
    if server:
        # A new variable of the engine's changes this too. At the end, it is not shown as a second edit.
        digests[path_of_entry] = digests[path_of_entry][:32] + server["unseen"][:32]
    lines = _lines_reached(evaluation.steps)
    files: list[tuple[str, str | None, list[int] | None]] = []
    for path, is_evaluated in evaluation.files.items():
        if is_evaluated and not evaluation.gaps:
            files.append((path, digests.get(path, hash_value([])), sorted(lines[path])))
        else:
            files.append((path, None, None))
    gaps = list(map(tuple, evaluation.gaps))
    faults = list(map(tuple, evaluation.faults))
    return ScriptRun(files, list(evaluation.shared), server, client, gaps, faults, evaluation.handed_on)


def _lines_reached(steps: list[Any]) -> dict[str, set[int]]:
    """In each file, the lines that take a step, or set a variable which a program gets."""
    lines = defaultdict(set)
    env = None
    for step in steps:
        lines[step.path].add(step.anchor)
        if step.env and step.env is not env:
            env = step.env
            for path, line in filter(None, map(step.places.get, env)):
                lines[path].add(line)
    return lines


def step_digests(steps: list[Any], entry: str, root: str) -> dict[str, str]:
    """A hash of each file's steps. Together they fix the order of all steps."""
    by_file: dict[str, list[Any]] = defaultdict(list)
    turns: list[int] = []
    env: Mapping[str, str] = {}
    last_path = None
    for step in steps:
        if not step.words:
            continue
        words = step.words
        wiring = ()
        changed = None
        if step.kind == "write":
            # What a write holds is its text, whichever command printed it.
            words = words[:2]
        elif step.kind == "run":
            wiring = step.wiring
            # A variable counts in the file whose program gets it first, and not in every later one.
            if step.env is not env and step.env != env:
                changed = [sorted(step.env.items() - env.items()), sorted(env.keys() - step.env.keys())]
            env = step.env
        described = by_file[step.path]
        if step.path != last_path:
            described.append("turn")
            turns.append(list(by_file).index(step.path))
            last_path = step.path
        described.append((step.kind, words, step.guard, changed, step.input, wiring, step.folder))
    by_file[entry].append(turns)
    return {path: hash_value(placeless(repr(described), entry, root)) for path, described in by_file.items()}


def placeless(text: str, entry: str, root: str) -> str:
    """Moving a script with its helpers, or the whole project, changes nothing."""
    if "/workspace/" not in text:
        return text
    folder = posixpath.dirname(entry)
    if folder != root:
        text = re.sub(rf"/workspace/{re.escape(folder)}(?![\w.-])", "/workspace/…", text)
    if root:
        text = re.sub(rf"/workspace/{re.escape(root)}(?![\w.-])", "/workspace", text)
    return text
