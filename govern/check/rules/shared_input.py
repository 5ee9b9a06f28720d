"""The rule on files that nearly every point runs."""

from collections.abc import Iterator

from govern.changes.change import Change
from govern.check.review import Review
from govern.check.rules import rule
from govern.model.faults import Fault
from govern.support.words import count

_SHOWN = 8


@rule("shared-input", "warning")
def shared_input(review: Review) -> Iterator[Fault]:
    """A launcher, the common shell library or a client script is edited.

    These files reach nearly every point, so govern keeps them out of fingerprints. Only the author knows
    whether an edit moves any number. If yours does, name the configs in an entry and pass `--include-shared`
    to `govern resweep`. An edit to comments gets no warning.

    The warning counts the points that the edit may reach:

    - A launcher reaches the points of its runners.
    - A file in `layout.helpers` reaches the points whose scripts call it.
    - A file in `layout.shared` reaches all points.
    - A cluster's variables, mounts and checkpoints in the runner list reach the points on that cluster.
    """
    change = review.change
    if not change.shared_edits:
        return
    paths = [path for path in change.shared_edits if _reach(change, [path])]
    if not paths:
        return
    reached = count(_reach(change, paths), "point")
    message = f"{count(len(paths), 'shared input')} changed, reaching up to {reached}"
    details = tuple(f"{path}: {count(_reach(change, [path]), 'point')}" for path in paths[:_SHOWN])
    hint = "if numbers may move, name the configs in an entry, and re-sweep with --include-shared"
    yield Fault(paths[0], 1, message, hint, details=details)


def _reach(change: Change, paths: list[str]) -> int:
    """How many points these shared inputs may reach, counted without resolving every config."""
    total = 0
    in_part = change.shared_part_edits
    whole = [path for path in paths if path not in in_part]
    reaches_all = any(map(change.head.layout.reaches_all, whole))
    for key, trace in change.head.traces(list(change.head.pieces)).items():
        if reaches_all or any(key in in_part.get(path, ()) for path in paths):
            total += trace.points
        else:
            total += max((trace.shared.get(path, 0) for path in whole), default=0)
    return total
