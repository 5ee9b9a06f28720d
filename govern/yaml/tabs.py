"""Find a tab that PyYAML refuses.

PyYAML takes a tab only in quotes, in the text of a block scalar and in a comment. Both of ruamel's parsers
take more, so a file that passed here would stop the launcher.
"""

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import events

_REST_OF_LINE = r"[^\r\n\x85\u2028\u2029]*"
_ANCHOR_AND_TAG = rf"(?:[&!]\S*|\s+|#{_REST_OF_LINE})*+"
_BLOCK_HEADER = _REST_OF_LINE
_COMMENT_OR_TAB = rf"#{_REST_OF_LINE}|\t"


class StrayTab(Exception):
    def __init__(self, offset: int) -> None:
        self.offset = offset


def refusing_tabs(text: str, stream: Iterator[Any]) -> Iterator[Any]:
    """The parser's events for `text`. Raises StrayTab on reaching one."""
    checked = 0
    for event in stream:
        if type(event) is events.ScalarEvent:
            start = _value_start(text, event)
            end = event.end_mark.index
            _refuse_outside_comments(text, checked, start)
            if not event.style and "\t" in text[start:end]:
                raise StrayTab(text.index("\t", start))
            checked = max(checked, end)
        yield event
    _refuse_outside_comments(text, checked, len(text))


def _value_start(text: str, event: Any) -> int:
    """A scalar's span also holds its anchor, its tag, and the `|` line of a block."""
    start: int = event.start_mark.index
    end: int = event.end_mark.index
    if event.anchor or event.tag:
        start = _past(_ANCHOR_AND_TAG, text, start, end)
    if event.style in ("|", ">"):
        start = _past(_BLOCK_HEADER, text, start, end)
    return start


def _past(pattern: str, text: str, start: int, end: int) -> int:
    found = re.compile(pattern).match(text, start, end)
    assert found
    return found.end()


def _refuse_outside_comments(text: str, start: int, end: int) -> None:
    for found in re.compile(_COMMENT_OR_TAB).finditer(text, start, end):
        if found[0] == "\t":
            raise StrayTab(found.start())
