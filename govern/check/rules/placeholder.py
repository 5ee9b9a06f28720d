"""The rule against values that are still to be filled in."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from govern.changelog.links import PENDING, waiver_name
from govern.check.review import Review, Scope
from govern.check.rules import rule
from govern.model.faults import Fault
from govern.model.values import decode
from govern.shell.reach import is_shell
from govern.support import placeholders
from govern.yaml.document import Keys, leaves

_FILL = "fill in the real value"


@rule("placeholder", "error")
def placeholder(review: Review) -> Iterator[Fault]:
    """A governed value or a new description holds a placeholder such as TBD, TODO or XXX.

    govern searches the masters, recipes, the runner list and the variables that launch scripts set. It finds
    a placeholder in any letter case, and also as part of a value. `nightly-TBD`, `PLACEHOLDER` and `<fill
    in>` all count. It ignores comments, `mktemp` templates and prose that is about a placeholder.

    At the draft stage this rule only warns. A waiver may be called `XXX.md` until the merge stage. Links are
    checked by `changelog-link` instead.

    ```yaml
    image: vllm/vllm-openai:nightly-TBD    # fails
    image: vllm/vllm-openai:v0.20.1        # TODO: bump (passes)
    ```
    """
    faults = [*review.introduced(_in_values), *_in_descriptions(review), *_in_waiver_names(review)]
    return (replace(fault, soft=review.stage == "draft") for fault in faults)


def _in_values(scope: Scope) -> Iterator[Fault]:
    snapshot = scope.snapshot
    for config in scope.configs:
        for keys, text in _found(config.entry):
            hint = _FILL
            if keys == ("image",):
                hint = "govern resolve-image --contains NAME#N --write"
            yield Fault(config.path, (config.key, *keys), f"{config.key}: {text}", hint, config.key)
    # The first config that uses a file answers for it.
    documents: dict[str, str] = {}
    scripts: dict[str, str] = {}
    for point in scope.points:
        for path in point.origins.documents:
            documents.setdefault(path, point.config)
        for file in point.launch.files:
            if is_shell(file.path) and file.purpose != "unread":
                scripts.setdefault(file.path, point.config)
    for path in sorted({*scope.files, *documents}):
        for keys, text in _found(snapshot.yaml(path).value):
            yield Fault(path, keys, text, _FILL, documents.get(path))
    for path in sorted(scripts):
        for name, value, line in scope.sources.script(path)["assignments"]:
            if placeholders.in_assignment(value):
                yield Fault(path, line, f"{name} is a placeholder: {value:.100}", _FILL, scripts[path])


def _found(document: Any) -> Iterator[tuple[Keys, str]]:
    for keys, value in leaves(document):
        for inner, text in leaves(decode(value), keys):
            if isinstance(text, str) and placeholders.in_value(text):
                name = next((key for key in reversed(inner) if isinstance(key, str)), "a value")
                yield keys, f"{name} is a placeholder: {' '.join(text.split()):.100}"


def _in_descriptions(review: Review) -> Iterator[Fault]:
    for entry in review.new_entries:
        for number, text in enumerate(entry.description):
            judged = text
            if review.stage != "merge":
                judged = waiver_name(PENDING).sub("", text)
            found = placeholders.in_prose(judged)
            if found:
                line = entry.line_of(("description", number))
                message = f"a new description holds a placeholder: {found}"
                yield Fault(entry.changelog.path, line, message, "say what changed")


def _in_waiver_names(review: Review) -> Iterator[Fault]:
    change = review.change
    for path in change.head.tree.under(change.head.layout.waivers):
        name = posixpath.basename(path).partition(".")[0].removesuffix("_zh")
        allowed = name == PENDING and review.stage != "merge"
        unnumbered = placeholders.in_value(name) or name.upper().startswith("PENDING")
        if unnumbered and not allowed and (review.audit or path not in change.base.tree.entries):
            hint = f"name it after the pull request, or {PENDING}.md"
            if name == PENDING:
                hint = "govern changelog link N"
            yield Fault(path, 1, "the waiver's name is a placeholder", hint)
