"""The rule on files that nearly every point runs."""

from collections.abc import Iterator

from govern.check.findings import Fault
from govern.check.review import Review
from govern.check.rules import rule
from govern.support.words import count


@rule("shared-input", "warning")
def shared_input(review: Review) -> Iterator[Fault]:
    """A launcher, the common shell library or a client script is edited.

    These reach nearly every point, so they stay outside fingerprints, and only the author knows whether the
    edit moves any number. A launcher counts for the points of its runners, a file in `layout.helpers` for
    those whose scripts call it, and one in `layout.shared` for all points. Edits to comments do not count.

    If it does move numbers, name the configs in an entry, and pass `--include-shared` to `govern resweep`.
    """
    change = review.change
    if not change.shared_edits:
        return
    traces = change.head.traces(list(change.head.pieces)).values()

    def reach(paths: list[str]) -> int:
        if any(map(change.head.layout.reaches_all, paths)):
            return sum(trace.points for trace in traces)
        return sum(max(trace.shared.get(path, 0) for path in paths) for trace in traces)

    if paths := [path for path in change.shared_edits if reach([path])]:
        message = (
            f"{count(len(paths), 'shared input')} changed, reaching up to {count(reach(paths), 'point')}"
        )
        details = tuple(f"{path}: {count(reach([path]), 'point')}" for path in paths[:8])
        hint = "if numbers may move, name the configs in an entry, and re-sweep with --include-shared"
        yield Fault(paths[0], 1, message, hint, details=details)
