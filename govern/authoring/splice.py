"""Add entries and set their fields, leaving every other byte alone."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from govern.changelog.entries import Changelog, Entry
from govern.support.errors import GovernError
from govern.yaml.load import load
from govern.yaml.locate import Place, outline
from govern.yaml.scalars import read_plain

Value = Sequence[str] | bool | None
"""Text, a list of texts or a switch. None takes the field out."""

_PLAIN = re.compile(r"[A-Za-z](?:[\w./:-]*\w)?", re.ASCII)
_EMPTY_LIST = re.compile(
    rb"^(\xef\xbb\xbf|--- +)? *(?:\[\s*\]|\{\s*\}|null|Null|NULL|~) *(?:\r?\n)?", re.MULTILINE
)


def append(changelog: Changelog, blocks: Iterable[bytes]) -> bytes:
    """The changelog with these entries at its end, each after one empty line."""
    content = changelog.content
    for number, block in enumerate(blocks):
        if not number and not changelog.entries:
            content = _without_empty_list(changelog)
        if content and not content.endswith(b"\n"):
            content += b"\n"
        if content and not re.search(rb"\n[ \r]*\n\Z", content[-200:]):
            content += b"\n"
        content += block + b"\n"
    return content


def _without_empty_list(changelog: Changelog) -> bytes:
    content = _EMPTY_LIST.sub(b"", changelog.content)
    if load(content).value is not None:
        raise GovernError(f"{changelog.path} is not a block list", "start each entry with `- config-keys:`")
    if not content.strip():
        return b""
    return content


def render(fields: Mapping[str, Value], indent: bytes) -> bytes:
    """A new entry, without its last line end."""
    margin = indent.decode()
    text = "".join(_field(name, value, f"{margin}  ") for name, value in fields.items() if value is not None)
    return f"{margin}- {text.strip()}".encode()


def reindented(text: bytes, old: bytes, new: bytes) -> bytes:
    if old == new:
        return text
    return re.sub(rb"(?m)^%b(?=.)" % old, new, text)


def replace(changelog: Changelog, bodies: Mapping[Entry, bytes | None]) -> bytes:
    """The changelog with other bodies for some entries. None takes an entry out."""
    content = changelog.content
    for entry in sorted(bodies, key=lambda entry: -entry.number):
        before, after = content[: entry.start], content[entry.start + len(entry.body) :]
        body = bodies[entry]
        if body is not None:
            content = before + body + after
        elif after.strip():
            content = before + re.sub(rb"\A\s*\n", b"", after)
        else:
            content = re.sub(rb"(?<=\n)\n\Z", b"", before)
    return content


def with_fields(entry: Entry, fields: Mapping[str, Value]) -> bytes:
    """The entry's body with these fields set. Comments, and the items that stay, keep their bytes."""
    text, wanted = entry.body.decode() + "\n", dict(entry.fields)
    for name, value in fields.items():
        old = wanted.pop(name, None)
        if value is not None:
            wanted[name] = value
        if value != old or (value is None and name in entry.fields):
            document = load(text.encode())
            if document.fault or document.duplicates or not isinstance(document.value[0], dict):
                break
            text = _set(text, name, old, value)
    if load(text.encode()).value != [wanted]:
        raise GovernError(
            f"{entry.changelog.path}:{entry.line}: this entry cannot be edited safely",
            "write it as a plain block, each field once and with no anchors",
        )
    return text.rstrip("\n").encode()


def _set(text: str, name: str, old: object, value: Value) -> str:
    top = outline(text).children[0]
    margin = " " * (top.start - _line_start(text, top.start))
    place = top.children.get(name)
    if place is None:
        return text + _field(name, value, margin)
    if value is None:
        start = sum(len(line) + 1 for line in text.split("\n")[: place.line - 1])
        # A block list's span runs on over the comments that follow it.
        last = place
        if place.children and text[place.start] != "[":
            *_, last = place.children.values()
        end = _end(text, last)
        return text[:start] + _comments(text, place, start, end, margin) + _cut(text, start, end)[start:]
    if isinstance(value, bool | str):
        space = " " * (text[place.start - 1] == ":")
        return text[: place.start] + space + _scalar(value, name) + text[_end(text, place) :]
    if isinstance(old, list) and old and text[place.children[0].start - 2 :].startswith("- "):
        return _set_items(text, name, list(zip(old, place.children.values(), strict=True)), value)
    # A list in brackets, or one bare value, becomes a block list.
    end = _end(text, place)
    comments = _comments(text, place, place.start, end, f"{margin}  ")
    rest, _, after = text[end:].partition("\n")
    return f"{text[: place.start].rstrip()}{rest}\n{comments}{_items(name, value, margin + '  ')}{after}"


def _comments(text: str, place: Place, start: int, end: int, margin: str) -> str:
    """The comments among a list's items from `start` to `end`, each on a line of its own."""
    if not place.children:
        return ""
    edges = [start, *(at for item in place.children.values() for at in (item.start, item.end)), end]
    gaps = [text[begin:stop] for begin, stop in list(pairwise(edges))[::2]]
    return "".join(f"{margin}{comment}\n" for comment in re.findall("#.*", "\n".join(gaps)))


def _set_items(text: str, name: str, old: list[tuple[object, Place]], items: Sequence[str]) -> str:
    """Each new item goes after the old item that precedes it in `items`, or else first."""
    start = _line_start(text, old[0][1].start)
    margin = text[start : old[0][1].start].partition("-")[0]
    values = [value for value, _ in old]
    following: dict[int, list[str]] = {number: [] for number in range(-1, len(old))}
    kept = [-1]
    for item in items:
        if item in values[kept[-1] + 1 :]:
            kept.append(values.index(item, kept[-1] + 1))
        else:
            following[kept[-1]].append(item)
    for number, (_, place) in reversed(list(enumerate(old))):
        if number in kept:
            end = text.index("\n", _end(text, place)) + 1
            text = text[:end] + _items(name, following[number], margin) + text[end:]
        else:
            text = _cut(text, _line_start(text, place.start), _end(text, place))
    return text[:start] + _items(name, following[-1], margin) + text[start:]


def _cut(text: str, start: int, end: int) -> str:
    """Without the lines from `start` to `end`, but with a comment that follows on the last of them."""
    rest, _, after = text[end:].partition("\n")
    margin = re.sub(r"(?s)\S.*", "", text[start:end])
    comment = ""
    if rest.strip():
        comment = f"{margin}{rest.strip()}\n"
    return text[:start] + comment + after


def _line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def _end(text: str, place: Place) -> int:
    """A block scalar's span takes in its last line end."""
    return place.start + len(text[place.start : place.end].rstrip())


def _field(name: str, value: Value, margin: str) -> str:
    assert value is not None
    if isinstance(value, bool | str):
        return f"{margin}{name}: {_scalar(value, name)}\n"
    return f"{margin}{name}:\n{_items(name, value, margin + '  ')}"


def _items(name: str, items: Iterable[str], margin: str) -> str:
    return "".join(f"{margin}- {_scalar(item, name)}\n" for item in items)


def _scalar(value: str | bool, field: str) -> str:
    """Text stays text for any YAML reader, and on one line."""
    plain = isinstance(value, str) and _PLAIN.fullmatch(value) and read_plain(value) == (value, False)
    if plain and field != "description":
        return str(value)
    return one_line_json(value)


def one_line_json(value: object) -> str:
    """With YAML's escape for each character that could end the line."""
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(map(_escaped, quoted))


def _escaped(character: str) -> str:
    if character.isprintable():
        return character
    return f"\\U{ord(character):08x}"
