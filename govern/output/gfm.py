"""GitHub's Markdown, built so that users' text stays text."""

import html
import re
from collections.abc import Iterable

from govern.support.words import one_line

# An underscore inside a word starts no emphasis, and names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= |$)")
_MENTION = re.compile(r"(?<!\w)@(?=\w)")


def text(plain: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", html.escape(one_line(plain).strip(), quote=False))
    # A word joiner after the sign keeps GitHub from notifying whoever has that name.
    return _MENTION.sub("@&#8288;", escaped).replace(" -&gt; ", " → ")


def table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ("---",) * len(header), *rows))


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
