"""Find the paths that a script names, wherever it names them.

Launch scripts build commands inside strings and hand them to srun, docker or eval, so a path counts in
any word, string or heredoc, unless it is only printed, tested or written to. Which of them are files of
the repository is decided later, against a tree.
"""

import re
from collections.abc import Iterator

from tree_sitter import Node

from govern.shell.conditions import conditions
from govern.shell.reach import Reference
from govern.shell.syntax import Script, ancestors, text_of

_WORD = r"""(?:[\w./*+@"'$\x80-\xff-]++|\\["$]|\{(?:[^\s{}]|\{[^\s{}]*+\})*+\})"""
_PATH = re.compile(rf"{_WORD}++")
_PATH_HINT = re.compile(r"[/.](?:(?<=/)|[a-z])")
_FILE_NAME = re.compile(r"\.[a-z][a-z0-9]{0,6}$")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?([-=?])([^{}]*))?\}|\{[^{}]*\})")
# The ways to spell a folder, each with its plain form. `$0` is the script itself.
_SPELLINGS = [
    (re.compile(r"\$(?:\{BASH_SOURCE(?:\[0\])?(?::-\$0)?\}|BASH_SOURCE\b)"), "$0"),
    (re.compile(r"\$\{(?:0|BASH_SOURCE(?:\[0\])?)%/\*\}"), "$0/.."),
    (re.compile(r"\$\(pwd\)"), "${PWD}"),
    (re.compile(r"\$\(git rev-parse --show-toplevel\)"), "${GITHUB_WORKSPACE}"),
    (re.compile(r"\$\(\s*(?:realpath|readlink -[fe])\s+(?:-- )?([^\s()]+)\s*\)"), r"\1"),
    (re.compile(r"\$\(\s*dirname\s+(?:-- )?([^\s()]+)\s*\)"), r"\1/.."),
    (re.compile(r"`dirname\s+([^\s`]+)`"), r"\1/.."),
    (re.compile(r"\$\(\s*cd\s+(?:-[-P] )?([^\s();]+)[^()\n]*?(?:&&|;)\s*pwd(?: -P)?\s*\)"), r"\1"),
]
_CHANGE_FOLDER = [re.compile(rf"{name}(?<!\w{name})[ =]+({_WORD}++)") for name in ("cd", "pushd", "--chdir")]
_PYTHON_MODULE = re.compile(r"python[\d.]* +-m +([\w.]+)")
_SYSTEM = re.compile(r"//|/(?:bin|dev|etc|home|lib|opt|proc|root|run|sbin|sys|tmp|usr|var)(?:/|$)")
_MESSAGE = re.compile(r"""(?:\bprint\(|["']echo )[^;|&]* (?!(?:ba)?sh |python3? |source )\w+ $""")
_PRINTS = {"echo", "printf"}
_READS_NOTHING = {":", "cd", "chmod", "chown", "ls", "mkdir", "pushd", "rm", "stat", "test", "touch"}
_MAX_SPELLINGS = 8
_MAX_PATH = 1024


def find_references(script: Script) -> tuple[list[Reference], list[str]]:
    """The paths that the script may read, and the folders that it changes into."""
    code = _plain(script.code)
    values: dict[str, list[str]] = {}
    for node in script.nodes("assignment"):
        name, _, value = code[node.start_byte : node.end_byte].partition("=")
        values.setdefault(name, []).append(value)

    found: list[Reference] = []
    for offset, word in _words(code):
        paths = [_decoded(path) for path in _expand(word, values) if _may_be_ours(path)]
        if not paths:
            continue
        node = script.at(offset)
        if not _is_read(node, code):
            continue
        if "/" not in word and _is_in_message(code, offset):
            continue
        needs = conditions(node)
        found += [(path, needs) for path in paths if (path, needs) not in found]
    entered = [word for pattern in _CHANGE_FOLDER for word in pattern.findall(code)]
    folders = [_decoded(path) for word in entered for path in _expand(word, values)]
    return found, list(dict.fromkeys(folders))


def _plain(code: str) -> str:
    """Rewrite each spelling of a folder in place, padded with quotes, which a path drops anyway."""
    for _ in range(3):
        before = code
        for pattern, plain in _SPELLINGS:
            code = pattern.sub(lambda match: match.expand(plain).ljust(len(match[0]), '"'), code)  # noqa: B023
        if code == before or "dirname" not in code:
            break
    return code


