"""Find where Python code rewrites the installed serving stack, or replaces its functions in memory.

Paths are followed by name through assignments, loops and calls, in no order. That is enough for a
patcher, and it keeps quiet about code that reads an engine's files and writes somewhere else.
"""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from govern.shell.stack import ANY_PACKAGE, STACK, TOOL, first_package, installed_package, located_by

_WRITES_ITSELF = {"write_text", "write_bytes", "symlink_to"}
_WRITES_SECOND = {"copy", "copy2", "copyfile", "copytree", "move", "urlretrieve"}
_GIVES_CONTENT = {"read", "read_text", "read_bytes", "readlines", "load", "loads", "safe_load"}
_FINDS_PACKAGE = {"find_spec", "import_module", "distribution", "files"}
_STARTS_PROGRAM = {"run", "call", "check_call", "check_output", "Popen", "system"}
_EDITOR = re.compile(r"git\b.* (?:apply|am|cherry-pick|checkout)\b|patch\b|sed\b.* -i")
_FINDS_SITE = {"getsitepackages", "get_paths", "get_path", "get_python_lib"}
_WRITE = re.compile(r"""\.write_(?:text|bytes)\(|open\([^\n]*,\s*\\?["'][wa]b?\\?["']""")


class Edit(NamedTuple):
    line: int
    package: str
    in_memory: bool
    code: str  # without comments or layout, where the code parses

    @property
    def what(self) -> str:
        if self.in_memory:
            return f"monkey-patches {self.package}"
        return f"rewrites installed {self.package}"


def find_edit(code: str, arguments: Sequence[str] = ()) -> Edit | None:
    """The first patch that the code makes when it is given these arguments and environment values."""
    given = first_package(arguments)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
        return _Paths(tree, given).first_edit()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # Shell variables spliced into the code can leave it unparsable until it runs.
        write = _WRITE.search(code)
        paths = [located_by(code) or "", *re.findall(r"/[\w./-]+", code)]
        package = given or first_package(paths)
        if not write or not package:
            return None
        line = code.count("\n", 0, write.start()) + 1
        return Edit(line, package, False, code)


def _called(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute):
        node = node.value
    return getattr(node, "id", "")


def _package(module: str) -> str | None:
    if not module:
        return None
    return installed_package("/site-packages/" + module.replace(".", "/"))


