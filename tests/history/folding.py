"""The two sides of the law that history keeps: its events fold to each commit's points."""

from collections import Counter

from govern.changes.project import Project
from govern.history.query import Selection
from govern.history.timeline import timeline


def fold(state, event):
    """By config and fingerprint: an id can change with no event."""
    if event["type"] == "point-added":
        state[event["config"], event["fingerprint"]] += 1
    elif event["type"] in ("point-changed", "point-removed"):
        gone = event["config"], event.get("previous", event)["fingerprint"]
        assert state[gone] > 0, event
        state[gone] -= 1
        state[event["config"], event["fingerprint"]] += event["type"] == "point-changed"


def folded(events, commits):
    """The state after each commit, oldest first."""
    state, pending = Counter(), list(reversed(events))
    for commit in commits:
        while pending and pending[-1]["commit"] == commit:
            fold(state, pending.pop())
        yield commit, +state
    assert not pending


def measured(points):
    """From `points --format json`, where a point that is written twice is listed twice."""
    return Counter({point["id"]: (point["config"], point["fingerprint"]) for point in points}.values())


def events(path, *names, rev="HEAD", since=None, use_cache=True):
    """What `log --format json` gives, without starting a process."""
    with Project(path, use_cache=use_cache) as project:
        steps = timeline(project, project.repository.commit(rev), since, names=names)
    commits = reversed(list(Selection(names).walk(steps)))
    return [found.step.to_json() | event for found in commits for event in [*found.points, *found.others]]
