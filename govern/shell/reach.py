"""Follow a script, read as text, to the files of the repository that it names.

This serves where evaluation does not: past a gap, through a shared helper, and for fingerprint scheme 1.
The hook imports this on every commit: keep the parser, and any slow import, out of it.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple, Protocol, TypedDict

# A variable, glob patterns, and whether its value must match one of them or none.
Condition = tuple[str, list[str], bool]
# A path in which `${0}` is the script itself and `${NAME}` is set elsewhere, and when it is read.
Reference = tuple[str, list[Condition]]


class ScriptFacts(TypedDict):
    digest: str
    references: list[Reference]
    folders: list[str]  # where it changes directory to
    copies: dict[str, str]  # each variable that it sets -> the one it always copies, else ""
    assignments: list[tuple[str, str, int]]  # name, literal value, line


class Patch(TypedDict):
    line: int
    anchor: int  # the line of the command that holds it, which differs inside text for another shell
    what: str  # reads on from the file's name: "edits installed vllm in place with sed"
    identity: str  # the same wherever the patch is moved to
    build: str  # the engine of which it installs another build, or ""
    certain: bool


class Files(Protocol):
    def resolve(self, path: str) -> str | None:
        """The real path of a regular file, symlinks followed, or None."""

    def under(self, folder: str) -> list[str]:
        """Every file below a folder."""

    def has_folder(self, folder: str) -> bool: ...

    def glob(self, pattern: str) -> list[str]:
        """What `globbed` gives. Unlike the list of a whole folder, the answer outlives most commits."""

    def has_name(self, name: str) -> bool:
        """Whether any file or folder is called this."""

    def script(self, path: str) -> ScriptFacts: ...

    def text(self, path: str) -> str: ...

    def is_shared(self, path: str) -> bool: ...


class Reach(NamedTuple):
    files: tuple[str, ...]
    shared: tuple[str, ...]


_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SHELL_SUFFIXES = (".sh", ".bash", ".slurm", ".sbatch", ".env")
_PROSE_SUFFIXES = (".md", ".rst", ".gitignore", ".gitkeep")


def is_shell(path: str) -> bool:
    """Whether `read_script` applies. Its digest ignores indentation, so hash other files another way."""
    return path.endswith(_SHELL_SUFFIXES)


def may_hold(conditions: list[Condition], env: Mapping[str, str]) -> bool:
    return all(
        any(fnmatchcase(env[name], pattern) for pattern in patterns) == wanted
        for name, patterns, wanted in conditions
        if env.get(name)
    )


def reach(files: Files, entry: str, root: str, env: Mapping[str, str] | None = None) -> Reach:
    """The entry and what it reaches, in the order in which the scripts name them.

    `env` holds variables that the launcher is known to set, such as FRAMEWORK or CONFIG_FILE. Branches
    that they rule out are not followed, and paths that are built from them resolve to one file.
    """
    found = dict.fromkeys(path for path, _ in _walk(files, entry, root, env or {}))
    shared = [path for path in list(found)[1:] if files.is_shared(path)]
    return Reach(tuple(path for path in found if path not in shared), tuple(shared))


def _walk(
    files: Files, entry: str, root: str, env: Mapping[str, str]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each file reached, with the variables known inside it. A file comes again if those differ."""
    pending = [(entry, dict(env), [root])]
    seen: set[tuple[str, frozenset[tuple[str, str]]]] = set()
    while pending:
        named, known, folders = pending.pop()
        path = files.resolve(named)
        if path is None:
            continue
        visit = (path, frozenset(known.items()))
        if visit in seen:
            continue
        seen.add(visit)
        # A shared script is followed only within a helper folder, where it picks the script that serves.
        fence = ""
        if named != entry:
            is_followed = is_shell(path)
            if files.is_shared(path):
                fence = f"{posixpath.dirname(path)}/".lstrip("/")
                is_followed = is_followed and not entry.startswith(fence)
            if not is_followed:
                yield path, known
                continue
        known = _known_inside(files.script(path), known)
        yield path, known
        reached, folders = _named_by(files, path, _Standpoint(named, root, folders, known))
        inside = [target for target in reached if target.startswith(fence)]
        pending += [(target, known, folders) for target in reversed(inside)]


def beyond_helper(
    files: Files, helper: str, root: str, env: Mapping[str, str]
) -> Iterator[tuple[str, dict[str, str], bool]]:
    """The files in a shared helper's folder that it leads to, through any other helpers there.

    Each comes with the variables that get through unchanged, and whether it is a script that is run whole.
    """
    fence = f"{posixpath.dirname(helper)}/"
    pending = [(helper, dict(env), [root])]
    seen = {helper}
    for path, known, folders in pending:
        text = files.text(path)
        # A default takes the place of an empty value.
        defaulted = set(re.findall(r"\$\{(\w+):[-=][^}]", text))
        known = {name: value for name, value in known.items() if value or name not in defaulted}
        known = _known_inside(files.script(path), known) | _unset_only_in_child(text, known)
        reached, folders = _named_by(files, path, _Standpoint(path, root, folders, known))
        if re.search(r"docker|podman", text):
            passed = re.findall(r"""(?:-e|--env) \\?"?(\w+)(?:=\\?"?\\?\$\{?\1\b|\s)""", text)
            known = {name: known[name] for name in passed if name in known}
        for target in reached:
            if target in seen or not target.startswith(fence):
                continue
            seen.add(target)
            is_sourced = re.search(rf"(?:source|\s\.) .*{re.escape(posixpath.basename(target))}", text)
            yield target, known, is_shell(target) and not is_sourced
            if is_shell(target) and files.is_shared(target):
                pending.append((target, known, folders))


