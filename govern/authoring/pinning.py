"""Write an answer into masters and recipes, changing only the bytes of each image."""

import json
from collections import defaultdict
from collections.abc import Iterator

from govern.authoring.checkout import supposing
from govern.authoring.draft import changelog_after, own_entries
from govern.authoring.editing import GuardedFiles
from govern.changes.change import Change
from govern.changes.snapshot import Snapshot
from govern.images.answer import Answer
from govern.images.families import Family
from govern.images.pins import ImagePin, master_pin, pullable, recipe_pins, setting_pins
from govern.images.record import is_unedited_record, read_record, record
from govern.images.waiting import Target, Waiting
from govern.model.reference import DigestStyle, Reference, same_image
from govern.settings.given import IMAGE_NOT_WRITTEN
from govern.support import placeholders
from govern.support.errors import GovernError
from govern.yaml.document import dig
from govern.yaml.load import load
from govern.yaml.locate import Place, outline

Span = tuple[str, int, int]
"""A file, and where a value starts and ends in its text."""


def check_writable(change: Change, targets: list[Target]) -> None:
    """Refuse at once what could not be written, so that nobody waits a day to hear it."""
    if not any(target.configs for target in targets):
        cause = "; ".join(targets[0].notes) or "no config has a placeholder image"
        raise GovernError(f"nothing to pin: {cause}", "name a config with --for KEY")
    change.require_readable()
    own_entries(change)
    _Pinning(
        GuardedFiles(change.head.tree.repository), change.head, targets, answered=False
    ).refuse_bystanders()


def write_pins(change: Change, targets: list[Target], answers: list[Answer], style: DigestStyle) -> list[str]:
    """Pin one answer a target, and record them in the branch's entry. Gives the paths that changed."""
    snapshot, top = change.head, change.head.tree.repository.top
    disk = GuardedFiles(snapshot.tree.repository)
    pinning = _Pinning(disk, snapshot, targets, answered=True)
    pinning.refuse_bystanders()
    images = []
    for answer in answers:
        assert answer.build
        images.append(answer.family.image._replace(tag=answer.build.tag, digest=answer.build.digest))
    contents = pinning.contents(images, style)
    files = {top / path: text for path, text in contents.items()}
    chosen = {config.key for target in targets for config in target.configs}
    others = (pullable(master_pin(snapshot, key).text) for key in snapshot.pieces if key not in chosen)
    in_use = [image for image in (*others, *images) if image]

    def is_outdated(line: str) -> bool:
        if not is_unedited_record(line):
            return False
        old = read_record(line)
        return old is not None and not any(
            image.name == old.name and (image.tag == old.tag or image.digest == old.digest)
            for image in in_use
        )

    files |= changelog_after(disk, change, files, list(map(record, answers)), is_outdated)
    disk.write(files)
    return [file.relative_to(top).as_posix() for file in files]


def supposing_pin(change: Change, key: str, image: Reference, style: DigestStyle) -> Change:
    """The change as it would be with one config pinned to an image. Nothing is written."""
    snapshot = change.head
    if snapshot.reader.takes_given:
        return _given_image(change, key, str(image.pinned(image.tag or "", image.digest, style)))
    text = master_pin(snapshot, key).text
    family = Family(Reference(image.prefix, image.path), image.tag or "")
    target = Target(family, [Waiting(key, text, pullable(text))])
    pinning = _Pinning(GuardedFiles(snapshot.tree.repository), snapshot, [target], answered=True)
    return supposing(change, pinning.contents([image], style))


def _given_image(change: Change, key: str, image: str) -> Change:
    """As `--image` would have it, which needs no image to be written in any file."""
    head = change.head
    settings = head.settings.with_options(head.settings.given.options | {"image": image})
    supposed = Snapshot(head.cache, head.tree, settings)
    if master_pin(supposed, key).text == master_pin(head, key).text != image:
        raise GovernError(f"{key} does not take the image {image}", "name builds of its own family")
    return Change(change.base, supposed, change.gate)


