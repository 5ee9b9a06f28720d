"""The rule on the fields of configs, recipes and changelog entries."""

from collections.abc import Iterator

from govern.changelog.entries import EVAL_FIELDS, Entry
from govern.changes.snapshot import Snapshot
from govern.check.review import Review
from govern.check.rules import rule
from govern.formats.violations import Objection, graded, violations
from govern.model.faults import Fault

_EXCLUDES = {
    "no-evals": EVAL_FIELDS,
    "append-only": EVAL_FIELDS,
    "retired": (*EVAL_FIELDS, "no-evals", "append-only", "scenario-type"),
}


@rule("schema", "error")
def schema(review: Review) -> Iterator[Fault]:
    """A field of a config, a recipe or a new changelog entry is missing, mistyped or inconsistent.

    govern checks each config against schemas/master.schema.json, or against your own schema if
    `layout.schema` names one. It then looks for fields that contradict each other or the runner list.

    A field that govern does not know gets a warning, but it is kept and it counts in the fingerprint. List it
    in `layout.extra-fields` to end the warning. A field that looks like a misspelling of a known one is an
    error.

    ```yaml
    { tp: 8, dp-atn: true, conc-list: [4] }     # fails: did you mean dp-attn?
    { tp: 8, dcp-size: 3, conc-list: [4] }      # fails: 3 does not divide 8
    { tp: 8, dp-attn: true, conc-list: [4] }    # passes
    ```

    A recipe may have fields that govern does not know, because launchers read more of it than govern does.
    These mistakes in a recipe are errors:

    - A field looks like a misspelling of a known one.
    - The name of an override starts with a misspelling of `override_` or `zip_override_`.
    - A field has another type than schemas/recipe.schema.json gives it.
    - A JSON argument does not parse.
    - The recipe sets something that `policy.bound` lists.

    srt-slurm passes no flag for the value `false`, so `enable-prefix-caching: false` leaves vLLM's cache on.
    That gets a warning, and the hint gives the flag that turns the cache off.

    If a config was already malformed in base, it gets a warning whenever the change touches a file that it
    might use.
    """
    introduced = list(review.of_format("schema"))
    yield from introduced
    yield from _malformed_configs(review, {fault.config for fault in introduced if not fault.soft})
    edits = review.change.changelog
    if not edits.fault:
        for entry in edits.appended:
            yield from _entry_faults(review.change.head, entry)


def _malformed_configs(review: Review, reported: set[str | None]) -> Iterator[Fault]:
    """Those that the reader's own checks leave out: because base has the fault too, or it has no checks."""
    change = review.change
    for config in review.head.configs:
        if config.malformed is None or config.key in reported:
            continue
        at = (config.key, *config.malformed.keys)
        message = f"{config.key}: {config.malformed}"
        was_malformed = config.key in change.base.pieces and change.base.config(config.key).malformed
        if review.audit or not was_malformed:
            yield Fault(config.path, at, message, "correct the config", config.key)
        elif config.key in change.unread_edits:
            hint = "base has this too; until it is mended, govern cannot tell what the config runs"
            yield Fault(config.path, at, message, hint, config.key, soft=True)


def _entry_faults(snapshot: Snapshot, entry: Entry) -> Iterator[Fault]:
    found = list(graded(snapshot.layout, violations("changelog", [entry.value])))
    for switch, excluded in _EXCLUDES.items():
        for field in excluded:
            if entry.says(switch) and entry.fields.get(field):
                found.append(Objection((field,), f"{field} cannot go with {switch}", "remove one of them"))
    for keys, message, hint, certain in found:
        hint = hint or "correct it; `govern changelog add` drafts a valid entry"
        yield Fault(
            entry.changelog.path, entry.line_of(keys), f"new entry: {message}", hint, soft=not certain
        )
