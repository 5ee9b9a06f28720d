"""Parse a script as bash does.

The evaluator must agree with bash on every word and heredoc, and a syntax error is a finding. tree-sitter's
grammar is made for editors: it rejects some valid scripts and recovers from invalid ones. So it serves only
the reading of a script as text, and this parser serves evaluation.
"""

import re
from functools import lru_cache

from govern.shell import nodes
from govern.shell.nodes import Assignment, Block, Node, Program, Redirect, Text, Word
from govern.shell.words import BadSyntax, WordReader

DECLARATIONS = frozenset({"declare", "export", "local", "readonly", "typeset"})

_BLANKS = re.compile(r"(?:[ \t]+|\\\n)*(?:#[^\n]*)?")
_KEYWORD = re.compile(
    r"(?:if|then|elif|else|fi|for|while|until|do|done|case|esac|function|in|time|[{}!]|\[\[|\]\])"
    r"(?=[ \t\n;&|()<>]|\Z)"
)
_CLOSERS = frozenset({"then", "elif", "else", "fi", "do", "done", "esac", "}"})
_REDIRECT = re.compile(r"([0-9]*|\{\w+\})(<<<|<<-|<<|&>>|&>|>>|>&|<&|>\||<>|[<>](?!\())")
_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(?=\+?=|\[[^\n=]*\]\+?=)")
_FUNCTION = re.compile(r"([\w:.-]+)[ \t]*\([ \t]*\)")
_FUNCTION_NAME = re.compile(r"([\w:.-]+)(?:[ \t]*\([ \t]*\))?")
_ARM_END = re.compile(r";;&|;;|;&")
_UNARY_TEST = re.compile(r"-[a-zA-Z](?=[ \t]+(?!==|!=|=~|= |\]\]))")
_BINARY_TEST = re.compile(r"==|!=|=~|[=<>]|-(?:eq|ne|lt|le|gt|ge|nt|ot|ef)\b")
_DIRECTIVE = re.compile(r"\A#!.*|^#SBATCH\b.*", re.MULTILINE)
_ALL_ARGUMENTS = Word((nodes.Parameter("@", True),), None)


@lru_cache(maxsize=512)
def parse(text: str, first_line: int = 1) -> Program:
    return Parser(text, first_line).program()


