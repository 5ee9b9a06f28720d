"""The rule on scripts that cannot run."""

import re
from collections.abc import Iterator
from functools import cache, partial

from govern.check.review import Review, Scope
from govern.check.rules import rule
from govern.model.faults import Fault, point_fault
from govern.model.launch import ScriptRemark
from govern.model.points import Point
from govern.support.hashing import digest
from govern.yaml.document import leaves

_SHELL_SETTINGS = ("command", "preamble", "bash_preamble")
_WORDS = {
    "syntax": ("bash cannot parse it: {}", "correct it; `bash -n FILE` checks the syntax"),
    "cut": (
        "a blank follows this backslash, so the command ends here",
        "make the backslash the last character of its line",
    ),
    "flag as command": (
        "{} is run as a command, so the command above was cut short",
        "end each line of that command with a backslash, and keep comments out of it",
    ),
    "carriage return": ("its lines end in CRLF, which bash cannot run", "save it with LF line ends"),
    "missing": ("it runs {}, which is not in the repository", "restore the file, or correct the path"),
    "not executable": ("it runs {}, which is not executable", "chmod +x that file, or run it with `bash`"),
    "unset": ("{} is unset here, which ends the script", "set it first, or give it a default"),
    "not given": (
        "nothing in the repository sets {}, and under `set -u` that ends the script",
        "set it first, or give it a default",
    ),
    "exit": ("the script always exits with status {} here", "correct the row, or let the script accept it"),
}
# A launcher, an image or the host may still make these right.
_UNCERTAIN = ("not given", "exit")
_OF_ANY_HOST = re.compile(
    r"HOME|HOSTNAME|PATH|PPID|E?UID|USER|SHELL|LINENO|FUNCNAME|OSTYPE|(BASH|SLURM|GITHUB).*"
)


@rule("script-broken", "error")
def script_broken(review: Review) -> Iterator[Fault]:
    """A script that a point runs cannot work as it is written.

    These are errors:

    - The script has a syntax error or CRLF line ends.
    - A comment, or a blank after a backslash, cuts a command short.
    - It calls a script that is missing or not executable.
    - It reads an unset variable under `set -u`.
    - Its quoting gives the engine a JSON flag that does not parse.
    - A `command` or `preamble` in a recipe has a syntax error.

    ```sh
    vllm serve "$MODEL" \\
        # --enforce-eager \\
        --max-num-seqs 8      # fails: the comment has ended the command
    ```

    Three things only warn, because the host or the launcher may make them harmless. They are a variable that
    nothing in the repository sets, an `exit 1` that a point always reaches in the script or in a library's
    helper, and a launch script that loses its executable bit.
    """
    yield from review.introduced(_script_faults)
    yield from review.introduced(_broken_commands)
    yield from review.introduced(_broken_json)
    yield from _lost_modes(review)


def _script_faults(scope: Scope) -> Iterator[Fault]:
    is_set_elsewhere = cache(lambda name: _is_set_elsewhere(scope, name))
    seen = set()
    for point in scope.points:
        cuts = {
            (remark.path, remark.line + 1) for remark in point.launch.script_faults if remark.kind == "cut"
        }
        for remark in point.launch.script_faults:
            if remark.kind == "not given" and is_set_elsewhere(remark.subject):
                continue
            if remark.kind == "flag as command" and (remark.path, remark.line) in cuts:
                continue
            if (point.config, remark) not in seen:
                seen.add((point.config, remark))
                yield _fault(point, remark)


def _fault(point: Point, remark: ScriptRemark) -> Fault:
    message, hint = _WORDS[remark.kind]
    soft = remark.kind in _UNCERTAIN
    return Fault(remark.path, remark.line, message.format(remark.subject), hint, point.config, soft=soft)


def _is_set_elsewhere(scope: Scope, name: str) -> bool:
    """Whether a launcher, a shared library, a workflow or a config may give a script this variable."""
    if _OF_ANY_HOST.fullmatch(name):
        return True
    snapshot = scope.snapshot
    setting = re.compile(rf"""(?<![\w{{$]){name}["']?(?:\]? ?=|:)""")
    for path in snapshot.tree.entries:
        is_setter = path.startswith(".github/workflows/") or snapshot.layout.is_shared(path)
        if is_setter and path.endswith((".sh", ".slurm", ".yml", ".yaml", ".py")):
            real = snapshot.tree.resolve(path)
            if real and setting.search(scope.sources.text(real)):
                return True
    return False


def _broken_commands(scope: Scope) -> Iterator[Fault]:
    """A recipe may hold shell of its own, such as its client's command."""
    for point in scope.points:
        if not point.origins.documents:
            continue
        for field, text in leaves({"extras": dict(point.launch.extras), "load": point.load.settings}):
            if field[-1] not in _SHELL_SETTINGS or not isinstance(text, str):
                continue
            key = f"syntax-error:{digest(text.encode(errors='replace'))}"
            error = scope.snapshot.cache.memo(key, partial(_syntax_error, text))
            if error:
                message = f"bash cannot parse the recipe's {field[-1]}: {error}"
                hint = "correct it; `bash -n` checks the syntax"
                yield point_fault(point, field, message, hint, per_point=False)


def _syntax_error(text: str) -> str:
    """Empty where there is none."""
    from govern.shell.parser import parse

    line, message = parse(text).error or (0, "")
    # With no line, it is govern that has met a limit.
    if not line:
        return ""
    return message


def _broken_json(scope: Scope) -> Iterator[Fault]:
    """A script's quoting can break a JSON flag. A recipe's JSON is the business of `schema`."""
    for point in scope.points:
        role = point.launch.decoding_role
        if point.launch.command and role and role.is_known:
            from govern.formats.standalone import broken_json

            yield from broken_json([point])


def _lost_modes(review: Review) -> Iterator[Fault]:
    change = review.change
    base, head = change.base.tree, change.head.tree
    for path in sorted(change.paths & base.entries.keys() & head.entries.keys()):
        if path.endswith(".sh") and base.is_executable(path) and not head.is_executable(path):
            message = "it is no longer executable, so a launcher that starts it by its path fails"
            yield Fault(path, 1, message, f"chmod +x {path}", soft=True)
