"""One step of a script with its likeliest words, and what can be told from those alone."""

import posixpath
import re
from typing import NamedTuple

from govern.shell.stack import installed_package, located_by
from govern.shell.steps import Step
from govern.shell.unknowns import SEVERAL, Guesses, is_known

_SHELL = re.compile(r"(?:.*/)?(?:ba|z|da)?sh")
_GIVES_PATH = {"command", "dirname", "echo", "find", "ls", "printf", "readlink", "realpath", "which"}

_FILTERS = {"awk", "cut", "grep", "head", "sed", "sort", "tail", "tr"}
_PASS_THROUGH = {"command", "env", "exec", "nice", "nohup", "sudo", "time", "timeout", "xargs"}
_WRITING = (">", ">>", "&>", "&>>", ">|")
_ENVIRON = re.compile(r"""(?:environ|getenv)[\w.]*[(\[]["'](\w+)""")
_WRAPPERS = {"apptainer", "docker", "enroot", "mpirun", "podman", "singularity", "srun", "ssh"}
_EDITORS = {"cp", "git", "mv", "patch", "perl", "sed", "tee"}


class Command(NamedTuple):
    words: list[str]
    settings: list[str]  # NAME=value for each variable that it is given
    stdin: str  # a heredoc's text
    reads: list[str]
    writes: list[str]
    folder: str
    line: int
    callers: tuple[str, ...]
    exported: list[str]  # values that a program could take from its environment

    def path(self, word: str) -> str:
        return _join(self.folder, word)


def _join(folder: str, word: str) -> str:
    if word.startswith(("/", "$", "~")) or not folder:
        return word
    if word.rstrip("/") == ".." and "/" in folder.strip("/"):
        return posixpath.dirname(folder.rstrip("/"))
    if word in (".", "./"):
        return folder
    return posixpath.join(folder, word.removeprefix("./"))


def option(words: list[str], flags: str) -> str | None:
    for word, following in zip(words, [*words[1:], None], strict=False):
        for flag in flags.split():
            if word == flag:
                return following
            if word.startswith(f"{flag}="):
                return word.partition("=")[2]
    return None


def plain_command(step: Step, guesses: Guesses) -> Command:
    def likeliest(text: str) -> str:
        if is_known(text):
            return text
        spellings = guesses.spellings(text)
        return next(filter(installed_package, spellings), max(spellings[:2], key=bool))

    written = step.words
    if step.kind == "write":
        # The operator and the file come before the command that printed the text.
        written = written[2:]
    words = []
    for word in written:
        if word.startswith(SEVERAL):
            words += likeliest(word).split()
        else:
            words.append(likeliest(word))
    reads = [likeliest(target) for how, target in step.wiring if how == "<" and target]
    writes = [likeliest(target) for how, target in step.wiring if how in _WRITING and target]
    stdin = ""
    if not reads:
        stdin = likeliest(step.input or "")
    settings = [
        f"{name}={likeliest(value)}" for name, value in step.env.items() if "/" in value or "‹" in value
    ]
    while len(words) > 1 and words[0] in _PASS_THROUGH and words[:2] != ["command", "-v"]:
        wrapper = words.pop(0)
        if wrapper == "xargs" and installed_package(stdin):
            words.append(stdin)
        # The wrapper's own options, durations and variables.
        while len(words) > 1 and re.match(r"-|\d|\w+=", words[0]):
            settings.append(words.pop(0))
    named = _ENVIRON.findall(stdin + " ".join(words))
    exported = [likeliest(step.env[name]) for name in named if name in step.env]
    folder = likeliest(step.folder)
    return Command(words or [""], settings, stdin, reads, writes, folder, step.line, step.callers, exported)


def printed_by(command: Command) -> str:
    """What a program is likely to print, where that is a path."""
    name, *arguments = command.words
    if "show" in arguments and any("pip" in word for word in command.words):
        return f"/site-packages/{arguments[-1]}"
    if "-c" in arguments or command.stdin:
        # The module to look up may be the code's argument.
        code = (" ".join(arguments) + command.stdin).replace("sys.argv[1]", repr(arguments[-1:])[1:-1])
        located = located_by(code)
        if located:
            return located
    operands = [word for word in arguments if not word.startswith(("-", "%"))]
    if name == "mktemp":
        return "/tmp/mktemp"
    if name in ("find", "grep", "ls"):
        for path in map(command.path, _found_by(operands)):
            if installed_package(path):
                return path
    if name == "dirname" and operands and operands[0].count("/") > 2:
        return posixpath.dirname(operands[0])
    if name in _GIVES_PATH and operands:
        return operands[0]
    if name in _FILTERS and command.stdin:
        return command.stdin.strip()
    return "${_}"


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


def inner_script(words: list[str], stdin: str) -> str:
    """Shell that is handed to another shell, maybe through srun or docker."""
    for index, word in enumerate(words):
        if word.endswith("sh") and _SHELL.fullmatch(word):
            for flag, script in zip(words[index + 1 :], words[index + 2 :], strict=False):
                if re.fullmatch(r"-[a-z]*c", flag):
                    return script
            return stdin
    if words[0] in ("ssh", "sbatch"):
        return stdin
    return ""
