"""What a shell holds at one moment, and how two such states join after a test that could go either way."""

import posixpath
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from govern.shell.nodes import Node
from govern.shell.unknowns import SEVERAL, Guesses, Unmodelled, applied, as_several, unknown

Value: TypeAlias = str | tuple[str, ...] | dict[str, str] | None
"""A string, an array, an associative array, or unset. None of them is changed in place."""

Frame: TypeAlias = dict[str, tuple[bool, Value, str | None]]
"""What local variables hide: whether each name was among the values, its value, and its mark of export."""

# What is not a variable is kept among them, under a name that no variable can have, and so joins as they do.
# These names appear in the steps of loops and traps, so they are part of fingerprints.
STATUS = "?"
"""The exit status of the last command."""
ARGUMENTS = "@"
"""The arguments of the script, or of the function that is running."""
SCRIPT_NAME = "0"
"""`$0`."""
LAST_JOB = "!"
"""`$!`: the last job that was started in the background."""
OUTPUT = ">"
"""What has been printed into a pipe, a file or a substitution. None while output goes to the terminal."""
INPUT = "<"
"""What is left to read. None while input is the script's own."""
FILE = "file:"
"""Before a path: what the script has written to that file. None once a program may have changed it."""
PIPE = "pipe:"
"""Before the name that `<(command)` gave: what the command printed."""
READONLY = "readonly:"
"""Before a variable's name: `ALWAYS` if it is read-only, or `UNLESS_HIDDEN` for a read-only local."""
ERREXIT = "-e"
"""`set -e`: a failure ends the script."""
NOUNSET = "-u"
"""`set -u`: reading an unset variable ends the script."""
ALLEXPORT = "-a"
"""`set -a`: every assignment exports."""
PIPEFAIL = "-pipefail"
"""`set -o pipefail`: a pipeline fails if any stage does."""
RAN_UNREAD_CODE = "-open"
"""Set once code has run that could not be read, and may have defined anything."""
SUBSTITUTION_STATUS = "-substituted"
"""The status of this command's last `$(...)`, which a command of assignments alone takes for its own."""
STATUS_BEFORE = "-before"
"""The status before this builtin started, which `exit` and `return` give when they have no argument."""
ROUND_STATUS = "-loop"
"""The status of a `while` loop's last round, which the loop takes for its own."""
TRAPS = "-traps"
"""The text of each handler that this shell has set."""
FOLDER_STACK = "-folders"
"""The folders that `pushd` has left, the latest first."""

ALWAYS = "1"
"""The value of an option, or the mark of an export, that is on whatever the host."""
NEVER = ""
"""The mark of a variable that is kept from programs, even if the host exported it."""
UNLESS_HIDDEN = "local"
"""Bash lets a function's own variable hide a caller's read-only local, but no read-only global."""
DEFAULT_IFS = " \t\n"


class Definition(NamedTuple):
    body: Node
    text: str
    path: str
    anchor: int
    """The line of the command whose text defines it, if any does."""
    condition: str = ALWAYS
    """An unknown condition, where only some paths define it."""


class State:
    __slots__ = ("alive", "exported", "functions", "guard", "values")

    def __init__(self) -> None:
        self.values: dict[str, Value] = {}
        """What the script has set. Any other variable is the job's or the host's."""
        self.exported: dict[str, str] = {}
        """`ALWAYS`, `NEVER`, or an unknown condition."""
        self.functions: dict[str, Definition] = {}
        self.guard: tuple[str, ...] = ()
        """The unknown conditions under which the script gets here."""
        self.alive = True
        """False once this path has left by `exit`, `return`, `break` or `continue`."""

    def copy(self, *conditions: str) -> "State":
        other = State()
        other.values = self.values.copy()
        other.exported = self.exported.copy()
        other.functions = self.functions
        other.guard = self.guard + conditions
        return other


