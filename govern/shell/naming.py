"""Find the repository's files that a step's words name."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from govern.shell.shell import Shell
from govern.shell.steps import WORKSPACE
from govern.shell.unknowns import is_known

_SEPARATORS = re.compile(r"""[\s=,:;"'()\[\]<>|&\\]+""")
_PATH_HINT = re.compile(r"/|\.[A-Za-z]\w{0,7}$")
_SYSTEM = re.compile(r"//|/(?:bin|dev|etc|home|lib|opt|proc|root|run|sbin|sys|tmp|usr|var)(?:/|$)")
_VARIABLE = re.compile(r"\$\{\w+\}|\$\w+")
_IMPORT = re.compile(r"(?:^|[;\n])\s*(?:from +([\w.]+) +import +\(?([\w, ]*)|import +([\w., ]+))")
_PROSE = (".md", ".rst", ".gitignore", ".gitkeep")
_LONGEST_PATH = 1024


def repository_path(shell: Shell, path: str) -> str | None:
    """Where a path lies in the repository, if it is sure to lie there."""
    if not path.startswith("/"):
        path = f"{shell.folder}/{path}"
    if not is_known(path):
        return None
    path = posixpath.normpath(path)
    if not path.startswith(f"{WORKSPACE}/"):
        return None
    return path.removeprefix(f"{WORKSPACE}/")


def in_repository(shell: Shell, path: str) -> str | None:
    inside = repository_path(shell, path)
    if inside is None or not shell.files.has_name(posixpath.basename(inside)):
        return None
    if not shell.files.resolve(inside):
        return None
    return inside


def files_called(shell: Shell, word: str) -> list[str]:
    """The files that a word, taken whole, may stand for."""
    certain = in_repository(shell, word)
    if certain:
        return [certain]
    spellings = shell.found.guesses.spellings(word)
    found = [path for spelling in spellings for path in _matching(shell, spelling, folders=False)]
    return list(dict.fromkeys(found))


def files_named(shell: Shell, text: str) -> Iterator[str]:
    """The files that any part of some text may name. A folder stands for all that is in it."""
    visit = (text, shell.folder, shell.path)
    if visit in shell.looked_up:
        return
    shell.looked_up.add(visit)
    for spelling in shell.found.guesses.spellings(text):
        for name in _names_in(spelling):
            yield from _matching(shell, name, folders=True)


def modules_imported(shell: Shell, code: str, beside: str) -> Iterator[str]:
    """The repository's modules that Python code imports. `beside` is the folder of its file."""
    for module in _imports(code):
        yield from module_files(shell, module, beside)


def module_files(shell: Shell, module: str, beside: str) -> Iterator[str]:
    parts = module.lstrip(".").split(".")
    if not (shell.files.has_name(parts[0]) or shell.files.has_name(f"{parts[0]}.py")):
        return
    # Each leading dot after the first goes up one package.
    for _ in range(len(module) - len(module.lstrip(".")) - 1):
        beside = posixpath.dirname(beside)
    search_path = str(shell.state.values.get("PYTHONPATH") or "").split(":")
    others = [repository_path(shell, folder) for folder in (".", *search_path)]
    for base in dict.fromkeys([beside, shell.root, *filter(None, others)]):
        for length in range(1, len(parts) + 1):
            stem = posixpath.join(base, *parts[:length])
            paths = (f"{stem}.py", f"{stem}/__init__.py", f"{stem}/__main__.py")
            yield from filter(shell.files.resolve, paths)


@lru_cache(maxsize=256)
def _imports(code: str) -> list[str]:
    modules = []
    for package, members, plain in _IMPORT.findall(code):
        modules += [name.split()[0] for name in plain.split(",") if name.strip()]
        if package:
            prefix = package.removesuffix(".") + "."
            modules += [package, *(prefix + name.split()[0] for name in members.split(",") if name.strip())]
    return [module for module in dict.fromkeys(modules) if module.strip(".")]


@lru_cache(maxsize=4096)
def _names_in(text: str) -> list[str]:
    """A name may hold a space, `=` or `,`, so the whole text and the value of `--flag=value` count too."""
    names = dict.fromkeys([text, text.partition("=")[2], *_SEPARATORS.split(text)])
    return [name for name in names if _PATH_HINT.search(name) and "\n" not in name]


def _matching(shell: Shell, name: str, *, folders: bool) -> list[str]:
    if len(name) > _LONGEST_PATH or _SYSTEM.match(name) or name.endswith(".log"):
        return []
    files = shell.files
    last = name.rstrip("/.").rpartition("/")[2]
    is_pattern = "*" in last or "?" in last or "$" in last
    if name.count(" ") > 1 and re.search(r"[*?$]", name):
        return []  # It is a command or a sentence, and its words are tried one by one.
    if not last or not (is_pattern or files.has_name(last)):
        return []
    for path in _candidates(shell, name):
        if "*" in path or "?" in path:
            found = _globbed(shell, path, name)
        elif files.resolve(path):
            found = [path]
        elif folders and not f"{posixpath.dirname(shell.path)}/".startswith(f"{path}/"):
            found = [inner for inner in files.under(path) if not inner.endswith(_PROSE)]
        else:
            found = []
        if found:
            return found
    return []


def _candidates(shell: Shell, name: str) -> list[str]:
    """The paths that a name may mean, likeliest first, with `*` for what is unknown."""
    here = posixpath.dirname(shell.path)
    working = repository_path(shell, "x") or f"{here}/x"
    working = posixpath.dirname(working).lstrip("/")
    head, _, tail = name.partition("/")
    if name.startswith(f"{WORKSPACE}/"):
        bases, tail = ["", shell.root], name.removeprefix(f"{WORKSPACE}/")
    elif not head:
        # A container sees the project, or the script's own folder, under a name of its choosing.
        bases, tail = [shell.root, "", here, posixpath.dirname(here)], tail.partition("/")[2]
    elif _VARIABLE.fullmatch(head) and tail:
        bases = [here, shell.root, "", working]
    else:
        bases, tail = [working, here], name
    tail = _VARIABLE.sub("*", tail)
    paths = dict.fromkeys(posixpath.normpath(posixpath.join(base, tail)) for base in bases if tail)
    return [path for path in paths if path not in (".", shell.root) and not path.startswith(("..", "/"))]


def _globbed(shell: Shell, pattern: str, name: str) -> list[str]:
    """`$LOGS/*.json` could be anywhere. `$DIR/patches/*` and `$DIR/server_$X.sh` name something."""
    folder = posixpath.dirname(re.split(r"[*?]", pattern)[0])
    stem = posixpath.splitext(name)[0]
    is_specific = re.search(r"[A-Za-z]{3}", re.sub(r"^/[^/]*", "", _VARIABLE.sub("", stem)))
    if not folder or not is_specific or (folder == shell.root and pattern.endswith("*")):
        return []
    if name.rstrip("/").endswith("}") and name.count("$") > 1:
        return []
    return [path for path in shell.files.glob(pattern) if not path.endswith(_PROSE)]
