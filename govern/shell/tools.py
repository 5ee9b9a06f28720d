"""The text tools that scripts build arguments with.

Each takes its arguments and its input, and gives its output. It gives None for any use that it does not
model, and the command then counts as a program whose output is unknown.
"""

import posixpath
import re
from collections.abc import Callable
from getopt import GetoptError, gnu_getopt

from govern.shell.unknowns import SEVERAL, UNKNOWN, applied, is_known
from govern.shell.words import unescaped

_CONVERSION = re.compile(r"(%[-+ 0#]*[0-9]{0,3}(?:\.[0-9]{1,2})?.?)", re.DOTALL)
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
_TR_CLASSES = {"[:upper:]": "A-Z", "[:lower:]": "a-z", "[:digit:]": "0-9", "[:space:]": "\t\n\v\f\r "}
_PLAIN_SUBSTITUTION = re.compile(r"s/(\^?)([\w ,:=-]+)(\$?)/([\w ,:=.-]*)/(g?)")
_LONGEST_SEQUENCE = 20_000


def echo(arguments: list[str]) -> str:
    options = ""
    while arguments and re.fullmatch(r"-[neE]+", arguments[0]):
        options += arguments[0]
        arguments = arguments[1:]
    text = " ".join(arguments)
    ending = "\n"
    if "n" in options:
        ending = ""
    # The last of `-e` and `-E` decides whether backslashes are escapes.
    if options.rfind("e") <= options.rfind("E"):
        return text + ending
    if not is_known(text) or re.search(r"""\\[^nt\\]""", text):
        return applied("echo -e", text) + ending
    return unescaped(text) + ending


def printf(arguments: list[str]) -> str:
    if arguments[:1] == ["--"]:
        arguments = arguments[1:]
    if not arguments or not is_known(arguments[0]):
        return applied("printf", *arguments)
    pieces = _CONVERSION.split(arguments[0])
    pieces[::2] = map(unescaped, pieces[::2])
    conversions = sum(piece != "%%" for piece in pieces[1::2])
    remaining = list(reversed(arguments[1:]))
    if conversions > 1 and SEVERAL in "".join(remaining):
        return applied("printf", *arguments)
    printed = []
    # The format is used again for as long as arguments are left.
    while True:
        for position, piece in enumerate(pieces):
            if position % 2 == 0:
                printed.append(piece)
            elif piece == "%%":
                printed.append("%")
            elif remaining:
                printed.append(_converted(piece, remaining.pop()))
            else:
                printed.append(_converted(piece, ""))
        if not remaining or not conversions:
            return "".join(printed)


def _converted(conversion: str, argument: str) -> str:
    if conversion == "%s" and SEVERAL not in argument:
        return argument
    if conversion == "%q" and is_known(argument) and argument.isprintable() and argument.isascii():
        return re.sub(r"""([][ !"$&'()*,;<>?\\^`{|}]|^[#~])""", r"\\\1", argument) or "''"
    if conversion[-1] == "s" and is_known(argument) and argument.isascii():
        return conversion % argument
    if conversion[-1] in "di" and "." not in conversion and _INTEGER.fullmatch(argument or "0"):
        return conversion % int(argument or "0")
    return applied("printf", conversion, argument)


def run_tool(name: str, arguments: list[str], given: str | None) -> str | None:
    """`given` is the input. It is None where the script's own is read."""
    try:
        if name in _OF_ARGUMENTS:
            return _OF_ARGUMENTS[name](arguments)
        if given is None or not is_known(given + "".join(arguments)) or not given.isascii():
            return None
        return _OF_INPUT[name](arguments, given)
    except (GetoptError, ValueError):
        return None


def _options(arguments: list[str], letters: str) -> dict[str, str]:
    options, files = gnu_getopt(arguments, letters)
    if files not in ([], ["-"]):
        raise ValueError(files)
    return dict(options)


def lines_of(text: str) -> list[str]:
    if not text:
        return []
    return text.removesuffix("\n").split("\n")


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _seq(arguments: list[str]) -> str | None:
    options, bounds = gnu_getopt(arguments, "+s:")
    if not 1 <= len(bounds) <= 3 or not all(map(_INTEGER.fullmatch, bounds)):
        return None
    # `seq LAST`, `seq FIRST LAST` or `seq FIRST STEP LAST`.
    *leading, last = map(int, bounds)
    first, step = [*leading, 1, 1][:2]
    if step > 0:
        numbers = range(first, last + 1, step)
    else:
        numbers = range(first, last - 1, step)
    if len(numbers) > _LONGEST_SEQUENCE:
        return None
    if not numbers:
        return ""
    return dict(options).get("-s", "\n").join(map(str, numbers)) + "\n"