def join(condition: str, yes: State, no: State, inherited: Callable[[str], Value], guesses: Guesses) -> State:
    """The state that is `yes` where the condition holds. It is made from `no`."""
    ours, theirs = no.values, yes.values
    # `yes` stands in for a missing value, since None means unset. Identity is enough to skip most names.
    differing = [name for name, value in theirs.items() if ours.get(name, yes) is not value]
    if len(ours) != len(theirs) or differing:
        differing += sorted(ours.keys() - theirs.keys())
    for name in differing:
        if name not in theirs:
            first, second = inherited(name), ours[name]
        elif name not in ours:
            first, second = theirs[name], inherited(name)
        else:
            first, second = theirs[name], ours[name]
        if first == second:
            ours[name] = second
        else:
            ours[name] = _either(condition, first, second, guesses)
    if yes.exported != no.exported:
        for name in {**yes.exported, **no.exported}:
            marks = yes.exported.get(name), no.exported.get(name)
            if marks[0] != marks[1]:
                no.exported[name] = applied("if", condition, *marks)
    if yes.functions is not no.functions:
        no.functions = _either_functions(condition, yes.functions, no.functions)
    return no


def _either_functions(
    condition: str, first: dict[str, Definition], second: dict[str, Definition]
) -> dict[str, Definition]:
    joined = first | second
    for name, function in joined.items():
        conditions = []
        for side in (first, second):
            if name not in side:
                conditions.append(NEVER)
            elif side[name].text == function.text:
                conditions.append(side[name].condition)
            else:
                raise Unmodelled(f"the function {name} is defined in two ways")
        if conditions[0] != conditions[1]:
            joined[name] = function._replace(condition=applied("if", condition, *conditions))
    return joined


def _either(condition: str, first: Value, second: Value, guesses: Guesses) -> Value:
    if isinstance(first, tuple) or isinstance(second, tuple):
        return _either_array(condition, as_array(first), as_array(second), guesses)
    if isinstance(first, dict) or isinstance(second, dict):
        return _either_table(condition, first, second, guesses)
    start = ""
    if first and second:
        start = _common_words(first, second)
        first, second = first[len(start) :], second[len(start) :]
    value = unknown(f"{first!r} if {condition} else {second!r}")
    return start + guesses.note(value, first or "", second or "")


def _common_words(first: str, second: str) -> str:
    """Scripts build a command by adding words to a string, and those that both start with stay known."""
    start = posixpath.commonprefix([first, second])
    if start not in (first, second):
        start = start[: start.rfind(" ") + 1]
    if start.count("‹") > start.count("›"):
        start = start[: start.rfind("‹")]
    return start


def _either_array(condition: str, first: tuple[str, ...], second: tuple[str, ...], guesses: Guesses) -> Value:
    if len(first) == len(second) and SEVERAL not in "".join(first + second):
        items = list(first)
        for position, item in enumerate(second):
            if item != first[position]:
                items[position] = str(_either(condition, first[position], item, guesses))
        return tuple(items)
    same = 0
    while same < min(len(first), len(second)) and first[same] == second[same]:
        same += 1
    rest = unknown(f"{list(first[same:])} if {condition} else {list(second[same:])}")
    guesses.note(rest, " ".join(first[same:]), " ".join(second[same:]))
    return (*first[:same], as_several(rest))


def _either_table(condition: str, first: Value, second: Value, guesses: Guesses) -> Value:
    if not isinstance(first, dict) or not isinstance(second, dict):
        return applied("if", condition, first, second)
    if first.keys() != second.keys():
        return applied("if", condition, first, second)
    joined = dict(first)
    for key, item in second.items():
        if item != first[key]:
            joined[key] = str(_either(condition, first[key], item, guesses))
    return joined


def as_array(value: Value) -> tuple[str, ...]:
    if value is None:
        return ()
    if isinstance(value, dict):
        if len(value) > 1:
            # Bash lists them in the order of its hash table.
            return (as_several(applied("values", value)),)
        return tuple(value.values())
    if isinstance(value, tuple):
        return value
    if value.startswith("‹") and value.endswith("›"):
        # It may as well be unset, or an array.
        return (as_several(value),)
    return (value,)
