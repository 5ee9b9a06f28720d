"""One simple command: its assignments and words, and then the function, builtin, tool or program it names."""

import posixpath
import re

from govern.shell import assignments, builtins, expansion, flow, naming, programs, tools
from govern.shell.command_reader import DECLARATIONS
from govern.shell.functions import call, call_library, load_library
from govern.shell.input_files import reach_as_text, reach_files
from govern.shell.nodes import Assignment, Simple
from govern.shell.parser import parse
from govern.shell.reach import is_shell
from govern.shell.redirects import redirected, write
from govern.shell.shell import Shell
from govern.shell.state import (
    ALWAYS,
    ARGUMENTS,
    INPUT,
    STATUS_BEFORE,
    SUBSTITUTION_STATUS,
    Frame,
)
from govern.shell.steps import WORKSPACE
from govern.shell.unknowns import SEVERAL, Unmodelled, is_known, known_part

_SETTING = re.compile(r"[A-Za-z_]\w*=")


def run_simple(shell: Shell, command: Simple) -> None:
    shell.line = command.line
    shell.state.values[SUBSTITUTION_STATUS] = "0"
    arguments: list[str | Assignment] = []
    words: list[str] = []
    for word in command.words:
        if isinstance(word, Assignment):
            arguments.append(word)
        else:
            fields = expansion.fields(shell, word)
            arguments += fields
            words += fields
    hidden: Frame = {}
    for assignment in command.assignments:
        value = assignments.assigned_value(shell, assignment)
        if words:
            # `NAME=value command` exports the variable to that command alone.
            assignments.hide(shell, hidden, assignment.name)
            shell.state.exported[assignment.name] = ALWAYS
        shell.assign(assignment.name, value)
    if command.redirects:
        redirected(shell, command.redirects, lambda: _run_expanded(shell, command, arguments, words), words)
        _follow_saved_script(shell, words)
    else:
        _run_expanded(shell, command, arguments, words)
    if hidden:
        assignments.restore(shell, hidden)
    shell.state.values[SUBSTITUTION_STATUS] = shell.state.values[STATUS_BEFORE] = None
    shell.stage_statuses = ()


def _run_expanded(shell: Shell, command: Simple, arguments: list[str | Assignment], words: list[str]) -> None:
    if not words:
        shell.finish(str(shell.state.values[SUBSTITUTION_STATUS]))
        if command.redirects and shell.state.values[INPUT]:
            shell.print(str(shell.state.values[INPUT]))  # `$(< file)`
    elif words[0] in DECLARATIONS:
        assignments.declare(shell, words[0], arguments[1:])
    else:
        _dispatch(shell, words)


def _follow_saved_script(shell: Shell, words: list[str]) -> None:
    """A script that is written to a file is likely to be run."""
    if not words or words[0] not in ("cat", "tee") or not shell.found.steps:
        return
    step = shell.found.steps[-1]
    if step.kind == "write" and step.line == shell.line and is_shell(step.words[1]):
        status = shell.status
        programs.run_text_elsewhere(shell, step.input or "", passes_variables=False)
        shell.finish(status)


def _dispatch(shell: Shell, words: list[str], *, finds_functions: bool = True) -> None:
    name, arguments = words[0], words[1:]
    if finds_functions and name in shell.state.functions:
        call(shell, name, shell.state.functions[name], arguments)
    elif name in builtins.BUILTINS:
        shell.state.values[STATUS_BEFORE] = shell.status
        shell.finish("0")
        builtins.BUILTINS[name](shell, arguments)
    elif name in ("source", ".") and arguments:
        _source(shell, arguments[0], arguments[1:])
    elif name == "eval":
        _eval(shell, " ".join(arguments))
    elif name in ("command", "builtin", "exec") and arguments and not arguments[0].startswith("-"):
        _dispatch(shell, arguments, finds_functions=False)
        if name == "exec" and shell.state.alive:
            flow.leave(shell, flow.SHELL)
    else:
        if name == "env" and _run_with_variables(shell, arguments):
            return
        if finds_functions and call_library(shell, words):
            return
        if _run_tool(shell, words):
            return
        if shell.is_open and re.fullmatch(r"\w+_\w+", name):
            # It may be a function of the code that could not be read.
            shell.record("note", "variables", repr(shell.own_variables()))
        if not known_part(name) and shell.state.functions:
            _refuse_unknown_function(shell, name)
        programs.run_program(shell, words)


