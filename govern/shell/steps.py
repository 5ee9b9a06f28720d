"""What evaluating a script gives: the steps that it takes, the files that it reaches, and what went wrong."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from govern.shell.unknowns import Guesses

WORKSPACE = "/workspace"
"""Where a script is taken to see the top of the repository."""

Place = tuple[str, int]
"""A file and a line."""


class Step(NamedTuple):
    kind: Literal["run", "write", "note"]
    """It runs a program, writes a file, or does something else that a later step may depend on."""
    words: tuple[str, ...]
    guard: tuple[str, ...]
    """The unknown conditions under which it happens."""
    env: Mapping[str, str]
    """The variables that the script has exported or changed. None stands as `UNSET`."""
    input: str | None
    """For a write, the text that is written."""
    wiring: tuple[tuple[str, str], ...]
    """Each redirection with its target, and whether it runs in the background."""
    folder: str
    path: str
    line: int
    anchor: int
    """Its line, or that of the command which hands it to another shell as text."""
    callers: tuple[str, ...]
    written: Mapping[str, str]
    """The content of each file that it names and that the script wrote before."""
    places: Mapping[str, Place]
    """Where each flag was last written, and each variable last set."""
    calls_library: bool = False


UNSET = "‹unset›"
"""In a step's `env`: the program does not get this variable, even if the host exported it."""
STOPS_UNLESS = "stops unless"
"""The first word of the note that `set -e` leaves after a command whose status is unknown."""
IN_TEXT = ("in", "text")
"""In a step's `wiring`: it is part of text that a command hands to another shell."""
ALL_VARIABLES = "*"
"""In `Evaluation.read`: any of the job's variables may have been used."""
LIMIT = "limit"
"""The kind of gap at which evaluation gave up, and left the rest of the script unread."""


class Remark(NamedTuple):
    kind: str
    path: str
    line: int
    subject: str


class Evaluation:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.guesses = Guesses()
        self.files: dict[str, bool] = {}
        """Each file that is reached, and whether it counts only by its steps."""
        self.handed_on: list[tuple[str, dict[str, str]]] = []
        """The scripts that a shared helper starts, each with the variables that it is known to get."""
        self.shared: dict[str, None] = {}
        self.gaps: dict[Remark, None] = {}
        """Where the evaluator could not follow. With any, the steps may be wrong."""
        self.faults: dict[Remark, None] = {}
        """Why the script may not run."""
        self.read: dict[str, None] = {}
        """The variables that were looked for among the job's."""
