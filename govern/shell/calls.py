"""One simple command: its assignments and words, and then the function, builtin, tool or program it names."""

import posixpath
import re
from typing import Any

from govern.shell import builtins, expansion, naming, programs, tools
from govern.shell.nodes import Assignment, Function, Simple
from govern.shell.parser import DECLARATIONS, parse
from govern.shell.reach import is_shell
from govern.shell.redirects import redirected, write
from govern.shell.shell import Shell, Undecided
from govern.shell.state import ALWAYS, ARGUMENTS, INPUT, OUTPUT, Definition, Value
from govern.shell.steps import WORKSPACE
from govern.shell.unknowns import Unmodelled, is_known, known_part

_DEEPEST = 24
_SETTING = re.compile(r"[A-Za-z_]\w*=")


def run_simple(shell: Shell, command: Simple) -> None:
    shell.line = command.line
    shell.state.values["-substituted"] = "0"
    arguments: list[str | Assignment] = []
    words: list[str] = []
    for word in command.words:
        if isinstance(word, Assignment):
            arguments.append(word)
        else:
            fields = expansion.fields(shell, word)
            arguments += fields
            words += fields
    hidden: dict[str, tuple[bool, Value, str | None]] = {}
    for assignment in command.assignments:
        value = builtins.assigned_value(shell, assignment)
        if words:
            builtins.hide(shell, hidden, assignment.name)
            shell.state.exported[assignment.name] = ALWAYS
        shell.assign(assignment.name, value)
    if command.redirects:
        redirected(shell, command.redirects, lambda: _run_expanded(shell, command, arguments, words), words)
        _follow_saved_script(shell, words)
    else:
        _run_expanded(shell, command, arguments, words)
    if hidden:
        builtins.restore(shell, hidden)
    shell.state.values["-substituted"] = shell.state.values["-before"] = None


def _run_expanded(shell: Shell, command: Simple, arguments: list[str | Assignment], words: list[str]) -> None:
    if not words:
        shell.finish(str(shell.state.values["-substituted"]))
        if command.redirects and shell.state.values[INPUT]:
            shell.print(str(shell.state.values[INPUT]))  # `$(< file)`
    elif words[0] in DECLARATIONS:
        builtins.declare(shell, words[0], arguments[1:])
    else:
        _dispatch(shell, words)


def _follow_saved_script(shell: Shell, words: list[str]) -> None:
    """A script that is written to a file is likely to be run."""
    for step in shell.found.steps[-1:] if words[:1] in (["cat"], ["tee"]) else ():
        if step.kind == "write" and step.line == shell.line and is_shell(step.words[1]):
            status = shell.status
            programs.run_text_elsewhere(shell, step.input or "", passes_variables=False)
            shell.finish(status)


def _dispatch(shell: Shell, words: list[str], *, finds_functions: bool = True) -> None:
    name, arguments = words[0], words[1:]
    if finds_functions and name in shell.state.functions:
        call(shell, name, shell.state.functions[name], arguments)
    elif name in builtins.BUILTINS:
        shell.state.values["-before"] = shell.status
        shell.finish("0")
        builtins.BUILTINS[name](shell, arguments)
    elif name in ("source", ".") and arguments:
        _source(shell, arguments[0], arguments[1:])
    elif name == "eval":
        _eval(shell, " ".join(arguments))
    elif name in ("command", "builtin", "exec") and arguments and not arguments[0].startswith("-"):
        _dispatch(shell, arguments, finds_functions=False)
        if name == "exec" and shell.state.alive:
            shell.leave("shell")
    elif (name == "env" and _run_with_variables(shell, arguments)) or (
        finds_functions and _call_library(shell, words)
    ):
        return
    elif not _run_tool(shell, words):
        if shell.is_open and re.fullmatch(r"\w+_\w+", name):
            # It may be a function of the code that could not be read.
            shell.record("note", "variables", repr(shell.own_variables()))
        if not known_part(name) and shell.state.functions:
            _note_functions(shell, name)
        programs.run_program(shell, words)


def _note_functions(shell: Shell, name: str) -> None:
    if any(spelling in shell.state.functions for spelling in shell.found.guesses.spellings(name)):
        raise Unmodelled("which function it calls is unknown")


