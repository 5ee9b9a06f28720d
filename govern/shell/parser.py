"""Parse a script as bash does.

The evaluator must agree with bash on every word and heredoc, and a syntax error is a finding. tree-sitter's
grammar is made for editors: it rejects some valid scripts and recovers from invalid ones. So it serves only
the reading of a script as text, and this parser serves evaluation.

It descends recursively, in three layers: words (words.py), simple commands and tests (command_reader.py),
and here the statements that are built from them.
"""

import re
from functools import lru_cache

from govern.shell import nodes
from govern.shell.command_reader import CommandReader, plain_word
from govern.shell.nodes import Block, Node, Program, Redirect, Word
from govern.shell.words import BadSyntax

_CLOSERS = frozenset({"then", "elif", "else", "fi", "do", "done", "esac", "}"})
_FUNCTION = re.compile(r"([\w:.-]+)[ \t]*\([ \t]*\)")
_FUNCTION_NAME = re.compile(r"([\w:.-]+)(?:[ \t]*\([ \t]*\))?")
_ARM_END = re.compile(r";;&|;;|;&")
_DIRECTIVE = re.compile(r"\A#!.*|^#SBATCH\b.*", re.MULTILINE)
_ALL_ARGUMENTS = Word((nodes.Parameter("@", True),), None)


@lru_cache(maxsize=128)
def parse(text: str, first_line: int = 1) -> Program:
    return Parser(text, first_line).program()


class Parser(CommandReader):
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
        statement = first
        if rest:
            statement = nodes.Chain(first, rest)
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
            if keyword == "!":
                return nodes.Negation(body)
            return body
        stages = [self._command(keyword)]
        while not self.text.startswith("||", self.at) and self.take("|"):
            if self.take("&"):
                # `|&` is short for `2>&1 |`.
                stages[-1] = nodes.Redirected(stages[-1], [Redirect("2", ">&", [plain_word("1")])])
            self._skip_lines()
            stages.append(self._command(self._keyword()))
        if len(stages) == 1:
            return stages[0]
        return nodes.Pipeline(stages)

    def _command(self, keyword: str) -> Node:
        start = self.at
        if keyword == "function":
            self.take(keyword)
            self._skip_blanks()
            name = self.match(_FUNCTION_NAME)
        else:
            name = self.match(_FUNCTION)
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
        if redirects:
            return nodes.Redirected(compound, redirects)
        return compound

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
                    expression = plain_word(absent)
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
            self._skip_lines()
            if ending is None:
                # Only the last arm may go without an ending.
                arms.append(nodes.Arm(patterns, body, ";;"))
                break
            arms.append(nodes.Arm(patterns, body, ending[0]))
        self._close("esac", "case", line)
        return nodes.Case(subject, arms)
