"""Evaluate a bash script for one set of variables, without running anything.

The evaluator follows bash as far as values are known. It records a step for each program that would run and
each file that would be written. What depends on the host or on a program stays unknown (unknowns.py), and
both sides of an unknown test are followed (flow.py). So two scripts with the same steps do the same on every
host. Where it meets something that it does not model, it notes a gap, and the script counts by its text.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from govern.shell import expansion, flow, nodes, predicates
from govern.shell.arithmetic import calculate
from govern.shell.calls import run_simple
from govern.shell.functions import call
from govern.shell.input_files import reach_variables
from govern.shell.loops import run_for, run_while
from govern.shell.nodes import Node
from govern.shell.programs import run_script
from govern.shell.redirects import redirected
from govern.shell.shell import Runners, ScriptFiles, Shell, TooLong, Truth
from govern.shell.state import ERREXIT, INPUT, LAST_JOB, OUTPUT, PIPEFAIL, READONLY, Definition
from govern.shell.steps import LIMIT, STOPS_UNLESS, Evaluation
from govern.shell.unknowns import ANY_ARGUMENTS, Unmodelled, applied, is_known


def evaluate(
    files: ScriptFiles,
    entry: str,
    root: str,
    variables: Mapping[str, str],
    *,
    knows_arguments: bool = True,
    surveys: bool = False,
) -> Evaluation:
    """A launch script gets no arguments. `surveys` also calls each function that the script leaves out."""
    shell = Shell(files, root, variables, _RUNNERS)
    shell.path = entry
    arguments = []
    if not knows_arguments:
        arguments.append(ANY_ARGUMENTS)
    _bounded(shell, lambda: run_script(shell, entry, arguments))
    if not knows_arguments:
        # What it has exported by the end may be meant for whoever sources it.
        _bounded(shell, lambda: reach_variables(shell, shell.record("run", ":")))
    if surveys:
        _survey(shell)
    return shell.found


def _bounded(shell: Shell, body: Callable[[], None]) -> None:
    try:
        body()
    except TooLong:
        pass  # The gap was noted where the limit was passed.
    except RecursionError:
        shell.gap("it nests too deeply", kind=LIMIT)
    except Unmodelled as error:
        shell.gap(str(error))


def _survey(shell: Shell) -> None:
    called = {name for step in shell.found.steps for name in step.callers}
    state = shell.state
    for name, function in state.functions.items():
        if name not in called:
            shell.state = state.copy(f"‹{name} is called›")
            _bounded(shell, lambda: call(shell, name, function, [ANY_ARGUMENTS]))  # noqa: B023 (it is called at once)


def _checked(body: Callable[[Shell, Any], None]) -> Callable[[Shell, Any], None]:
    """A command that `set -e` applies to. After a gap in it, evaluation goes on for the files and patches."""

    def run(shell: Shell, node: Any) -> None:
        try:
            body(shell, node)
        except Unmodelled as error:
            if shell.in_helper:
                raise
            shell.gap(str(error))
            for assignment in getattr(node, "assignments", ()):
                # The gap may be that it is read-only.
                shell.state.values.pop(READONLY + assignment.name, None)
                shell.assign(assignment.name, shell.fresh(assignment.name))
            shell.conclude(shell.fresh("it succeeds"))
        if shell.state.values.get(ERREXIT) and not shell.in_condition and shell.state.alive:
            _stop_on_failure(shell)

    return run


def _stop_on_failure(shell: Shell) -> None:
    status, option = shell.status, str(shell.state.values[ERREXIT])
    if status == "0":
        return
    if is_known(status + option):
        flow.leave(shell, flow.SHELL)
        return
    shell.record("note", STOPS_UNLESS, status, option)
    if is_known(option):
        shell.finish("0")


def _block(shell: Shell, block: nodes.Block) -> None:
    if not block.statements:
        shell.finish("0")
    for statement in block.statements:
        shell.run(statement)


def _negation(shell: Shell, node: nodes.Negation) -> None:
    truth = shell.test(node.body)
    shell.conclude(predicates.opposite(truth))


def _chain(shell: Shell, chain: nodes.Chain) -> None:
    shell.test(chain.first)
    for position, (operator, node) in enumerate(chain.rest, 1):

        def proceed(node: Node = node, is_last: bool = position == len(chain.rest)) -> None:
            # `set -e` applies only to the last command of a chain.
            if is_last:
                shell.run(node)
            else:
                shell.test(node)

        if operator == "&&":
            _and(shell, proceed)
        else:
            _or(shell, proceed)


def _and(shell: Shell, proceed: Callable[[], None]) -> None:
    status = shell.status
    second = _second_truth(shell, shell.succeeded, proceed, lambda: None)
    # A known term leaves an unknown test as it was, or decides it.
    if second is True:
        shell.finish(status)
    elif second is False and shell.in_condition and not is_known(status):
        shell.finish("1")


def _or(shell: Shell, proceed: Callable[[], None]) -> None:
    status = shell.status
    second = _second_truth(shell, predicates.opposite(shell.succeeded), proceed, lambda: shell.finish("0"))
    if second is False and shell.in_condition and not is_known(status):
        shell.finish(status)


def _second_truth(
    shell: Shell, proceeds: Truth, proceed: Callable[[], None], skip: Callable[[], None]
) -> Truth | None:
    """None where the second command is not reached, or does not come back."""
    second: Truth | None = None

    def then() -> None:
        nonlocal second
        proceed()
        if shell.state.alive:
            second = shell.succeeded

    flow.branch(shell, proceeds, then, skip)
    return second


def _if(shell: Shell, node: nodes.If) -> None:
    def otherwise() -> None:
        if node.otherwise:
            shell.run(node.otherwise)
        else:
            shell.finish("0")

    flow.branch(shell, shell.test(node.condition), lambda: shell.run(node.then), otherwise)


def _case(shell: Shell, node: nodes.Case) -> None:
    subject = expansion.string(shell, node.subject)
    _try_arms(shell, subject, node.arms, has_matched=False)


def _try_arms(shell: Shell, subject: str, arms: Sequence[nodes.Arm], *, has_matched: bool) -> None:
    for position, arm in enumerate(arms):
        truths = [predicates.matches(shell, subject, word) for word in arm.patterns]
        if True in truths:
            _run_arm(shell, subject, arms[position:])
            return
        open_truths = [truth for truth in truths if isinstance(truth, str)]
        if open_truths:
            run_this = partial(_run_arm, shell, subject, arms[position:])
            try_others = partial(_try_arms, shell, subject, arms[position + 1 :], has_matched=has_matched)
            flow.branch(shell, applied("any", *open_truths), run_this, try_others)
            return
    if not has_matched:
        shell.finish("0")


def _run_arm(shell: Shell, subject: str, arms: Sequence[nodes.Arm]) -> None:
    """Run the first of these arms."""
    arm, *later = arms
    shell.run(arm.body)
    # `;&` runs the next arm without testing it, and `;;&` goes on testing.
    if arm.ending == ";&" and later:
        _run_arm(shell, subject, later)
    elif arm.ending == ";;&":
        _try_arms(shell, subject, later, has_matched=True)


def _pipeline(shell: Shell, pipeline: nodes.Pipeline) -> None:
    values = shell.state.values
    outer_input = values[INPUT]
    wiring = shell.wiring
    statuses = []
    shell.wiring += (("|", ""),)
    try:
        for stage in pipeline.stages:
            is_last = stage is pipeline.stages[-1]
            printed = flow.subshell(shell, lambda: _stage(shell, stage), captures=not is_last)  # noqa: B023
            if stage is pipeline.stages[0]:
                outer_input = values[INPUT]
            values[INPUT] = printed
            statuses.append(shell.status)
    finally:
        values[INPUT] = outer_input
        shell.wiring = wiring
    shell.stage_statuses = tuple(statuses)
    failures = [status for status in statuses if status != "0"]
    option = values.get(PIPEFAIL)
    if not option or not failures:
        return
    if is_known(f"{option}{failures[-1]}"):
        shell.finish(failures[-1])
    else:
        shell.finish(applied("pipefail", option, *statuses))


def _stage(shell: Shell, stage: Node) -> None:
    """A lone command is the whole of its process, so `set -e` has nothing to stop there."""
    if isinstance(stage, nodes.Simple):
        run_simple(shell, stage)
    else:
        shell.run(stage)


def _subshell(shell: Shell, node: nodes.Subshell) -> None:
    if not node.in_background:
        flow.subshell(shell, lambda: shell.run(node.body))
        return
    wiring = shell.wiring
    output = shell.state.values[OUTPUT]
    job = shell.fresh("background job")
    shell.wiring += (("&", job),)
    try:
        flow.subshell(shell, lambda: _stage(shell, node.body))
    finally:
        shell.wiring = wiring
    if shell.state.values[OUTPUT] != output:
        shell.state.values[OUTPUT] = applied("in any order", output, shell.state.values[OUTPUT])
    shell.record("note", "started", job, shell.status)
    shell.state.values[LAST_JOB] = job
    shell.finish("0")


def _define(shell: Shell, node: nodes.Function) -> None:
    definition = Definition(node.body, node.text, shell.path, shell.anchor)
    shell.state.functions = shell.state.functions | {node.name: definition}
    shell.finish("0")


def _test(shell: Shell, node: nodes.Test) -> None:
    shell.line = node.line
    shell.conclude(predicates.in_double_brackets(shell, node))


def _brackets(shell: Shell, node: nodes.Brackets) -> None:
    shell.test(node.body)


def _arithmetic(shell: Shell, node: nodes.Arithmetic) -> None:
    shell.line = node.line
    shell.conclude(predicates.nonzero(calculate(expansion.string(shell, node.expression), shell)))


def _redirected(shell: Shell, node: nodes.Redirected) -> None:
    redirected(shell, node.redirects, lambda: shell.run(node.body))


_RUNNERS: Runners = {
    nodes.Arithmetic: _checked(_arithmetic),
    nodes.Block: _block,
    nodes.Brackets: _checked(_brackets),
    nodes.Case: _case,
    nodes.Chain: _chain,
    nodes.For: run_for,
    nodes.Function: _define,
    nodes.If: _if,
    nodes.Negation: _negation,
    nodes.Pipeline: _checked(_pipeline),
    nodes.Redirected: _redirected,
    nodes.Simple: _checked(run_simple),
    nodes.Subshell: _checked(_subshell),
    nodes.Test: _test,
    nodes.While: run_while,
}
