"""Decide whether a command patches the serving stack."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from govern.shell.commands import Command, option, unwrapped
from govern.shell.python import find_edit
from govern.shell.stack import ENGINE, ENGINE_OR_KERNELS, STACK, TOOL, imported_engine, installed_package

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
        self.refs: dict[str, str] = {}
        self.saved: dict[str, str] = {}

    def content(self, command: Command) -> str:
        named = [self.saved.get(command.path(word), "") for word in (*command.words, *command.reads)]
        writes = [path for path in command.writes if path != "/dev/null" and not path.endswith(".log")]
        return "\0".join(
            [
                *(command.words or command.settings),
                *command.reads,
                *writes,
                command.stdin,
                *filter(None, named),
            ]
        )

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
        return self.clones[max(inside, key=len)] if inside else ""

    def _git(self, command: Command) -> Iterator[Found]:
        words, folder = command.words[1:], "."
        while len(words) > 2 and words[0] in ("-C", "-c"):
            folder, words = words[1] if words[0] == "-C" else folder, words[2:]
        verb = words[0] if words and _DRY_RUN.isdisjoint(words) else ""
        if verb == "clone":
            url = next((word for word in words if re.search(r"://|@.*:|\.git$|^\$\{\w*(REPO|URL)", word)), "")
            repository = posixpath.basename(url.rstrip("/")).removesuffix(".git")
            target = command.path(
                repository if words[-1] == url or words[-2].startswith("--b") else words[-1]
            )
            self.clones[target.rstrip("/")] = repository
            self.refs[repository] = f"{url} {option(words, '-b --branch')}"
            if package := installed_package(target):
                yield Found(f"replaces installed {package} with a clone")
        elif verb in ("apply", "am"):
            yield from self._applies(command, option(words, "--directory") or folder, f"git {verb}")
        elif verb in _MOVES_CHECKOUT and (package := installed_package(command.path(folder))):
            yield Found(f"moves installed {package} to other code with git {verb}")
        elif verb in (*_MOVES_CHECKOUT, "fetch") and (origin := self._origin(command.path(folder))):
            self.refs[origin] += " " + " ".join(word for word in words if not word.startswith("-"))

    def _applies(self, command: Command, folder: str, how: str) -> Iterator[Found]:
        """A patch counts unless something shows that it is for a tool, or for a clone of something else."""
        folder = command.path(folder)
        origin = self._origin(folder)
        targets = " ".join(DIFF_TARGET.findall(self.content(command).replace("\0", "\n")))
        names = " ".join([*command.words[1:], *command.reads])
        for evidence in (targets, origin, folder, names, " ".join(command.callers)):
            if TOOL.search(evidence):
                return
            if match := STACK.search(evidence):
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
        in_place = name in ("sed", "perl") and any(
            re.match(r"-[A-Za-hj-z0-9]{0,4}i|--in-place", word) for word in words
        )
        if not (in_place or name == "ed" or (name.endswith("awk") and "inplace" in words)):
            return
        for path in reversed(paths[1:] or paths):
            named = _SOURCE.search(path) and not TOOL.search(path) and not self._origin(path)
            match = ENGINE_OR_KERNELS.search(posixpath.dirname(path) + "/") if named else None
            if package := installed_package(path) or (match and match[1].lower()):
                yield Found(f"edits installed {package} in place with {name}")

    def _writes(self, command: Command, name: str) -> Iterator[Found]:
        operands = [word for word in command.words[1:] if not word.startswith("-")]
        targets = list(command.writes)
        if name in _COPIES and len(operands) > 1 and not (name == "install" and "-d" in command.words):
            target = option(command.words, "-t --target-directory") if name != "rsync" else None
            targets.append(target or operands[-1])
            if installed_package(command.path(targets[-1])) == "site-packages":
                targets[-1] = posixpath.join(targets[-1], posixpath.basename(operands[0].rstrip("/.*")))
        elif name in ("rm", "truncate", "unlink"):
            targets += [word for word in operands if _SOURCE.search(word) or word.endswith(".so")]
        elif name == "dd":
            targets += [word.removeprefix("of=") for word in operands if word.startswith("of=")]
        elif name == "tee":
            targets += operands
        elif name in _DESTINATION and not (
            name == "tar" and not re.search(r"(?:^| -)[a-z]*x|--extract", " ".join(command.words[1:]))
        ):
            targets += filter(None, [option(command.words, _DESTINATION[name])])
        for path in map(command.path, targets):
            if command.stdin:
                self.saved[path] = command.stdin
            if path.endswith(".pth") and _STARTUP.search(path) and _prints_only_folders(command):
                yield Found(
                    f"adds a folder to Python's path through {posixpath.basename(path)}", certain=False
                )
            elif _STARTUP.search(path):
                text = command.stdin or " ".join([*operands, *command.callers])
                if imported_engine(command.stdin) or not TOOL.search(text):
                    yield Found(f"monkey-patches Python at start-up through {posixpath.basename(path)}")
            elif package := installed_package(path):
                yield Found(f"writes into installed {package} with {name}")
            elif path.endswith(".py") and (edit := find_edit(command.stdin)):
                yield Found(f"{edit.what} from Python", edit.code)

    def _installs(self, command: Command) -> Iterator[Found]:
        arguments = _install_arguments(command.words)
        index = option(arguments, " ".join(_PIP_INDEXES))
        for before, word in zip(["", *arguments], arguments, strict=False):
            if word.startswith("-") or _PIP_VALUE.fullmatch(before) or before in _PIP_INDEXES:
                continue
            if "://" in word:
                # The owner in a URL says nothing: vllm-project also publishes routers and clients.
                names, source = ENGINE_OR_KERNELS, re.sub(r"[\w+]+://(?:\w+@)?github.com/[^/]+", "", word)
            elif re.search(r"/|^\.|\.whl$|^\$\{\w*(?:WHEEL|WHL|FORK)", word) or before in (
                "-e",
                "--editable",
            ):
                # Forcing a local build in shows that the image came with one.
                names = STACK if "--force-reinstall" in arguments else ENGINE_OR_KERNELS
                path = command.path(word)
                source = f"{origin}/{posixpath.basename(path)}" if (origin := self._origin(path)) else path
            elif (index and "download.pytorch.org" not in index) or re.search(r"==.*\+(?!cu|rocm|cpu)", word):
                names, source = ENGINE, re.split(r"[^\w-]", word)[0]
            else:
                continue
            # Neither an extra nor the image's working folder is what gets installed.
            if (
                match := names.search(re.sub(r"\[.*\]|vllm-workspace/(?=.)", "", source))
            ) and not TOOL.search(source):
                content = "\0".join(
                    [word, source, self.refs.get(self._origin(command.path(word)), ""), index or ""]
                )
                yield Found(f"installs another build of {match[1].lower()}", content, match[1].lower())

    def _python(self, command: Command) -> Iterator[Found]:
        words = command.words
        start = next((n for n, word in enumerate(words) if _PYTHON.fullmatch(word)), None)
        if start is None or words[0] in ("echo", "printf"):
            return
        arguments = words[start + 1 :]
        script = next((word for word in arguments if word in ("-", "-c", "-m") or word[:1] != "-"), "-")
        code = {"-": command.stdin, "-c": option(arguments, "-c")}.get(script) or self.saved.get(
            command.path(script)
        )
        paths = [command.path(word) for word in arguments if word not in (code, script) and word[:1] != "-"]
        if code:
            if edit := find_edit(code, [*paths, *command.exported]):
                yield Found(f"{edit.what} from Python", "\0".join([edit.code, *paths]))
            return
        # The file may be outside the repository, or be told its target here, so its name has to do.
        name = posixpath.basename(script)
        if _PATCHER.search(name) and not TOOL.search(name):
            match = ENGINE_OR_KERNELS.search(name)
            if package := next(filter(None, map(installed_package, paths)), match and match[1]):
                yield Found(f"patches {package} with {name}", name)

    def _overlays(self, command: Command) -> Iterator[Found]:
        if command.words[:1] in (["echo"], ["printf"]):
            return
        for mounts in _MOUNT.findall(" ".join([*command.settings, *command.words])):
            for mount in mounts.split(","):
                target = mount.partition(":")[2].partition(":")[0]
                if package := installed_package(target):
                    yield Found(f"mounts other files over installed {package}", mount)
        for setting in command.settings:
            for folder in setting.partition("=")[2].split(":") if setting.startswith("PYTHONPATH=") else ():
                origin = self._origin(command.path(folder))
                if (match := ENGINE_OR_KERNELS.search(origin)) and not TOOL.search(
                    f"{origin}/{posixpath.basename(folder)}"
                ):
                    yield Found(f"puts a clone of {match[1].lower()} on PYTHONPATH", folder)


def _install_arguments(words: list[str]) -> list[str]:
    """What pip, uv, setup.py or a wrapper such as `my_pip_install` is asked to install."""
    if "setup.py" in words[:3] and not {"install", "develop"}.isdisjoint(words):
        return ["."]
    if re.search(r"pip_?install", words[0], re.IGNORECASE):
        return words[1:]
    if "install" in words[1:] and words[0] not in ("echo", "printf"):
        verb = words.index("install", 1)
        return words[verb + 1 :] if any(map(_PIP.fullmatch, words[:verb])) else []
    return []


def _prints_only_folders(command: Command) -> bool:
    """Python runs only the lines of a .pth file that start with `import`."""
    operands = command.words[1:]
    return command.words[0] == "echo" and bool(operands) and all(word.startswith("/") for word in operands)
