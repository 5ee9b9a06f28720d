"""Tests: `[ ]`, `[[ ]]` and the patterns of `case`."""

import re

from govern.shell import expansion, patterns
from govern.shell.arithmetic import Number, calculate, combine
from govern.shell.naming import in_repository
from govern.shell.nodes import Test, Word
from govern.shell.shell import Shell, Truth
from govern.shell.unknowns import SEVERAL, applied, is_known, known_part, negated, unknown

_SIGNS = {"-eq": "==", "-ne": "!=", "-lt": "<", "-le": "<=", "-gt": ">", "-ge": ">="}
_BINARY = {*_SIGNS, "=", "==", "!=", "<", ">", "-nt", "-ot", "-ef"}
_INTEGER = re.compile(r"\s*[-+]?[0-9]{1,18}\s*")


def opposite(truth: Truth) -> Truth:
    if isinstance(truth, bool):
        return not truth
    return negated(truth)


def nonzero(value: Number) -> Truth:
    if isinstance(value, int):
        return value != 0
    return unknown(f"{value} != 0")


def matches(shell: Shell, subject: str, written: Word) -> Truth:
    pattern = expansion.pattern(shell, written)
    if pattern == "*":
        return True
    if not is_known(subject + pattern):
        return unknown(f"{subject!r} = {pattern!r}")
    return bool(patterns.glob(pattern).fullmatch(subject))


def in_double_brackets(shell: Shell, test: Test) -> Truth:
    operator = test.operator
    left = expansion.string(shell, test.operands[0])
    if len(test.operands) == 1:
        return _unary(shell, operator, left)
    if operator in ("=", "=="):
        return matches(shell, left, test.operands[1])
    if operator == "!=":
        return opposite(matches(shell, left, test.operands[1]))
    if operator == "=~":
        return _searched(shell, left, expansion.pattern(shell, test.operands[1]))
    right = expansion.string(shell, test.operands[1])
    if operator in _SIGNS:
        return nonzero(combine(_SIGNS[operator], calculate(left, shell), calculate(right, shell)))
    return _probed(shell, left, operator, right)


def in_single_brackets(shell: Shell, words: list[str]) -> Truth | None:
    """None where the test is malformed, which is neither true nor false."""
    if SEVERAL in "".join(words):
        return _probed(shell, "[", *words)
    if len(words) < 2:
        return bool(words) and _unary(shell, "-n", words[0])
    if len(words) == 3 and words[1] in _BINARY:
        return _binary(shell, *words)
    if words[0] == "!" and len(words) <= 4:
        truth = in_single_brackets(shell, words[1:])
        if truth is None:
            return None
        return opposite(truth)
    if len(words) == 2 and is_known(words[0]):
        if not re.fullmatch(r"-[a-zA-Z]", words[0]):
            return None
        return _unary(shell, *words)
    # `-a` binds more tightly, so the words are cut at `-o` first.
    for joiner, combined in (("-o", any), ("-a", all)):
        if joiner in words[1:-1] and "(" not in words:
            at = words.index(joiner, 1)
            sides = [in_single_brackets(shell, words[:at]), in_single_brackets(shell, words[at + 1 :])]
            if all(isinstance(side, bool) for side in sides):
                return combined(sides)
            break
    return _probed(shell, "[", *words)


def _binary(shell: Shell, left: str, operator: str, right: str) -> Truth | None:
    if operator in ("=", "==", "!="):
        equal: Truth = left == right
        if not is_known(left + right):
            equal = unknown(f"{left!r} is {right!r}")
        if operator == "!=":
            return opposite(equal)
        return equal
    if operator not in _SIGNS:
        return _probed(shell, left, operator, right)
    if not is_known(left + right):
        return unknown(f"{left!r} {operator} {right!r}")
    if not (_INTEGER.fullmatch(left) and _INTEGER.fullmatch(right)):
        return None
    return bool(combine(_SIGNS[operator], int(left), int(right)))


def _unary(shell: Shell, operator: str, operand: str) -> Truth:
    if operator in ("-n", "-z"):
        filled: Truth = bool(operand)
        if operand and not known_part(operand):
            filled = unknown(f"-n {operand}")
        if operator == "-z":
            return opposite(filled)
        return filled
    if operator == "-v":
        if operand.isidentifier():
            value = shell.scalar(operand)
        else:
            value = applied("item", shell.own_variables())
        if value and not known_part(value):
            return applied("is set", value)
        return value is not None
    if operator in ("-e", "-f", "-r") and in_repository(shell, operand):
        return True
    return _probed(shell, operator, operand)


def _probed(shell: Shell, *words: str) -> str:
    """The answer may depend on the host's files, and so on the steps before it."""
    shell.record("note", "test", *words)
    return shell.fresh(" ".join(words))


def _searched(shell: Shell, subject: str, expression: str) -> Truth:
    matcher = None
    if is_known(subject + expression):
        matcher = patterns.regex(expression)
    groups = (applied("match", subject, expression).replace("‹", SEVERAL),)
    if matcher is None:
        shell.state.values["BASH_REMATCH"] = groups
        return unknown(f"{subject!r} =~ {expression!r}")
    found = matcher.search(subject)
    if found is None:
        shell.state.values["BASH_REMATCH"] = ()
    elif "|" in expression and found[0] != subject:
        # POSIX takes the longest alternative, and Python the first.
        shell.state.values["BASH_REMATCH"] = groups
    else:
        shell.state.values["BASH_REMATCH"] = (found[0], *found.groups(""))
    return found is not None
