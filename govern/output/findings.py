"""Findings as text, as GitHub annotations and as SARIF."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import quote

from click import style

from govern.check.findings import Finding
from govern.check.rules import Rule, all_rules
from govern.check.verdict import Verdict
from govern.output.events import sides
from govern.support.words import count, one_line

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}


def verdict_lines(verdict: Verdict) -> Iterator[str]:
    yield from text_lines(verdict.findings)
    for note in verdict.notes:
        yield f"note: {one_line(note)}"
    yield outcome(verdict)


def outcome(verdict: Verdict) -> str:
    affected = count(verdict.affected_points, "affected point")
    return f"{tally(verdict.findings)}; {affected}; {sides(verdict.change)}"


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    return {"findings": [finding.to_json() for finding in verdict.findings], "notes": verdict.notes}


def text_lines(findings: Sequence[Finding]) -> Iterator[str]:
    for finding in findings:
        label = style(f"{finding.severity}[{finding.rule}]", fg=_COLOURS[finding.severity], bold=True)
        yield f"{one_line(finding.path)}:{finding.line}: {label} {one_line(finding.message)}"
        yield from (f"  {one_line(line)}" for line in _explanation(finding))


def tally(findings: Sequence[Finding]) -> str:
    nouns = {"error": "error", "warning": "warning", "note": "excused finding"}
    numbers = {
        noun: sum(finding.severity == severity for finding in findings) for severity, noun in nouns.items()
    }
    return ", ".join(count(number, noun) for noun, number in numbers.items() if number) or "no findings"


def github_lines(findings: Sequence[Finding]) -> Iterator[str]:
    """Workflow commands. The escapes keep a config's text from starting another command."""
    for finding in findings:
        level = "notice" if finding.severity == "note" else finding.severity
        fields = {
            "file": one_line(finding.path),
            "line": str(finding.line),
            "title": f"govern {finding.rule}",
        }
        properties = ",".join(f"{name}={_escaped(value, ':,')}" for name, value in fields.items())
        yield f"::{level} {properties}::{_escaped(_full_message(finding))}"


def sarif_text(findings: Sequence[Finding]) -> str:
    from importlib.metadata import version

    return json.dumps(sarif(findings, all_rules().values(), version("perf-govern")), indent=2)


def sarif(findings: Sequence[Finding], rules: Iterable[Rule], version: str) -> dict[str, Any]:
    described = [
        {
            "id": rule.id,
            "shortDescription": {"text": rule.summary},
            "help": {"text": rule.manual, "markdown": rule.manual},
        }
        for rule in rules
    ]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {
                "tool": {"driver": {"name": "govern", "version": version, "rules": described}},
                "results": [_sarif_result(finding) for finding in findings],
            }
        ],
    }


def _sarif_result(finding: Finding) -> dict[str, Any]:
    location = {
        "artifactLocation": {"uri": quote(os.fsencode(finding.path))},
        "region": {"startLine": finding.line},
    }
    result = {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": _full_message(finding)},
        "locations": [{"physicalLocation": location}],
    }
    if finding.waiver:
        result["suppressions"] = [{"kind": "external", "justification": finding.waiver}]
    return result


def _explanation(finding: Finding) -> list[str]:
    lines = list(finding.details)
    if finding.waiver:
        lines.append(f"excused by {finding.waiver}")
    elif finding.hint:
        lines.append(f"hint: {finding.hint}")
    return lines


def _full_message(finding: Finding) -> str:
    return "\n".join(map(one_line, [finding.message, *_explanation(finding)]))


def _escaped(text: str, also: str = "") -> str:
    return text.translate({ord(character): f"%{ord(character):02X}" for character in f"%\r\n{also}"})
