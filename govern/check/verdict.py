"""One run of the gate, from the choice of a change to pass or fail."""

from typing import NamedTuple

from govern.changes.change import Change
from govern.changes.project import Project
from govern.check.findings import Finding
from govern.check.review import Review
from govern.check.run import notes, run_rules


class Verdict(NamedTuple):
    change: Change
    findings: list[Finding]
    notes: list[str]
    affected_points: int

    @property
    def passes(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)


def base_to_judge(project: Project, base: str | None, head: str | None, *, audit: bool) -> str | None:
    """An audit can do without a target branch: it then compares head with itself."""
    if audit and base is None and not project.has_base(head):
        return head or "HEAD"
    return base


def judge(change: Change, *, stage: str, pr: int | None, audit: bool) -> Verdict:
    review = Review(change, stage=stage, pr=pr, audit=audit)
    findings = run_rules(review)
    return Verdict(change, findings, list(notes(review)), len(change.affected()))
