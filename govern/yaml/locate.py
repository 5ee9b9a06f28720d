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

    def top(stream: Iterator[Any]) -> Place:
        anchors: dict[str, Place] = {}

        def read(event: Any, line: int) -> Place:
            if isinstance(event, events.AliasEvent):
                return anchors[event.anchor]._replace(line=line)
            own: dict[str | int, Place] = {}
            merged: dict[str | int, Place] = {}
            last = event
            while isinstance(event, events.CollectionStartEvent):
                if isinstance(last := next(stream), events.CollectionEndEvent):
                    break
                child = read(last, last.start_mark.line + 1)
                if isinstance(event, events.SequenceStartEvent):
                    own[len(own)] = child
                    continue
                value = read(next(stream), child.line)
                if last.value != "<<" or not last.implicit[0]:
                    own[last.value] = value
                else:
                    for source in reversed(value.children.values()) if 0 in value.children else [value]:
                        merged.update(source.children)
            place = Place(line, event.start_mark.index + shift, last.end_mark.index + shift, merged | own)
            if event.anchor:
                anchors[event.anchor] = place
            return place

        first = next((event for event in stream if isinstance(event, events.NodeEvent)), None)
        return read(first, first.start_mark.line + 1) if first else Place(1, 0, 0, {})

    return from_events(body, top)
