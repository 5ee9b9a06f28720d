"""Rules on how governed YAML is written."""

from collections.abc import Iterator
from contextlib import suppress

from govern.check.review import Review, Scope
from govern.check.rules import rule
from govern.git.repository import TooLarge
from govern.model.faults import Fault
from govern.shell.reach import is_shell
from govern.yaml.document import dotted, unnumbered


@rule("yaml-invalid", "error", waivable=False)
def yaml_invalid(review: Review) -> Iterator[Fault]:
    """A governed file does not parse, holds conflict markers, or exceeds a size, depth or alias limit.

    The governed files are the masters, the runner list, recipes, shared blocks, golden curves and the
    changelog. govern also searches scripts, but only for conflict markers.

    govern cannot compare the points behind a file that it cannot read. A change that repairs a master
    therefore gets a warning, which says that its points were not compared.

    ```yaml
    conc-list: [4, 8     # fails
    conc-list: [4, 8]    # passes
    ```
    """
    change = review.change
    unreadable = {master.path: master.fault for master in change.head.masters}
    for master in change.base.masters:
        if master.fault and unreadable.get(master.path, True) is None:
            yield Fault(
                master.path, 1, "base's version does not parse, so its points were not compared", soft=True
            )
    needed = {path for config in review.head.configs for path in config.unreadable}
    unreadable |= {path: change.head.yaml(path).fault for path in sorted({*review.head.files, *needed})}
    changelog = change.head.changelog
    if review.audit:
        unreadable[changelog.path] = changelog.document.fault
    else:
        unreadable[changelog.path] = change.changelog.fault
    for path, fault in unreadable.items():
        if fault is None:
            continue
        if review.audit or change.differs(path) or path in needed:
            yield Fault(path, *fault, "correct the YAML")
        elif path != changelog.path and _may_feed_any_config(review):
            hint = "correct the YAML; base has this too, and the change edits files that its configs may run"
            yield Fault(path, *fault, hint)
        else:
            hint = "correct the YAML; it is unreadable in base too, and its points were not compared"
            yield Fault(path, *fault, hint, soft=True)
    yield from _conflicted_scripts(review)


def _may_feed_any_config(review: Review) -> bool:
    """Whether the change edits a recipe or a script, which a master that cannot be read may name."""
    change = review.change
    layout = change.head.layout
    edited = filter(change.differs, change.paths)
    return any(layout.is_data(path) or (is_shell(path) and not layout.is_shared(path)) for path in edited)


def _conflicted_scripts(review: Review) -> Iterator[Fault]:
    change, tree = review.change, review.change.head.tree
    reached = {file.path for point in review.head.points for file in point.launch.files}
    for path in sorted(reached.union(change.shared_edits) & tree.entries.keys()):
        if review.audit or change.differs(path):
            with suppress(TooLarge):
                opening, _, rest = (b"\n" + tree.read(path)).partition(b"\n<<<<<<< ")
                if b"\n>>>>>>> " in rest:
                    yield Fault(path, opening.count(b"\n") + 1, "it holds conflict markers", "resolve them")


@rule("duplicate-key", "error", waivable=False)
def duplicate_key(review: Review) -> Iterator[Fault]:
    """A mapping key or a config key is repeated.

    YAML readers keep the last value and silently drop the first. A config key must be unique across all of
    the masters. In the changelog, a repeated key usually means that a merge has lost a `- config-keys:` line
    and fused two entries.

    ```yaml
    { tp: 4, ep: 1, tp: 8 }    # fails
    { tp: 8, ep: 1 }           # passes
    ```
    """
    yield from review.introduced(_repeats)
    edits = review.change.changelog
    if review.audit:
        repeats = [(keys[1:], line) for keys, line in edits.head.document.duplicates]
    elif edits.fault:
        return
    else:
        repeats = edits.duplicates
    for keys, line in repeats:
        hint = "if two entries have fused, put back the second one's `- config-keys:` line"
        yield Fault(edits.head.path, line, f"an entry has {dotted(keys)} twice", hint)


def _repeats(scope: Scope) -> Iterator[Fault]:
    hint = "keep one; the last value is the one in effect"
    first_seen: dict[str, str] = {}
    for master in scope.snapshot.masters:
        for keys, line in master.duplicates:
            message = f"{keys[0]} is defined twice"
            if len(keys) > 1:
                message = f"{keys[0]} has {keys[-1]} twice"
            yield Fault(master.path, line, message, hint, str(keys[0]), subject=unnumbered(keys))
        for piece in master.pieces:
            key = piece.key
            other = first_seen.setdefault(key, master.path)
            if other != master.path:
                message = f"{key} is also defined in {other}"
                yield Fault(master.path, (key,), message, "rename or remove one", key, subject=(key,))
    for path in scope.files:
        for keys, line in scope.snapshot.yaml(path).duplicates:
            yield Fault(path, line, f"{dotted(keys)} is set twice", hint)


@rule("ambiguous-scalar", "warning")
def ambiguous_scalar(review: Review) -> Iterator[Fault]:
    """An unquoted value means one thing in YAML 1.1 and another in YAML 1.2.

    govern reads YAML as PyYAML does. So `on`, `off`, `yes` and `no` are booleans, `010` is 8, `1:30` is 90,
    and `1e5` is text. Your editor and other tools may read these values differently.

    ```yaml
    NCCL_P2P_LEVEL: off      # warns: the engine gets "False"
    NCCL_P2P_LEVEL: "off"    # passes
    ```
    """
    return review.introduced(_ambiguities)


def _ambiguities(scope: Scope) -> Iterator[Fault]:
    snapshot = scope.snapshot
    found = [(master.path, True, master.ambiguous) for master in snapshot.masters]
    found += [(path, False, snapshot.yaml(path).ambiguous) for path in scope.files]
    for path, is_master, scalars in found:
        for keys, line, text in scalars:
            from govern.yaml.scalars import read_plain

            message = f"{dotted(unnumbered(keys)[-1:])}: {text} is read as {read_plain(text)[0]!r}"
            hint = "quote it if it is text, or else write true, false or a plain number"
            config = None
            if is_master:
                config = str(keys[0])
            yield Fault(path, line, message, hint, config)
