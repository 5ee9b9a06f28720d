"""Run the rules over a review, and turn their faults into findings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from govern.changes.wording import concurrencies
from govern.check.findings import Fault, Finding
from govern.check.review import Review
from govern.check.rules import all_rules
from govern.model.points import Point
from govern.settings.load import FILE
from govern.support.words import capped, count

_SEVERITIES = ("error", "warning", "note")
_DETAILS = 6


def run_rules(review: Review) -> list[Finding]:
    """Errors first, each kind in file order."""
    findings: list[Finding] = []
    for rule in all_rules().values():
        severity = review.change.gate.severity.get(rule.id, rule.severity)
        if severity != "off":
            found = [_finding(review, rule.id, severity, fault) for fault in _folded(rule.find(review))]
            findings += map(review.excuses.excuse, found) if rule.waivable else found
    return sorted(
        dict.fromkeys(findings), key=lambda found: (_SEVERITIES.index(found.severity), found.path, found.line)
    )


def notes(review: Review) -> Iterator[str]:
    """What is worth knowing, and no fault."""
    change = review.change
    touched = {event.config for event in change.point_events}
    listed = [key for entry in review.new_entries if entry.runs_throughput for key in entry.keys]
    if idle := [key for key in dict.fromkeys(listed) if key in change.head.pieces and key not in touched]:
        yield f"no point of {', '.join(idle)} changed, so the new entry asks for a plain re-run"
    layout = change.head.layout
    folders = tuple(f"{layout.path(folder.partition('{')[0])}/" for folder in layout.script_folders)
    edited = [path for path in sorted(change.paths) if path.startswith(folders) and path.endswith(".sh")]
    reached = {script.path for point in review.head.points for script in point.scripts}
    for path in edited:
        live = change.head.tree.resolve(path) == path and not layout.is_shared(path) and path not in reached
        if live and change.differs(path) and "/deprecated/" not in path:
            yield f"no point runs {path}; `govern show POINT` says which script one does"
    if any(
        change.gate.values.get(table) != change.head.settings.values.get(table)
        for table in ("severity", "policy")
    ) and change.differs(FILE):
        yield f"severities and policy are base's, so edits to them in {FILE} count once they are merged"


def _folded(faults: Iterable[Fault]) -> Iterator[Fault]:
    groups: dict[tuple[str | None, bool], list[Fault]] = defaultdict(list)
    for fault in faults:
        if fault.point:
            groups[fault.config, fault.soft].append(fault)
        else:
            yield fault
    for group in groups.values():
        by_message: dict[str, list[Point]] = defaultdict(list)
        for fault in group:
            by_message[fault.message] += [fault.point] if fault.point else []
        details = [
            f"{count(len(points), 'point')} ({concurrencies(points)})" + (f": {message}" if number else "")
            for number, (message, points) in enumerate(by_message.items())
        ]
        if not group[0].per_point:
            details = list(by_message)[1:]
        elsewhere = dict.fromkeys(fault.path for fault in group if fault.path != group[0].path)
        shown = (*capped(details, _DETAILS, " like these"), *(f"also in {path}" for path in elsewhere))
        yield replace(group[0], message=f"{group[0].config}: {group[0].message}", details=shown)


def _finding(review: Review, rule: str, severity: str, fault: Fault) -> Finding:
    line = fault.at if isinstance(fault.at, int) else review.change.head.line(fault.path, fault.at)
    severity = "warning" if fault.soft else severity
    return Finding(rule, severity, fault.path, line, fault.config, fault.message, fault.hint, fault.details)