def _refuse_unknown_function(shell: Shell, name: str) -> None:
    if any(spelling in shell.state.functions for spelling in shell.found.guesses.spellings(name)):
        raise Unmodelled("which function it calls is unknown")


def _run_with_variables(shell: Shell, arguments: list[str]) -> bool:
    """`env NAME=value program`."""
    count = 0
    while count < len(arguments) and _SETTING.match(arguments[count]):
        count += 1
    if count == len(arguments) or arguments[count].startswith(("-", SEVERAL)):
        return False
    hidden: Frame = {}
    for setting in arguments[:count]:
        name, _, value = setting.partition("=")
        assignments.hide(shell, hidden, name)
        shell.state.exported[name] = ALWAYS
        shell.assign(name, value)
    programs.run_program(shell, arguments[count:])
    assignments.restore(shell, hidden)
    return True


def _run_tool(shell: Shell, words: list[str]) -> bool:
    """False where its output cannot be worked out. Then nothing has happened."""
    name, arguments = words[0], words[1:]
    printed = None
    if name in tools.TOOLS:
        printed = tools.run_tool(name, arguments, shell.input)
    elif words[:-1] in (["realpath"], ["readlink", "-f"]):
        path = naming.in_repository(shell, words[-1])
        if path:
            printed = f"{WORKSPACE}/{shell.files.resolve(path)}\n"
    elif name == "cat" and arguments in ([], ["-"]):
        printed = shell.input
    elif name == "tee":
        printed = _tee(shell, words)
    if printed is None:
        return False
    if name in ("cat", "tee") or name in tools.READS_INPUT:
        shell.state.values[INPUT] = ""
    shell.spend(len(printed) // 64)
    shell.print(printed)
    shell.finish("0")
    return True


def _tee(shell: Shell, words: list[str]) -> str | None:
    text = shell.input
    targets = [word for word in words[1:] if word != "-a"]
    if text is None or any(target.startswith("-") for target in targets):
        return None
    operator = ">"
    if "-a" in words:
        operator = ">>"
    for target in targets:
        write(shell, operator, target, text, words)
    return text


def _eval(shell: Shell, text: str) -> None:
    program = parse(text, shell.line)
    if program.error or text.lstrip().startswith("‹"):
        assignments.forget(shell, "eval", text, only=_variables_set_by(shell, text))
        reach_files(shell, [text])
        return
    if not is_known(text):
        _note_named_variables(shell, text)
    with shell.coming_back():
        shell.anchor = shell.anchor or shell.line
        shell.run(program.body)


def _note_named_variables(shell: Shell, text: str) -> None:
    """An unknown stretch may hold code too, and that may read the variables that it names."""
    for spelling in shell.found.guesses.spellings(text):
        named = sorted(set(re.findall(r"\$\{?(\w+)", spelling)) & shell.state.values.keys())
        if named:
            shell.record("note", "variables", repr([(name, shell.value(name)) for name in named]))


def _variables_set_by(shell: Shell, text: str) -> set[str] | None:
    """Where inline code prints the assignments that are evaluated, it spells out their names."""
    steps = shell.found.steps
    if not steps or steps[-1].kind != "run" or not text.startswith("‹output of "):
        return None
    code = " ".join([*steps[-1].words, steps[-1].input or ""])
    return set(re.findall(r"\b([A-Z][A-Z0-9_]+)=", code)) or None


def _source(shell: Shell, word: str, arguments: list[str]) -> None:
    found = naming.files_called(shell, word)
    if len(found) != 1:
        programs.note_missing(shell, word)
        assignments.forget(shell, "source", " ".join([word, *arguments]))
        for named in found:
            reach_as_text(shell, named)
        return
    (named,) = found
    path = shell.files.resolve(named) or named
    if shell.files.is_shared(path):
        load_library(shell, path, [posixpath.basename(path), *arguments])
        return
    if not is_known(word):
        shell.record("note", "source", word)
    frame: Frame = {}
    if arguments:
        assignments.hide(shell, frame, ARGUMENTS)
        shell.state.values[ARGUMENTS] = tuple(arguments)
    flow.within(shell, flow.FUNCTION, lambda: programs.run_file(shell, named))
    assignments.restore(shell, frame)
