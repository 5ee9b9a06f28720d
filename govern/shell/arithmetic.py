"""Bash's arithmetic, on 64-bit integers and unknown values."""

import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Protocol

from govern.shell.unknowns import Unmodelled, applied, is_known, unknown

Number = int | str
"""A string is an unknown value."""
Tree = tuple[Any, ...]
"""An operator, and then its operands."""

_TOKEN = re.compile(r"(?:\w*‹[^›]*›)+\w*|\w+#\w+|\w+|<<=|>>=|\*\*|\+\+|--|<<|>>|&&|\|\||[-+*/%&|^<>=!]=|\S")
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %", "**")
_BINDING = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_ASSIGNING = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}
_DEEPEST = 16


class Variables(Protocol):
    def scalar(self, name: str) -> str | None: ...
    def element(self, name: str, index: str) -> str | None: ...
    def assign(self, name: str, value: str) -> None: ...


def _divide(left: int, right: int) -> int:
    """Bash rounds towards zero, and Python downwards."""
    quotient = abs(left) // abs(right)
    if (left < 0) == (right < 0):
        return quotient
    return -quotient


_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda left, right: left - right * _divide(left, right),
    "**": lambda left, right: pow(left, right, 2**64),
    "<<": lambda left, right: left << (right & 63),
    ">>": lambda left, right: left >> (right & 63),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def calculate(expression: str, variables: Variables, depth: int = 0) -> Number:
    if depth > _DEEPEST:
        raise Unmodelled("a variable in arithmetic refers to itself")
    return _value(_parsed(expression), variables, depth)


def combine(sign: str, left: Number, right: Number) -> Number:
    if isinstance(left, str) or isinstance(right, str):
        return unknown(f"({left} {sign} {right})")
    if (sign in ("/", "%") and right == 0) or (sign == "**" and right < 0):
        raise Unmodelled("it divides by zero")
    # The result wraps around, as a signed 64-bit integer does.
    return (_OPERATIONS[sign](left, right) + 2**63) % 2**64 - 2**63


def _value(tree: Tree, variables: Variables, depth: int) -> Number:
    kind = tree[0]
    if kind == "number":
        number: Number = tree[1]
        return number
    if kind == "name":
        return _of_text(variables.scalar(tree[1]), variables, depth)
    if kind == "element":
        index = _value(tree[2], variables, depth)
        return _of_text(variables.element(tree[1], str(index)), variables, depth)
    if kind == "set":
        result = _value(tree[2], variables, depth)
        variables.assign(tree[1], str(result))
        return result
    left = _value(tree[1], variables, depth)
    if kind == "?":
        if left == 0:
            return _value(tree[3], variables, depth)
        if isinstance(left, int):
            return _value(tree[2], variables, depth)
        if "'set'" in repr(tree[2:]):
            raise Unmodelled("arithmetic assigns under an unknown condition")
        return applied("if", left, _value(tree[2], variables, depth), _value(tree[3], variables, depth))
    right = _value(tree[2], variables, depth)
    if kind == ",":
        return right
    return combine(kind, left, right)


def _of_text(text: str | None, variables: Variables, depth: int) -> Number:
    if not text:
        return 0
    if not is_known(text):
        is_one_stretch = text.count("‹") == 1 and text[0] == "‹" and text[-1] == "›"
        if is_one_stretch:
            return text
        return applied("number", text)
    if text.isdecimal() and text[0] != "0" and len(text) < 19:
        return int(text)
    # Bash reads any other value as an expression in its turn.
    return calculate(text, variables, depth + 1)


@lru_cache(maxsize=2048)
def _parsed(expression: str) -> Tree:
    tokens = _TOKEN.findall(expression)[::-1]
    if not tokens:
        return ("number", 0)
    try:
        tree = _sequence(tokens)
        if not tokens:
            return tree
    except (IndexError, ValueError):
        pass
    raise Unmodelled(f"`{expression.strip():.40}` is not whole-number arithmetic")


def _take(tokens: list[str], token: str) -> bool:
    if tokens[-1:] != [token]:
        return False
    tokens.pop()
    return True


def _expect(tokens: list[str], token: str) -> None:
    if not _take(tokens, token):
        raise ValueError(token)


def _sequence(tokens: list[str]) -> Tree:
    tree = _assignment(tokens)
    while _take(tokens, ","):
        tree = (",", tree, _assignment(tokens))
    return tree


def _assignment(tokens: list[str]) -> Tree:
    tree = _binary(tokens, 0)
    if _take(tokens, "?"):
        chosen = _sequence(tokens)
        _expect(tokens, ":")
        return ("?", tree, chosen, _assignment(tokens))
    if tokens and tokens[-1] in _ASSIGNING and tree[0] == "name":
        sign = tokens.pop()[:-1]
        value = _assignment(tokens)
        if sign:
            value = (sign, tree, value)
        return ("set", tree[1], value)
    return tree


def _binary(tokens: list[str], lowest: int) -> Tree:
    tree = _unary(tokens)
    while tokens and _BINDING.get(tokens[-1], -1) >= lowest:
        sign = tokens.pop()
        # Only `**` groups from the right.
        right = _binary(tokens, _BINDING[sign] + (sign != "**"))
        if sign == "&&":
            tree = ("?", tree, ("!=", right, ("number", 0)), ("number", 0))
        elif sign == "||":
            tree = ("?", tree, ("number", 1), ("!=", right, ("number", 0)))
        else:
            tree = (sign, tree, right)
    return tree


def _unary(tokens: list[str]) -> Tree:
    token = tokens.pop()
    if token in ("++", "--"):
        return _counted(tokens.pop(), token[0])
    if token in ("+", "-"):
        return (token, ("number", 0), _unary(tokens))
    if token == "!":
        return ("==", _unary(tokens), ("number", 0))
    if token == "~":
        return ("^", _unary(tokens), ("number", -1))
    if token == "(":
        tree = _sequence(tokens)
        _expect(tokens, ")")
        return tree
    if not token.isidentifier():
        return ("number", _number(token))
    if _take(tokens, "["):
        tree = ("element", token, _sequence(tokens))
        _expect(tokens, "]")
        return tree
    # `name++` gives the value from before it counted.
    for sign, undoing in (("+", "-"), ("-", "+")):
        if _take(tokens, sign * 2):
            return (undoing, _counted(token, sign), ("number", 1))
    return ("name", token)


def _counted(name: str, sign: str) -> Tree:
    if not name.isidentifier():
        raise ValueError(name)
    return ("set", name, (sign, ("name", name), ("number", 1)))


def _number(token: str) -> Number:
    if not is_known(token):
        # Its text is spliced in, so `$A * 2` and `A * 2` may differ.
        return applied("spliced", token)
    base, _, digits = token.rpartition("#")
    if base:
        return combine("+", int(digits, int(base)), 0)
    if token.startswith(("0x", "0X")):
        return combine("+", int(token, 16), 0)
    if token.startswith("0"):
        return combine("+", int(token, 8), 0)
    return combine("+", int(token), 0)
