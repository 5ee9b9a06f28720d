"""The parts of a parsed script."""

from typing import NamedTuple, TypeAlias


class Text(NamedTuple):
    text: str
    quoted: bool


class Parameter(NamedTuple):
    """`$name`, or `${prefix name [subscript] operator operands}`."""

    name: str
    quoted: bool
    prefix: str = ""
    subscript: "Word | None" = None
    operator: str = ""
    operands: tuple["Word", ...] = ()


class Substitution(NamedTuple):
    body: "Block"
    quoted: bool
    kind: str = "$"
    """`$` for a command's output, and `<` or `>` for a pipe that is named as a file."""


class Calculation(NamedTuple):
    expression: "Word"
    quoted: bool


Part: TypeAlias = Text | Parameter | Substitution | Calculation


class Word(NamedTuple):
    parts: tuple[Part, ...]
    literal: str | None
    """Its value, where nothing in it expands."""
    flags: tuple[tuple[str, int], ...] = ()
    """Each `--flag` that is written in it, with the line."""


class Assignment(NamedTuple):
    name: str
    subscript: Word | None
    appends: bool
    value: Word | list[Word]
    """A list for an array."""
    line: int


class Redirect(NamedTuple):
    descriptor: str
    operator: str
    target: list[Word]
    """One word. A heredoc's comes after the rest of its line, so it is filled in later."""


class Simple(NamedTuple):
    assignments: list[Assignment]
    words: list[Word | Assignment]
    """The arguments of `export`, `local` and the like may be assignments."""
    redirects: list[Redirect]
    line: int


class Block(NamedTuple):
    statements: list["Node"]


class Pipeline(NamedTuple):
    stages: list["Node"]


class Negation(NamedTuple):
    body: "Node"


class Chain(NamedTuple):
    """`a && b || c`."""

    first: "Node"
    rest: list[tuple[str, "Node"]]


class Subshell(NamedTuple):
    body: "Node"
    in_background: bool = False


class Redirected(NamedTuple):
    body: "Node"
    redirects: list[Redirect]


class If(NamedTuple):
    condition: Block
    then: Block
    otherwise: "Node | None"


class While(NamedTuple):
    condition: "Node"
    body: Block
    step: "Node | None" = None
    """The third expression of `for ((...))`."""


class For(NamedTuple):
    name: str
    items: list[Word]
    body: Block


class Arm(NamedTuple):
    patterns: list[Word]
    body: Block
    ending: str


class Case(NamedTuple):
    subject: Word
    arms: list[Arm]


class Function(NamedTuple):
    name: str
    body: "Node"
    text: str


class Test(NamedTuple):
    """One comparison inside `[[ ]]`. Its `&&`, `||` and `!` are a `Chain` and a `Negation`."""

    operator: str
    operands: tuple[Word, ...]
    line: int


class Brackets(NamedTuple):
    body: "Node"


class Arithmetic(NamedTuple):
    expression: Word
    line: int


Node: TypeAlias = (
    Simple
    | Block
    | Pipeline
    | Negation
    | Chain
    | Subshell
    | Redirected
    | If
    | While
    | For
    | Case
    | Function
    | Test
    | Brackets
    | Arithmetic
)


class Program(NamedTuple):
    body: Block
    """The statements before any syntax error. Bash runs those too."""
    texts: list[str]
    """Each of them as it is written."""
    error: tuple[int, str] | None
    cuts: list[int]
    """The lines that end in a backslash and a blank."""
    directives: list[str]
    """The comments that a program reads: the `#!` line, and `#SBATCH` lines."""
