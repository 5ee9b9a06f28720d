"""Find where Python code rewrites the installed serving stack, or replaces its functions in memory.

Paths are followed by name through assignments, loops and calls, in no order. That is enough for a
patcher, and it keeps quiet about code that reads an engine's files and writes somewhere else.
"""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from govern.shell.stack import STACK, TOOL, installed_package, located_by

_WRITES_ITSELF = {"write_text", "write_bytes", "symlink_to"}
_WRITES_SECOND = {"copy", "copy2", "copyfile", "copytree", "move", "urlretrieve"}
_GIVES_CONTENT = {"read", "read_text", "read_bytes", "readlines", "load", "loads", "safe_load"}
_FINDS_PACKAGE = {"find_spec", "import_module", "distribution", "files"}
_STARTS_PROGRAM = {"run", "call", "check_call", "check_output", "Popen", "system"}
_EDITOR = re.compile(r"git\b.* (?:apply|am|cherry-pick|checkout)\b|patch\b|sed\b.* -i")
_FINDS_SITE = {"getsitepackages", "get_paths", "get_path", "get_python_lib"}
_WRITE = re.compile(r"""\.write_(?:text|bytes)\(|open\([^\n]*,\s*\\?["'][wa]b?\\?["']""")
_SITE = "site-packages"


class Edit(NamedTuple):
    line: int
    package: str
    in_memory: bool
    code: str  # without comments or layout, where the code parses

    @property
    def what(self) -> str:
        return f"{'monkey-patches' if self.in_memory else 'rewrites installed'} {self.package}"


def find_edit(code: str, arguments: Sequence[str] = ()) -> Edit | None:
    """The first patch that the code makes when it is given these arguments and environment values."""
    given = next(filter(None, map(installed_package, arguments)), None)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
        return _Paths(tree, given).first_edit()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # Shell variables spliced into the code can leave it unparsable until it runs.
        write = _WRITE.search(code)
        paths = [located_by(code) or "", *re.findall(r"/[\w./-]+", code)]
        package = given or next(filter(None, map(installed_package, paths)), None)
        return (
            Edit(code.count("\n", 0, write.start()) + 1, package, False, code) if write and package else None
        )


def _called(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute):
        node = node.value
    return getattr(node, "id", "")


def _package(module: str) -> str | None:
    return installed_package("/site-packages/" + module.replace(".", "/")) if module else None


class _Paths:
    def __init__(self, tree: ast.Module, given: str | None) -> None:
        self.tree = tree
        self.nodes = list(ast.walk(tree))
        self.given = given
        self.modules: dict[str, str] = {}
        self.texts: dict[str, str] = {}
        self.names: dict[str, str] = {}
        for node in self.nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    module = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                    if package := _package(module):
                        self.modules[alias.asname or alias.name.partition(".")[0]] = package
        flows = list(self._flows())
        for name, value in flows:
            if isinstance(value, ast.Constant) and isinstance(value.value, str):
                self.texts[name] = value.value
        while found := {
            name: to for name, value in flows if name not in self.names and (to := self._of(value))
        }:
            self.names |= found

    def _flows(self) -> Iterator[tuple[str, ast.AST]]:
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
            elif isinstance(node, ast.Call) and (function := functions.get(_called(node))):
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
            text = node.value if isinstance(node.value, str) and "\n" not in node.value else ""
            return installed_package(text) or (_SITE if text.startswith("/sgl-workspace/*") else None)
        if isinstance(node, ast.Name):
            return self.names.get(node.id)
        if isinstance(node, ast.Attribute):
            if node.attr in ("__file__", "__path__"):
                return self.modules.get(_root(node)) or self._of(node.value)
            if node.attr in ("argv", "environ", "getenv"):
                return self.given
            if node.attr == "parse_args":
                return self.given or self.names.get("parse_args")
            return None if node.attr in ("name", "stem", "__version__") else self._of(node.value)
        if isinstance(node, ast.Call):
            name = _called(node)
            if name in _GIVES_CONTENT:
                return None
            if name in _FINDS_SITE:
                return _SITE
            if name in _FINDS_PACKAGE and node.args:
                module = getattr(node.args[0], "value", None) or self.texts.get(_root(node.args[0]))
                return _package(module) if isinstance(module, str) else self._names_stack()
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
            if isinstance(node, ast.Call) and (target := _written(node)):
                package = self._of(target)
                if package := self._names_stack() if package == _SITE else package:
                    edits.append((node.lineno, package, False))
            elif isinstance(node, ast.Call) and _runs_editor(node):
                package = self._of(node)
                if package == _SITE:
                    package = self._names_stack()
                if package:
                    edits.append((node.lineno, package, False))
            elif isinstance(node, ast.Call) and _called(node) == "setattr" and node.args:
                if package := self.modules.get(_root(node.args[0])):
                    edits.append((node.lineno, package, True))
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                package = self.modules.get(_root(node))
                # These are libraries of every client too, and are configured by assignment.
                if package and package not in ("torch", "transformers"):
                    edits.append((node.lineno, package, True))
        return Edit(*min(edits), ast.unparse(self.tree)) if edits else None


def _runs_editor(call: ast.Call) -> bool:
    """`subprocess.run(["git", "apply", ...])` and the like."""
    if _called(call) not in _STARTS_PROGRAM or not call.args:
        return False
    texts = [part.value for part in ast.walk(call.args[0]) if isinstance(part, ast.Constant)]
    command = " ".join(map(str, texts))
    return bool(_EDITOR.match(command)) and not re.search(r"--(?:check|dry-run)", command)


def _written(call: ast.Call) -> ast.AST | None:
    name = _called(call)
    owner = call.func.value if isinstance(call.func, ast.Attribute) else None
    if name in _WRITES_ITSELF:
        return owner
    if name in _WRITES_SECOND or (name in ("replace", "rename", "symlink") and _root(call.func) == "os"):
        return call.args[1] if len(call.args) > 1 else None
    if name in ("replace", "rename") and len(call.args) == 1:
        return call.args[0]
    if any(key.arg == "inplace" for key in call.keywords) and name in ("input", "FileInput"):
        return next(iter(call.args), None)
    if name == "open":
        modes = [getattr(value, "value", "") for value in (*call.args, *(key.value for key in call.keywords))]
        if any(isinstance(mode, str) and re.fullmatch(r"[wax][bt+]*|rb?\+b?", mode) for mode in modes):
            return owner if owner and _root(owner) not in ("io", "codecs") else next(iter(call.args), None)
    return None
