"""The files that a config is resolved from, read through questions that are written down.

A config whose entry and answers are the same in two trees has the same points in both. That is how a change
is judged without resolving the configs that it leaves alone.
"""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

from govern.engines import BUILT_IN, engine_named
from govern.engines.base import Engine
from govern.git.repository import TooLarge
from govern.git.trees import Tree
from govern.settings.layout import Layout
from govern.shell.reach import Reach, ScriptFacts, globbed, is_shell, reach
from govern.support import plugins
from govern.support.cache import Cache
from govern.support.hashing import hash_value
from govern.yaml.document import Document
from govern.yaml.read import read_file

Question = tuple[str, str]
"""Its kind and its subject."""

COPIES = "=copies"
"""Asks which variables a launcher makes from the job's."""


class Answers(dict[Question, Any]):
    """One tree's answers, each worked out once."""

    def __init__(self, cache: Cache, tree: Tree, layout: Layout, part: Callable[[Any, str], Any]) -> None:
        """`part` picks what the runner list says about one subject."""
        self.cache = cache
        self.tree = tree
        self.layout = layout
        self._part = part
        self._texts: dict[str, str] = {}

    def __missing__(self, question: Question) -> Any:
        answer = self._work_out(*question)
        self[question] = answer
        return answer

    def text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = self.tree.read(path).decode(errors="replace")
        return self._texts[path]

    def agree(self, asked: dict[Question, Any]) -> bool:
        return list(map(self.__getitem__, asked)) == list(asked.values())

    def revised(self, asked: dict[Question, Any], earlier: Tree, paths: set[str]) -> set[Question]:
        """Which of these answers, given by a tree that differs from this one in `paths`, hold no longer."""
        doubtful = set(asked)
        if self.tree.resolve(self.layout.runners) not in paths and self.tree.same_paths(earlier, paths):
            doubtful = asked.keys() & {(kind, path) for path in paths for kind in ("oid", "executable")}
            if any(map(self.layout.is_shared, paths)):
                doubtful |= {question for question in asked if question[0] == "library"}
        return {question for question in doubtful if self[question] != asked[question]}

    def _work_out(self, kind: str, subject: str) -> Any:
        match kind:
            case "resolve":
                return self.tree.resolve(subject)
            case "oid" if subject in self.tree.entries:
                return self.tree.oid(subject)
            case "under":
                return self.tree.under(subject)
            case "glob":
                return globbed(subject, self.tree.under)
            case "shared":
                return self.layout.is_shared(subject)
            case "name":
                return subject in self.tree.names
            case "folder":
                return bool(self.tree.under(subject))
            case "executable" if subject in self.tree.entries:
                return self.tree.is_executable(subject)
            case "library":
                return self._library_facts(*subject.split("\0"))
            case "plugins":
                return plugins.code_version()
            case "runner":
                return self._runner_facts(subject)
        return None

    def _library_facts(self, path: str, subject: str) -> Any:
        """Only a part of a shared library is asked for, so that most edits of it touch no config."""

        def read() -> dict[str, Any]:
            from govern.shell.shared_library import read_library

            try:
                return read_library(self.tree.read(path).decode("utf-8-sig", errors="replace"))
            except TooLarge:
                return read_library("source unread")

        if path not in self.tree.entries:
            return None
        library = self.cache.memo(f"library:{self.tree.oid(path)}", read)
        if subject == COPIES:
            return library["copies"]
        if not subject.startswith("="):
            return library["functions"].get(subject)
        known = set(subject[1:].split())
        statements = [text for text, writes in library["statements"] if known.intersection(writes)]
        return statements, library["exports"], library["is_open"]

    def _runner_facts(self, subject: str) -> Any:
        """None where the runner list does not parse."""
        path = self.tree.resolve(self.layout.runners)
        if path is None:
            return self._part(None, subject)
        runners = read_file(self.cache, self.tree, path)
        if runners.fault:
            return None
        return self._part(runners.value, subject)


