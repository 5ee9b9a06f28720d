"""One point: its settings file by file, as `git blame` lays out lines, then its command and results."""

import shlex
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from click import style

from govern.changes.wording import field_name, value_text
from govern.history.timeline import CommitStep
from govern.model.origins import UNWRITTEN
from govern.model.points import Point
from govern.output.log import commit_text
from govern.support.words import count, one_line
from govern.sweep.showing import Shown

_METRICS = {"tput_per_gpu": "tokens/s per device", "median_intvty": "tokens/s/user (median)"}


def show_json(shown: Shown) -> dict[str, Any]:
    def commit(step: CommitStep | None) -> dict[str, Any]:
        if step is None:
            return dict.fromkeys(("commit", "date", "pr"))
        return step.to_json()

    point = shown.point
    return {
        **point.to_json(),
        "recipe": point.reference,
        "settings": [
            setting._asdict() | commit(setting.last_change(shown.past)) for setting in shown.settings
        ],
        "shared": [*point.shared, *point.shared_parts],
        "problems": [problem.message for problem in point.problems],
        "gaps": [{"path": gap.path, "line": gap.line, "reason": gap.subject} for gap in point.launch.gaps],
        "command": shown.command,
        "results": shown.results,
    }


def show_lines(shown: Shown) -> Iterator[str]:
    point = shown.point
    yield style(one_line(point.id), bold=True)
    yield f"fingerprint {point.fingerprint[:12]}, in {shown.label}"
    if shown.past:
        changes = len(shown.past) - 1
        yield f"added: {_when(shown.past[-1][0])}"
        if changes:
            yield f"last changed: {_when(shown.past[0][0])} ({count(changes, 'change')} in all)"
    yield from _settings_lines(shown)
    notes = [f"unresolved: {problem.message}" for problem in point.problems]
    if point.golden and point.golden.missing:
        notes.append(f"no golden acceptance length: {point.golden.missing}")
    for gap in point.launch.gaps:
        notes.append(f"not evaluated, so its text counts: {gap.path}:{gap.line}: {gap.subject}")
    shared = [*point.shared, *point.shared_parts]
    if shared:
        notes.append(f"shared inputs, outside the fingerprint: {', '.join(shared)}")
    if notes:
        yield ""
        yield from map(one_line, notes)
    yield f"\n{style('Engine command', bold=True)}"
    yield f"  {one_line(shlex.join(shown.command or ()) or _why_no_command(point))}"
    if "‹" in "".join(point.launch.command):
        yield "  What stands between ‹ and › depends on the host."
    yield f"\n{style('Results', bold=True)}"
    yield from (f"  {one_line(_result_text(result))}" for result in shown.results)
    if not shown.results:
        yield f"  none for this fingerprint; `govern resweep {one_line(shlex.quote(point.id))}` measures it"


def _settings_lines(shown: Shown) -> Iterator[str]:
    dates = {setting.name: _when(setting.last_change(shown.past)) for setting in shown.settings}
    date_width = max(map(len, dates.values()))
    scripts = [setting for setting in shown.settings if setting.layer == "script"]
    values = (setting for setting in shown.settings if setting.layer != "script")
    for path, group in groupby(values, key=lambda setting: setting.path):
        settings = sorted(group, key=lambda setting: setting.layer in UNWRITTEN)
        layer_width = max(len(setting.layer) for setting in settings)
        yield f"\n{style(one_line(path), bold=True)}"
        for name, value, layer, _, line in settings:
            line_number = ""
            if layer not in UNWRITTEN:
                line_number = str(line)
            place = f"{line_number:>6}  {layer:<{layer_width}}"
            setting = f"{field_name(name).removeprefix('recipe.')}: {value_text(value)}"
            yield one_line(f"{place}  {dates[name]:<{date_width}}  {setting}")
    if scripts:
        yield f"\n{style('Scripts', bold=True)}"
        yield from (one_line(f"  {dates[script.name]:<{date_width}}  {script.path}") for script in scripts)


def _when(step: CommitStep | None) -> str:
    if step is None:
        return "not committed"
    return commit_text(step)


def _why_no_command(point: Point) -> str:
    if point.launch.scripts:
        return f"{' or '.join(point.launch.scripts)} builds it"
    dry_run = f"govern resweep --dry-run --verbose {shlex.quote(point.id)}"
    return f"govern does not start this engine itself; `{dry_run}` says what does"


def _result_text(result: dict[str, Any]) -> str:
    metrics = result["metrics"]
    figures = [f"{metrics[name]:,.1f} {unit}" for name, unit in _METRICS.items() if name in metrics]
    parts = [
        result["created"][:10],
        result["id"],
        result["hardware"],
        ", ".join(figures),
        result["objection"],
    ]
    return "  ".join(filter(None, parts))