def _words(code: str) -> Iterator[tuple[int, str]]:
    """The slow pattern for a path is tried only between the spaces around a slash or an extension."""
    end = 0
    while True:
        hint = _PATH_HINT.search(code, end)
        if hint is None:
            break
        start = max(end, code.rfind(" ", end, hint.start()))
        end = code.find(" ", hint.end())
        if end < 0:
            end = len(code)
        for match in _PATH.finditer(code, start, end):
            word = match[0]
            if len(word) > _MAX_PATH or not _PATH_HINT.search(word):
                continue
            if code.endswith(")", 0, match.start()):
                # It goes on from `$(command)`, whose output is unknown.
                word = "${_}" + word
            yield match.start(), word
    for match in _PYTHON_MODULE.finditer(code):
        yield match.start(1), match[1].replace(".", "/") + ".py"


def _expand(word: str, values: dict[str, list[str]], seen: tuple[str, ...] = ()) -> list[str]:
    """Each path that the word may stand for. A variable that the script does not set stays `${NAME}`."""
    paths, offset = [""], 0
    word = re.sub(r"""["'\\]""", "", word)
    for match in _VARIABLE.finditer(word):
        name = match[1] or match[2] or "_"
        options = [f"${{{name}}}"]
        if name not in seen and len(seen) < 6:
            assigned = [value for value in values.get(name, ())[:_MAX_SPELLINGS] if _PATH.fullmatch(value)]
            spelled = [path for value in assigned for path in _expand(value, values, (*seen, name))]
            # Unless every assignment spells a path, the variable may also hold something else.
            if spelled and len(assigned) == len(values[name]):
                options = spelled
            else:
                options += spelled
        if match[3] in ("-", "=") and match[4]:
            options += _expand(match[4], values, (*seen, name))
        between = word[offset : match.start()]
        paths = list(dict.fromkeys(path + between + option for path in paths for option in options))
        paths = [path for path in paths[:_MAX_SPELLINGS] if len(path) <= _MAX_PATH]
        offset = match.end()
    return [path + word[offset:] for path in paths]


def _decoded(path: str) -> str:
    return path.encode("latin-1").decode(errors="replace")


def _may_be_ours(path: str) -> bool:
    if _SYSTEM.match(path) or path.endswith(".log"):
        return False
    return "/" in path.strip("/") or bool(_FILE_NAME.search(path))


def _is_read(node: Node, code: str) -> bool:
    for parent in ancestors(node):
        kind = parent.type
        if kind == "test_command":
            return False
        if kind == "file_redirect":
            return ">" not in code[parent.start_byte : node.start_byte]
        if kind == "heredoc_redirect":
            return not _only_prints(parent)
        if kind == "variable_assignment":
            return not _is_prefix(parent, code)
        if kind == "command":
            name = text_of(parent.child_by_field_name("name"))
            return name not in _READS_NOTHING and (name not in _PRINTS or _is_captured(parent))
    return True


def _is_in_message(code: str, offset: int) -> bool:
    """A bare file name in a sentence that inline Python prints, or that an inner script echoes."""
    return bool(_MESSAGE.search(code, code.rfind("\n", 0, offset) + 1, offset))


def _is_prefix(assignment: Node, code: str) -> bool:
    """A folder kept in a variable is not read whole when the script goes on to name what is in it."""
    name = text_of(assignment.child_by_field_name("name"))
    if _FILE_NAME.search(text_of(assignment).rstrip("\"'})")) or assignment.children[-1].type == "array":
        return False
    uses = ("{}/", '{}"/', "cd {}", 'cd "{}', "pushd {}", 'pushd "{}')
    return any(use.format(variable) in code for variable in (f"${name}", f"${{{name}}}") for use in uses)


def _is_captured(command: Node) -> bool:
    """Whether what a command prints goes on to a file, a pipe or a variable."""
    parent = command.parent
    if parent is None:
        return False
    if parent.type == "redirected_statement":
        return ">&2" not in text_of(parent)[len(text_of(command)) :]
    return parent.type in ("pipeline", "command_substitution", "process_substitution")


def _only_prints(heredoc: Node) -> bool:
    head = text_of(heredoc.parent).partition("\n")[0].replace(">&2", "")
    if not re.fullmatch(r"cat\s*<<-?\s*\S+\s*", head):
        return False
    return heredoc.parent is None or not _is_captured(heredoc.parent)
