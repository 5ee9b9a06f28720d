"""List the commands that a script would run, with variables, folders and function arguments filled in.

Nothing is executed. Every branch is taken, in the order written, and a value that cannot be known stays
`${NAME}`.
"""

import re
from collections import Counter

from tree_sitter import Node

from govern.shell.commands import Command, inner_script, paths_listed_by, printed_by
from govern.shell.conditions import conditions_after, conditions_within
from govern.shell.reach import Condition
from govern.shell.stack import installed_package
from govern.shell.syntax import parse_tree, text_of

_VARIABLE = re.compile(
    r"\\([$`\"\\\n])|\$(\w+|[@*])|\$\{(\w+|[@*])(\[[^]]*\])?(:?[-=+?]|[%#/^,:])?((?:[^{}]|\{[^{}]*\})*)\}"
)
_ALL_ITEMS = re.compile(r'"?\$(?:(@)|\{(\w+)\[@\]\})"?')
_PASS_THROUGH = {"command", "env", "exec", "nice", "nohup", "sudo", "time", "timeout", "xargs"}
_MAX_VALUE = 20_000
_MAX_ITEMS = 200
_MAX_NESTING = 8
_MAX_VISITS = 64  # To one function or inner script, so that calls cannot multiply.


class Tracer:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.functions: dict[str, Node] = {}
        self.variables: dict[str, list[str]] = {}
        self._folders = [""]
        self._callers: tuple[str, ...] = ()
        self._needs: list[Condition] = []
        # Inside a script within the script: the line and the text of the command that holds it.
        self._holder: tuple[int, str] | None = None
        self._holders: dict[Node, tuple[int, str] | None] = {}
        self._visits: Counter[bytes | None] = Counter()
        self._piped: list[str] = []
        self._done: set[tuple[str, ...]] = set()

    def run(self, node: Node, redirects: tuple[Node, ...] = ()) -> None:
        kind = node.type
        if kind == "function_definition":
            self.functions[text_of(node.child_by_field_name("name"))] = node
            self._holders[node] = self._holder
        elif kind == "command":
            self._command(node, redirects)
        elif kind == "variable_assignment":
            self._emit(node, [], [self._assign(node)], ())
        elif kind == "redirected_statement":
            self._redirected(node, redirects)
        elif kind == "subshell":
            self._in_subshell(node)
        elif kind in ("list", "pipeline"):
            self._chain(node, redirects)
        else:
            if kind == "for_statement":
                items = [word for item in node.children_by_field_name("value") for word in self._words(item)]
                installed = [item for item in items if installed_package(item)]
                self.variables[text_of(node.child_by_field_name("variable"))] = (installed or items)[:1]
            outer = needs = self._needs
            for child in node.named_children:
                self._needs = needs + conditions_within(node, child)
                self.run(child, redirects)
                # A guard in one branch of an `if` says nothing about the next branch.
                needs = (
                    needs + conditions_after(child) if kind in ("program", "compound_statement") else needs
                )
            self._needs = outer

    def _chain(self, node: Node, redirects: tuple[Node, ...]) -> None:
        # `a && b && c` nests to the left, as deep as it is long.
        links = node.named_children[::-1]
        while links and links[-1].type == "list":
            links += links.pop().named_children[::-1]
        start = len(self.commands)
        while links:
            link = links.pop()
            if node.type == "pipeline":
                self._piped = paths_listed_by(self.commands[start:])
            # The parser hangs the redirects of `a && b > file` on the whole list.
            self.run(link, () if links else redirects)
        self._piped = []

    def call(self, name: str, arguments: list[str]) -> list[Command]:
        """Follow one of the script's functions, and return the commands that it adds."""
        start = len(self.commands)
        visit = (name, self._folders[-1], repr(self._needs), *arguments)
        body = self.functions[name].child_by_field_name("body")
        if body and name not in self._callers and visit not in self._done and self._may_enter(body):
            self._done.add(visit)
            positional = {"@": arguments} | {str(n): arguments[n - 1 : n] for n in range(1, 10)}
            saved = {key: self.variables.get(key, []) for key in positional}
            self.variables |= positional
            self._enter(body, name, self._holders.get(self.functions[name]))
            self.variables |= saved
        return self.commands[start:]

    def _may_enter(self, node: Node) -> bool:
        self._visits[node.text] += 1
        return self._visits[node.text] <= _MAX_VISITS and len(self._callers) < _MAX_NESTING

    def _enter(self, body: Node, name: str, holder: tuple[int, str] | None) -> None:
        saved = self._callers, self._holder
        self._callers, self._holder = (*self._callers, name), holder
        self.run(body)
        self._callers, self._holder = saved

    def _in_subshell(self, node: Node) -> list[Command]:
        start, folders = len(self.commands), list(self._folders)
        for child in node.named_children:
            self.run(child)
        self._folders = folders
        return self.commands[start:]

    def _redirected(self, node: Node, outer: tuple[Node, ...]) -> None:
        redirects = [child for child in node.named_children if child.type.endswith("_redirect")]
        # The rest of a heredoc's first line, such as `> file` or `| patch`, is parsed as part of it.
        rest = [
            part for child in redirects if child.type == "heredoc_redirect" for part in child.named_children
        ]
        heredocs = tuple(child for child in redirects if child.type == "heredoc_redirect")
        redirects += [part for part in rest if part.type == "file_redirect"]
        if body := node.child_by_field_name("body"):
            self.run(body, (*outer, *redirects))
        for part in rest:
            if not part.type.startswith(("heredoc_", "file_")):
                self.run(part, heredocs if part.type == "pipeline" else ())

    def _assign(self, node: Node) -> str:
        name, value = text_of(node.child_by_field_name("name")), node.child_by_field_name("value")
        if value and value.type == "array":
            items = [
                word for item in value.named_children if item.type != "comment" for word in self._words(item)
            ]
        else:
            items = [self._value(value)] if value else []
        old = self.variables.get(name, [])
        if node.children[1].type == "+=":
            self.variables[name] = [*old, *items][:_MAX_ITEMS]
        # A fallback such as `|| DIR=""` must not hide the path that was found before it.
        elif any(items) or not old:
            self.variables[name] = items[:_MAX_ITEMS]
        return f"{name}={' '.join(items)}"

    def _command(self, node: Node, redirects: tuple[Node, ...]) -> None:
        settings, words = [], []
        for child in node.named_children:
            if child.type == "variable_assignment":
                settings.append(self._assign(child))
            elif child.type.endswith("_redirect"):
                redirects += (child,)
            elif child.type == "subshell":
                self._in_subshell(child)
            else:
                words += self._words(child.children[0] if child.type == "command_name" else child)
        for redirect in redirects:
            for extra in redirect.children_by_field_name("destination")[1:]:
                words += self._words(extra)
        while len(words) > 1 and words[0] in _PASS_THROUGH and words[:2] != ["command", "-v"]:
            words = words[1:] + (self._piped if words[0] == "xargs" else [])
            while len(words) > 1 and re.match(r"-|\d|\w+=", words[0]):
                settings.append(words.pop(0))
        if words:
            self._follow(self._emit(node, words, settings, redirects), node)

    def _emit(
        self, node: Node, words: list[str], settings: list[str], redirects: tuple[Node, ...]
    ) -> Command:
        stdin, reads, writes = "", [], []
        for redirect in redirects:
            if redirect.type == "heredoc_redirect":
                stdin = self._heredoc(redirect)
            elif redirect.type == "herestring_redirect":
                stdin = self._value(redirect.named_children[-1])
            elif target := redirect.child_by_field_name("destination"):
                operator = text_of(redirect).lstrip("0123456789")[:2]
                if operator.startswith("<"):
                    reads.append(self._value(target))
                elif operator != ">&":
                    writes.append(self._value(target))
        exported = [
            value
            for name in re.findall(r"""(?:environ|getenv)[\w.]*[(\[]["'](\w+)""", stdin + " ".join(words))
            for value in self.variables.get(name, ())
        ]
        line, needs = self._line(node), self._needs
        command = Command(
            words, settings, stdin, reads, writes, self._folders[-1], line, needs, self._callers, exported
        )
        self.commands.append(command)
        return command

    def _line(self, node: Node) -> int:
        if not self._holder:
            return node.start_point[0] + 1
        line, text = self._holder
        start, row = text_of(node).partition("\n")[0][:12], node.start_point[0]
        rows = [number for number, written in enumerate(text.split("\n")) if start in written]
        return line + min(rows, key=lambda number: (number < row, abs(number - row)), default=0)

    def _follow(self, command: Command, node: Node) -> None:
        name, *arguments = command.words
        operands = [word for word in arguments if not word.startswith("-")]
        if name in self.functions:
            self.call(name, arguments)
        elif name == "popd" or (name == "cd" and arguments == ["-"]):
            self._folders = self._folders[:-1] or [""]
        elif name in ("cd", "pushd") and operands:
            self._folders.append(command.path(operands[0]))
        elif (inner := inner_script(command)) and self._may_enter(node):
            holder = node.parent if command.stdin and node.parent else node
            saved = list(self._folders), dict(self.functions)
            self._enter(parse_tree(inner.encode()), "", (command.line, text_of(holder)))
            self._folders, self.functions = saved

    def _heredoc(self, redirect: Node) -> str:
        parts = {child.type: child for child in redirect.children}
        if "heredoc_body" not in parts:
            return ""
        body = " " * parts["heredoc_body"].start_point[1] + text_of(parts["heredoc_body"])
        if "<<-" in parts:
            body = re.sub(r"(?m)^\t+|\A +", "", body)
        return body if re.search(r"""['"\\]""", text_of(parts.get("heredoc_start"))) else self._expand(body)

    def _words(self, node: Node) -> list[str]:
        if node.type in ("string", "expansion", "simple_expansion"):
            every = _ALL_ITEMS.fullmatch(text_of(node))
            if every and (every[1] or every[2]) in self.variables:
                return self.variables[every[1] or every[2]]
            if node.type != "string":
                return self._value(node).split()
        return [self._value(node)]

    def _value(self, node: Node) -> str:
        kind, text = node.type, node.text or b""
        if kind in ("raw_string", "ansi_c_string"):
            return text_of(node).removeprefix("$")[1:-1]
        if kind in ("command_substitution", "process_substitution"):
            return self._output(node)
        if kind == "concatenation":
            return "".join(map(self._value, node.children))[:_MAX_VALUE]
        if kind == "string":
            value, offset = "", 1
            for child in node.named_children:
                if child.type != "string_content":
                    start = child.start_byte - node.start_byte
                    value += self._expand(text[offset:start].decode(errors="replace")) + self._value(child)
                    offset = child.end_byte - node.start_byte
            return (value + self._expand(text[offset:-1].decode(errors="replace")))[:_MAX_VALUE]
        if kind == "expansion" and node.named_child_count == 2 and b"$(" in text:
            known = self.variables.get(text_of(node.named_children[0]))
            return " ".join(known) if known else self._value(node.named_children[1])
        return self._expand(text_of(node))

    def _expand(self, text: str) -> str:
        return _VARIABLE.sub(self._variable, text)

    def _variable(self, match: re.Match[str]) -> str:
        if match[1]:
            return match[1].strip("\n")
        name, operator = (match[2] or match[3]).replace("*", "@"), match[5] or ""
        known = " ".join(self.variables.get(name, ()))[:_MAX_VALUE]
        if operator.endswith("+"):
            return self._expand(match[6])
        if not known and operator.endswith(("-", "=")) and match[6]:
            known = self._expand(match[6].strip("\"'"))
            if operator.endswith("="):
                self.variables[name] = [known]
        return known or f"${{{name}}}"

    def _output(self, node: Node) -> str:
        # A function that was followed before must be followed again, for what it prints.
        done, self._done = (
            self._done,
            self._done - {visit for visit in self._done if visit[0] in text_of(node)},
        )
        ran = [command for command in self._in_subshell(node) if command.words]
        self._done |= done
        return printed_by(ran)