class _Paths:
    def __init__(self, tree: ast.Module, given: str | None) -> None:
        self.tree = tree
        self.nodes = list(ast.walk(tree))
        self.given = given
        """The package that the code's arguments or environment point into."""
        self.modules: dict[str, str] = {}
        """The package of each imported name."""
        self.texts: dict[str, str] = {}
        """The text that each name is given."""
        self.names: dict[str, str] = {}
        """The package in which the path of each name lies."""
        for node in self.nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._note_import(node)
        flows = list(self._flows())
        for name, value in flows:
            if isinstance(value, ast.Constant) and isinstance(value.value, str):
                self.texts[name] = value.value
        self._spread(flows)

    def _note_import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            module = alias.name
            if isinstance(node, ast.ImportFrom):
                module = f"{node.module}.{alias.name}"
            package = _package(module)
            if package:
                self.modules[alias.asname or alias.name.partition(".")[0]] = package

    def _spread(self, flows: list[tuple[str, ast.AST]]) -> None:
        """Pass packages on from name to name, until no more names get one."""
        while True:
            found = {}
            for name, value in flows:
                if name in self.names:
                    continue
                package = self._of(value)
                if package:
                    found[name] = package
            if not found:
                return
            self.names |= found

    def _flows(self) -> Iterator[tuple[str, ast.AST]]:
        """Each name, with an expression whose value it may take."""
        functions = {node.name: node for node in self.nodes if isinstance(node, ast.FunctionDef)}
        for node in self.nodes:
            pairs: list[tuple[ast.AST | None, ast.AST | None]] = []
            if isinstance(node, ast.Assign):
                pairs = [(target, node.value) for target in node.targets]
            elif isinstance(node, ast.AnnAssign | ast.AugAssign | ast.NamedExpr):
                pairs = [(node.target, node.value)]
            elif isinstance(node, ast.For | ast.comprehension):
                pairs = [(node.target, node.iter)]
            elif isinstance(node, ast.FunctionDef):
                returns = (part.value for part in ast.walk(node) if isinstance(part, ast.Return | ast.Yield))
                yield from ((node.name, value) for value in returns if value)
            elif isinstance(node, ast.Call) and _called(node) in functions:
                function = functions[_called(node)]
                yield from zip((arg.arg for arg in function.args.args), node.args, strict=False)
                yield from ((keyword.arg, keyword.value) for keyword in node.keywords if keyword.arg)
            elif isinstance(node, ast.Call) and _called(node) in ("append", "extend", "add", "update"):
                yield from ((_root(node.func), value) for value in node.args)
            elif isinstance(node, ast.Call) and _called(node) == "add_argument":
                yield from (
                    ("parse_args", keyword.value) for keyword in node.keywords if keyword.arg == "default"
                )
            for target, value in pairs:
                if target and value:
                    yield from ((part.id, value) for part in ast.walk(target) if isinstance(part, ast.Name))

    def _of(self, node: ast.AST) -> str | None:
        """The package that an expression's path lies in."""
        if isinstance(node, ast.Constant):
            return _package_of_constant(node.value)
        if isinstance(node, ast.Name):
            return self.names.get(node.id)
        if isinstance(node, ast.Attribute):
            if node.attr in ("__file__", "__path__"):
                return self.modules.get(_root(node)) or self._of(node.value)
            if node.attr in ("argv", "environ", "getenv"):
                return self.given
            if node.attr == "parse_args":
                return self.given or self.names.get("parse_args")
            if node.attr in ("name", "stem", "__version__"):
                return None
            return self._of(node.value)
        if isinstance(node, ast.Call):
            name = _called(node)
            if name in _GIVES_CONTENT:
                return None
            if name in _FINDS_SITE:
                return ANY_PACKAGE
            if name in _FINDS_PACKAGE and node.args:
                module = getattr(node.args[0], "value", None) or self.texts.get(_root(node.args[0]))
                if isinstance(module, str):
                    return _package(module)
                return self._names_stack()
            if name in ("getfile", "getsourcefile") and node.args:
                return self.modules.get(_root(node.args[0]))
        return next(filter(None, map(self._of, ast.iter_child_nodes(node))), None)

    def _names_stack(self) -> str | None:
        """For a path that is put together at run time: the package that the code's short strings name."""
        words = [
            node.value
            for node in self.nodes
            if isinstance(node, ast.Constant)
            and isinstance(node.value, str)
            and not re.search(r"\s", node.value)
        ]
        if any(map(TOOL.search, words)):
            return None
        return next((match[1].lower() for match in map(STACK.search, words) if match), self.given)

    def first_edit(self) -> Edit | None:
        edits = []
        for node in self.nodes:
            if isinstance(node, ast.Call):
                package, in_memory = self._edited_by(node)
                if package:
                    edits.append((node.lineno, package, in_memory))
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                package = self.modules.get(_root(node))
                # These are libraries of every client too, and are configured by assignment.
                if package and package not in ("torch", "transformers"):
                    edits.append((node.lineno, package, True))
        if not edits:
            return None
        return Edit(*min(edits), ast.unparse(self.tree))

    def _edited_by(self, call: ast.Call) -> tuple[str | None, bool]:
        """The package that a call changes, and whether it does so in memory."""
        target = _written(call)
        if target is None and _runs_editor(call):
            target = call
        if target is not None:
            package = self._of(target)
            if package == ANY_PACKAGE:
                package = self._names_stack()
            return package, False
        if _called(call) == "setattr" and call.args:
            return self.modules.get(_root(call.args[0])), True
        return None, False


def _package_of_constant(value: object) -> str | None:
    if not isinstance(value, str) or "\n" in value:
        return None
    package = installed_package(value)
    if package is None and value.startswith("/sgl-workspace/*"):
        return ANY_PACKAGE
    return package


def _runs_editor(call: ast.Call) -> bool:
    """`subprocess.run(["git", "apply", ...])` and the like."""
    if _called(call) not in _STARTS_PROGRAM or not call.args:
        return False
    texts = [part.value for part in ast.walk(call.args[0]) if isinstance(part, ast.Constant)]
    command = " ".join(map(str, texts))
    return bool(_EDITOR.match(command)) and not re.search(r"--(?:check|dry-run)", command)


def _written(call: ast.Call) -> ast.AST | None:
    """The expression for the path that a call writes to."""
    name = _called(call)
    owner = None
    if isinstance(call.func, ast.Attribute):
        owner = call.func.value
    if name in _WRITES_ITSELF:
        return owner
    if name in _WRITES_SECOND or (name in ("replace", "rename", "symlink") and _root(call.func) == "os"):
        return next(iter(call.args[1:]), None)
    if name in ("replace", "rename") and len(call.args) == 1:
        return call.args[0]
    if any(key.arg == "inplace" for key in call.keywords) and name in ("input", "FileInput"):
        return next(iter(call.args), None)
    if name == "open":
        modes = [getattr(value, "value", "") for value in (*call.args, *(key.value for key in call.keywords))]
        if any(isinstance(mode, str) and re.fullmatch(r"[wax][bt+]*|rb?\+b?", mode) for mode in modes):
            if owner and _root(owner) not in ("io", "codecs"):
                return owner
            return next(iter(call.args), None)
    return None
