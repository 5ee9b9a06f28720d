"""Drive real git and the installed `govern` command in temporary repositories."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests import forking

GOVERN = Path(sys.executable).with_name("govern")


def unavailable(reason):
    """Skip on a developer's machine. CI installs everything, so there it is a failure."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def needs(program):
    """The path of a program: what GOVERN_TEST_<PROGRAM> says, or else the one on PATH."""
    variable = f"GOVERN_TEST_{program.upper().replace('-', '_')}"
    found = shutil.which(os.environ.get(variable, program), path=f"{os.environ['PATH']}:/usr/sbin")
    return Path(found or unavailable(f"no {program}: put it on PATH, or its path in {variable}"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def git(directory, *args, check=True):
    done = subprocess.run(["git", *map(str, args)], cwd=directory, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def govern(directory, *args, env=None, timeout=120, **kwargs):
    """Under GOVERN_TEST_FORK, a run that asks for nothing special is forked, which is quicker."""
    arguments = list(map(str, args))
    if os.environ.get("GOVERN_TEST_FORK") and not (env or kwargs):
        done = forking.run(arguments, directory, timeout)
    else:
        done = subprocess.run(
            [GOVERN, *arguments],
            cwd=directory,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            timeout=timeout,
            **kwargs,
        )
    assert done.returncode != 3, done.stderr
    return done


class Repo:
    def __init__(self, path):
        self.path = Path(path)

    @classmethod
    def create(cls, path):
        path.mkdir(parents=True)
        git(path, "init", "-q", "-b", "main")
        return cls(path)

    def git(self, *args, check=True):
        return git(self.path, *args, check=check)

    def read(self, name):
        return (self.path / name).read_bytes().decode()

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def append(self, name, text):
        self.write(name, self.read(name) + text)

    def replace(self, name, old, new, count=1):
        text = self.read(name)
        assert old in text, f"{old!r} is not in {name}"
        self.write(name, text.replace(old, new, count))

    def copy(self, tree):
        """Copy contents only: the source may be read-only."""
        for path in tree.rglob("*"):
            if path.is_file():
                self.write(path.relative_to(tree), path.read_bytes())

    def commit(self, message="Change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def govern(self, *args, **kwargs):
        return govern(self.path, *args, **kwargs)

    def json(self, *args, **kwargs):
        done = self.govern(*args, "--format", "json", **kwargs)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)
