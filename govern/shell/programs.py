"""Run a program: record its step, and follow it into the repository's files and scripts."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping

from govern.shell import flow, naming
from govern.shell.commands import inner_script, plain_command, printed_by
from govern.shell.input_files import (
    SHEBANG,
    is_script,
    reach_as_text,
    reach_files,
    reach_named,
    reach_variables,
)
from govern.shell.parser import parse
from govern.shell.reach import beyond_helper, is_shell
from govern.shell.shell import Shell
from govern.shell.state import ALWAYS, ARGUMENTS, ERREXIT, INPUT, OUTPUT, SCRIPT_NAME, TRAPS, State
from govern.shell.steps import ALL_VARIABLES, IN_TEXT, UNSET, WORKSPACE, Remark, Step
from govern.shell.unknowns import Unmodelled, is_known

_SHELL = re.compile(r"(?:.*/)?(?:ba)?sh")
_PYTHON = re.compile(r"python[\d.]*$|PYTHON")
# Inline Python reports an error to the `eval` around it by printing an `echo`.
_PRINTED_ECHO = re.compile(r"""\bprint\(f?'echo "[^"$`]*"(?=[;'])""")
_FLAG = re.compile(r"--\w")
_READS_NOTHING = frozenset({"chmod", "chown", "ls", "mkdir", "rm", "stat", "touch"})
_PASSES_VARIABLES = frozenset({"nohup", "sbatch", "setsid", "srun", "time", "timeout"})
_DEEPEST = 24


def run_program(shell: Shell, words: list[str]) -> None:
    if _FLAG.match(words[0]):
        shell.fault("flag as command", words[0])
    if _run_own_script(shell, words):
        return
    given = shell.input
    step = shell.record("run", *words, text=given)
    name = posixpath.basename(words[0])
    if name not in _READS_NOTHING:
        _follow(shell, step)
        inner = inner_script(words, step.input or "")
        if inner:
            run_text_elsewhere(shell, inner, passes_variables=bool(_SHELL.fullmatch(words[0])))
    if shell.state.values[OUTPUT] is not None:
        output = shell.fresh(f"output of {name}")
        if any(how in ("$", "|", "<") for how, _ in shell.wiring):
            guesses = shell.found.guesses
            guesses.note(output, printed_by(plain_command(step._replace(env={}), guesses)))
        shell.print(output)
    if given:
        shell.state.values[INPUT] = shell.fresh("rest of the input")
    shell.conclude(shell.fresh(f"{name} succeeds"))


def run_file(shell: Shell, named: str) -> None:
    """Evaluate a script of the repository in this shell."""
    path = shell.files.resolve(named) or named
    if len(shell.sources) > _DEEPEST or shell.sources.count(f"{WORKSPACE}/{named}") > 1:
        raise Unmodelled("scripts call each other without end")
    shell.found.files.setdefault(path, True)
    with shell.coming_back():
        shell.path = path
        shell.anchor = 0
        shell.sources = (f"{WORKSPACE}/{named}", *shell.sources)
        _run_whole(shell, shell.files.text(path))


def _run_whole(shell: Shell, text: str) -> None:
    shell.line = 1
    if "\r\n" in text:
        shell.line = text.count("\n", 0, text.index("\r\n")) + 1
        shell.fault("carriage return")
    if "‹" in text or "›" in text or "\0" in text:
        shell.gap("it holds a character that the evaluator reserves")
        text = re.sub("[‹›\0]", "?", text)
    program = parse(text.removeprefix("\ufeff").replace("\r\n", "\n"))
    for line in program.cuts:
        shell.found.faults[Remark("cut", shell.path, line, "")] = None
    if program.error:
        shell.line, message = program.error
        shell.gap(message)
        # Conflict markers have a finding of their own.
        if shell.line and "\n>>>>>>> " not in text:
            shell.fault("syntax", message)
    if program.directives:
        shell.record("note", "directives", *program.directives)
    if program.directives and program.directives[0].startswith("#!"):
        if not SHEBANG.match(program.directives[0]):
            shell.gap("it is not a bash script")
        # The options of a `#!` line do not apply to a file that is sourced.
        if re.search(r"sh -\w*e", program.directives[0]) and len(shell.sources) == 1:
            shell.state.values[ERREXIT] = ALWAYS
    shell.run(program.body)


def run_script(shell: Shell, named: str, arguments: Iterable[str]) -> None:
    """Evaluate a script as a process of its own, with its traps."""
    shell.state.values |= {SCRIPT_NAME: f"{WORKSPACE}/{named}", ARGUMENTS: tuple(arguments)}
    run_file(shell, named)
    _run_traps(shell, named)


def _run_traps(shell: Shell, named: str) -> None:
    """A handler may run at any moment. It is evaluated once, with the variables as they are at the end."""
    handlers = shell.array(TRAPS)
    state, path, sources = shell.state, shell.path, shell.sources
    shell.path = shell.files.resolve(named) or named
    shell.sources = (f"{WORKSPACE}/{named}",)
    for handler in handlers:
        for spelling in shell.found.guesses.spellings(handler):
            shell.state = state.copy("‹a trap›")
            shell.finish("‹status at the trap›")
            shell.anchor = shell.line = 1
            program = parse(spelling)
            flow.subshell(shell, lambda: shell.run(program.body))  # noqa: B023 (it is called at once)
    shell.state, shell.path, shell.sources = state, path, sources
    shell.anchor = 0
    state.values[TRAPS] = None
    for _, parked in shell.parked:
        if parked.values.get(TRAPS) == handlers:
            parked.values[TRAPS] = None


def _in_new_shell(shell: Shell, variables: Mapping[str, str] | None, body: Callable[[], None]) -> str:
    """With `variables`, the process is somewhere else and knows only those. Gives its output there."""
    env = shell.environment()

    def start() -> None:
        outer = shell.state
        shell.state = State()
        shell.state.guard = outer.guard
        shell.start(str(outer.values["PWD"]))
        shell.state.values |= {TRAPS: None, SCRIPT_NAME: "bash"}
        shell.state.values[OUTPUT] = outer.values[OUTPUT]
        if variables is None:
            shell.state.values |= env
            shell.state.values |= {name: None for name, text in env.items() if text == UNSET}
            shell.state.values[INPUT] = outer.values[INPUT]
            shell.state.exported = dict.fromkeys(env, ALWAYS)
        else:
            shell.given = variables
        shell.frames = []
        shell.libraries = ()
        shell.sources = ()
        shell.in_condition = False
        body()

    given, sources, in_condition = shell.given, shell.sources, shell.in_condition
    try:
        return flow.subshell(shell, start, captures=variables is not None)
    finally:
        shell.given, shell.sources, shell.in_condition = given, sources, in_condition


def run_text_elsewhere(shell: Shell, text: str, *, passes_variables: bool) -> None:
    """The text is hashed with its command. It is evaluated for the engine, files and patches in it."""
    if len(shell.callers) > _DEEPEST:
        return
    gaps = dict(shell.found.gaps)
    output = shell.state.values[OUTPUT]
    program = parse(text, _first_line(shell, text))
    variables: Mapping[str, str] | None = {}
    if passes_variables:
        variables = None
    with shell.coming_back():
        shell.anchor = shell.anchor or shell.line
        shell.callers += ("",)
        shell.wiring = (IN_TEXT,)
        _in_new_shell(shell, variables, lambda: shell.run(program.body))
    shell.state.values[OUTPUT] = output
    # A gap in the text hides no edit, since the text is hashed. One in a file that it runs may.
    shell.found.gaps = {gap: None for gap in shell.found.gaps if gap in gaps or gap.path != shell.path}


def _first_line(shell: Shell, text: str) -> int:
    """Where text that a command hands on is written, as far as its first line shows that."""
    blank_lines = text[: len(text) - len(text.lstrip())].count("\n")
    start = text.lstrip().partition("\n")[0][:12]
    following = shell.files.text(shell.path).split("\n")[shell.line - 1 :][:40]
    for offset, line in enumerate(following):
        if start in line:
            return shell.line + offset - blank_lines
    return shell.line


def _exports_functions(shell: Shell) -> bool:
    """A new shell starts without functions here, so a script that may inherit some cannot be evaluated."""
    return any(step.words[:2] == ("export", "-f") for step in shell.found.steps)


def _run_own_script(shell: Shell, words: list[str]) -> bool:
    """`bash x.sh` and `./x.sh`, where the script is the repository's and is not shared."""
    position = 0
    if len(words) > 1 and _SHELL.fullmatch(words[0]):
        position = 1
    word = words[position]
    if word.startswith("-") or (position == 0 and "/" not in word):
        return False
    named = naming.in_repository(shell, word)
    if named is None:
        note_missing(shell, word)
        return False
    path = shell.files.resolve(named) or named
    if position == 0 and not shell.files.is_executable(path):
        shell.record("note", "not executable", path)
        if not any(step.words[:1] == ("chmod",) for step in shell.found.steps):
            shell.fault("not executable", path)
    if shell.files.is_shared(path) or not (position or is_script(shell, named)):
        return False
    if _exports_functions(shell):
        return False
    _in_new_shell(shell, None, lambda: run_script(shell, named, words[position + 1 :]))
    return True