class _Pinning:
    """The values that a pin replaces."""

    def __init__(
        self, disk: GuardedFiles, snapshot: Snapshot, targets: list[Target], *, answered: bool
    ) -> None:
        self._disk = disk
        self._snapshot = snapshot
        self._files: dict[str, tuple[str, Place]] = {}
        self._spans: dict[Span, tuple[int, ImagePin, Reference | None]] = {}
        for number, target in enumerate(targets):
            for config in target.configs:
                for pin, spelling in self._places(config):
                    taken, other, _ = self._spans.setdefault(self._span(pin), (number, pin, spelling))
                    # The platforms of one family stay apart only until they are known to share a build.
                    is_apart = target.family.key != targets[taken].family.key or (
                        answered and taken != number
                    )
                    if is_apart:
                        raise self._shared(
                            other, pin.config, "give both one family with --like, or each its own"
                        )
        self._chosen = {config.key for target in targets for config in target.configs}

    def contents(self, images: list[Reference], style: DigestStyle) -> dict[str, bytes]:
        """The new content of each file that changes, for one image a target."""
        edits: dict[str, list[tuple[int, int, ImagePin, str]]] = defaultdict(list)
        for (path, start, end), (number, pin, spelling) in self._spans.items():
            new = images[number]
            image = _spelled(new, spelling).pinned(new.tag or "", new.digest, style)
            if str(image) == pin.text:
                continue
            value = str(image)
            if pin.setting:
                value = pin.setting.replace(pin.text, value)
                pin = pin._replace(text=pin.setting)
            edits[path].append((start, end, pin, value))
        return {path: self._edited(path, found) for path, found in edits.items()}

    def _places(self, config: Waiting) -> Iterator[tuple[ImagePin, Reference | None]]:
        """Each value to replace, with the reference whose spelling it should keep."""
        snapshot = self._snapshot
        if config.key not in snapshot.pieces or master_pin(snapshot, config.key).text != config.text:
            raise GovernError(f"the image of {config.key} was edited meanwhile", "run the command again")
        for point in snapshot.points([config.key]):
            layer = point.origins.origin(("image",)).layer
            if layer in IMAGE_NOT_WRITTEN:
                cause = f"the image of {config.key} is not written in its file, but comes from: {layer}"
                raise GovernError(
                    cause, "leave out --write, and set the answer in govern.toml or with --image"
                )
        own = pullable(config.text) or config.last
        yield master_pin(snapshot, config.key), own
        for use, pin in recipe_pins(snapshot, config.key):
            image = pullable(pin.text)
            if use != "other" and placeholders.in_value(pin.text):
                # An identity is compared with what Docker reports, so it never has enroot's `#`.
                if use == "identity" and own:
                    yield pin, own._replace(prefix=own.prefix.replace("#", "/"))
                else:
                    yield pin, own
            elif image and (use != "other" or _repeats(pin, config)):
                yield pin, image
        for pin in setting_pins(snapshot, config.key):
            if _repeats(pin, config):
                yield pin, pullable(pin.text) or own

    def refuse_bystanders(self) -> None:
        """Through a shared recipe or a YAML anchor, one value can be another config's image too."""
        snapshot = self._snapshot
        in_recipes = self._files.keys() - {master.path for master in snapshot.masters}
        for key in (key for key in snapshot.pieces if key not in self._chosen):
            pins = [master_pin(snapshot, key), *setting_pins(snapshot, key)]
            if in_recipes:
                pins += [pin for _, pin in recipe_pins(snapshot, key)]
            for pin in pins:
                if pin.path in self._files and pin.text and self._span(pin) in self._spans:
                    _, chosen, _ = self._spans[self._span(pin)]
                    remedy = f"pin both with --for {chosen.config} --for {key}, or give each its own"
                    raise self._shared(chosen, key, remedy)

    def _shared(self, pin: ImagePin, other: str, remedy: str) -> GovernError:
        where = f"{pin.path}:{pin.line(self._snapshot)}"
        return GovernError(f"{where}: {pin.config} shares this image with {other}", remedy)

    def _span(self, pin: ImagePin) -> Span:
        if pin.path not in self._files:
            # From the disk, whose line ends may differ from git's.
            content = self._disk.read(self._snapshot.tree.repository.top / pin.path)
            if content is None or load(content).fault:
                raise GovernError(
                    f"{pin.path} is missing from the disk, or does not parse there", "correct it"
                )
            text = content.decode()
            self._files[pin.path] = text, outline(text)
        assert isinstance(pin.at, tuple)
        place = self._files[pin.path][1].find(pin.at)
        if place is None:
            raise self._unwritable(pin)
        return pin.path, place.start, place.end

    def _edited(self, path: str, edits: list[tuple[int, int, ImagePin, str]]) -> bytes:
        text, places = self._files[path]
        for start, end, pin, image in sorted(edits, reverse=True):
            assert isinstance(pin.at, tuple)
            # A span also holds the value's quotes, anchor and tag.
            before, found, after = text[start:end].rpartition(pin.text)
            holder = places.nearest(pin.at[:-1])
            in_braces = text[holder.end - 1] in "]}"
            is_plain = not before.endswith(("'", '"')) and "\n" not in before
            if not found:
                raise self._unwritable(pin)
            value = image
            if is_plain and (in_braces or image.startswith("[")):
                value = json.dumps(image)
            text = text[:start] + before + value + after + text[end:]
        document = load(text.encode()).value
        for _, _, pin, image in edits:
            assert isinstance(pin.at, tuple)
            if dig(document, *pin.at) != image:
                raise self._unwritable(pin)
        return text.encode()

    def _unwritable(self, pin: ImagePin) -> GovernError:
        where = f"{pin.path}:{pin.line(self._snapshot)}"
        return GovernError(f"{where}: cannot replace the image of {pin.config}", "write it on one line")


def _repeats(pin: ImagePin, config: Waiting) -> bool:
    """Whether a value is the config's own image again, with or without its digest."""
    if same_image(pin.text, config.text):
        return True
    image, last = pullable(pin.text), config.last
    if image is None or last is None or image.name != last.name:
        return False
    if image.digest and last.digest:
        return image.digest == last.digest
    return image.tag == last.tag


def _spelled(image: Reference, old: Reference | None) -> Reference:
    """The repository, as the value that it replaces spelled one."""
    if old and old.name == image.name:
        return old
    if old and old.prefix and image.prefix:
        return image._replace(prefix=image.prefix[:-1] + old.prefix[-1])
    return image
