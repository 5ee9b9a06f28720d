"""The rule that every affected point has been measured."""

from collections.abc import Iterator

from govern.check.review import Review
from govern.check.rules import rule
from govern.model.faults import Fault, point_fault


@rule("results-missing", "off")
def results_missing(review: Review) -> Iterator[Fault]:
    """At the merge stage, an added or changed point has no valid result for its present fingerprint.

    A result belongs to the settings that ran. It still counts after a rebase, but not after you edit the
    recipe. Commit the results folder, because only results that are part of head count. With `--all`, every
    point needs a result.

    Invalid, revoked and substitute results never count. Imported results and `--endpoint` results count only
    if you set `allow-unverified`.

    ```toml
    [severity]
    results-missing = "error"

    [report]
    allow-unverified = true
    ```
    """
    change = review.change
    if review.stage != "merge":
        return
    points = change.affected()
    if review.audit:
        points = review.head.points
    if not points:
        return
    # These import pydantic, which no other stage may pay for.
    from govern.report.settings import ReportSettings
    from govern.results.lookup import SidePoints, committed, on_disk
    from govern.results.records import ResultNeed
    from govern.results.store import Store

    head = change.head
    folder = head.layout.results
    lenient = change.gate.table("report", ReportSettings).allow_unverified
    stored = committed(SidePoints(head, points))
    for damaged in stored.damaged:
        message = f"this result is skipped: {damaged.problem}"
        yield Fault(damaged.path, 1, message, "restore or delete it", soft=True)

    needs = {point: ResultNeed(point.fingerprint, allow_unverified=lenient) for point in points}
    lacking = [point for point in points if not stored.satisfying(needs[point])]
    uncommitted = on_disk(Store(head.tree.repository.top / folder), SidePoints(head, lacking))
    for point in lacking:
        need = needs[point]
        objections = stored.objections(need)
        hint = f"govern resweep --affected, then commit {folder}"
        if uncommitted.satisfying(need):
            message = "the result is on disk, but not in git"
            hint = f"commit {folder}, and do not ignore it"
        elif stored.satisfying(ResultNeed(point.fingerprint, allow_unverified=True)):
            message = "the result is unverified, since govern did not launch it"
            hint = (
                "govern resweep --affected, or merge `allow-unverified = true` under [report] in govern.toml"
            )
        elif objections:
            message = f"the result does not count: {objections[0]}"
        else:
            message = "no result for the present settings"
        yield point_fault(point, (), message, hint)
