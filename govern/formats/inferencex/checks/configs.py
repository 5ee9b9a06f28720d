"""A config's fields: each must be well formed, and agree with the others and the runner list."""

from collections.abc import Iterator

from govern.formats.configs import Config
from govern.formats.inferencex.checks.rows import row_objections
from govern.formats.inferencex.rows import Row, expand
from govern.formats.inferencex.runners import runner_of
from govern.formats.reader import Inspection
from govern.formats.violations import Objection, Violations, graded, violations
from govern.model.faults import Fault
from govern.model.reference import is_image
from govern.settings.scenarios import FIXED
from govern.support import placeholders
from govern.support.errors import GovernError
from govern.yaml.validation import is_schema


def config_faults(inspection: Inspection) -> Iterator[Fault]:
    for config in inspection.configs:
        for keys, message, hint, certain in _objections(inspection, config):
            hint = hint or "correct it; `govern explain schema` says what is checked"
            at = (config.key, *keys)
            yield Fault(config.path, at, f"{config.key}: {message}", hint, config.key, soft=not certain)


def _objections(inspection: Inspection, config: Config) -> Iterator[Objection]:
    found = list(graded(inspection.sources.layout, _violations(inspection, config)))
    yield from found
    if any(objection.certain for objection in found):
        return
    if config.malformed:
        yield Objection(config.malformed.keys, str(config.malformed))
        return
    rows = expand(config.entry)
    runner = runner_of(inspection.sources, config.entry["runner"])
    yield from _entry_objections(inspection, config, rows)
    for row in rows:
        yield from row_objections(config.entry, row, runner, inspection.policy)
    if not runner.listed:
        # Only a warning: a CI system can know labels that the list does not.
        message = f"the runner {config.entry['runner']} is not in {inspection.sources.layout.runners}"
        yield Objection(("runner",), message, "check the spelling, or list it there", certain=False)


def _violations(inspection: Inspection, config: Config) -> Violations:
    sources = inspection.sources
    master = {config.key: config.entry}
    if not sources.layout.schema:
        digest = inspection.pieces[config.key].digest
        return sources.cache.memo(f"schema:{digest}", lambda: violations("master", master))
    path = sources.resolve(sources.layout.schema)
    if path is None or not is_schema(sources.yaml(path).value):
        cause = f"layout.schema, {sources.layout.schema}, is missing or is not a JSON Schema"
        raise GovernError(cause, "correct it")
    return violations(sources.yaml(path).value, master)


def _entry_objections(inspection: Inspection, config: Config, rows: list[Row]) -> Iterator[Objection]:
    entry = config.entry
    label = entry["runner"]
    if "*" in config.key:
        yield Objection((), "a config key cannot hold *, which is the changelog's wildcard")
    if not (is_image(entry["image"]) or placeholders.in_value(entry["image"])):
        message = f"{entry['image']!r:.200} is no image reference, image file or pypi:NAME==VERSION"
        yield Objection(("image",), message)
    if not rows:
        yield Objection(("scenarios",), "it has no rows")

    needs_cluster = inspection.policy["cluster-runners"] and any(row.scenario != FIXED for row in rows)
    if needs_cluster and label != "cpu" and not label.startswith("cluster:"):
        yield Objection(("runner",), f"agentic and video points need a cluster: runner, not {label}")
    if entry.get("disagg") and not entry.get("multinode"):
        yield Objection(("disagg",), "disagg needs `multinode: true`")

    folder = entry.get("srt-recipe-dir") or ""
    if folder.startswith("/") or ":" in folder or ".." in folder.split("/"):
        message = f"srt-recipe-dir must be a relative path without .. or a colon, not {folder}"
        yield Objection(("srt-recipe-dir",), message)

    lacks_transfer = any(row.multinode and "kv-p2p-transfer" not in row.fields for row in rows)
    if entry.get("disagg") and lacks_transfer and _has_transfer_labels(inspection):
        yield Objection(("disagg",), "disagg needs kv-p2p-transfer, on the config or on every row")


def _has_transfer_labels(inspection: Inspection) -> bool:
    """The field is younger than the format, so only a repository that has taken it up must have it."""
    return any(b"kv-p2p-transfer:" in piece.text for piece in inspection.pieces.values())