def call(shell: Shell, name: str, function: Definition, arguments: list[str]) -> None:
    if len(shell.callers) > _DEEPEST or shell.callers.count(name) > 2:
        raise Unmodelled(f"{name} calls itself")
    frame: dict[str, tuple[bool, Value, str | None]] = {}
    builtins.hide(shell, frame, ARGUMENTS)
    shell.state.values[ARGUMENTS] = tuple(arguments)
    saved = shell.path, shell.line, shell.anchor, shell.callers, shell.sources, shell.frames
    if function.path != shell.path:
        shell.path, shell.sources = function.path, (f"{WORKSPACE}/{function.path}", *shell.sources)
    shell.anchor = function.anchor
    shell.callers += (name,)
    shell.frames = [*shell.frames, frame]
    try:
        shell.within("function", lambda: shell.run(function.body))
    finally:
        shell.path, shell.line, shell.anchor, shell.callers, shell.sources, shell.frames = saved
        builtins.restore(shell, frame)


def _run_with_variables(shell: Shell, arguments: list[str]) -> bool:
    """`env NAME=value program`."""
    count = 0
    while count < len(arguments) and _SETTING.match(arguments[count]):
        count += 1
    if count == len(arguments) or arguments[count].startswith(("-", "‹*")):
        return False
    hidden: dict[str, tuple[bool, Value, str | None]] = {}
    for setting in arguments[:count]:
        name, _, value = setting.partition("=")
        builtins.hide(shell, hidden, name)
        shell.state.exported[name] = ALWAYS
        shell.assign(name, value)
    programs.run_program(shell, arguments[count:])
    builtins.restore(shell, hidden)
    return True


