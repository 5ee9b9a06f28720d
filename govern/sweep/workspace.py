"""A copy of a tree for scripts to run in, so that what runs is what was fingerprinted."""

import os
import posixpath
import shutil
from pathlib import Path

from govern.git.trees import Tree
from govern.settings.layout import Layout
from govern.shell.reach import is_shell


def in_project(path: str, layout: Layout) -> str:
    """A path in the repository, from the project's root."""
    return posixpath.relpath(f"/{path}", f"/{layout.root}")


def export(tree: Tree, folder: Path, without: str) -> None:
    """Write the tree's files, less those under `without`, and the submodules that are checked out."""
    repository = tree.repository
    stored = []
    for path, (mode, oid) in tree.entries.items():
        if path.startswith(f"{without}/"):
            continue
        if tree.is_unwritten(path):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(tree.read(path))
        elif oid:
            stored.append(os.fsencode(f"{mode} {oid}\t{path}\0"))
        else:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(repository.top / path, folder / path, follow_symlinks=False)
            if is_shell(path) and not (folder / path).is_symlink():
                # As git would store it: bash cannot run a checkout's CRLF.
                (folder / path).write_bytes(tree.read(path))
    folder.mkdir(exist_ok=True)
    # Through an index of its own, so that git applies filters such as LFS and leaves the user's alone.
    env = {"GIT_INDEX_FILE": f"{folder}.index"}
    repository.run("update-index", "-z", "--index-info", stdin=b"".join(stored), env=env)
    repository.run("-c", "core.autocrlf=false", "checkout-index", "--all", f"--prefix={folder}/", env=env)
    for record in repository.text("ls-files", "-z", "--stage").split("\0"):
        path = record.partition("\t")[2]
        if record.startswith("160000 ") and (repository.top / path).is_dir():
            skip = shutil.ignore_patterns(".git")
            shutil.copytree(
                repository.top / path, folder / path, symlinks=True, ignore=skip, dirs_exist_ok=True
            )