def note_missing(shell: Shell, word: str) -> None:
    """A script that is looked for in a folder of the repository, and that no step could have made."""
    path = naming.repository_path(shell, word)
    if path is None or not path.endswith((".sh", ".py", ".bash")) or shell.state.guard:
        return
    folder, name = posixpath.split(path)
    if folder in ("", shell.root) and not word.startswith(WORKSPACE):
        return
    is_made = any(name in "".join(step.words) or "clone" in step.words for step in shell.found.steps)
    if not is_made and shell.files.has_folder(folder) and not naming.files_called(shell, word):
        shell.fault("missing", path)


def _follow(shell: Shell, step: Step) -> None:
    words = list(step.words)
    passes = posixpath.basename(words[0]) in _PASSES_VARIABLES and "--export" not in " ".join(words)
    before = ""
    for position, word in enumerate(words):
        if position:
            before = words[position - 1]
        if before == "-m" and _PYTHON.search(words[position - 2]):
            reach_named(shell, naming.module_files(shell, word, shell.root))
        elif before == "-c" and "import " in word:
            reach_named(shell, naming.modules_imported(shell, word, posixpath.dirname(shell.path)))
        elif position == 1 and _PYTHON.search(before) and not word.startswith("-"):
            note_missing(shell, word)
        follows_shell = before.endswith("sh") and _SHELL.fullmatch(before)
        is_run = position == 0 or follows_shell or (words[0] == "sbatch" and is_shell(word))
        if is_run and not word.startswith("-") and (position or "/" in word):
            scripts = [named for named in naming.files_called(shell, word) if is_script(shell, named)]
            if scripts:
                # It is evaluated, so it must not also count as a file that is named.
                words[position] = ""
            for named in scripts:
                is_direct = position == 0 or (position == 1 and bool(follows_shell))
                _run_elsewhere(shell, named, step.words[position + 1 :], passes or is_direct)
    texts = [*words, step.input or ""]
    if "print(" in "".join(texts):
        # A file that a message mentions is not read.
        texts = [_PRINTED_ECHO.sub("", text) for text in texts]
    reach_files(shell, texts)
    reach_variables(shell, step)
    if step.input and "import " in step.input:
        reach_named(shell, naming.modules_imported(shell, step.input, posixpath.dirname(shell.path)))


