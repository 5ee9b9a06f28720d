"""Where a repository writes its images: masters, recipes, and the sidecars of rows and launch scripts."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from govern.changes.snapshot import Snapshot
from govern.formats.reader import ImageUse
from govern.model.points import Point
from govern.model.reference import Reference, parse
from govern.shell.reach import is_shell
from govern.support import placeholders
from govern.yaml.document import Keys, dig, leaves

_MOST_COMMITS = 200
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:(?:export|local|readonly) +|: +"?\$\{)?\w*(?:IMAGE|CONTAINER)\w*:?=["']?"""
    r"""(?:\$\{\w+:?[-=]["']?)?([^\s"'$;}]+)(?![^\s"';}])""",
    re.MULTILINE,
)


class ImagePin(NamedTuple):
    text: str
    path: str
    at: Keys | int
    """The keys of a YAML value, or a script's line."""
    config: str
    setting: str | None = None
    """The whole value, where the image is only a part of it, as in `PREFILL_IMAGE=...`."""

    def line(self, snapshot: Snapshot) -> int:
        if isinstance(self.at, int):
            return self.at
        return snapshot.line(self.path, self.at)


def pullable(text: Any) -> Reference | None:
    """The reference, unless the value is a placeholder, a file, or a launcher's alias such as `nginx`."""
    if not isinstance(text, str) or placeholders.in_value(text):
        return None
    if not re.search(r"[/#:@]", text):
        return None
    return parse(text)


def master_pin(snapshot: Snapshot, key: str) -> ImagePin:
    piece = snapshot.pieces[key]
    if piece.places:  # Such an entry has no `image` of its own.
        for point in snapshot.points_of(key):
            _, path, keys = point.origins.origin(("image",))
            return ImagePin(point.image, path, keys, key)
    image = dig(piece.entry(snapshot.cache), "image") or ""
    return ImagePin(str(image), piece.path, (key, "image"), key)


def recipe_pins(snapshot: Snapshot, key: str) -> Iterator[tuple[ImageUse, ImagePin]]:
    """The image fields of the variants that a config runs, each with what it is for."""
    for point in snapshot.config(key).points:
        for text, path, keys, use in snapshot.reader.image_mentions(point):
            yield use, ImagePin(text, path, keys, key)


def setting_pins(snapshot: Snapshot, key: str) -> Iterator[ImagePin]:
    """The images that a config's rows give in variables."""
    piece = snapshot.pieces[key]
    for at, value in leaves(piece.entry(snapshot.cache)):
        if "additional-settings" in at and isinstance(value, str):
            for text, _ in _assigned(value):
                yield ImagePin(text, piece.path, (key, *at), key, value)


def all_pins(snapshot: Snapshot, keys: list[str]) -> list[ImagePin]:
    """Each config's own image, whatever it is, then every other reference that its points use."""
    others: list[ImagePin] = []
    scripts: dict[str, list[tuple[str, int]]] = {}
    for key in keys:
        config = snapshot.config(key)
        for _, pin in recipe_pins(snapshot, key):
            others.append(pin)
        others += setting_pins(snapshot, key)
        for path in _scripts(config.points):
            if path not in scripts:
                scripts[path] = _assigned(snapshot.tree.read(path).decode(errors="replace"))
            for text, line in scripts[path]:
                others.append(ImagePin(text, path, line, key))
    pins = [master_pin(snapshot, key) for key in keys]
    for pin in dict.fromkeys(others):
        if _is_surely_an_image(pin.text):
            pins.append(pin)
    return pins


def last_real_image(snapshots: Iterator[Snapshot], key: str) -> Reference | None:
    """The newest image of a config that is no placeholder, in ever older snapshots."""
    for snapshot in islice(snapshots, _MOST_COMMITS):
        if key in snapshot.pieces:
            text = master_pin(snapshot, key).text
            if not placeholders.in_value(text):
                return pullable(text)
        elif not any(master.fault for master in snapshot.masters):
            break
    return None


def _is_surely_an_image(text: str) -> bool:
    """Outside a master's `image`, a value with no tag may as well be a path, and `name:8000` a service."""
    image = pullable(text)
    if image is None:
        return False
    if image.digest:
        return True
    if not image.tag:
        return False
    return "/" in text or not image.tag.isdecimal()


def _scripts(points: list[Point]) -> list[str]:
    paths: list[str] = []
    for point in points:
        for file in point.launch.files:
            if file.purpose != "unread":
                paths.append(file.path)
        paths += point.shared
    return [path for path in dict.fromkeys(paths) if is_shell(path)]


def _assigned(text: str) -> list[tuple[str, int]]:
    """Each value that is given to a variable named like an image, with its line."""
    assigned = []
    for found in _ASSIGNMENT.finditer(text):
        line = text.count("\n", 0, found.start()) + 1
        assigned.append((found[1], line))
    return assigned
