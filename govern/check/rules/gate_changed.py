"""The rule on a change that edits the settings by which it is read.

Head has to be read with its own layout, or no folder could ever move. So where the layout differs, the change
is judged a second time, with base's value of each setting that does not merely follow a move.
"""

from collections.abc import Iterator
from typing import Any

from govern.changelog.links import LinkForm
from govern.changes.change import Change
from govern.changes.snapshot import Snapshot
from govern.check.findings import Finding
from govern.check.review import Review
from govern.check.rules import all_rules, rule
from govern.model.faults import Fault
from govern.settings.load import FILE, Settings

_ID = "gate-changed"
_PLACES = (
    "changelog",
    "waivers",
    "results",
    "runners",
    "golden",
    "recipes",
    "multinode-recipes",
    "shared-blocks",
)
"""Each names one file or folder."""
_FIELD_CHECKS = ("schema", "extra-fields")
_NEVER_PUT_BACK = ("root", "masters", "marker", "reader")
"""With other masters there are other configs, which events already report."""


@rule(_ID, "error", waivable=False)
def gate_changed(review: Review) -> Iterator[Fault]:
    """A change edits `[layout]` or the preset, and that hides one of its own errors.

    govern judges such a change a second time, with base's layout, and reports any error that shows only then.
    Here are three examples:

    - The entry is in a new changelog, while the old changelog is still there.
    - The change edits a script that `layout.shared` now covers.
    - A config has a field that only the new `layout.schema` allows.

    Correct the error, or merge the new settings in a change of their own. Really moving a file or a folder
    passes, because govern keeps a setting that only follows the files to their new place.

    Three cases only warn. The new layout hides a `shared-input` warning, a config passes because the schema's
    file is edited, or a new entry's link passes because the change sets `changelog.link`.
    """
    change = review.change
    yield from _new_link_form(review)
    names = _settings_to_put_back(change)
    edited_schema = _edited_schema(change)
    if not names and not edited_schema:
        return

    reported = {(name, fault.config) for name, fault in _blocking_faults(review, change)}
    if names:
        cause = f"the edit to {', '.join(f'layout.{name}' for name in names)}"
    else:
        cause = f"the edit to {change.gate.layout.schema}"
    for name, fault in _blocking_faults(review, _as_base_reads_it(change, names, edited_schema)):
        if (name, fault.config) in reported:
            continue
        reported.add((name, fault.config))
        yield Fault(
            FILE if FILE in change.head.tree.entries else fault.path,
            1,
            f"{cause} hides {name}: {fault.message}",
            "merge that edit in a change of its own; if files have moved, delete the old ones",
            fault.config,
            soft=not names or name == "shared-input",
        )


def _settings_to_put_back(change: Change) -> list[str]:
    if change.gate.digest == change.head.settings.digest or not change.base.masters:
        return []
    old, new = change.gate.values["layout"], change.head.settings.values["layout"]
    differing = [name for name in old | new if old.get(name) != new.get(name)]
    return [name for name in differing if name not in _NEVER_PUT_BACK and _applies_to_base(change, name)]


def _applies_to_base(change: Change, name: str) -> bool:
    return name not in _PLACES or bool(_files_at(change.base, _old_value(change, name)))


def _applies_to_head(change: Change, name: str) -> bool:
    """False where the files that base's value stands for may have moved."""
    if name in _FIELD_CHECKS:
        return True
    if name not in _PLACES:
        # Which files a pattern or a script rule stands for is not known here, so any deletion may be a move.
        return change.paths <= change.head.tree.entries.keys()
    place = _old_value(change, name)
    return _files_at(change.base, place) <= _files_at(change.head, place)


def _old_value(change: Change, name: str) -> str:
    layout = change.gate.values["layout"]
    value: str = layout.get(name, layout["recipes"])  # Only `multinode-recipes` can be unset.
    return value


def _files_at(side: Snapshot, place: str) -> set[str]:
    """The file or folder's files, by their paths from it, which a move of the whole project keeps."""
    path = side.layout.path(place)
    if side.tree.resolve(path):
        return {""}
    return {file.removeprefix(path) for file in side.tree.under(path)}


def _edited_schema(change: Change) -> dict[str, bytes]:
    """Base's own schema, by the path where head would look for it. Empty if head has it there."""
    base, head = change.base.tree, change.head.tree
    old_path = change.gate.layout.schema and base.resolve(change.gate.layout.schema)
    if not old_path:
        return {}
    path = change.head.layout.path(change.gate.values["layout"]["schema"])
    new_path = head.resolve(path)
    if new_path == old_path and not change.differs(old_path):
        return {}
    return {path: base.read(old_path)}


def _as_base_reads_it(change: Change, names: list[str], schema: dict[str, bytes]) -> Change:
    """A base from before govern.toml is read with head's, so both sides have their settings put back."""
    base, head = change.base, change.head
    in_head = [name for name in names if _applies_to_head(change, name)]
    return Change(
        Snapshot(base.cache, base.tree, _with_values(base.settings, change.gate, names)),
        Snapshot(head.cache, head.tree.holding(schema), _with_values(head.settings, change.gate, in_head)),
        change.gate,
    )


def _with_values(settings: Settings, source: Settings, names: list[str]) -> Settings:
    layout: dict[str, Any] = dict(settings.values["layout"])
    for name in names:
        layout.pop(name, None)
        if name in source.values["layout"]:
            layout[name] = source.values["layout"][name]
    return settings.with_layout(layout)


def _blocking_faults(like: Review, change: Change) -> Iterator[tuple[str, Fault]]:
    """The change's errors and its `shared-input` warning, each with its rule, unless a waiver excuses it."""
    review = Review(change, stage=like.stage, pr=like.pr)
    for name, other in all_rules().items():
        severity = change.gate.severity.get(name, other.severity)
        # A layout that finds a recipe which base's could not find hides nothing.
        if name in (_ID, "recipe-unresolved") or severity == "off":
            continue
        if severity != "error" and name != "shared-input":
            continue
        for fault in other.find(review):
            finding = Finding(name, severity, fault.path, 1, fault.config, fault.message, fault.hint)
            is_excused = other.waivable and review.excuses.excuse(finding).waiver
            if not fault.soft and not is_excused:
                yield name, fault


def _new_link_form(review: Review) -> Iterator[Fault]:
    """Where base sets no link, head's setting counts: that is how a repository moves."""
    change = review.change
    if change.gate.link or not change.head.settings.link:
        return
    usual = LinkForm(None, change.base.changelog)
    for entry in review.new_entries:
        if change.links.number(entry.link) and not usual.number(entry.link):
            yield Fault(
                entry.changelog.path,
                entry.line_of(("pr-link",)),
                f"pr-link {entry.link} passes only because this change sets changelog.link",
                "check that the repository has moved there",
                soft=True,
            )