def _run_tool(shell: Shell, words: list[str]) -> bool:
    name, arguments = words[0], words[1:]
    values = shell.state.values
    given = values[INPUT]
    text = given if isinstance(given, str) else None
    printed = None
    if name in tools.TOOLS:
        printed = tools.run_tool(name, arguments, text)
    elif name in ("realpath", "readlink") and arguments[:-1] == ["-f"] * (name == "readlink") and arguments:
        path = naming.in_repository(shell, arguments[-1])
        printed = path and f"{WORKSPACE}/{shell.files.resolve(path)}\n"
    elif name == "cat" and arguments in ([], ["-"]):
        printed = text
    elif name == "tee" and text is not None:
        targets = [word for word in arguments if word != "-a"]
        if not any(target.startswith("-") for target in targets):
            for target in targets:
                write(shell, ">>" if "-a" in arguments else ">", target, text, words)
            printed = text
    if printed is None:
        return False
    if name in ("cat", "tee") or name in tools.READS_INPUT:
        values[INPUT] = ""
    shell.spend(len(printed) // 64)
    shell.print(printed)
    shell.finish("0")
    return True


def _eval(shell: Shell, text: str) -> None:
    program = parse(text, shell.line)
    if program.error or text.lstrip().startswith("‹"):
        builtins.forget(shell, "eval", text, only=_variables_set_by(shell, text))
        programs.reach_files(shell, [text])
        return
    # An unknown stretch may hold code too, and that may read the variables that it names.
    for spelling in shell.found.guesses.spellings(text) if not is_known(text) else ():
        named = sorted(set(re.findall(r"\$\{?(\w+)", spelling)) & shell.state.values.keys())
        if named:
            shell.record("note", "variables", repr([(name, shell.value(name)) for name in named]))
    saved = shell.line, shell.anchor
    shell.anchor = shell.anchor or shell.line
    shell.finish("0")
    try:
        shell.run(program.body)
    finally:
        shell.line, shell.anchor = saved


def _variables_set_by(shell: Shell, text: str) -> set[str] | None:
    """Where inline code prints the assignments that are evaluated, it spells out their names."""
    for step in shell.found.steps[-1:]:
        if step.kind == "run" and text.startswith("‹output of "):
            return set(re.findall(r"\b([A-Z][A-Z0-9_]+)=", " ".join([*step.words, step.input or ""]))) or None
    return None


def _source(shell: Shell, word: str, arguments: list[str]) -> None:
    found = naming.files_called(shell, word)
    if len(found) != 1:
        programs.note_missing(shell, word)
        builtins.forget(shell, "source", " ".join([word, *arguments]))
        for named in found:
            programs.reach_as_text(shell, named)
        return
    (named,) = found
    path = shell.files.resolve(named) or named
    if shell.files.is_shared(path):
        _load_library(shell, path, [posixpath.basename(path), *arguments])
        return
    if not is_known(word):
        shell.record("note", "source", word)
    frame: dict[str, tuple[bool, Value, str | None]] = {}
    if arguments:
        builtins.hide(shell, frame, ARGUMENTS)
        shell.state.values[ARGUMENTS] = tuple(arguments)
    shell.finish("0")
    shell.within("function", lambda: programs.run_file(shell, named))
    builtins.restore(shell, frame)


def _load_library(shell: Shell, path: str, words: list[str]) -> None:
    """Of its top level, only what touches a known variable is evaluated. The others are unknown anyway."""
    shell.found.shared[path] = None
    shell.libraries = (path, *shell.libraries)
    shell.record("note", "source", *words)
    known = sorted({*shell.given, *shell.own_variables()} - {"PWD", "IFS"})
    answer: Any = shell.files.library(path, "=" + " ".join(known))
    statements, exports, is_open = answer
    before = shell.state
    if statements:
        steps, saved = len(shell.found.steps), (shell.sources, shell.landings, shell.parked, shell.anchor)
        faults, places, line = dict(shell.found.faults), dict(shell.places), shell.line
        shell.state = before.copy()
        shell.sources, shell.landings, shell.parked = (f"{WORKSPACE}/{path}", *shell.sources), [], []
        shell.anchor = shell.anchor or line
        shell.within("function", lambda: shell.run(parse("\n".join(statements)).body))
        after, shell.state = shell.state, before
        shell.sources, shell.landings, shell.parked, shell.anchor = saved
        shell.found.faults, shell.places, shell.line = faults, places, line
        del shell.found.steps[steps:]
        for name in after.values.keys() & known:
            if after.values[name] != shell.value(name):
                before.values[name] = after.values[name]
                shell.set_by_library.append((name, after.values[name]))
                if name in shell.given:
                    before.exported[name] = ALWAYS
    before.exported |= dict.fromkeys(exports, ALWAYS)
    if is_open:
        before.values["-open"] = ALWAYS
    shell.finish("0")


def _call_library(shell: Shell, words: list[str]) -> bool:
    name = words[0]
    if not name.isidentifier():
        return False
    for path in shell.libraries:
        described: Any = shell.files.library(path, name)
        if described:
            break
    else:
        return False
    text, reads, writes = described
    if text and _run_helper(shell, text, words):
        return True
    if not shell.state.functions.keys().isdisjoint([*reads, *words]):
        raise Unmodelled(f"{name}, of a shared library, may call a function of the script's")
    read = shell.own_variables({*reads, *words} - shell.state.exported.keys() - {"PWD"})
    if read:
        shell.record("note", "variables", repr(sorted(read.items())))
    given = shell.state.values[INPUT]
    step = shell.record("run", *words, text=given if isinstance(given, str) else None)
    shell.found.steps[-1] = step._replace(calls_library=True)
    programs.reach_files(shell, [*words, *map(str, read.values())])
    programs.reach_variables(shell, step)
    call_name = shell.fresh(name)[1:-1]
    for variable in writes:
        if variable not in ("IFS", "PWD"):
            shell.assign(variable, f"‹${variable} after {call_name}›")
    if shell.state.values[OUTPUT] is not None:
        shell.print(f"‹output of {call_name}›")
    shell.conclude(f"‹{call_name} succeeds›")
    return True


def _run_helper(shell: Shell, text: str, words: list[str]) -> bool:
    """False where it meets an unknown value. Then nothing has happened."""
    function = parse(text).body.statements[0]
    assert isinstance(function, Function)
    before, parked, was_in_helper = shell.state, len(shell.parked), shell.in_helper
    places = dict(shell.places)
    shell.state, shell.in_helper = before.copy(), True
    try:
        call(
            shell,
            words[0],
            Definition(function.body, text, shell.path, shell.anchor or shell.line),
            words[1:],
        )
    except (Undecided, Unmodelled):
        if was_in_helper:
            raise
        shell.state = before
        del shell.parked[parked:]
        return False
    finally:
        shell.in_helper = was_in_helper
        shell.places = places
    return True