class Parser(WordReader):
    def __init__(self, text: str, first_line: int = 1) -> None:
        super().__init__(text, first_line)
        self._heredocs: list[tuple[Redirect, str, bool]] = []

    def program(self) -> Program:
        statements = []
        texts = []
        error = None
        try:
            self._skip_lines()
            while self.at < len(self.text):
                start = self.at
                statement = self._statement()
                self._skip_lines()
                statements.append(statement)
                texts.append(self.text[start : self.at])
        except BadSyntax as bad:
            error = (bad.line, bad.message)
        except RecursionError:
            error = (0, "it nests too deeply")
        directives = [line.strip() for line in _DIRECTIVE.findall(self.text)]
        return Program(Block(statements), texts, error, self.cuts, directives)

    def substituted(self) -> Block:
        line = self.line()
        body = self._block()
        self._close(")", "(", line)
        return body

    def nested(self, text: str) -> Block:
        program = parse(text, self.line())
        if program.error:
            raise BadSyntax(*program.error)
        return program.body

    def _skip_blanks(self) -> None:
        self.match(_BLANKS)

    def _skip_lines(self) -> None:
        self._skip_blanks()
        while self.take("\n"):
            if self._heredocs:
                self._read_heredocs()
            self._skip_blanks()

    def _read_heredocs(self) -> None:
        for redirect, delimiter, is_quoted in self._heredocs:
            indent = "\t*" if redirect.operator == "<<-" else ""
            ending = re.compile(rf"^{indent}{re.escape(delimiter)}(?:\n|\Z|(?=\)))", re.MULTILINE)
            end = ending.search(self.text, self.at)
            body = self.text[self.at : end.start() if end else None]
            if indent:
                body = re.sub(r"(?m)^\t+", "", body)
            if is_quoted:
                redirect.target[0] = Word((Text(body, True),), body)
            else:
                redirect.target[0] = Parser(body, self.line()).heredoc()
            self.at = end.end() if end else len(self.text)
        self._heredocs = []

    def _keyword(self) -> str:
        found = _KEYWORD.match(self.text, self.at)
        return found[0] if found else ""

    def _unexpected(self) -> BadSyntax:
        rest = self.text[self.at : self.at + 20].split()
        if not rest:
            return BadSyntax(self.line(), "a command is cut short")
        return BadSyntax(self.line(), f"`{rest[0]}` is out of place")

    def _close(self, token: str, opening: str, line: int) -> None:
        if (token == ")" or self._keyword() == token) and self.take(token):
            return
        raise BadSyntax(line, f"this `{opening}` has no `{token}`")

    def _block(self) -> Block:
        statements = []
        self._skip_lines()
        while self.at < len(self.text) and self.text[self.at] not in ");" and self._keyword() not in _CLOSERS:
            statements.append(self._statement())
            self._skip_lines()
        return Block(statements)

    def _body(self) -> Block:
        body = self._block()
        if not body.statements:
            raise self._unexpected()
        return body

    def _statement(self) -> Node:
        first = self._pipeline()
        rest = []
        while self.text.startswith(("&&", "||"), self.at):
            operator = self.text[self.at : self.at + 2]
            self.at += 2
            self._skip_lines()
            rest.append((operator, self._pipeline()))
        statement = nodes.Chain(first, rest) if rest else first
        if self.take("&"):
            return nodes.Subshell(statement, in_background=True)
        if _ARM_END.match(self.text, self.at) or self.take(";"):
            return statement
        if self.text[self.at : self.at + 1] not in "\n)" and self._keyword() not in _CLOSERS:
            raise self._unexpected()
        return statement

    def _pipeline(self) -> Node:
        keyword = self._keyword()
        if keyword in ("!", "time"):
            self.take(keyword)
            self._skip_blanks()
            body = self._pipeline()
            return nodes.Negation(body) if keyword == "!" else body
        stages = [self._command(keyword)]
        while not self.text.startswith("||", self.at) and self.take("|"):
            if self.take("&"):
                stages[-1] = nodes.Redirected(stages[-1], [Redirect("2", ">&", [_plain("1")])])
            self._skip_lines()
            stages.append(self._command(self._keyword()))
        return nodes.Pipeline(stages) if stages[1:] else stages[0]

    def _command(self, keyword: str) -> Node:
        start = self.at
        if keyword == "function":
            self.take(keyword)
            self._skip_blanks()
        name = self.match(_FUNCTION_NAME if keyword == "function" else _FUNCTION)
        if name:
            self._skip_lines()
            body = self._command(self._keyword())
            return nodes.Function(name[1], body, self.text[start : self.at])
        if keyword in ("", "time") and not self.text.startswith("(", self.at):
            return self._simple()
        compound = self._compound(keyword)
        redirects: list[Redirect] = []
        self._skip_blanks()
        while self._redirect(redirects):
            self._skip_blanks()
        return nodes.Redirected(compound, redirects) if redirects else compound

    def _compound(self, keyword: str) -> Node:
        line = self.line()
        if keyword in _CLOSERS or keyword in ("in", "]]", "!", "function"):
            raise self._unexpected()
        self.take(keyword)
        if keyword == "if":
            return self._if(line)
        if keyword in ("while", "until"):
            condition: Node = self._body()
            if keyword == "until":
                condition = nodes.Negation(condition)
            return nodes.While(condition, self._loop_body(keyword, line))
        if keyword == "for":
            return self._for(line)
        if keyword == "case":
            return self._case(line)
        if keyword == "{":
            body = self._body()
            self._close("}", "{", line)
            return body
        if keyword == "[[":
            test = self._test_chain("||")
            self._close("]]", "[[", line)
            return nodes.Brackets(test)
        expression = self.double_parentheses()
        if expression:
            return nodes.Arithmetic(expression, line)
        self.take("(")
        return nodes.Subshell(self.substituted())

    def _if(self, line: int) -> Node:
        condition = self._body()
        self._close("then", "if", line)
        then = self._body()
        if self._keyword() == "elif":
            self.take("elif")
            return nodes.If(condition, then, self._if(line))
        otherwise = None
        if self._keyword() == "else":
            self.take("else")
            otherwise = self._body()
        self._close("fi", "if", line)
        return nodes.If(condition, then, otherwise)

    def _loop_body(self, opening: str, line: int) -> Block:
        self._skip_blanks()
        self.take(";")
        self._skip_lines()
        if opening == "for" and self._keyword() == "{":
            return Block([self._compound("{")])
        self._close("do", opening, line)
        body = self._body()
        self._close("done", opening, line)
        return body

    def _for(self, line: int) -> Node:
        self._skip_blanks()
        if self.take("(("):
            clauses = []
            for ending, absent in ((";", "0"), (";", "1"), ("))", "0")):
                expression = self.enclosed("(", ");")
                if not self.take(ending):
                    raise self._unexpected()
                if expression.literal is not None and not expression.literal.strip():
                    expression = _plain(absent)
                clauses.append(nodes.Arithmetic(expression, line))
            start, condition, step = clauses
            # Under `!`, an expression that gives 0 does not stop a script with `set -e`.
            loop = nodes.While(condition, self._loop_body("for", line), nodes.Negation(step))
            return Block([nodes.Negation(start), loop])
        name = self._required_word().literal or ""
        self._skip_lines()
        items = [_ALL_ARGUMENTS]
        if self._keyword() == "in":
            self.take("in")
            items = self._words(across_lines=False)
        return nodes.For(name, items, self._loop_body("for", line))

    def _case(self, line: int) -> Node:
        subject = self._required_word()
        self._skip_lines()
        self._close("in", "case", line)
        self._skip_lines()
        arms = []
        while self.at < len(self.text) and self._keyword() != "esac":
            self.take("(")
            patterns = [self._required_word()]
            while self.take("|"):
                patterns.append(self._required_word())
            if not self.take(")"):
                raise self._unexpected()
            body = self._block()
            ending = self.match(_ARM_END)
            arms.append(nodes.Arm(patterns, body, ending[0] if ending else ";;"))
            self._skip_lines()
            if ending is None:
                break
        self._close("esac", "case", line)
        return nodes.Case(subject, arms)

    def _test_chain(self, operator: str) -> Node:
        """`&&` binds more tightly than `||` here, unlike between commands."""
        terms: list[Node] = []
        while not terms or self.take(operator):
            terms.append(self._test_chain("&&") if operator == "||" else self._test())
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
        right = self.regex() if binary[0] == "=~" else self._required_word()
        return nodes.Test(binary[0], (left, right), line)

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
            assignment = self._assignment() if declares or not command.words else None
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
        return Assignment(name[1], index, appends, self.word() or _plain(""), line)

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


def _plain(text: str) -> Word:
    return Word((Text(text, False),), text)
