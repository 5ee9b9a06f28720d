"""Compare the evaluator with bash, on generated scripts.

Bash runs each script on several made-up hosts, with a stub that records its arguments and variables. Each
script is also run after a small edit. Run `python -m tests.shell.differential SECONDS` for a long search.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from govern.formats.script_runs import step_digests
from govern.shell.evaluator import evaluate
from govern.shell.patches import OneScript
from govern.shell.steps import UNSET
from govern.shell.unknowns import is_known

JOB = {"TP": "8", "CONC": "4", "MODE": "fast lane", "NONE": ""}
HOSTS = [{}, {"H1": "1", "H2": "x y", "ANSWER": "7"}, {"H1": "", "H2": "8", "FAILS": "1", "ANSWER": "a b"}]
EXPORTED = ("A", "B", "N")
STUBS = {
    "rec": 'printf "%s\\0" rec "$@" "${A-?}" "${B-?}" "${N-?}" >> "$LOG"; printf "\\1" >> "$LOG"',
    "ask": 'echo "$ANSWER"; exit "${FAILS:-0}"',
}
FORMATS = ["%s,", "%s\\n", "%q ", "%3s|"]
MATCHES = ["== a*", "!= 8", "=~ ^[0-9]+$", "== *\\ *"]
TEXTS = ["a", "8", "--x", "a b", "x,y", "p/q.r", "", "fast", "07"]


class Generator:
    """An edit replays the same choices, except one."""

    def __init__(self, seed, edit=None):
        self.random, self.edit, self.choices = random.Random(seed), edit, 0

    def pick(self, *options):
        number = self.random.randrange(10**6)
        self.choices += 1
        if self.choices == self.edit:
            number += 1
        chosen = options[number % len(options)]
        return chosen() if callable(chosen) else chosen

    def name(self):
        return self.pick("A", "A", "B", "B", "N", "TP", "MODE", "NONE", "H1", "H2", "1")

    def number(self):
        return self.pick(
            "1", "3", "TP", "$CONC", "N", "${#L[@]}",
            lambda: f"({self.number()} {self.pick('+', '-', '*', '<', '==', '&&', '||')} {self.number()})",
            lambda: f"({self.number()} {self.pick('/', '%')} 3)",
            lambda: f"({self.number()} ? 2 : -5)",
        )  # fmt: skip

    def expansion(self):
        operators = [
            ":-d",
            "-d e",
            ":+on",
            "+on",
            "%% *",
            "#*/",
            "%.*",
            "// /_",
            "/a/b",
            "^^",
            ":1:2",
            ":-$B",
        ]
        tools = [
            "tr ' ' ,",
            "sort -n -u",
            "paste -sd, -",
            "head -1",
            "tail -n 2",
            "wc -l",
            "cut -d, -f2",
            "cat",
        ]
        return self.pick(
            lambda: f"${self.name()}",
            lambda: f"${self.name()}",
            lambda: f"${{{self.name()}{self.pick(*operators)}}}",
            lambda: f"$(({self.number()}))",
            lambda: self.pick("${L[@]}", "${L[*]}", "${L[1]}", "${#L[@]}", "${L[@]:1}", "$@", "$#", "$?"),
            lambda: self.pick("$(ask)", "$(f a)", "$(seq -s, 2 $CONC)", "`echo $A`", '${L[@]+"${L[@]}"}'),
            lambda: f"$(printf '{self.pick(*FORMATS)}' {self.word()})",
            lambda: f"$({self.pick('seq 3', 'echo $A', 'echo 9; echo 10', 'ask')} | {self.pick(*tools)})",
        )

    def word(self):
        return self.pick(
            lambda: f"'{self.pick(*TEXTS)}'",
            self.expansion,
            lambda: f'"{self.expansion()}"',
            lambda: f'"{self.pick(*TEXTS)}{self.expansion()}"',
            lambda: f"k={self.expansion()}",
            lambda: self.pick("{a,b}c", "{1..3}", "a\\ b", "$'x\\ty'"),
        )

    def test(self):
        return self.pick(
            lambda: f'[ "${self.name()}" {self.pick("=", "!=", "-gt")} {self.pick("8", "a", "1")} ]',
            lambda: f"[ {self.pick('-n', '-z')} {self.word()} ]",
            lambda: f"[[ ${self.name()} {self.pick(*MATCHES)} ]]",
            lambda: f"[[ -n ${self.name()} {self.pick('&&', '||')} ! -z ${self.name()} ]]",
            lambda: f"(({self.number()}))",
            lambda: f"{self.test()} {self.pick('&&', '||')} {self.test()}",
            lambda: self.pick("ask >/dev/null", "! ask >/dev/null", "f 8", "true", "false"),
        )

    def block(self, depth, leaves=()):
        return "\n".join(self.statement(depth, leaves) for _ in range(self.pick(1, 2, 3)))

    def statement(self, depth, leaves=()):
        simple = [
            lambda: f"rec {self.word()} {self.word()}",
            lambda: f"rec {self.word()}",
            lambda: f"{self.pick('A=', 'B=', 'A+=', 'export A=', 'export B=')}{self.word()}",
            lambda: f"{self.pick('L=', 'L+=')}({self.word()} {self.word()})",
            lambda: f"N=$(({self.number()}))",
            lambda: f"A={self.word()} rec",
            lambda: f"echo {self.word()}",
            lambda: f"read -r A B <<< {self.word()}",
            lambda: f'B=$(cat <<EOF\n {self.expansion()} \\$x "q"\nEOF\n)',
            lambda: self.pick(
                "unset A", "export N", "set -e", "set +e", "set -o pipefail", "((N++))", "shift"
            ),
            lambda: self.pick(
                "set -- p 'q r'", 'eval "rec $A"', "IFS=, read -ra L <<< x,y", "f $A", "ask | cat"
            ),
            lambda: f"{self.test()} && {self.pick('exit 1', 'rec', *leaves, *leaves)}",
        ]
        inner, looping = depth - 1, (*leaves, "break", "continue")
        compound = [
            lambda: f"if {self.test()}; then\n{self.block(inner, leaves)}\nfi",
            lambda: (
                f"if {self.test()}; then\n{self.block(inner, leaves)}\nelse\n{self.block(inner, leaves)}\nfi"
            ),
            lambda: f"for B in {self.word()} z; do\n{self.block(inner, looping)}\ndone",
            lambda: f"for ((i{depth}=0; i{depth}<2; i{depth}++)); do\n{self.block(inner, looping)}\ndone",
            lambda: f"case ${self.name()} in\na|8) {self.block(inner, leaves)}\n;;\n*) rec other;;\nesac",
            lambda: f"(\n{self.block(inner)}\n)",
        ]
        return self.pick(*simple, *(compound if depth else ()))

    def script(self):
        body = self.block(1, ("return", "return 3")).replace("f a", "true").replace("f 8", "true")
        function = f"f() {{\nlocal B={self.pick('l', '$1')}\n{body.replace('f $A', ':')}\n}}"
        return "\n".join(["A=a B= N=2 L=()", function, self.block(2), self.block(2), "rec $A $B $N\n"])


def recorded_by_bash(script, host, folder):
    log = folder / "log"
    log.write_bytes(b"")
    env = {"PATH": f"{folder}:/usr/bin:/bin", "LOG": str(log), "LC_ALL": "C"} | JOB | host
    subprocess.run(["bash", "-c", script], env=env, cwd=folder, capture_output=True, timeout=20, input=b"")
    return [tuple(record.split("\0")[:-1]) for record in log.read_text().split("\1")[:-1]]


def claims(evaluation):
    """The commands that are claimed to run on every host, up to the first place where it may stop."""
    for step in evaluation.steps:
        if step.words[0] in ("exit", "stops unless", "eval"):
            return
        if step.words[0] == "rec":
            variables = [step.env.get(name, UNSET).replace(UNSET, "?") for name in EXPORTED]
            if not step.guard and is_known("".join([*step.words, *variables])):
                yield (*step.words, *variables)


def is_exact(evaluation):
    return all(step.words[0] == "rec" and not step.guard for step in evaluation.steps) and len(
        list(claims(evaluation))
    ) == len(evaluation.steps)


def disagreement(seed, folder):
    """Words for what went wrong, or None. Also how many commands were claimed."""
    original = Generator(seed)
    scripts = [original.script()]
    scripts.append(Generator(seed, random.Random(seed).randrange(original.choices) + 1).script())
    runs, digests, claimed = [], [], 0
    for script in scripts:
        evaluation = evaluate(OneScript(script), "script.sh", "", JOB)
        runs.append([recorded_by_bash(script, host, folder) for host in HOSTS])
        digests.append(script if evaluation.gaps else step_digests(evaluation.steps, "script.sh", ""))
        wanted = [] if evaluation.gaps else list(claims(evaluation))
        claimed += len(wanted)
        for host, records in zip(HOSTS, runs[-1], strict=True):
            remaining = iter(records)
            agrees = all(claim in remaining for claim in wanted)
            if not agrees or (not evaluation.gaps and is_exact(evaluation) and wanted != records):
                return f"seed {seed}, host {host}:\n{script}\nclaimed {wanted}\nbash {records}", claimed
    if runs[0] != runs[1] and digests[0] == digests[1]:
        return f"seed {seed}: a missed edit\n{scripts[0]}\n-----\n{scripts[1]}\n{runs}", claimed
    return None, claimed


def install_stubs(folder):
    for name, body in STUBS.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)


def main(seconds, first_seed):
    deadline, seed, claimed, failures = time.monotonic() + seconds, first_seed, 0, 0
    with tempfile.TemporaryDirectory() as name:
        install_stubs(Path(name))
        while time.monotonic() < deadline:
            problem, count = disagreement(seed, Path(name))
            if problem:
                print(problem, end="\n=====\n", flush=True)
            seed, claimed, failures = seed + 1, claimed + count, failures + bool(problem)
    print(f"{seed - first_seed} pairs of scripts, {claimed} claimed commands, {failures} disagreements")


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0)
