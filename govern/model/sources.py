"""The files that a config is resolved from, read through questions that are written down.

A config whose entry and answers are the same in two trees has the same points in both. That is how a change
is judged without resolving the configs that it leaves alone.
"""

import hashlib
from collections.abc import Iterable
from typing import Any

from govern.git.repository import TooLarge
from govern.git.trees import Tree
from govern.model.runners import Runner, read_runner
from govern.settings.layout import Layout
from govern.shell.reach import Reach, ScriptFacts, is_shell, reach
from govern.support.cache import Cache
from govern.support.hashing import hash_value
from govern.yaml.document import Document
from govern.yaml.read import read_file

Question = tuple[str, str]


class Answers(dict[Question, Any]):
    """One tree's answers, each worked out once."""

    def __init__(self, cache: Cache, tree: Tree, layout: Layout) -> None:
        self.cache = cache
        self.tree = tree
        self.layout = layout

    def __missing__(self, question: Question) -> Any:
        self[question] = answer = self._work_out(*question)
        return answer

    def agree(self, asked: dict[Question, Any]) -> bool:
        return list(map(self.__getitem__, asked)) == list(asked.values())

    def revised(self, asked: dict[Question, Any], earlier: Tree, paths: set[str]) -> set[Question]:
        """Which of these answers, given by a tree that differs from this one in `paths`, hold no longer."""
        doubtful: Iterable[Question] = asked
        if self.tree.resolve(self.layout.runners) not in paths and self.tree.same_paths(earlier, paths):
            doubtful = asked.keys() & {("oid", path) for path in paths}
        return {question for question in doubtful if self[question] != asked[question]}

    def _work_out(self, kind: str, subject: str) -> Any:
        match kind:
            case "resolve":
                return self.tree.resolve(subject)
            case "oid":
                return self.tree.oid(subject) if subject in self.tree.entries else None
            case "under":
                return self.tree.under(subject)
            case "name":
                return subject in self.tree.names
            case "folder":
                return bool(self.tree.under(subject))
        path = self.tree.resolve(self.layout.runners)
        runners = read_file(self.cache, self.tree, path) if path else Document(None)
        return None if runners.fault else tuple(read_runner(runners.value, subject))


class Sources:
    """One config's view of a tree."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self._cache = answers.cache
        self._tree = answers.tree
        self.layout = answers.layout
        self.asked: dict[Question, Any] = {}
        self.unreadable: set[str] = set()
        self._reached: dict[tuple[str, frozenset[tuple[str, str]]], Reach] = {}

    def _ask(self, kind: str, subject: str) -> Any:
        self.asked[kind, subject] = answer = self._answers[kind, subject]
        return answer

    def resolve(self, path: str) -> str | None:
        found: str | None = self._ask("resolve", path)
        return found

    def under(self, folder: str) -> list[str]:
        return list(self._ask("under", folder))

    def has_folder(self, folder: str) -> bool:
        return bool(self._ask("folder", folder))

    def has_name(self, name: str) -> bool:
        return bool(self._ask("name", name))

    def is_shared(self, path: str) -> bool:
        return self.layout.is_shared(path)

    def runner(self, label: str) -> Runner:
        if facts := self._ask("runner", label):
            return Runner(*facts)
        self.unreadable.add(self.resolve(self.layout.runners) or self.layout.runners)
        return read_runner(None, label)

    def yaml(self, path: str) -> Document:
        self._ask("oid", path)
        document = read_file(self._cache, self._tree, path)
        if document.fault:
            self.unreadable.add(path)
        return document

    def script(self, path: str) -> ScriptFacts:
        def parse() -> ScriptFacts:
            from govern.shell.facts import read_script

            return read_script(self._tree.read(path))

        oid = self._ask("oid", path)
        try:
            return self._cache.memo(f"script:{oid}", parse)
        except TooLarge:
            self.unreadable.add(path)
            return {"digest": oid, "references": [], "folders": [], "copies": {}, "assignments": []}

    def reach(self, entry: str, env: dict[str, str]) -> Reach:
        """Most rows of a config start one script in the same way."""
        if (start := (entry, frozenset(env.items()))) not in self._reached:
            self._reached[start] = reach(self, entry, self.layout.root, env)
        return self._reached[start]

    def digest(self, path: str) -> str:
        """A hash of what a file says: comments and layout do not count in shell or YAML."""
        oid: str = self._ask("oid", path)
        if is_shell(path):
            return self.script(path)["digest"]
        if (
            path.endswith((".yaml", ".yml"))
            and not (document := read_file(self._cache, self._tree, path)).fault
        ):
            return self._cache.memo(f"value-hash:{oid}", lambda: hash_value(document.value))
        try:
            return self._cache.memo(
                f"sha256:{oid}", lambda: hashlib.sha256(self._tree.read(path)).hexdigest()
            )
        except TooLarge:
            return oid
