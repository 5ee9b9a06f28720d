"""Sum up a range: what changed, against what the entries asked to measure."""

from collections import Counter
from collections.abc import Iterable, Iterator

from govern.history.query import CommitEvents

FIGURES = (
    "commits",
    "points_added",
    "points_changed",
    "points_removed",
    "entries_appended",
    "asked_affected",
    "asked_unchanged",
    "asked_unknown",
    "unlogged_points",
    "unlogged_commits",
    "unjudged_points",
    "entries_rewritten",
    "entries_relinked",
    "entries_removed",
    "rewriting_commits",
    "unreadable_commits",
)

_COUNTED_AS = {
    "point-added": "points_added",
    "point-changed": "points_changed",
    "point-removed": "points_removed",
    "entry-appended": "entries_appended",
    "entry-rewritten": "entries_rewritten",
    "entry-removed": "entries_removed",
}


def sum_up(commits: Iterable[CommitEvents]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for found in commits:
        total.update(_figures(found))
    return {name: total[name] for name in FIGURES}


def kinds_of_points(found: CommitEvents) -> Iterator[tuple[str, str]]:
    """The id of each point that was affected or asked for, with the figure that it counts towards."""
    for point, may_have_changed in found.rerun.items():
        if may_have_changed:
            yield point, "asked_unknown"
        else:
            yield point, "asked_unchanged"
    for event in found.points:
        if event["type"] == "point-removed":
            continue
        if event["entry"]:
            yield event["point"], "asked_affected"
        elif found.step.record.judged:
            yield event["point"], "unlogged_points"
        else:
            yield event["point"], "unjudged_points"


def _figures(found: CommitEvents) -> Counter[str]:
    events = [*found.points, *found.others]
    figures = Counter(_COUNTED_AS.get(event["type"], "unreadable") for event in events)
    figures["commits"] = 1
    figures.update(kind for _, kind in kinds_of_points(found))
    figures["entries_relinked"] = sum(
        [change["path"] for change in event["changes"]] == ["pr-link"] for event in found.others
    )
    figures["unlogged_commits"] = int(figures["unlogged_points"] > 0)
    figures["rewriting_commits"] = int(figures["entries_rewritten"] + figures["entries_removed"] > 0)
    figures["unreadable_commits"] = int(figures["unreadable"] > 0)
    return figures
