"""Measure govern's CPU time and peak memory against its budgets. docs/performance.md gives the method."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeVar

import click

T = TypeVar("T")

GOVERN = Path(sys.executable).with_name("govern")
KINDS = ("master", "recipe", "script")
SCALE = 10


class Budget(NamedTuple):
    times: float
    """CPU time, as a multiple of the baseline."""
    megabytes: float


WARM_CHECK = Budget(0.18, 100)
SCRIPT_CHECK = Budget(0.35, 100)
COLD_CHECK = Budget(2, 200)
FIRST_QUESTION = Budget(4, 400)
COLD_LOG = Budget(40, 400)
WARM_LOG = Budget(0.4, 150)
WARM_STATUS = Budget(1, 200)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Subjects(NamedTuple):
    """What is edited: for each kind of edit, the config that has the most points."""

    masters: list[str]
    changelog: str
    recipes: str
    edits: dict[str, tuple[str, str]]
    """A config key and a file, by kind."""
    point: str


def apart(function: Callable[..., T], *args: object) -> T:
    """A child's peak memory starts from its parent's, so this process does no heavy work itself."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *args).result()


def find_subjects(top: Path) -> Subjects:
    from govern.changes.project import Project

    with Project(top, use_cache=False) as project:
        snapshot = project.at()
        points = snapshot.points()
    sizes = Counter(point.config for point in points)
    points.sort(key=lambda point: -sizes[point.config])
    with_recipes = (point for point in points if point.launch.roles and point.origins.documents)
    recipe = next(
        point for point in with_recipes if "base" not in snapshot.yaml(point.origins.documents[0]).value
    )
    script = next(point for point in points if point.launch.scripts and not point.launch.multinode)
    edits = {
        "master": (script.config, snapshot.pieces[script.config].path),
        "recipe": (recipe.config, recipe.origins.documents[0]),
        "script": (script.config, script.launch.scripts[0]),
    }
    masters = [master.path for master in snapshot.masters]
    layout = snapshot.layout
    return Subjects(masters, layout.changelog, layout.path(layout.recipe_folder(True)), edits, recipe.id)


def parse_with_pyyaml(files: list[bytes]) -> float:
    import yaml

    began = time.process_time()
    for content in files:
        yaml.load(content, yaml.SafeLoader)
    return time.process_time() - began


def multiply(top: Path, subjects: Subjects) -> None:
    """Every copy differs from its original, so that no cache by content can take one for another."""
    recipes = top / subjects.recipes
    originals = {path.relative_to(recipes): path.read_bytes() for path in recipes.rglob("*.yaml")}
    texts = {
        path: (top / path).read_text(encoding="utf-8") for path in [*subjects.masters, subjects.changelog]
    }
    for copy in (f"x{number}" for number in range(1, SCALE)):
        for name, content in originals.items():
            (recipes / copy / name).parent.mkdir(parents=True, exist_ok=True)
            (recipes / copy / name).write_bytes(content + f"\ncopy: {copy}\n".encode())
        for path in subjects.masters:
            text = re.sub(r"(?m)^([\w.-]+):", rf"\1-{copy}:", texts[path])
            append(top / path, text.replace("CONFIG_FILE=recipes/", f"CONFIG_FILE=recipes/{copy}/"))
        entries = texts[subjects.changelog]
        append(top / subjects.changelog, re.sub(r"(?m)^(  pr-link:.*)$", rf"\1  # {copy}", entries))


def append(file: Path, text: str) -> None:
    with file.open("a", encoding="utf-8") as stream:
        stream.write(f"\n{text}")


class Bench:
    def __init__(self, source: Path, scratch: Path, name: str) -> None:
        self.top = scratch / name
        self._numbers = count()
        # An installed govern has its bytecode compiled, whatever this shell says.
        self._env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "pyc")}
        subprocess.run(["git", "clone", "-q", source, self.top], check=True)
        self.subjects = apart(find_subjects, self.top)
        self._files = [
            (self.top / path).read_bytes() for path in [*self.subjects.masters, self.subjects.changelog]
        ]

    def git(self, *args: str) -> None:
        identity = ("-c", "user.name=speed", "-c", "user.email=speed@example.com")
        subprocess.run(["git", *identity, *args], cwd=self.top, check=True)

    def govern(self, *args: str, status: int = 0, saying: str = "") -> Cost:
        """The cost includes the git processes that govern starts."""
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                [GOVERN, *args], cwd=self.top, env=self._env, stdout=output, stderr=output
            )
            _, waited, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(waited)
            output.seek(0)
            said = output.read(2**16).decode(errors="replace")
        if process.returncode != status or saying not in said:
            raise click.ClickException(
                f"govern {' '.join(args)} exited {process.returncode}:\n{said[-2000:]}"
            )
        return Cost(
            usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        )

    def forget(self) -> None:
        shutil.rmtree(self.top / ".git" / "govern-cache", ignore_errors=True)

    def check(self, kind: str, *, passing: bool, cold: bool = False) -> Cost:
        """Stage an edit that no run has seen, and check it."""
        key, path = self.subjects.edits[kind]
        number, file = next(self._numbers), self.top / path
        if kind == "master":
            image = rf"(?ms)^({re.escape(key)}:.*?^  image: [^\s:]+):\S+"
            file.write_text(
                re.sub(image, rf"\1:v{number}", file.read_text(encoding="utf-8"), count=1), "utf-8"
            )
        else:
            append(file, f"speed: {number}\n" if kind == "recipe" else f"export SPEED={number}\n")
        if passing:
            entry = (
                f'- config-keys:\n    - "{key}*"\n  description:\n    - "Edit {number}."\n  pr-link: XXX\n'
            )
            append(self.top / self.subjects.changelog, entry)
        self.git("add", "-u")
        if cold:
            self.forget()
        status, saying = (0, "") if passing else (1, "changelog-missing")
        cost = self.govern("check", "--staged", "--base", "HEAD", status=status, saying=saying)
        self.git("reset", "-q", "--hard")
        return cost

    def log(self, *, cold: bool = False, of_key: bool = False) -> Cost:
        if cold:
            self.forget()
        if of_key:
            key, _ = self.subjects.edits["recipe"]
            return self.govern("log", key)
        return self.govern("log")

    def show(self, *, cold: bool = False) -> Cost:
        if cold:
            self.forget()
        return self.govern("show", self.subjects.point)

    def baseline(self) -> Cost:
        return Cost(apart(parse_with_pyyaml, self._files), 0)


