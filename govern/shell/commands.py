"""One command of a script, and what can be told from its words alone."""

import posixpath
import re
from typing import NamedTuple

from govern.shell.reach import Condition
from govern.shell.stack import installed_package, located_by

_SHELL = re.compile(r"(?:.*/)?(?:ba|z|da)?sh")
_GIVES_PATH = {"command", "dirname", "echo", "find", "ls", "printf", "readlink", "realpath", "which"}

_WRAPPERS = {"apptainer", "docker", "enroot", "mpirun", "podman", "singularity", "srun", "ssh"}
_EDITORS = {"cp", "git", "mv", "patch", "perl", "sed", "tee"}


class Command(NamedTuple):
    words: list[str]  # empty for a bare assignment
    settings: list[str]  # the NAME=value words before it
    stdin: str  # a heredoc's text
    reads: list[str]
    writes: list[str]
    folder: str
    line: int
    conditions: list[Condition]
    callers: tuple[str, ...]
    exported: list[str]  # values that a program could take from its environment

    def path(self, word: str) -> str:
        return _join(self.folder, word)


def _join(folder: str, word: str) -> str:
    if word.startswith(("/", "$", "~")) or not folder:
        return word
    if word.rstrip("/") == ".." and "/" in folder.strip("/"):
        return posixpath.dirname(folder.rstrip("/"))
    return folder if word in (".", "./") else posixpath.join(folder, word.removeprefix("./"))


def option(words: list[str], flags: str) -> str | None:
    for word, following in zip(words, [*words[1:], None], strict=False):
        for flag in flags.split():
            if word == flag:
                return following
            if word.startswith(f"{flag}="):
                return word.partition("=")[2]
    return None


def printed_by(ran: list[Command]) -> str:
    """What `$(...)` around these commands gives, where that is a path or a heredoc."""
    for command in ran:
        name, *arguments = command.words
        if "show" in arguments and any("pip" in word for word in command.words):
            return f"/site-packages/{arguments[-1]}"
        if ("-c" in arguments or command.stdin) and (path := located_by(" ".join(arguments) + command.stdin)):
            return path
    for command in reversed(ran):
        name, *arguments = command.words
        operands = [word for word in arguments if not word.startswith(("-", "%"))]
        if name == "pwd":
            return command.folder or "."
        if name == "mktemp":
            return "/tmp/mktemp"
        if name == "find" and (path := next(filter(installed_package, _found_by(operands)), None)):
            return path
        if name in _GIVES_PATH and operands and not command.writes:
            return operands[0]
        if name == "cat" and command.stdin:
            return command.stdin
    return "${_}"


def paths_listed_by(ran: list[Command]) -> list[str]:
    """The installed path, if any, that a pipeline such as `grep -rl old PATH |` hands to xargs."""
    listers = [command for command in ran if command.words[:1] in (["find"], ["grep"], ["ls"], ["echo"])]
    paths = [command.path(word) for command in listers for word in _found_by(command.words[1:])]
    return list(filter(installed_package, paths))[:1]


def unwrapped(command: Command) -> Command:
    """The command that `srun`, `docker exec` or the like is told to run, where that may be an edit."""
    if posixpath.basename(command.words[0]) in _WRAPPERS:
        for index, word in enumerate(command.words):
            if word in _EDITORS:
                return command._replace(words=command.words[index:])
    return command


def _found_by(operands: list[str]) -> list[str]:
    """`find / -path '*/vllm/x.py'` looks for an installed file as surely as naming it does."""
    patterns = [word.lstrip("*/") for word in operands[1:] if word.startswith("*") and "/" in word]
    return [*operands, *(f"/site-packages/{pattern}" for pattern in patterns)]


def inner_script(command: Command) -> str:
    """Shell that is handed to eval or another shell, maybe through srun or docker, or saved to run later."""
    words = command.words
    if words[0] == "eval":
        return " ".join(words[1:])
    if words[0] in ("echo", "printf"):
        return ""
    for index, word in enumerate(words):
        if _SHELL.fullmatch(word):
            for flag, script in zip(words[index + 1 :], words[index + 2 :], strict=False):
                if re.fullmatch(r"-[a-z]*c", flag):
                    return script
            return command.stdin
    saved = any(path.endswith((".sh", ".slurm", ".sbatch")) for path in (*command.writes, *words[1:]))
    return command.stdin if words[0] in ("ssh", "sbatch") or (saved and words[0] in ("cat", "tee")) else ""
