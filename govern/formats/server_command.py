"""Find the engine's command and the client's among a script's steps, and read them as settings.

Whatever becomes a setting is taken out of the steps, so that `diff` names the flag and nothing else.
Whatever does not stays in them, and is hashed there.
"""

import posixpath
import re
from collections.abc import Sequence
from typing import Any

from govern.engines import BUILT_IN, engine_named
from govern.engines.base import Engine
from govern.formats.command_line import flags_in
from govern.formats.script_runs import placeless
from govern.formats.sources import Sources
from govern.model import values
from govern.model.launch import ANY_FLAG
from govern.shell.steps import IN_TEXT, UNSET, Evaluation, Step
from govern.shell.tools import printf
from govern.shell.unknowns import SEVERAL, Guesses, is_known
from govern.support.hashing import hash_value
from govern.yaml.read import read_content

_FLAG = re.compile(r"--?[A-Za-z][\w.-]*(?:=|$)")
_LOOKS_FOR = ("command", "grep", "pgrep", "pkill", "which")
_CLIENT_FLAG = "--num-prompts"
_SERVER_COMMAND = "‹the engine's command›"
"""Stands for each copy of that command, so that an edit to a flag is not seen a second time."""
# These hand a command to a container, whose variables are not the script's.
_CONTAINERS = frozenset({"apptainer", "docker", "enroot", "env", "podman", "singularity", "ssh", "sudo"})


def split_off(
    sources: Sources, evaluation: Evaluation
) -> tuple[list[Step], dict[str, Any] | None, dict[str, Any]]:
    """The steps that are left, the engine's settings, and the client's."""
    steps = list(evaluation.steps)
    runs = [(at, step) for at, step in enumerate(steps) if step.kind == "run"]
    # A library's function that is handed the engine's command may only log it, or may add to it.
    programs = [(at, step) for at, step in runs if not step.calls_library]
    servers = [(at, found) for at, step in programs for found in _servers_in(step.words)]
    clients = [at for at, step in runs if any(word.startswith(_CLIENT_FLAG) for word in step.words)]
    server, client = None, {}
    if len(clients) == 1 and clients[0] not in dict(servers):
        client = _read_client(sources, steps, clients[0], evaluation.guesses)
    if len(servers) == 1:
        at, (engine, start) = servers[0]
        server = _read_server(sources, steps, at, engine, start, evaluation.guesses)
    return steps, server, client


def _read_client(sources: Sources, steps: list[Step], at: int, guesses: Guesses) -> dict[str, Any]:
    step = steps[at]
    flags, rest, is_open = _read_flags(sources, step, step.words, guesses)
    steps[at] = step._replace(words=tuple(rest))
    return {
        "options": {flag.removeprefix("--"): values.finished(value) for flag, value in flags.items()},
        "places": {flag.removeprefix("--"): _place(step, flag) for flag in flags},
        "is_open": is_open,
        "at": (step.path, step.line),
    }


def _servers_in(words: Sequence[str]) -> list[tuple[Engine, int]]:
    """Each engine that the words start, with the position of its first argument."""
    found = []
    for position, word in enumerate(words[:40]):
        if "serve" not in word:
            continue
        for engine in map(engine_named, sorted(BUILT_IN)):
            for spelling in engine.servers:
                written = words[max(position + 1 - len(spelling), 0) : position + 1]
                if tuple(map(posixpath.basename, written)) == spelling:
                    found.append((engine, position + 1))
    if "--help" in words or words[0] in _LOOKS_FOR:
        return []
    return found


def _read_flags(
    sources: Sources, step: Step, words: Sequence[str], guesses: Guesses
) -> tuple[dict[str, Any], list[str], bool]:
    """The flags, the words that they do not account for, and whether there may be more flags."""
    plain: list[str] = []
    rest: list[str] = []
    possible: dict[str, Any] = {}
    is_open = False
    flag = ""
    awaiting_value: list[str] = []
    for written in words:
        word = placeless(written, step.path, sources.layout.root)
        alternatives = awaiting_value
        awaiting_value = []
        if alternatives and _is_one_value(word, guesses):
            # It belongs to whichever flag came before it, and not to the last flag that is known.
            rest.append(word)
            possible |= dict.fromkeys(alternatives, _possible_value(word))
            continue
        if _FLAG.match(word):
            flag = word.partition("=")[0]
        elif not is_known(written):
            likely = [spelling.split() for spelling in guesses.spellings(written)]
            guessed = [flags_in(spelling) for spelling in likely if spelling and _FLAG.match(spelling[0])]
            is_value = plain[-1:] == [flag] or not plain
            if guessed or (word.startswith(SEVERAL) and not is_value):
                rest += [flag, word]
                is_open |= not _is_own_unset_variable(sources, step, word)
                for found in guessed:
                    possible |= {name: f"‹maybe {value}›" for name, value in found.items()}
                if flag and not word.startswith(SEVERAL):
                    awaiting_value = [name for found in guessed for name in found if found[name] is True]
                continue
            if is_value and flag and _is_own_unset_variable(sources, step, word):
                rest += [flag, word]
                continue
        plain.append(word)
    flags = flags_in(plain)
    before = flags.pop("", [])
    spelled = [word for word in plain if re.match(r"--?[A-Za-z]", word)]
    if len(spelled) != len(flags) or is_open:
        # A flag is repeated, or may be, and then the order of all words counts.
        rest += plain
    return possible | flags, [*values.words(before), *rest], is_open