class Work(NamedTuple):
    name: str
    run: Callable[[Bench], Cost]
    budget: Budget


CHECKS = [
    Work(
        "`check --staged`, no cache", partial(Bench.check, kind="recipe", passing=True, cold=True), COLD_CHECK
    ),
    *(
        Work(
            f"`check --staged`, {kind} edit, {'passes' if passing else 'fails'}",
            partial(Bench.check, kind=kind, passing=passing),
            SCRIPT_CHECK if kind == "script" else WARM_CHECK,
        )
        for kind in KINDS
        for passing in (True, False)
    ),
]
FIRST_QUESTIONS = [
    Work("`log KEY`, no cache", partial(Bench.log, cold=True, of_key=True), FIRST_QUESTION),
    Work("`show POINT`, no cache", partial(Bench.show, cold=True), FIRST_QUESTION),
]
LOGS = [
    Work("`log`, no cache", partial(Bench.log, cold=True), COLD_LOG),
    Work("`log KEY`", partial(Bench.log, of_key=True), WARM_LOG),
    Work("`show POINT`", Bench.show, WARM_LOG),
    Work("`status`", lambda bench: bench.govern("status"), WARM_STATUS),
]


def by_turns(runs: list[Callable[[], Cost]], repeats: int) -> list[Cost]:
    """The median time and highest peak of each. Taking turns spreads a host's slow spells over them all."""
    rounds = [[run() for run in runs] for _ in range(repeats)]
    return [
        Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))
        for costs in zip(*rounds, strict=True)
    ]


def print_row(name: str, cost: Cost, unit: Cost, budget: Budget) -> bool:
    """Returns whether the cost is within the budget."""
    times = cost.seconds / unit.seconds
    within = times <= budget.times and cost.megabytes <= budget.megabytes
    click.echo(
        f"| {name} | {cost.seconds:.2f} s | {unit.seconds:.2f} s | {times:.2f} | {budget.times:g} "
        f"| {cost.megabytes:.0f} MB | {budget.megabytes:.0f} MB |{'' if within else ' OVER'}"
    )
    return within


def print_heading(first: str, unit: str) -> None:
    click.echo(f"\n| {first} | CPU time | {unit} | Ratio | Budget | Peak memory | Budget |\n{'|---' * 7}|")


@click.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--repeats", type=click.IntRange(min=1), default=5, show_default=True, help="Runs for a median."
)
@click.option("--skip", type=click.Choice(["log", "scale"]), multiple=True, help="Leave out a slow part.")
def main(source: Path, repeats: int, skip: tuple[str, ...]) -> None:
    """Time govern on a clone of SOURCE, a repository or bundle of InferenceX. Exits 1 if over a budget.

    \b
    Example:
      python benchmarks/speed.py ../InferenceX
    """
    within = []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(source, Path(scratch), "clone")
        for passing in (True, False):  # These compile the bytecode.
            bench.check("master", passing=passing)
        bench.govern("log", "--since", "HEAD")
        print_heading("Work", "Baseline")
        works = CHECKS + FIRST_QUESTIONS
        if "log" not in skip:
            works += LOGS
        for name, run, budget in works:
            cost, baseline = by_turns([partial(run, bench), bench.baseline], repeats)
            within.append(print_row(name, cost, baseline, budget))
        if "scale" not in skip:
            large = Bench(source, Path(scratch), "large")
            apart(multiply, large.top, large.subjects)
            large.git("add", "-A")
            large.git("commit", "-q", "-m", "Multiply")
            print_heading(f"{SCALE} times the size", "At its own size")
            for name, run, budget in CHECKS:
                cost, small = by_turns([partial(run, large), partial(run, bench)], repeats)
                scaled = Budget(12 if budget is COLD_CHECK else 3, SCALE * small.megabytes)
                within.append(print_row(name, cost, small, scaled))
    sys.exit(int(not all(within)))


if __name__ == "__main__":
    main()
