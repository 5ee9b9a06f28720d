"""Where each value is written. Findings and edits name a value by its keys, and look the place up here."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ruamel.yaml import events

from govern.yaml.document import Keys
from govern.yaml.load import from_events


class Place(NamedTuple):
    line: int
    """The line of the value's key, or of the list item, from 1."""
    start: int
    end: int
    """The value's span in characters, quotes included. Through an alias, it is the span at the anchor."""
    children: dict[str | int, "Place"]

    def find(self, keys: Keys) -> "Place | None":
        place = self
        for key in keys:
            if key not in place.children:
                return None
            place = place.children[key]
        return place

    def nearest(self, keys: Keys) -> "Place":
        """The value at `keys`, or else the deepest one on the way."""
        if keys and keys[0] in self.children:
            return self.children[keys[0]].nearest(keys[1:])
        return self


def outline(text: str) -> Place:
    """The places in a document that `load` accepts. Spans index `text`, with any byte-order mark."""
    body = text.removeprefix("\ufeff")
    shift = len(text) - len(body)
    return from_events(body, lambda stream: _Outliner(stream, shift).document())


class _Outliner:
    def __init__(self, stream: Iterator[Any], shift: int) -> None:
        self.stream = stream
        self.shift = shift
        self.anchors: dict[str, Place] = {}

    def document(self) -> Place:
        for event in self.stream:
            if isinstance(event, events.NodeEvent):
                return self.node(event, event.start_mark.line + 1)
        return Place(1, 0, 0, {})

    def node(self, event: Any, line: int) -> Place:
        if isinstance(event, events.AliasEvent):
            return self.anchors[event.anchor]._replace(line=line)
        children: dict[str | int, Place] = {}
        last = event
        if isinstance(event, events.SequenceStartEvent):
            children, last = self.sequence()
        elif isinstance(event, events.MappingStartEvent):
            children, last = self.mapping()
        place = Place(line, event.start_mark.index + self.shift, last.end_mark.index + self.shift, children)
        if event.anchor:
            self.anchors[event.anchor] = place
        return place

    def sequence(self) -> tuple[dict[str | int, Place], Any]:
        """The items, and the event that ends them."""
        items: dict[str | int, Place] = {}
        event = next(self.stream)
        while not isinstance(event, events.SequenceEndEvent):
            items[len(items)] = self.node(event, event.start_mark.line + 1)
            event = next(self.stream)
        return items, event

    def mapping(self) -> tuple[dict[str | int, Place], Any]:
        """The values, and the event that ends them."""
        own: dict[str | int, Place] = {}
        merged: dict[str | int, Place] = {}
        key = next(self.stream)
        while not isinstance(key, events.MappingEndEvent):
            line = key.start_mark.line + 1
            # A key may have an anchor too.
            self.node(key, line)
            value = self.node(next(self.stream), line)
            if key.value != "<<" or not key.implicit[0]:
                own[key.value] = value
            elif 0 in value.children:
                # It merges a list of mappings, of which the first wins.
                for source in reversed(value.children.values()):
                    merged |= source.children
            else:
                merged |= value.children
            key = next(self.stream)
        return merged | own, key
