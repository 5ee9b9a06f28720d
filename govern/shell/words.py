"""Read bash's words: quotes, expansions and substitutions. command_reader.py builds on this."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left

from govern.shell.nodes import Block, Calculation, Parameter, Part, Substitution, Text, Word

_BARE = re.compile(r"""[^ \t\n;&|<>()'"\\$`‹]+""")
_PLAIN_WORD = re.compile(r"[\w./:=,+%@-]+(?=[ \t\n;&|)]|\Z)")
_IN_QUOTES = re.compile(r'[^"\\$`‹]+')
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-]")
_BRACED_NAME = re.compile(r"([#!](?=[\w@*]))?([A-Za-z_][A-Za-z0-9_]*|[0-9]+|[@*#?$!-])")
_OPERATOR = re.compile(r":?[-=+?]|##?|%%?|/[/#%]?|\^\^?|,,?|[:@*]")
_ANSI_STRING = re.compile(r"\$'((?:[^'\\]|\\.)*)'", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*)`", re.DOTALL)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|[0-7]{1,3}|.)", re.DOTALL)
_ESCAPED = dict(zip("abefnrtv\\'\"", "\a\b\x1b\f\n\r\t\v\\'\"", strict=True))
_EXPANDS = re.compile(r"[*?]|\{.*(?:,|\.\.)|^~")
_FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w.-]*")
_WORD_END = " \t\n;&|<>()"


class BadSyntax(Exception):
    def __init__(self, line: int, message: str) -> None:
        self.line = line
        self.message = message


def unescaped(text: str) -> str:
    """Backslash escapes, as `$'...'` and printf read them."""

    def character(found: re.Match[str]) -> str:
        code = found[1]
        if code[0] in "xu" and code[1:]:
            return chr(int(code[1:], 16))
        if code[0] in "01234567":
            return chr(int(code, 8))
        return _ESCAPED.get(code, found[0])

    return _ESCAPE.sub(character, text)


class WordReader(ABC):
    def __init__(self, text: str, first_line: int = 1) -> None:
        self.text = text
        self.at = 0
        self.cuts: list[int] = []
        self._first_line = first_line
        self._newlines = [found.start() for found in re.finditer("\n", text)]

    @abstractmethod
    def substituted(self) -> Block:
        """The statements up to a closing parenthesis, which is passed."""

    @abstractmethod
    def nested(self, text: str) -> Block:
        """The statements between backticks."""

    def line(self, at: int | None = None) -> int:
        if at is None:
            at = self.at
        return self._first_line + bisect_left(self._newlines, at)

    def take(self, token: str) -> bool:
        if not self.text.startswith(token, self.at):
            return False
        self.at += len(token)
        return True

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.at)
        if found:
            self.at = found.end()
        return found

    def word(self) -> Word | None:
        start = self.at
        plain = self.match(_PLAIN_WORD)
        if plain:
            text = plain[0]
            if text[0] == "-":
                return Word((Text(text, False),), text, ((text.partition("=")[0], self.line(start)),))
            return Word((Text(text, False),), text)
        parts = self._unquoted(_WORD_END)
        if self.at == start:
            return None
        return self._finished(parts, start)

    def regex(self) -> Word:
        """The right side of `=~`, in which bars and parentheses are no operators."""
        start = self.at
        parts: list[Part] = []
        depth = 0
        while True:
            parts += self._unquoted(_WORD_END)
            character = self.text[self.at : self.at + 1]
            if not character or (depth == 0 and character not in "(|<>"):
                return self._finished(parts, start)
            depth += (character == "(") - (character == ")")
            parts.append(Text(character, False))
            self.at += 1

    def heredoc(self) -> Word:
        """All of the text, as the body of a heredoc whose delimiter has no quotes."""
        return self._finished(self._quoted(closing=""), 0)

    def enclosed(self, opening: str, closing: str) -> Word:
        """Arithmetic or an index: up to a character of `closing` outside any brackets."""
        start = self.at
        parts: list[Part] = []
        depth = 0
        while True:
            parts += self._unquoted(opening + closing)
            character = self.text[self.at : self.at + 1]
            if not character:
                raise BadSyntax(self.line(start), f"`{opening}` is never closed")
            if depth == 0 and character in closing:
                return self._finished(parts, start)
            depth += (character == opening) - (character == closing[0])
            parts.append(Text(character, False))
            self.at += 1

    def _finished(self, parts: list[Part], start: int) -> Word:
        flags: tuple[tuple[str, int], ...] = ()
        if self.text.find("--", start, self.at) >= 0:
            written = _FLAG.finditer(self.text, start, self.at)
            flags = tuple((found[0], self.line(found.start())) for found in written)
        literal = bare = ""
        for part in parts:
            if not isinstance(part, Text) or "‹" in part.text:
                return Word(tuple(parts), None, flags)
            literal += part.text
            if not part.quoted:
                bare += part.text
        if _EXPANDS.search(bare):
            return Word(tuple(parts), None, flags)
        return Word(tuple(parts), literal, flags)

    def _unquoted(self, ends: str) -> list[Part]:
        text = self.text
        parts: list[Part] = []
        while self.at < len(text):
            character = text[self.at]
            if character in ends:
                if ends != _WORD_END or not self._group(parts):
                    break
            elif character == "'":
                parts.append(Text(self._until("'"), True))
            elif character == '"':
                self.at += 1
                parts += self._quoted('"') or [Text("", True)]
            elif character == "\\":
                self._escape(parts)
            elif character in "$`‹":
                parts.append(self._expansion(quoted=False))
            else:
                written = character
                run = _BARE.match(text, self.at)
                if run:
                    written = run[0]
                if ends != _WORD_END:
                    written = re.split(f"[{re.escape(ends)}]", written, maxsplit=1)[0]
                parts.append(Text(written, False))
                self.at += len(written)
        return parts

    def _group(self, parts: list[Part]) -> bool:
        """Read parentheses that belong to a word: `<(command)`, or an extended pattern such as `@(a|b)`."""
        text = self.text
        if text.startswith(("<(", ">("), self.at):
            kind = text[self.at]
            self.at += 2
            parts.append(Substitution(self.substituted(), True, kind))
            return True
        if parts and text[self.at] == "(" and text[self.at - 1] in "@+*?!":
            self.at += 1
            parts += [Text("(", False), *self.enclosed("(", ")").parts, Text(")", False)]
            self.at += 1
            return True
        return False

    def _escape(self, parts: list[Part]) -> None:
        following = self.text[self.at + 1 : self.at + 2]
        # A backslash with a blank after it looks like a continuation, but the command ends at that line.
        if following in (" ", "\t") and self.text[self.at - 1] in " \t":
            rest = self.text[self.at + 1 :].partition("\n")[0].strip()
            if not rest or rest.startswith("#"):
                self.cuts.append(self.line())
        if following != "\n":
            parts.append(Text(following or "\\", True))
        self.at += 1 + len(following)

    def _until(self, closing: str) -> str:
        end = self.text.find(closing, self.at + 1)
        if end < 0:
            raise BadSyntax(self.line(), f"a {self.text[self.at]} is never closed")
        inside = self.text[self.at + 1 : end]
        self.at = end + 1
        return inside

    def _quoted(self, closing: str) -> list[Part]:
        start = self.at
        parts: list[Part] = []
        while self.at < len(self.text):
            run = self.match(_IN_QUOTES)
            if run:
                parts.append(Text(run[0], True))
            elif self.take('"'):
                if closing:
                    return parts
                parts.append(Text('"', True))
            elif self.take("\\"):
                following = self.text[self.at : self.at + 1]
                if following and following in f"$`\\{closing}":
                    parts.append(Text(following, True))
                    self.at += 1
                elif not self.take("\n"):
                    parts.append(Text("\\", True))
            else:
                parts.append(self._expansion(quoted=True))
        if closing:
            raise BadSyntax(self.line(start), 'a " is never closed')
        return parts

    def _expansion(self, *, quoted: bool) -> Part:
        if self.text[self.at] == "‹":
            # An unknown value, in the text that `eval` or another shell is given.
            return Text(f"‹{self._until('›')}›", quoted)
        if self.text[self.at] == "`":
            return self._backticks(quoted)
        if not quoted:
            ansi = self.match(_ANSI_STRING)
            if ansi:
                return Text(unescaped(ansi[1]), True)
        self.at += 1
        name = self.match(_NAME)
        if name:
            return Parameter(name[0], quoted)
        if self.take("{"):
            return self._parameter(quoted)
        expression = self.double_parentheses()
        if expression:
            return Calculation(expression, quoted)
        if self.take("("):
            return Substitution(self.substituted(), quoted)
        if self.take("["):
            expression = self.enclosed("[", "]")
            self.at += 1
            return Calculation(expression, quoted)
        if not quoted and self.text.startswith('"', self.at):
            # `$"..."` is text to translate, and is read as if it had no dollar sign.
            return Text("", True)
        return Text("$", quoted)

    def double_parentheses(self) -> Word | None:
        """None where they are absent, or turn out to open two subshells."""
        start = self.at
        if self.take("(("):
            expression = self.enclosed("(", ")")
            if self.take("))"):
                return expression
        self.at = start
        return None

    def _backticks(self, quoted: bool) -> Part:
        found = self.match(_BACKTICKS)
        if found is None:
            raise BadSyntax(self.line(), "a ` is never closed")
        escape = r"\\([$`\\])"
        if quoted:
            escape = r'\\([$`\\"])'
        return Substitution(self.nested(re.sub(escape, r"\1", found[1])), quoted)

    def _parameter(self, quoted: bool) -> Parameter:
        start = self.at
        name = self.match(_BRACED_NAME)
        index = None
        if self.take("["):
            index = self.enclosed("[", "]")
            self.at += 1
        found = self.match(_OPERATOR)
        operator = ""
        if found:
            operator = found[0]
        operands = []
        if operator == ":" or operator.startswith("/"):
            operands.append(self._operand(operator[0] + "}", quoted=False))
            if self.take(operator[0]):
                operands.append(self._operand("}", quoted=False))
        elif operator or not self.text.startswith("}", self.at):
            operands.append(self._operand("}", quoted=quoted and operator[-1:] in "-=+?"))
        if not self.take("}"):
            raise BadSyntax(self.line(start), "a ${ is never closed")
        if name is None or (operands and not operator):
            # Bash complains of this only once it gets there.
            return Parameter("", quoted)
        return Parameter(name[2], quoted, name[1] or "", index, operator, tuple(operands))

    def _operand(self, ends: str, *, quoted: bool) -> Word:
        start = self.at
        parts = self._unquoted(ends)
        written = self.text[start : self.at]
        if quoted and ("'" in written or "\\" in written):
            # Inside double quotes, single quotes and most backslashes stand for themselves.
            inner = type(self)(re.sub(r'(?<!\\)"|\\(?=})', "", written).replace('\\"', '"'), self.line(start))
            if "$(" not in written and "$'" not in written:
                parts = list(inner.heredoc().parts)
        return self._finished(parts, start)