def _unset_only_in_child(text: str, known: dict[str, str]) -> dict[str, str]:
    """`bash -c "unset NAME; ..."` leaves the variable as it is for the rest of the script."""
    names = " ".join(re.findall(r"""bash -\w*c \\?["']unset ([\w ]+)""", text)).split()
    kept = {}
    for name in known.keys() & names:
        unsets = re.findall(rf"unset [\w ]*\b{name}\b", text)
        is_assigned = re.search(rf"""^\s*(?:export )?{name}=(?!"?\$\{{?{name}\b)""", text, re.MULTILINE)
        if len(unsets) == names.count(name) and not is_assigned:
            kept[name] = known[name]
    return kept


def _named_by(files: Files, path: str, place: "_Standpoint") -> tuple[list[str], list[str]]:
    """The files that a script names, and the folders that it may be in by then."""
    facts = files.script(path)
    entered = [folder for template in facts["folders"] for folder in place.candidates(template)]
    folders = list(dict.fromkeys([*filter(files.has_folder, filter(None, entered)), *place.folders]))
    place = place._replace(folders=folders)
    reached = [
        target
        for template, conditions in facts["references"]
        if may_hold(conditions, place.known)
        for target in place.files_named(files, template)
        if not target.endswith(_PROSE_SUFFIXES)
    ]
    return list(dict.fromkeys(reached)), folders


def _known_inside(facts: ScriptFacts, outside: dict[str, str]) -> dict[str, str]:
    copies = facts["copies"]
    kept = {name: value for name, value in outside.items() if copies.get(name, name) == name}
    copied = {name: kept[origin] for name, origin in copies.items() if origin in kept}
    # Until its assignment has run, a variable still holds the caller's value.
    return kept | {name: value for name, value in copied.items() if outside.get(name, value) == value}


class _Standpoint(NamedTuple):
    """Where a script stands: its own path, the folders it may be run in, and the variables it knows."""

    script: str
    root: str
    folders: list[str]
    known: dict[str, str]

    def candidates(self, template: str) -> tuple[str, ...]:
        """Repository paths that a template may mean, likeliest first, with `*` for what is unknown."""
        here = posixpath.dirname(self.script)
        head, _, tail = template.partition("/")
        if head == "${0}":
            bases = [self.script]
        elif head == "${PWD}":
            bases = [*self.folders, here]
        elif not head:
            # A container sees the project, or the script's own folder, under a name of its choosing.
            bases, tail = [self.root, "", here, posixpath.dirname(here)], tail.partition("/")[2]
        elif head.startswith("${") and head.endswith("}") and tail:
            bases = [here, self.root, "", *self.folders]
        else:
            bases, tail = [*self.folders, here], template
        return _joined(tuple(bases), self._filled(tail))

    def _filled(self, text: str) -> str:
        if "$" not in text:
            return text
        return _VARIABLE.sub(lambda match: self.known.get(match[1], "*"), text)

    def files_named(self, files: Files, template: str) -> list[str]:
        # Most of what looks like a path is a log, a URL or a method, and its last part shows that.
        name = self._filled(template).rstrip("/").rpartition("/")[2]
        if name.endswith("*") or not ("*" in name or name in (".", "..") or files.has_name(name)):
            return []
        here = posixpath.dirname(self.script)
        beside = template.startswith("${0}/")
        for path in self.candidates(template):
            found = []
            if "*" in path:
                if beside or _is_specific(template):
                    found = _matches(files, path)
            elif files.resolve(path):
                found = [path]
            elif beside:
                # A folder that holds the script is where it works, and no input.
                if not f"{here}/".startswith(f"{path}/"):
                    found = files.under(path)
            elif here and path.startswith(f"{here}/") and "/" in template.strip("/"):
                found = files.under(path)
            if found:
                return found
        return []


@lru_cache(maxsize=4096)
def _joined(bases: tuple[str, ...], tail: str) -> tuple[str, ...]:
    """`tail` from each base, where that stays inside the repository."""
    paths = dict.fromkeys(posixpath.normpath(posixpath.join(base, tail)) for base in bases if tail)
    return tuple(path for path in paths if path != "." and not path.startswith(("..", "/")))


@lru_cache(maxsize=1024)
def _is_specific(template: str) -> bool:
    """`$LOGS/*.json` could be anywhere; `$DIR/patches/*.patch` and `$DIR/server_$X.sh` name something."""
    stem = posixpath.splitext(template)[0]
    return bool(re.search(r"[A-Za-z]{3}", re.sub(r"^/[^/]*|\$\{\w+\}", "", stem)))


def _matches(files: Files, pattern: str) -> list[str]:
    folder = posixpath.dirname(pattern.partition("*")[0])
    if not folder or "*" in posixpath.splitext(pattern)[1] or pattern.endswith("*"):
        return []
    return [path for path in files.glob(pattern) if path.count("/") == pattern.count("/")]


def globbed(pattern: str, under: Callable[[str], list[str]]) -> list[str]:
    """The files that a pattern matches, and those inside the folders that it matches."""
    folder = posixpath.dirname(re.split(r"[*?]", pattern)[0])
    depth = pattern.count("/") + 1
    found = []
    for path in under(folder):
        start = "/".join(path.split("/")[:depth])
        if fnmatchcase(start, pattern):
            found.append(path)
    return found
