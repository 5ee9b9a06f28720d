"""Note the repository's files that a step reads. They are not evaluated, so all that they say counts."""

import posixpath
import re
from collections.abc import Iterable

from govern.shell import naming
from govern.shell.reach import is_shell, reach
from govern.shell.shell import Shell
from govern.shell.steps import WORKSPACE, Step

SHEBANG = re.compile(r"#!.*\b(?:ba)?sh\b")


def is_script(shell: Shell, named: str) -> bool:
    if is_shell(named):
        return True
    path = shell.files.resolve(named)
    return "." not in posixpath.basename(named) and bool(path and SHEBANG.match(shell.files.text(path)))


def reach_files(shell: Shell, texts: Iterable[str]) -> None:
    for text in texts:
        if "/" in text or "." in text or "‹" in text:
            reach_named(shell, naming.files_named(shell, text))


def reach_variables(shell: Shell, step: Step) -> None:
    if step.env is not shell.searched_env:
        reach_files(shell, sorted(text for _, text in step.env.items() - shell.searched_env.items()))
        shell.searched_env = step.env


def reach_named(shell: Shell, names: Iterable[str]) -> None:
    for named in names:
        path = shell.files.resolve(named)
        if path is None or shell.found.files.get(path) is False:
            continue
        if shell.files.is_shared(path):
            shell.found.shared[path] = None
        elif f"{WORKSPACE}/{named}" not in shell.sources:
            reach_as_text(shell, named)


def reach_as_text(shell: Shell, named: str) -> None:
    """A file that counts by all that it says, with whatever it names in turn."""
    path = shell.files.resolve(named) or named
    shell.found.files[path] = False
    if is_script(shell, named):
        reached = reach(shell.files, named, shell.root)
        shell.found.shared |= dict.fromkeys(reached.shared)
        for other in reached.files[1:]:
            if is_shell(other):
                shell.found.files[other] = False
            else:
                reach_named(shell, [other])
    elif path.endswith(".py"):
        reach_named(shell, naming.modules_imported(shell, shell.files.text(path), posixpath.dirname(path)))
