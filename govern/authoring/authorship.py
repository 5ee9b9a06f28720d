"""Tell what an author wrote in an entry from what govern drafted.

Nothing marks the difference but the drafted lines: they follow a grammar, and name the keys that they are
about. Whatever they do not account for is the author's. It stays, or where it cannot, becomes a comment.
"""

from collections.abc import Iterator, Mapping

from govern.authoring import splice
from govern.authoring.drafted_lines import is_drafted, keys_named
from govern.changelog.entries import Entry
from govern.changelog.links import PENDING, is_pull_request
from govern.settings.scenarios import SCENARIOS


def drafted_keys(entry: Entry) -> set[str]:
    keys: set[str] = set()
    for line in filter(is_drafted, entry.description):
        keys.update(keys_named(line))
    return keys


def is_wholly_drafted(entry: Entry) -> bool:
    """Whether taking the entry out would lose nothing of an author's."""
    as_drafted: dict[str, splice.Value] = {
        "config-keys": entry.keys,
        "scenario-type": [name for name in entry.scenarios if name in SCENARIOS],
        "description": entry.description,
        "append-only": True,
        "retired": True,
        "pr-link": entry.link,
    }
    fields = entry.fields
    if not fields or not fields.keys() <= as_drafted.keys():
        return False
    if entry.link != PENDING and not is_pull_request(entry.link):
        return False
    if not all(map(is_drafted, entry.description)) or not drafted_keys(entry).issuperset(entry.keys):
        return False
    if "append-only" in fields and not _may_have_drafted_append_only(entry):
        return False
    # A comment, or a value of another kind, makes the bytes differ.
    return splice.render({name: as_drafted[name] for name in fields}, entry.changelog.indent) == entry.body


def refreshed(entry: Entry, fields: Mapping[str, splice.Value]) -> bytes:
    """The entry's body with these fields set, and a comment for each value of the author's that goes."""
    body = splice.with_fields(entry, fields)
    for name, value in _displaced(entry, fields):
        remark = f"# Taken out, as it does not fit the change: {name}: {splice.one_line_json(value)}"
        body += b"\n" + entry.changelog.indent + b"  " + remark.encode()
    return body


def _displaced(entry: Entry, fields: Mapping[str, splice.Value]) -> Iterator[tuple[str, object]]:
    keys = fields.get("config-keys")
    if isinstance(keys, list):
        accounted_for = drafted_keys(entry).union(keys)
        for key in _items(entry.fields.get("config-keys")):
            if not isinstance(key, str) or key not in accounted_for:
                yield "config-keys", key

    if "scenario-type" in fields:
        staying = _items(fields["scenario-type"])
        is_drafted_entry = any(map(is_drafted, entry.description))
        for scenario in _items(entry.fields.get("scenario-type")):
            if scenario not in staying and not (is_drafted_entry and scenario in SCENARIOS):
                yield "scenario-type", scenario

    for switch in ("append-only", "retired"):
        old = entry.fields.get(switch)
        if old is None or fields.get(switch, old) == old:
            continue
        if switch == "retired" or not _may_have_drafted_append_only(entry):
            yield switch, old


def _may_have_drafted_append_only(entry: Entry) -> bool:
    drafted = [line for line in entry.description if is_drafted(line)]
    only_adds = all(line.startswith(("Add ", "Make ")) for line in drafted)
    return entry.says("append-only") and bool(drafted) and only_adds


def _items(value: object) -> list[object]:
    if value is None:
        return []
    if isinstance(value, list):
        return value
    return [value]