def _is_one_value(word: str, guesses: Guesses) -> bool:
    return not word.startswith(SEVERAL) and not any(map(_FLAG.match, [word, *guesses.spellings(word)]))


def _possible_value(word: str) -> str:
    if is_known(word):
        return f"‹maybe {word}›"
    return word


def _is_own_unset_variable(sources: Sources, step: Step, word: str) -> bool:
    """`$EP`, where the script sets EP for other points only. No host is expected to set it."""
    found = re.fullmatch(r"‹\*\$(\w+)›", word)
    return bool(found and re.search(rf"""\b{found[1]}=["' ]*-""", sources.text(step.path)))


def _place(step: Step, name: str) -> tuple[str, int]:
    return step.places.get(name, (step.path, step.line))


def _read_server(
    sources: Sources, steps: list[Step], at: int, engine: Engine, start: int, guesses: Guesses
) -> dict[str, Any]:
    step = steps[at]
    flags, rest, is_open = _read_flags(sources, step, step.words[start:], guesses)
    named, places = {}, {}
    for spelling, value in flags.items():
        head, dot, tail = spelling.partition(".")
        name = engine.flag_name(engine.short_flags.get(head, head.removeprefix("--"))) + dot + tail
        named[name] = value
        places["args", name] = places["args", name.partition(".")[0]] = _place(step, spelling)
    args = {name: values.finished(value) for name, value in engine.gathered(dict(named)).items()}
    if len(args) != len(flags):
        # Several spellings have become one setting, and then the order of all words counts.
        rest += step.words[start:]
    unknown = [name for name, value in args.items() if not is_known(str(value))]

    config = {}
    config_file = None
    if engine.config_flag in flags:
        path = str(flags[engine.config_flag])
        written = _written_config(sources, step, path)
        if written is None:
            is_open = True
        else:
            config = written
            config_file = path

    env = {}
    if _CONTAINERS.isdisjoint(step.words[:start]) and IN_TEXT not in step.wiring:
        root = sources.layout.root
        env = {name: placeless(text, step.path, root) for name, text in step.env.items() if text != UNSET}
    else:
        is_open = True
    places |= {("env", name): _place(step, name) for name in env}
    if is_open:
        unknown.append(ANY_FLAG)
    unseen = _take_out(steps, at, env, config_file, places)
    steps[at] = steps[at]._replace(words=(*step.words[:start], *rest))
    return {
        "engine": engine.name,
        "command": list(step.words),
        "args": args,
        "config": config,
        "env": values.variables(env),
        "unknown": unknown,
        "places": places,
        "unseen": hash_value(unseen),
        "at": (step.path, step.line),
    }


def _written_config(sources: Sources, step: Step, path: str) -> dict[str, Any] | None:
    """The settings in a YAML file that the script wrote, where all of its text is known."""
    text = step.written.get(path)
    if not text or not is_known(text):
        return None
    document = read_content(sources.cache, text.encode(errors="replace"))
    if document.fault or not isinstance(document.value, dict):
        return None
    return document.value


def _other_variables(step: Step, server: Step, env: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """A program's variables that are not just the engine's, and those of the engine's that it lacks."""
    kept = {name: text for name, text in step.env.items() if name not in env or text != server.env[name]}
    return kept, sorted(env.keys() - step.env.keys())


def _take_out(
    steps: list[Step], at: int, env: dict[str, str], config_file: str | None, places: Any
) -> list[list[str]]:
    """Leave out of the steps what only repeats the engine's settings.

    Gives, for each program, those of the engine's variables that it does not get.
    """
    server = steps[at]
    last_env = None
    last_kept: dict[str, str] = {}
    absent: list[str] = []
    unseen = []
    for position, step in enumerate(steps):
        if step.kind == "run":
            if step.env is not last_env:
                last_env = step.env
                last_kept, absent = _other_variables(step, server, env)
            unseen.append(absent)
            words = step.words
            if position != at and words[-len(server.words) :] == server.words:
                words = (*words[: -len(server.words)], _SERVER_COMMAND)
            steps[position] = step._replace(env=last_kept, words=words)
        elif step.kind == "write" and step.words[1] == config_file and position < at:
            places.setdefault(("config",), (step.path, step.line))
            is_alone = not any(
                other.kind == "run" and config_file in other.words[1:] and other.words[0] != "cat"
                for other in steps[:at]
            )
            if is_alone and step.guard == server.guard:
                steps[position] = step._replace(kind="note", words=(), input=None)
        elif step.kind == "write" and step.input and "serve" in step.input:
            # Scripts keep a copy of the command beside the results.
            text = step.input
            for copy in (printf(["%q ", *server.words]), " ".join(server.words)):
                text = text.replace(copy, _SERVER_COMMAND)
            steps[position] = step._replace(input=text)
    return unseen
