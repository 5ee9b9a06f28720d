"""Recognise text that stands in for a value that is still to come."""

import re

_WORDS = "tbd|tba|todo|fixme|x{3,}|change[-_]?me|replace[-_]?me|fill[-_]?me(?:[-_]?in)?"
_PROMPT = r"<\s*(?:fill|insert|your|add|describe)\b[^<>\n]{0,60}>"
_SLOT = r"<(?:[a-z]+[- ])?(?:image|tag|sha|hash|commit|digest|version|model|path|pr)(?:[- ][a-z]+)?>"
_IN_VALUE = re.compile(
    rf"(?<![^\W_])(?:{_WORDS}|placeholder)(?![^\W_])|{_PROMPT}|{_SLOT}|^\?{{3,}}$|(?:^|:(?:\S*-)?)pending$",
    re.IGNORECASE,
)
_IN_PROSE = re.compile(
    rf"(?<![a-z0-9])(?:{_WORDS}|(?-i:PLACEHOLDER))(?![a-z0-9])|{_PROMPT}"
    r"|^\W*placeholder(?: \w+)?\W*$|(?:[:/@]|nightly-)placeholder\b",
    re.IGNORECASE,
)
_SHELL_NOISE = re.compile(r"(?:^|\s)#.*|\bmktemp\b[^;|&)\n]*")
# Prose that talks about a placeholder, such as one that the change replaces. Few runs need these two, and
# compiling them at the start would slow every hook.
_MENTION_BEFORE = (
    r"(?i)\b(?:replac\w+|remov\w+|resolv\w+|drop\w*|reject\w*|from|instead of|template'?s?|placeholder)"
    r"(?: (?:the|a|an|its|old|stale|literal|image|tag))* \S*$"
)
_MENTION_AFTER = r"(?i)\S* (?:->|→|(?-i:placeholders?\b)|(?:comment|marker|template)s?\b)"
_MENTION_REACH = 200


def in_value(text: str) -> str | None:
    """The placeholder in a config's value, if it has one."""
    found = _IN_VALUE.search(_SHELL_NOISE.sub("", text))
    if found is None:
        return None
    return found[0].lstrip(":")


def in_assignment(text: str) -> str | None:
    """The placeholder in a shell variable's value. Six X's make a template for mktemp."""
    if "XXXXXX" in text:
        return None
    return in_value(text)


def in_prose(text: str) -> str | None:
    """The placeholder in a description, if it has one and is not merely about one."""
    text = re.sub(r"\bmktemp\b.{0,80}?X{3,}", "", text)
    for found in _IN_PROSE.finditer(text):
        before = text[max(found.start() - _MENTION_REACH, 0) : found.start()]
        after = text[found.end() : found.end() + _MENTION_REACH]
        if not re.search(_MENTION_BEFORE, before) and not re.match(_MENTION_AFTER, after):
            return found[0].strip(":/@")
    return None
