"""Cached reading. The parser is imported only when something is new."""

from typing import Any

from govern.git.repository import TooLarge
from govern.git.trees import Tree
from govern.support.cache import Cache
from govern.support.hashing import digest
from govern.yaml.document import Document


def read_content(cache: Cache, content: bytes) -> Document:
    return Document(*cache.memo(f"yaml:{digest(content)}", lambda: _load(content)))


def read_file(cache: Cache, tree: Tree, path: str) -> Document:
    try:
        return Document(*cache.memo(f"yaml:{tree.oid(path)}", lambda: _load(tree.read(path))))
    except TooLarge as error:
        return Document(None, (1, error.cause))


def _load(content: bytes) -> tuple[Any, ...]:
    from govern.yaml.load import load

    return tuple(load(content))