def _path_of(arguments: list[str]) -> str:
    """The one path, if its last part is known."""
    (path,) = [argument for argument in arguments if argument != "--"]
    if not is_known(path) and "/" not in UNKNOWN.split(path)[-1].rstrip("/"):
        raise ValueError(path)
    if path.startswith("-") or SEVERAL in path or not path.strip("/"):
        raise ValueError(path)
    return path.rstrip("/")


def _dirname(arguments: list[str]) -> str:
    return (posixpath.dirname(_path_of(arguments)) or ".") + "\n"


def _basename(arguments: list[str]) -> str:
    name = posixpath.basename(_path_of(arguments[:1]))
    (suffix,) = arguments[1:] or [""]
    if not is_known(suffix):
        raise ValueError(suffix)
    return (name.removesuffix(suffix) or name) + "\n"


def _sort(arguments: list[str], given: str) -> str | None:
    """Only numbers: the order of text depends on the locale."""
    options = _options(arguments, "nru")
    lines = lines_of(given)
    if "-n" not in options or not all(map(_INTEGER.fullmatch, lines)):
        return None
    if "-u" in options:
        lines = list(set(lines))
    return _joined(sorted(lines, key=int, reverse="-r" in options))


def _paste(arguments: list[str], given: str) -> str | None:
    options = _options(arguments, "sd:")
    separator = options.get("-d", "\t")
    if "-s" not in options or len(separator) != 1 or separator == "\\":
        return None
    return separator.join(lines_of(given)) + "\n"


def _line_count(arguments: list[str]) -> int:
    spelled = [re.sub(r"^-(?=[0-9])", "-n", argument) for argument in arguments]
    count = _options(spelled, "n:").get("-n", "10")
    if not count.isdecimal() or int(count) == 0:
        raise ValueError(count)
    return int(count)


def _head(arguments: list[str], given: str) -> str:
    return "".join(re.findall(r".*\n|.+", given)[: _line_count(arguments)])


def _tail(arguments: list[str], given: str) -> str:
    return "".join(re.findall(r".*\n|.+", given)[-_line_count(arguments) :])


def _wc(arguments: list[str], given: str) -> str | None:
    counts = {"-l": given.count("\n"), "-w": len(given.split()), "-c": len(given)}
    (option,) = arguments
    if option not in counts:
        return None
    return f"{counts[option]}\n"


def _cut(arguments: list[str], given: str) -> str | None:
    options = _options(arguments, "d:f:")
    separator = options.get("-d", "\t")
    field = options.get("-f", "")
    if len(separator) != 1 or not field.isdecimal() or int(field) == 0:
        return None
    cut = []
    for line in lines_of(given):
        if separator in line:
            fields = line.split(separator)
            cut.append("".join(fields[int(field) - 1 : int(field)]))
        else:
            # A line without the separator is printed whole.
            cut.append(line)
    return _joined(cut)


def _tr(arguments: list[str], given: str) -> str | None:
    first, second = arguments
    if first == "-d":
        return given.translate(dict.fromkeys(map(ord, _characters(second))))
    old, new = _characters(first), _characters(second)
    return given.translate(str.maketrans(old, new.ljust(len(old), new[-1])[: len(old)]))


def _characters(written: str) -> str:
    text = _TR_CLASSES.get(written) or unescaped(written)
    if not text or "[" in text or "\\" in text or (text[0] == "-" and text[1:]):
        raise ValueError(written)
    return re.sub(r"(.)-(.)", lambda ends: "".join(map(chr, range(ord(ends[1]), ord(ends[2]) + 1))), text)


def _sed(arguments: list[str], given: str) -> str | None:
    (script,) = arguments
    found = _PLAIN_SUBSTITUTION.fullmatch(script)
    if found is None:
        return None
    start, old, end, new, everywhere = found.groups()
    lines = given.split("\n")
    return "\n".join(re.sub(start + old + end, new, line, count=int(not everywhere)) for line in lines)


_OF_ARGUMENTS: dict[str, Callable[[list[str]], str | None]] = {
    "basename": _basename,
    "dirname": _dirname,
    "seq": _seq,
}
_OF_INPUT: dict[str, Callable[[list[str], str], str | None]] = {
    "cut": _cut,
    "head": _head,
    "paste": _paste,
    "sed": _sed,
    "sort": _sort,
    "tail": _tail,
    "tr": _tr,
    "wc": _wc,
}
TOOLS = frozenset({*_OF_ARGUMENTS, *_OF_INPUT})
READS_INPUT = frozenset(_OF_INPUT)
