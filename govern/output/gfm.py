"""GitHub's Markdown, built so that users' text stays text."""

import html
import re
from collections.abc import Iterable

from govern.support.words import one_line

# An underscore inside a word starts no emphasis, and names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_MENTION = re.compile(r"(?<!\w)@(?=\w)")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# A link may hold brackets that are paired, and does not end in punctuation.
_URL = r"https?://(?:[^\s<>()`\\]|\([^\s<>()`\\]*\))+(?<![.,;:!?'\"\]])"
_SPAN = re.compile(
    rf"(?P<code>(?<!`)`[^`]+`(?!`))|(?<!!)\[(?P<label>[^\[\]]+)\]\((?P<target>{_URL})\)|(?P<url>{_URL})"
)


def text(plain: str) -> str:
    return _escaped(one_line(plain).strip())


def prose(sentence: str) -> str:
    """Like `text`, but code in backticks and web links keep their meaning. Not for a table's cell."""
    sentence = one_line(sentence).strip()
    parts = []
    done = 0
    for span in _SPAN.finditer(sentence):
        parts.append(_escaped(sentence[done : span.start()]))
        if span["code"]:
            parts.append(span["code"])
        elif span["url"]:
            parts.append(f"<{span['url']}>")
        else:
            parts.append(f"[{_escaped(span['label'])}](<{span['target']}>)")
        done = span.end()
    parts.append(_escaped(sentence[done:]))
    return "".join(parts)


def _escaped(plain: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", html.escape(plain, quote=False))
    escaped = _LIST_NUMBER.sub(r"\1\\\2", escaped)
    # A word joiner after the sign keeps GitHub from notifying whoever has that name.
    return _MENTION.sub("@&#8288;", escaped).replace(" -&gt; ", " → ")


def table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ("---",) * len(header), *rows))


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
