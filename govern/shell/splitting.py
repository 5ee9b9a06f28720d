"""Field splitting and globs: join the expanded pieces of a word, and cut them into arguments."""

import re

from govern.shell.shell import Shell
from govern.shell.state import DEFAULT_IFS
from govern.shell.unknowns import UNKNOWN, Unmodelled, applied, as_several, is_known, known_part

Piece = tuple[str, str]
"""Text, and which of the following ways it is taken in."""
QUOTED = "quoted"
"""It is neither split nor a glob."""
BARE = "bare"
"""It is written without quotes, so it may be a glob. Bash splits only what an expansion gives."""
SPLIT = "split"
"""An expansion without quotes gave it, so it is split at IFS and may be a glob."""
NEXT = "next"
"""It lies between two items of an array, and starts another word."""


def split_words(shell: Shell, pieces: list[Piece]) -> list[str]:
    ways = {how for _, how in pieces}
    if ways == {QUOTED}:
        return ["".join([text for text, _ in pieces])]
    words: list[str] = []
    # None until something starts a word: `""` gives an empty argument, and an empty `$NAME` gives none.
    current: str | None = None
    is_glob = False

    def end_word() -> None:
        nonlocal current, is_glob
        if current is not None:
            if is_glob:
                current = _glob(shell, current)
            words.append(current)
        current = None
        is_glob = False

    for text, how in pieces:
        if how == NEXT:
            end_word()
            continue
        stretches = [text]
        if how == SPLIT:
            stretches = _split_at_separators(shell, text)
        elif how == BARE:
            stretches = [as_several(text)]
        for position, stretch in enumerate(stretches):
            if position:
                end_word()
            if stretch or how == QUOTED:
                current = (current or "") + stretch
            if how != QUOTED and ("*" in stretch or "?" in stretch):
                is_glob |= bool(re.search(r"[*?]", known_part(stretch)))
    end_word()
    return words


def _split_at_separators(shell: Shell, text: str) -> list[str]:
    """An empty string at either end says that the text starts or ends with a separator."""
    separators = shell.scalar("IFS")
    if separators is None:
        separators = DEFAULT_IFS
    if not separators:
        return [text]
    if not is_known(separators) or (separators != DEFAULT_IFS and not is_known(text)):
        return [as_several(shell.found.guesses.note(applied("split", text, separators), text))]
    boundary = f"[{re.escape(separators)}]"
    if is_known(text):
        stretches = re.split(f"{boundary}+", text)
        if separators.strip() and re.search(f"^{boundary}|{boundary}{{2}}", text):
            raise Unmodelled("it splits text that has empty fields")
        return stretches
    stretches = [""]
    for position, stretch in enumerate(UNKNOWN.split(as_several(text))):
        if position % 2:
            # An unknown stretch stays whole, whatever blanks its expression holds.
            stretches[-1] += stretch
            continue
        first, *others = re.split(f"{boundary}+", stretch)
        stretches[-1] += first
        stretches += others
    return stretches


def _glob(shell: Shell, written: str) -> str:
    shell.record("note", "glob", written)
    return as_several(shell.found.guesses.note(shell.fresh(f"files {written}"), written))
