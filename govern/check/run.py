"""Run the rules over a review, and turn their faults into findings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from govern.changes.topologies import concurrencies
from govern.check.findings import Finding
from govern.check.review import Review
from govern.check.rules import all_rules
from govern.model.faults import Fault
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
        if severity == "off":
            continue
        for fault in _folded(rule.find(review)):
            finding = _finding(review, rule.id, severity, fault)
            if rule.waivable and fault.waivable:
                finding = review.excuses.excuse(finding)
            findings.append(finding)
    return sorted(dict.fromkeys(findings), key=_rank)


def notes(review: Review) -> Iterator[str]:
    """What is worth knowing, and no fault."""
    change = review.change
    if change.point_events and not change.keeps_changelog:
        yield "points changed, and there is no changelog to name them in; `govern changelog add` starts one"
    idle = _named_and_unchanged(review)
    if idle:
        yield f"no point of {', '.join(idle)} changed, so the new entry asks for a plain re-run"
    for path in _scripts_that_nothing_runs(review):
        yield f"no point runs {path}; `govern show POINT` says which script one does"
    gate, own = change.gate.values, change.head.settings.values
    if change.differs(FILE) and (gate["severity"], gate["policy"]) != (own["severity"], own["policy"]):
        yield f"severities and policy are base's, so edits to them in {FILE} count once they are merged"


def _named_and_unchanged(review: Review) -> list[str]:
    change = review.change
    touched = {event.config for event in change.point_events} | set(change.unread_edits)
    # A config that cannot be read has no events, and may well have changed.
    touched |= {config.key for config in review.head.configs if not config.usable}
    listed = [key for entry in review.new_entries if entry.runs_throughput for key in entry.keys]
    return [key for key in dict.fromkeys(listed) if key in change.head.pieces and key not in touched]


def _scripts_that_nothing_runs(review: Review) -> Iterator[str]:
    change = review.change
    if change.unreadable:
        return  # A point that cannot be read may run any of them.
    layout = change.head.layout
    folders = tuple(f"{layout.path(folder.partition('{')[0])}/" for folder in layout.script_folders)
    reached = {file.path for point in review.head.points for file in point.launch.files}
    for path in sorted(change.paths - reached):
        if not (path.startswith(folders) and path.endswith(".sh")):
            continue
        is_live = change.head.tree.resolve(path) == path and not layout.is_archived(path)
        if is_live and not layout.is_shared(path) and change.differs(path):
            yield path


def _rank(finding: Finding) -> tuple[int, str, int]:
    return _SEVERITIES.index(finding.severity), finding.path, finding.line


def _folded(faults: Iterable[Fault]) -> Iterator[Fault]:
    """The faults of one config's points become one."""
    groups: dict[tuple[str | None, bool, bool], list[Fault]] = defaultdict(list)
    for fault in faults:
        if fault.point:
            groups[fault.config, fault.soft, fault.waivable].append(fault)
        else:
            yield fault
    for group in groups.values():
        first = group[0]
        details = capped(_details(group), _DETAILS, " like these")
        elsewhere = dict.fromkeys(fault.path for fault in group if fault.path != first.path)
        details += tuple(f"also in {path}" for path in elsewhere)
        yield replace(first, message=f"{first.config}: {first.message}", details=details)


def _details(group: list[Fault]) -> list[str]:
    """A line for each message. The first is the finding's own, and is not repeated."""
    by_message: dict[str, dict[Point, None]] = defaultdict(dict)
    for fault in group:
        assert fault.point
        by_message[fault.message][fault.point] = None
    if not group[0].per_point:
        return list(by_message)[1:]
    details: list[str] = []
    for message, points in by_message.items():
        line = f"{count(len(points), 'point')} ({concurrencies(points)})"
        if details:
            line += f": {message}"
        details.append(line)
    return details


def _finding(review: Review, rule: str, severity: str, fault: Fault) -> Finding:
    line = fault.at
    if not isinstance(line, int):
        line = review.change.head.line(fault.path, line)
    if fault.soft:
        severity = "warning"
    return Finding(rule, severity, fault.path, line, fault.config, fault.message, fault.hint, fault.details)
