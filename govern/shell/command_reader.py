"""Read simple commands, with their assignments, redirections and heredocs, and the tests in `[[ ]]`."""

import re

from govern.shell import nodes
from govern.shell.nodes import Assignment, Node, Redirect, Text, Word
from govern.shell.words import BadSyntax, WordReader

DECLARATIONS = frozenset({"declare", "export", "local", "readonly", "typeset"})
_BLANKS = re.compile(r"(?:[ \t]+|\\\n)*(?:#[^\n]*)?")
_KEYWORD = re.compile(
    r"(?:if|then|elif|else|fi|for|while|until|do|done|case|esac|function|in|time|[{}!]|\[\[|\]\])"
    r"(?=[ \t\n;&|()<>]|\Z)"
)
_REDIRECT = re.compile(r"([0-9]*|\{\w+\})(<<<|<<-|<<|&>>|&>|>>|>&|<&|>\||<>|[<>](?!\())")
_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(?=\+?=|\[[^\n=]*\]\+?=)")
_UNARY_TEST = re.compile(r"-[a-zA-Z](?=[ \t]+(?!==|!=|=~|= |\]\]))")
_BINARY_TEST = re.compile(r"==|!=|=~|[=<>]|-(?:eq|ne|lt|le|gt|ge|nt|ot|ef)\b")


def plain_word(text: str) -> Word:
    return Word((Text(text, False),), text)


class CommandReader(WordReader):
    """The layer of the parser that holds no statements. `Parser` completes it."""

    def __init__(self, text: str, first_line: int = 1) -> None:
        super().__init__(text, first_line)
        self._heredocs: list[tuple[Redirect, str, bool]] = []

    def _skip_blanks(self) -> None:
        self.match(_BLANKS)

    def _skip_lines(self) -> None:
        self._skip_blanks()
        while self.take("\n"):
            if self._heredocs:
                self._read_heredocs()
            self._skip_blanks()

    def _read_heredocs(self) -> None:
        """Their bodies start on the line after the command, one after another."""
        for redirect, delimiter, is_quoted in self._heredocs:
            indent = ""
            if redirect.operator == "<<-":
                indent = "\t*"
            ending = re.compile(rf"^{indent}{re.escape(delimiter)}(?:\n|\Z|(?=\)))", re.MULTILINE)
            found = ending.search(self.text, self.at)
            # Bash lets the end of the text close a heredoc.
            body_end = after = len(self.text)
            if found:
                body_end, after = found.span()
            body = self.text[self.at : body_end]
            if indent:
                body = re.sub(r"(?m)^\t+", "", body)
            if is_quoted:
                redirect.target[0] = Word((Text(body, True),), body)
            else:
                redirect.target[0] = type(self)(body, self.line()).heredoc()
            self.at = after
        self._heredocs = []

    def _keyword(self) -> str:
        found = _KEYWORD.match(self.text, self.at)
        if found:
            return found[0]
        return ""

    def _unexpected(self) -> BadSyntax:
        rest = self.text[self.at : self.at + 20].split()
        if not rest:
            return BadSyntax(self.line(), "a command is cut short")
        return BadSyntax(self.line(), f"`{rest[0]}` is out of place")

    def _close(self, token: str, opening: str, line: int) -> None:
        if (token == ")" or self._keyword() == token) and self.take(token):
            return
        raise BadSyntax(line, f"this `{opening}` has no `{token}`")

    def _required_word(self) -> Word:
        self._skip_blanks()
        word = self.word()
        if word is None:
            raise self._unexpected()
        self._skip_blanks()
        return word

    def _words(self, *, across_lines: bool) -> list[Word]:
        words: list[Word] = []
        while True:
            if across_lines:
                self._skip_lines()
            self._skip_blanks()
            word = self.word()
            if word is None:
                return words
            words.append(word)

    def _simple(self) -> Node:
        command = nodes.Simple([], [], [], self.line())
        declares = False
        while True:
            self._skip_blanks()
            if self._redirect(command.redirects):
                continue
            # After the command's name, `a=b` is a plain word, unless that name is `export` or the like.
            assignment = None
            if declares or not command.words:
                assignment = self._assignment()
            if assignment and declares:
                command.words.append(assignment)
            elif assignment:
                command.assignments.append(assignment)
            else:
                word = self.word()
                if word is None:
                    break
                declares |= not command.words and word.literal in DECLARATIONS
                command.words.append(word)
        if not (command.assignments or command.words or command.redirects):
            raise self._unexpected()
        return command

    def _assignment(self) -> Assignment | None:
        name = self.match(_ASSIGNMENT)
        if name is None:
            return None
        line = self.line()
        index = None
        if self.take("["):
            index = self.enclosed("[", "]")
            self.at += 1
        appends = self.take("+")
        self.take("=")
        if self.take("("):
            items = self._words(across_lines=True)
            self._close(")", "(", line)
            return Assignment(name[1], index, appends, items, line)
        return Assignment(name[1], index, appends, self.word() or plain_word(""), line)

    def _redirect(self, redirects: list[Redirect]) -> bool:
        found = self.match(_REDIRECT)
        if found is None:
            return False
        start = self.at
        redirect = Redirect(found[1], found[2], [self._required_word()])
        redirects.append(redirect)
        if redirect.operator in ("<<", "<<-"):
            written = self.text[start : self.at].split()[0]
            delimiter = redirect.target[0].literal or re.sub(r"""['"\\]""", "", written)
            self._heredocs.append((redirect, delimiter, delimiter != written))
        return True

    def _test_chain(self, operator: str) -> Node:
        """`&&` binds more tightly than `||` here, unlike between commands."""
        terms: list[Node] = []
        while not terms or self.take(operator):
            if operator == "||":
                terms.append(self._test_chain("&&"))
            else:
                terms.append(self._test())
            self._skip_lines()
        if len(terms) == 1:
            return terms[0]
        return nodes.Chain(terms[0], [(operator, term) for term in terms[1:]])

    def _test(self) -> Node:
        self._skip_lines()
        line = self.line()
        if self._keyword() == "!":
            self.take("!")
            return nodes.Negation(self._test())
        if self.take("("):
            inner = self._test_chain("||")
            self._close(")", "(", line)
            return inner
        unary = self.match(_UNARY_TEST)
        left = self._required_word()
        if unary:
            return nodes.Test(unary[0], (left,), line)
        binary = self.match(_BINARY_TEST)
        if binary is None:
            return nodes.Test("-n", (left,), line)
        self._skip_blanks()
        if binary[0] == "=~":
            right = self.regex()
        else:
            right = self._required_word()
        return nodes.Test(binary[0], (left, right), line)