def _known_variables(shell: Shell) -> dict[str, str]:
    shell.found.read[ALL_VARIABLES] = None
    variables = {**shell.given, **shell.environment()}
    return {name: text for name, text in variables.items() if is_known(text)}


def _run_elsewhere(shell: Shell, named: str, arguments: Iterable[str], passes_variables: bool) -> None:
    path = shell.files.resolve(named) or named
    variables = {}
    if passes_variables:
        variables = _known_variables(shell)
    if shell.files.is_shared(path):
        _pass_through(shell, path, variables)
    elif _exports_functions(shell):
        reach_as_text(shell, named)
    else:
        is_read = shell.state.values[OUTPUT] is not None
        printed = _in_new_shell(shell, variables, lambda: run_script(shell, named, arguments))
        if is_read:
            shell.record("note", "prints", printed, shell.status)
        else:
            shell.record("note", "ends with", shell.status)


def _pass_through(shell: Shell, helper: str, variables: dict[str, str]) -> None:
    """A shared helper, such as one that submits a job, is not evaluated. The scripts that it starts are."""
    shell.found.shared[helper] = None
    if f"/{shell.path}".startswith(f"/{posixpath.dirname(helper)}/".replace("//", "/")):
        return
    for named, known, is_run in beyond_helper(shell.files, helper, shell.root, variables):
        if is_run and not shell.files.is_shared(named):
            choosing = {name: text for name, text in known.items() if _may_choose_branch(name, text)}
            shell.found.handed_on.append((named, choosing))
        else:
            reach_named(shell, [named])


def _may_choose_branch(name: str, value: str) -> bool:
    """Sizes seldom do, and without them most rows share one evaluation. But 0 switches a feature off."""
    return name.startswith("IS_") or value == "0" or not value.isdecimal()
