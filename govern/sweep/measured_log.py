"""Put each version's measurement beside its event in `govern log`."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from govern.changes.project import Project
from govern.changes.snapshot import may_name
from govern.history.query import CommitEvents


def with_measurements(
    project: Project,
    names: Sequence[str],
    rev: str | None,
    commits: Iterable[CommitEvents],
    say: Callable[[str], None],
) -> Iterator[CommitEvents]:
    """Each added or changed point's event gains `measurement`, where there are results at all."""
    if not (project.repository.top / project.at().layout.results).is_dir():
        yield from commits
        return
    # Results are read with pydantic, which takes as long to import as a short log takes.
    from govern.sweep.measurements import Measurements

    snapshot = project.at(rev)
    keys = [key for key in snapshot.pieces if any(may_name(name, key) for name in names)]
    measurements = Measurements(project, snapshot, keys)
    for warning in measurements.warnings:
        say(f"warning: {warning}")
    for found in commits:
        scenarios: dict[str, str] = {}
        for key in {event["config"] for event in found.points}:
            scenarios |= found.step.record.of_config(key).scenarios
        events = []
        for event in found.points:
            if event["type"] != "point-removed":
                measurement = measurements.of(event["fingerprint"], scenarios[event["point"]])
                event = event | {"measurement": measurement and measurement.to_json()}
            events.append(event)
        yield found._replace(points=events)