class Sources:
    """One config's view of a tree. Paths are from the top of the repository."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self._tree = answers.tree
        self.cache = answers.cache
        self.layout = answers.layout
        self.asked: dict[Question, Any] = {}
        self.unreadable: set[str] = set()
        self._reached: dict[tuple[str, frozenset[tuple[str, str]]], Reach] = {}

    def _ask(self, kind: str, subject: str) -> Any:
        answer = self._answers[kind, subject]
        self.asked[kind, subject] = answer
        return answer

    def apart(self) -> "Sources":
        """A view that writes down its own questions, for an answer that is to be cached."""
        return Sources(self._answers)

    def ask_again(self, asked: dict[Question, Any]) -> bool:
        """Whether this tree gives the same answers. If so, they count as asked here."""
        if not self._answers.agree(asked):
            return False
        self.asked |= asked
        return True

    def oid(self, path: str) -> str:
        return str(self._ask("oid", path))

    def text(self, path: str) -> str:
        """Empty for a file that is too large to be read."""
        self.oid(path)
        try:
            return self._answers.text(path)
        except TooLarge:
            if is_shell(path):
                self.unreadable.add(path)
            return ""

    def is_executable(self, path: str) -> bool:
        return bool(self._ask("executable", path))

    def ask_library(self, path: str, subject: str) -> Any:
        return self._ask("library", f"{path}\0{subject}")

    def resolve(self, path: str) -> str | None:
        """The regular file that a path leads to, if any."""
        found: str | None = self._ask("resolve", path)
        return found

    def under(self, folder: str) -> list[str]:
        return list(self._ask("under", folder))

    def glob(self, pattern: str) -> list[str]:
        return list(self._ask("glob", pattern))

    def has_folder(self, folder: str) -> bool:
        return bool(self._ask("folder", folder))

    def has_name(self, name: str) -> bool:
        return bool(self._ask("name", name))

    def is_shared(self, path: str) -> bool:
        return bool(self._ask("shared", path))

    def uses_plugins(self) -> None:
        """Record that another package's code has a part in the config's points."""
        self._ask("plugins", "")

    def engine(self, name: str) -> Engine:
        if name not in BUILT_IN:
            self.uses_plugins()
        return engine_named(name)

    def runner_facts(self, label: str) -> Any:
        """The reader's part of the runner list. None where that file does not parse."""
        facts = self._ask("runner", label)
        if facts is None:
            self.unreadable.add(self.resolve(self.layout.runners) or self.layout.runners)
        return facts

    def yaml(self, path: str) -> Document:
        """A file that the config cannot do without. If it does not parse, the config is not usable."""
        document = self.try_yaml(path)
        if document.fault:
            self.unreadable.add(path)
        return document

    def try_yaml(self, path: str) -> Document:
        self._ask("oid", path)
        return read_file(self.cache, self._tree, path)

    def script(self, path: str) -> ScriptFacts:
        def parse() -> ScriptFacts:
            from govern.shell.facts import read_script

            return read_script(self._tree.read(path))

        oid = self._ask("oid", path)
        try:
            return self.cache.memo(f"script:{oid}", parse)
        except TooLarge:
            self.unreadable.add(path)
            return {"digest": oid, "references": [], "folders": [], "copies": {}, "assignments": []}

    def reach(self, entry: str, variables: Mapping[str, str]) -> Reach:
        """Most rows of a config start one script in the same way."""
        start = (entry, frozenset(variables.items()))
        if start not in self._reached:
            self._reached[start] = reach(self, entry, self.layout.root, variables)
        return self._reached[start]

    def digest(self, path: str) -> str:
        """A hash of what a file says: comments and layout do not count in shell or YAML."""
        oid: str = self._ask("oid", path)
        if is_shell(path):
            return self.script(path)["digest"]
        if path.endswith((".yaml", ".yml")):
            document = self.try_yaml(path)
            if not document.fault:
                return self.cache.memo(f"value-hash:{oid}", lambda: hash_value(document.value))
        try:
            return self.cache.memo(f"sha256:{oid}", lambda: hashlib.sha256(self._tree.read(path)).hexdigest())
        except TooLarge:
            return oid
