"""The rule that every affected point has been measured."""

from collections.abc import Iterator

from govern.check.findings import Fault
from govern.check.review import Review
from govern.check.rules import rule


@rule("results-missing", "off")
def results_missing(review: Review) -> Iterator[Fault]:
    """At the merge stage, an added or changed point has no valid result for its present fingerprint.

    Results are keyed by what ran, so a rebase keeps them, and an edit to the recipe after the sweep does not.
    They must be part of head: commit the results folder. Invalid, revoked and substitute results never count.
    Imported and `--endpoint` results count only with `allow-unverified`. `--all` asks it of every point.

    ```toml
    [severity]
    results-missing = "error"

    [report]
    allow-unverified = true
    ```
    """
    change = review.change
    if review.stage != "merge" or not (points := review.head.points if review.audit else change.affected()):
        return
    # These import pydantic, which no other stage may pay for.
    from govern.report.settings import ReportSettings
    from govern.results.records import Need
    from govern.results.store import Store, in_tree, parse

    tree, folder = change.head.tree, change.head.layout.results
    lenient = change.gate.table("report", ReportSettings).allow_unverified
    fingerprints = {point.fingerprint for point in points}
    stored = parse(in_tree(tree, folder, fingerprints))
    for damaged in stored.damaged:
        yield Fault(
            damaged.path, 1, f"this result is skipped: {damaged.problem}", "restore or delete it", soft=True
        )

    needs = {point: Need(point.fingerprint, allow_unverified=lenient) for point in points}
    lacking = [point for point in points if not stored.satisfying(needs[point])]
    on_disk = Store(tree.repository.top / folder).read({point.fingerprint for point in lacking})
    for point in lacking:
        need, hint = needs[point], f"govern resweep --affected, then commit {folder}"
        if on_disk.satisfying(need):
            message, hint = "the result is on disk, but not in git", f"commit {folder}, and do not ignore it"
        elif stored.satisfying(Need(point.fingerprint, allow_unverified=True)):
            message = "the result is unverified, since govern did not launch it"
            hint = (
                "govern resweep --affected, or merge `allow-unverified = true` under [report] in govern.toml"
            )
        elif objections := stored.objections(need):
            message = f"the result does not count: {objections[0]}"
        else:
            message = "no result for the present settings"
        yield Fault(*review.head.place(point), message, hint, point.config, point)
