"""Masters that do not map config keys to settings: a file that is one config, or JSON that lists several."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from govern.formats.configs import Malformed
from govern.formats.masters import Master, Piece
from govern.git.repository import TooLarge
from govern.git.trees import Tree
from govern.support.cache import Cache
from govern.support.hashing import digest
from govern.yaml.document import Document, Keys, dotted
from govern.yaml.read import read_content, read_file


class Cut(NamedTuple):
    """One config of a JSON master."""

    key: str
    parts: Mapping[str, tuple[Keys, Any]]
    """Each part of its entry, with where that is written and its value. The first is the config's own."""


def whole_file(cache: Cache, tree: Tree, path: str, folder: str) -> Master:
    """A YAML file as one config. Its key is its path from `folder`, less `.yaml`."""
    document = read_file(cache, tree, path)
    if document.fault:
        return Master(path, fault=document.fault)
    key = path.removeprefix(f"{folder}/").removesuffix(".yaml")
    version = digest(ascii((path, tree.oid(path))).encode())
    piece = Piece(key, path, b"", 1, version, document.value, {(): ()})
    duplicates = tuple(((key, *keys), line) for keys, line in document.duplicates)
    ambiguous = tuple(((key, *keys), line, text) for keys, line, text in document.ambiguous)
    return Master(path, (piece,), None, duplicates, ambiguous)


def json_master(cache: Cache, tree: Tree, path: str, cut: Callable[[Any], Iterable[Cut]]) -> Master:
    """`cut` finds the configs in the file's value, and raises `Malformed` where it cannot tell them apart."""
    return cache.recent(("master", path, tree.oid(path)), lambda: _json_master(cache, tree, path, cut))


def json_as_yaml(content: bytes) -> bytes:
    """Text with the same lines that a YAML parser takes. JSON has tabs only between its values."""
    return content.replace(b"\t", b" ")


def _json_master(cache: Cache, tree: Tree, path: str, cut: Callable[[Any], Iterable[Cut]]) -> Master:
    try:
        content = tree.read(path)
    except TooLarge as error:
        return Master(path, fault=(1, error.cause))
    document = Document._make(cache.memo(f"json:{tree.oid(path)}", lambda: tuple(_read_json(cache, content))))
    if document.fault:
        return Master(path, fault=document.fault)
    try:
        cuts = list(cut(document.value))
    except Malformed as error:
        return Master(
            path, fault=(_line(content, error.keys), f"{dotted(error.keys)} {error.reason}".strip())
        )

    pieces: dict[str, Piece] = {}
    duplicates: list[tuple[Keys, int]] = []
    for key, parts in cuts:
        piece = _piece(path, _unused(key, pieces), parts)
        if piece.key != key:
            duplicates.append(((key,), _line(content, piece.place(()))))
        pieces[piece.key] = piece
    for keys, line in document.duplicates:
        duplicates.append(((_holder(pieces.values(), keys) or path, keys[-1]), line))
    return Master(path, tuple(pieces.values()), None, tuple(duplicates))


def _read_json(cache: Cache, content: bytes) -> Document:
    """JSON's parser gives the value. YAML's knows lines and repeated keys, and holds govern's limits."""
    try:
        value = json.loads(content.decode("utf-8-sig"))
    except json.JSONDecodeError as error:
        return Document(None, (error.lineno, f"it is not valid JSON: {error.msg}"))
    except UnicodeDecodeError:
        return Document(None, (1, "it is not saved as UTF-8"))
    except (ValueError, RecursionError):
        return Document(None, (1, "it is JSON that is too large to read"))
    as_yaml = read_content(cache, json_as_yaml(content))
    if as_yaml.fault:
        return as_yaml
    return Document(value, None, as_yaml.duplicates)


def _line(content: bytes, keys: Keys) -> int:
    from govern.yaml.locate import outline

    return outline(json_as_yaml(content).decode()).nearest(keys).line


def _unused(key: str, taken: Mapping[str, Piece]) -> str:
    """The repository's own runner runs both of two configs with one name, so each keeps its points."""
    unused = key
    number = 1
    while unused in taken:
        number += 1
        unused = f"{key}~{number}"
    return unused


def _piece(path: str, key: str, parts: Mapping[str, tuple[Keys, Any]]) -> Piece:
    entry = {name: value for name, (_, value) in parts.items()}
    places: dict[Keys, Keys] = {(name,): keys for name, (keys, _) in parts.items()}
    places[()] = next(iter(places.values()))
    return Piece(key, path, b"", 1, digest(ascii((path, key, entry)).encode()), entry, places)


def _holder(pieces: Iterable[Piece], keys: Keys) -> str | None:
    """The config whose own part has the value at `keys`."""
    for piece in pieces:
        own = piece.place(())
        if keys[: len(own)] == own:
            return piece.key
    return None
