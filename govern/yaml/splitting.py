"""Faults of a whole file that none of its pieces has, found without the parser."""

import re

from govern.support import limits

_ANCHOR = re.compile(rb"&(?<![^\s\[{,:]&)([\w-]+)")


def must_parse_whole(content: bytes) -> bool:
    """Whether the file may repeat an anchor, or pass the limit on values. Only its parse can say."""
    anchors = _ANCHOR.findall(content)
    if len(set(anchors)) < len(anchors):
        return True
    if len(content) <= 2 * limits.YAML_VALUES:
        return False
    return content.count(b",") + content.count(b"\n") > limits.YAML_VALUES
