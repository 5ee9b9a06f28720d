"""The rule on the fields of configs, recipes and changelog entries."""

from collections.abc import Iterator
from typing import Any

from govern.changelog.entries import Entry
from govern.changes.snapshot import Config, Snapshot
from govern.check.findings import Fault
from govern.check.review import Review, Scope
from govern.check.rules import rule
from govern.check.rules.consistency import inconsistencies
from govern.check.rules.recipe_fields import recipe_faults
from govern.model.sources import Sources
from govern.support.cache import Cache
from govern.support.errors import GovernError
from govern.support.hashing import digest
from govern.yaml.document import Keys, dig, dotted

_EVAL_FIELDS = ("evals-only", "all-evals", "eval-min-prefill-ep")
_FREE_TEXT = ("config-keys", "description", "pr-link")
_EXCLUDES = {
    "no-evals": _EVAL_FIELDS,
    "append-only": _EVAL_FIELDS,
    "retired": (*_EVAL_FIELDS, "no-evals", "append-only", "scenario-type"),
}
_BOUND: tuple[Keys, ...] = (
    ("model", "path"),
    ("model", "container"),
    ("model", "precision"),
    ("benchmark", "concurrencies"),
)

Violations = list[tuple[Keys, str, str, bool]]


@rule("schema", "error")
def schema(review: Review) -> Iterator[Fault]:
    """A field of a config, a recipe or a new changelog entry is missing, mistyped or inconsistent.

    Configs are checked against schemas/master.schema.json, or against `layout.schema`, and then for fields
    that contradict each other or the runner list. A field that govern does not know is kept, counts in the
    fingerprint, and warns; `layout.extra-fields` declares it. A near miss of a known field is an error.

    Launchers read more of a recipe than govern does, so it may have any field but such a near miss. The
    fields in schemas/recipe.schema.json must have their types, and a JSON argument must parse.

    ```yaml
    { tp: 8, dp-atn: true, conc-list: [4] }     # fails: did you mean dp-attn?
    { tp: 8, dcp-size: 3, conc-list: [4] }      # fails: 3 does not divide 8
    { tp: 8, dp-attn: true, conc-list: [4] }    # passes
    ```
    """
    yield from review.introduced(_config_faults)
    yield from review.introduced(recipe_faults)
    if review.policy["fragments"]:
        yield from review.introduced(_bound_keys)
    edits = review.change.changelog
    for entry in [] if edits.fault else edits.appended:
        yield from _entry_faults(review.change.head, entry)


def _config_faults(scope: Scope) -> Iterator[Fault]:
    snapshot = scope.snapshot
    for config in scope.configs:
        found = list(_graded(snapshot, _config_violations(snapshot, config)))
        if not any(certain for *_, certain in found):
            if config.malformed:
                found.append((config.malformed.keys, str(config.malformed), "", True))
            else:
                found += [
                    (keys, message, "", True)
                    for keys, message in inconsistencies(snapshot, config, scope.review.policy)
                ]
                found += _unlisted_runner(snapshot, config.entry["runner"])
        for keys, message, hint, certain in found:
            message = f"{config.key}: {message}"
            yield Fault(
                config.path,
                (config.key, *keys),
                message,
                hint or "see docs/configs.md",
                config.key,
                soft=not certain,
            )


def _unlisted_runner(snapshot: Snapshot, label: str) -> Violations:
    """Only a warning: a CI system can know labels that the list does not."""
    if Sources(snapshot.answers).runner(label).listed:
        return []
    message = f"the runner {label} is not in {snapshot.layout.runners}"
    return [(("runner",), message, "check the spelling, or list it there", False)]


def _config_violations(snapshot: Snapshot, config: Config) -> Violations:
    piece = snapshot.pieces[config.key]
    if not snapshot.layout.schema:
        return snapshot.cache.memo(
            f"schema:{piece.digest}", lambda: _violations("master", {config.key: config.entry})
        )
    from govern.yaml.validation import is_schema

    path = snapshot.tree.resolve(snapshot.layout.schema)
    own: Any = snapshot.yaml(path).value if path else None
    if not is_schema(own):
        raise GovernError(
            f"layout.schema, {snapshot.layout.schema}, is missing or is not a JSON Schema", "correct it"
        )
    return _violations(own, {config.key: config.entry})


def _violations(schema: str | dict[str, Any], container: Any) -> Violations:
    """`container` is a master with one config, or a changelog with one entry."""
    from govern.yaml.validation import shipped_schema, validate

    found = validate(shipped_schema(schema) if isinstance(schema, str) else schema, container, brief=True)
    return [(keys[1:], message, hint, unknown) for keys, message, hint, unknown in found]


def _graded(snapshot: Snapshot, violations: Violations) -> Iterator[tuple[Keys, str, str, bool]]:
    """The last item becomes whether the fault is certain."""
    for keys, message, hint, unknown in violations:
        if not unknown:
            yield keys, message, hint, True
        elif keys[-1] not in snapshot.layout.extra_fields:
            certain = bool(hint) or keys[:-1] == ("scenarios",)
            yield (
                keys,
                message,
                hint or "if it is meant, list it under layout.extra-fields in govern.toml",
                certain,
            )


def entry_violations(cache: Cache, entry: Any) -> Violations:
    """Entries differ in their words far more often than in their form, so a valid form is validated once.

    That spares most commits the import of jsonschema, which is a fifth of the hook's time.
    """
    form = entry
    if isinstance(entry, dict):
        form = {name: _wordless(value) if name in _FREE_TEXT else value for name, value in entry.items()}
    valid = cache.memo(
        f"entry-form:{digest(ascii(form).encode())}", lambda: not _violations("changelog", [form])
    )
    return [] if valid else _violations("changelog", [entry])


def _wordless(value: Any) -> Any:
    """Any text stands for any other, and one line of it for several."""
    if isinstance(value, list):
        lines = [_wordless(line) for line in value]
        return ["text"] if lines and all(line == "text" for line in lines) else value
    return "text" if isinstance(value, str) and value.strip() else value


def _entry_faults(snapshot: Snapshot, entry: Entry) -> Iterator[Fault]:
    found = list(_graded(snapshot, entry_violations(snapshot.cache, entry.value)))
    for switch, excluded in _EXCLUDES.items():
        for field in excluded if entry.says(switch) else ():
            if entry.fields.get(field):
                found.append(((field,), f"{field} cannot go with {switch}", "remove one of them", True))
    for keys, message, hint, certain in found:
        yield Fault(
            entry.changelog.path,
            entry.line_of(keys),
            f"new entry: {message}",
            hint or "see docs/changelog.md",
            soft=not certain,
        )


def _bound_keys(scope: Scope) -> Iterator[Fault]:
    for point in scope.points:
        if point.recipe and point.row.recipe_dir is not None:
            for keys in _BOUND:
                if dig(point.recipe.variant.body, *keys) is not None:
                    message = (
                        f"{point.recipe.path} sets {dotted(keys)}, which the launcher binds from the master"
                    )
                    yield Fault(
                        *scope.place(point),
                        message,
                        "remove it from the recipe",
                        point.config,
                        point,
                        keys,
                        soft=True,
                    )
