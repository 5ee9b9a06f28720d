"""Decide whether a command patches the serving stack."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from govern.shell.commands import Command, option, unwrapped
from govern.shell.python import find_edit
from govern.shell.stack import (
    ANY_PACKAGE,
    ENGINE,
    ENGINE_OR_KERNELS,
    STACK,
    TOOL,
    first_package,
    imported_engine,
    installed_package,
)

_PYTHON = re.compile(r"(?:.*/)?python[\d.]*|\$\{\w*(?:PY|PYTHON)\w*\}", re.IGNORECASE)
_PIP = re.compile(r"(?:.*/)?pip[\d.]*|\$\{\w*PIP\w*\}")
_PIP_VALUE = re.compile(
    r"-[crt]|--(?:constraint|requirement|python|prefix|target|root|src|log|report|cache-dir)"
)
_PIP_INDEXES = {"-i", "-f", "--index-url", "--extra-index-url", "--find-links"}
_DRY_RUN = {"--dry-run", "--check", "--stat", "--numstat", "--version", "--help", "--abort"}
_MOVES_CHECKOUT = {"checkout", "cherry-pick", "merge", "pull", "rebase", "reset", "revert", "switch"}
_COPIES = {"cp", "install", "ln", "mv", "rsync"}
_DESTINATION = {"curl": "-o --output", "wget": "-O -P", "tar": "-C --directory", "unzip": "-d"}
DIFF_TARGET = re.compile(r"^\+\+\+ (\S+)", re.MULTILINE)
_SOURCE = re.compile(r"\.(?:py|cu|cuh|cpp|h|hpp|hip)$")
_PATCHER = re.compile(
    r"(?<![a-z])(?:patch|hotfix|fix|backport)(?!.*(?:config|recipe|result|template)).*\.py$"
)
_STARTUP = re.compile(r"(?:site|user)customize\.py$|packages/[^/]+\.pth$")
_REPOSITORY_URL = re.compile(r"://|@.*:|\.git$|^\$\{\w*(REPO|URL)")
_LOCAL_BUILD = re.compile(r"/|^\.|\.whl$|^\$\{\w*(?:WHEEL|WHL|FORK)")
_CUSTOM_VERSION = re.compile(r"==.*\+(?!cu|rocm|cpu)")
_IN_PLACE = re.compile(r"-[A-Za-hj-z0-9]{0,4}i|--in-place")
_EXTRACTS = re.compile(r"(?:^| -)[a-z]*x|--extract")
_MOUNT = re.compile(r"(?:-v|--volume|--container-mounts|--bind|MOUNTS?)[ =]+(?!-)(\S+)")


class Found(NamedTuple):
    what: str
    # What the patch is made of, where that is not simply the command's words.
    content: str = ""
    # The engine of which it installs another build, if that is all that it does.
    build: str = ""
    certain: bool = True


class Judge:
    """Judges commands in the order in which they run, remembering what earlier ones cloned and saved."""

    def __init__(self) -> None:
        self.clones: dict[str, str] = {}
        """The name of the repository in each folder that was cloned."""
        self.refs: dict[str, str] = {}
        """For each of those repositories, its URL and whatever was checked out."""
        self.saved: dict[str, str] = {}
        """The text that was written to each path."""

    def content(self, command: Command) -> str:
        named = [self.saved.get(command.path(word), "") for word in (*command.words, *command.reads)]
        writes = [path for path in command.writes if path != "/dev/null" and not path.endswith(".log")]
        words = command.words or command.settings
        return "\0".join([*words, *command.reads, *writes, command.stdin, *filter(None, named)])

    def findings(self, command: Command) -> Iterator[Found]:
        yield from self._overlays(command)
        if not command.words:
            return
        command = unwrapped(command)
        name = posixpath.basename(command.words[0])
        if name == "git":
            yield from self._git(command)
        elif command.words[:3] == ["gh", "pr", "checkout"]:
            yield from self._git(command._replace(words=["git", *command.words[2:]]))
        elif name == "patch" and _DRY_RUN.isdisjoint(command.words):
            yield from self._applies(command, option(command.words, "-d --directory") or ".", "patch")
        yield from self._edits(command, name)
        yield from self._writes(command, name)
        yield from self._installs(command)
        yield from self._python(command)

    def _origin(self, path: str) -> str:
        """The repository that a path was cloned from, or ""."""
        inside = [folder for folder in self.clones if f"{path}/".startswith(f"{folder}/")]
        if not inside:
            return ""
        return self.clones[max(inside, key=len)]

    def _git(self, command: Command) -> Iterator[Found]:
        words = command.words[1:]
        folder = "."
        while len(words) > 2 and words[0] in ("-C", "-c"):
            if words[0] == "-C":
                folder = words[1]
            words = words[2:]
        if not words or not _DRY_RUN.isdisjoint(words):
            return
        verb = words[0]
        if verb == "clone":
            yield from self._clone(command, words)
        elif verb in ("apply", "am"):
            yield from self._applies(command, option(words, "--directory") or folder, f"git {verb}")
        elif verb in _MOVES_CHECKOUT or verb == "fetch":
            package = installed_package(command.path(folder))
            origin = self._origin(command.path(folder))
            if package and verb != "fetch":
                yield Found(f"moves installed {package} to other code with git {verb}")
            elif origin:
                self.refs[origin] += " " + " ".join(word for word in words if not word.startswith("-"))

    def _clone(self, command: Command, words: list[str]) -> Iterator[Found]:
        url = next(filter(_REPOSITORY_URL.search, words), "")
        repository = posixpath.basename(url.rstrip("/")).removesuffix(".git")
        # The last word is the folder, unless it is the URL or a branch.
        target = command.path(words[-1])
        if words[-1] == url or (len(words) > 1 and words[-2].startswith("--b")):
            target = command.path(repository)
        self.clones[target.rstrip("/")] = repository
        self.refs[repository] = f"{url} {option(words, '-b --branch')}"
        package = installed_package(target)
        if package:
            yield Found(f"replaces installed {package} with a clone")

    def _applies(self, command: Command, folder: str, how: str) -> Iterator[Found]:
        """A patch counts unless something shows that it is for a tool, or for a clone of something else."""
        folder = command.path(folder)
        origin = self._origin(folder)
        targets = " ".join(DIFF_TARGET.findall(self.content(command).replace("\0", "\n")))
        names = " ".join([*command.words[1:], *command.reads])
        for evidence in (targets, origin, folder, names, " ".join(command.callers)):
            if TOOL.search(evidence):
                return
            match = STACK.search(evidence)
            if match:
                yield Found(f"patches {match[1].lower()} with {how}")
                return
            if origin and evidence == origin and "$" not in origin:
                return
        if not re.search(r"-packages/\w", folder):
            yield Found(f"applies a patch with {how}")

    def _edits(self, command: Command, name: str) -> Iterator[Found]:
        words = command.words[1:]
        paths = [command.path(word) for word in words if not re.search(r"^-|^s\W|\s", word)]
        if name == "find" and "-exec" in words[:-1]:
            name, paths = words[words.index("-exec") + 1], paths[:1]
        in_place = name in ("sed", "perl") and any(map(_IN_PLACE.match, words))
        if not (in_place or name == "ed" or (name.endswith("awk") and "inplace" in words)):
            return
        for path in reversed(paths[1:] or paths):
            package = installed_package(path) or self._engine_of_source(path)
            if package:
                yield Found(f"edits installed {package} in place with {name}")

    def _engine_of_source(self, path: str) -> str | None:
        """A source file in a folder that is named for an engine, and that is no clone."""
        if not _SOURCE.search(path) or TOOL.search(path) or self._origin(path):
            return None
        match = ENGINE_OR_KERNELS.search(posixpath.dirname(path) + "/")
        if match is None:
            return None
        return match[1].lower()

    def _writes(self, command: Command, name: str) -> Iterator[Found]:
        operands = [word for word in command.words[1:] if not word.startswith("-")]
        targets = [*command.writes, *_files_changed(command, name, operands)]
        for path in map(command.path, targets):
            if command.stdin:
                self.saved[path] = command.stdin
            package = installed_package(path)
            file_name = posixpath.basename(path)
            if path.endswith(".pth") and _STARTUP.search(path) and _prints_only_folders(command):
                yield Found(f"adds a folder to Python's path through {file_name}", certain=False)
            elif _STARTUP.search(path):
                text = command.stdin or " ".join([*operands, *command.callers])
                if imported_engine(command.stdin) or not TOOL.search(text):
                    yield Found(f"monkey-patches Python at start-up through {file_name}")
            elif package:
                yield Found(f"writes into installed {package} with {name}")
            elif path.endswith(".py"):
                edit = find_edit(command.stdin)
                if edit:
                    yield Found(f"{edit.what} from Python", edit.code)

    def _installs(self, command: Command) -> Iterator[Found]:
        arguments = _install_arguments(command.words)
        index = option(arguments, " ".join(_PIP_INDEXES))
        has_own_index = index and "download.pytorch.org" not in index
        for before, word in zip(["", *arguments], arguments, strict=False):
            if word.startswith("-") or _PIP_VALUE.fullmatch(before) or before in _PIP_INDEXES:
                continue
            path = command.path(word)
            origin = self._origin(path)
            names = ENGINE_OR_KERNELS
            if "://" in word:
                # The owner in a URL says nothing: vllm-project also publishes routers and clients.
                source = re.sub(r"[\w+]+://(?:\w+@)?github.com/[^/]+", "", word)
            elif _LOCAL_BUILD.search(word) or before in ("-e", "--editable"):
                # Forcing a local build in shows that the image came with one.
                if "--force-reinstall" in arguments:
                    names = STACK
                source = path
                if origin:
                    source = f"{origin}/{posixpath.basename(path)}"
            elif has_own_index or _CUSTOM_VERSION.search(word):
                names = ENGINE
                source = re.split(r"[^\w-]", word)[0]
            else:
                continue
            # Neither an extra nor the image's working folder is what gets installed.
            match = names.search(re.sub(r"\[.*\]|vllm-workspace/(?=.)", "", source))
            if match and not TOOL.search(source):
                build = match[1].lower()
                content = "\0".join([word, source, self.refs.get(origin, ""), index or ""])
                yield Found(f"installs another build of {build}", content, build)

    def _python(self, command: Command) -> Iterator[Found]:
        words = command.words
        start = next((n for n, word in enumerate(words) if _PYTHON.fullmatch(word)), None)
        if start is None or words[0] in ("echo", "printf"):
            return
        arguments = words[start + 1 :]
        script = next((word for word in arguments if word in ("-", "-c", "-m") or word[:1] != "-"), "-")
        inline = {"-": command.stdin, "-c": option(arguments, "-c")}
        code = inline.get(script) or self.saved.get(command.path(script))
        paths = [command.path(word) for word in arguments if word not in (code, script) and word[:1] != "-"]
        if code:
            edit = find_edit(code, [*paths, *command.exported])
            if edit:
                yield Found(f"{edit.what} from Python", "\0".join([edit.code, *paths]))
            return
        # The file may be outside the repository, or be told its target here, so its name has to do.
        name = posixpath.basename(script)
        if not _PATCHER.search(name) or TOOL.search(name):
            return
        package = first_package(paths)
        match = ENGINE_OR_KERNELS.search(name)
        if match and not package:
            package = match[1]
        if package:
            yield Found(f"patches {package} with {name}", name)

    def _overlays(self, command: Command) -> Iterator[Found]:
        if command.words[:1] in (["echo"], ["printf"]):
            return
        for mounts in _MOUNT.findall(" ".join([*command.settings, *command.words])):
            for mount in mounts.split(","):
                target = mount.partition(":")[2].partition(":")[0]
                package = installed_package(target)
                if package:
                    yield Found(f"mounts other files over installed {package}", mount)
        for setting in command.settings:
            if not setting.startswith("PYTHONPATH="):
                continue
            for folder in setting.partition("=")[2].split(":"):
                origin = self._origin(command.path(folder))
                match = ENGINE_OR_KERNELS.search(origin)
                if match and not TOOL.search(f"{origin}/{posixpath.basename(folder)}"):
                    yield Found(f"puts a clone of {match[1].lower()} on PYTHONPATH", folder)


def _files_changed(command: Command, name: str, operands: list[str]) -> list[str]:
    """What a program writes or removes by itself, apart from any redirection."""
    words = command.words
    makes_folders = name == "install" and "-d" in words
    if name in _COPIES and len(operands) > 1 and not makes_folders:
        target = operands[-1]
        # rsync's `-t` keeps times.
        if name != "rsync":
            target = option(words, "-t --target-directory") or target
        if installed_package(command.path(target)) == ANY_PACKAGE:
            target = posixpath.join(target, posixpath.basename(operands[0].rstrip("/.*")))
        return [target]
    if name in ("rm", "truncate", "unlink"):
        return [word for word in operands if _SOURCE.search(word) or word.endswith(".so")]
    if name == "dd":
        return [word.removeprefix("of=") for word in operands if word.startswith("of=")]
    if name == "tee":
        return operands
    if name == "tar" and not _EXTRACTS.search(" ".join(words[1:])):
        return []
    destination = option(words, _DESTINATION.get(name, ""))
    if destination:
        return [destination]
    return []


def _install_arguments(words: list[str]) -> list[str]:
    """What pip, uv, setup.py or a wrapper such as `my_pip_install` is asked to install."""
    if "setup.py" in words[:3] and not {"install", "develop"}.isdisjoint(words):
        return ["."]
    if re.search(r"pip_?install", words[0], re.IGNORECASE):
        return words[1:]
    if "install" in words[1:] and words[0] not in ("echo", "printf"):
        verb = words.index("install", 1)
        if any(map(_PIP.fullmatch, words[:verb])):
            return words[verb + 1 :]
    return []


def _prints_only_folders(command: Command) -> bool:
    """Python runs only the lines of a .pth file that start with `import`."""
    operands = command.words[1:]
    return command.words[0] == "echo" and bool(operands) and all(word.startswith("/") for word in operands)
