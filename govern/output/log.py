"""History, commit by commit, and its sums."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from click import style

from govern.changes.differences import Difference
from govern.changes.topologies import concurrencies
from govern.changes.wording import difference_text
from govern.history.query import CommitEvents
from govern.history.records import Json
from govern.history.timeline import CommitStep
from govern.model.points import shape_of
from govern.output.events import aligned, by_config, table_rows, tally
from govern.report.metrics import INTERACTIVITY, THROUGHPUT
from govern.support.words import count, figure, one_line, some
from govern.yaml.document import mapping

_KEYS_SHOWN = 4


class _Point(NamedTuple):
    id: str
    config: str
    conc: int

    @property
    def shape(self) -> str:
        return shape_of(self.id, self.config, self.conc)


class _Event(NamedTuple):
    """As much of an event as `diff`'s table reads."""

    type: str
    point: _Point
    changes: list[Difference]
    entry: Any
    before: None = None
    after: None = None


def commit_text(step: CommitStep) -> str:
    text = f"{step.commit.id[:8]} {step.commit.date}"
    if step.pr:
        text += f" #{step.pr}"
    return text


class WordedCommit(NamedTuple):
    """One commit's events, in words."""

    events: int
    text: str


def worded_commits(commits: Iterable[CommitEvents], *, as_json: bool) -> list[WordedCommit]:
    """Each commit is put into words at once: as data, a whole history takes hundreds of megabytes."""
    worded = []
    for found in commits:
        events = found.points + found.others
        if not events:
            continue
        if as_json:
            # One event a line, since indenting a whole history takes seconds.
            text = ",\n".join(json.dumps(found.step.to_json() | event) for event in events)
        else:
            text = "\n".join(_commit_lines(found))
        worded.append(WordedCommit(len(events), text))
    return worded


def json_lines(newest_first: Sequence[WordedCommit]) -> Iterator[str]:
    """Oldest first, as events fold."""
    yield '{"schema": 1, "events": ['
    yield from (f"{commit.text}," for commit in reversed(newest_first[1:]))
    yield from (commit.text for commit in newest_first[:1])
    yield "]}"


def summary(shown: Sequence[WordedCommit], steps: Sequence[CommitStep], fields: Sequence[str]) -> str:
    commits = count(len(steps), "commit")
    if shown:
        return f"{count(sum(commit.events for commit in shown), 'event')} in {len(shown):,} of {commits}"
    if fields:
        wanted = one_line(" or ".join(fields))
        return (
            f"no change to {wanted} in {commits}; `govern show POINT` lists a point's "
            "fields, and `--field script` finds any edit to a script"
        )
    return f"no such event in {commits}"


def _commit_lines(found: CommitEvents) -> Iterator[str]:
    subject = found.step.commit.subject.replace(f" (#{found.step.pr})", "")
    yield f"{style(commit_text(found.step), fg='yellow')} {one_line(subject)}"
    events: list[Any] = [_event(data) for data in found.points]
    for key, group in by_config(events).items():
        heading = f"  {style(one_line(key), bold=True)}: {tally(group)}"
        if found.step.record.judged and not all(event.entry for event in group):
            heading += " (no entry)"
        yield heading
        yield from aligned([*table_rows(group), *_measurement_rows(key, found.points)], indent="    ")
    appended = [event["entry"] for event in found.others if event["type"] == "entry-appended"]
    for entry in (event.entry for event in events):
        if entry and entry not in appended:
            appended.append(entry)
    for entry in appended:
        yield f"  entry: {one_line(_entry_text(entry))}"
        yield from (f"    {one_line(line)}" for line in _texts(entry, "description"))
    others = (event for event in found.others if event["type"] != "entry-appended")
    yield from (f"  {one_line(_other_text(event))}" for event in others)
    yield ""


def _measurement_rows(config: str, events: Sequence[Json]) -> list[tuple[str, str]]:
    """What the versions that these events made were measured at."""
    looked_up = [event for event in events if event["config"] == config and "measurement" in event]
    repeats = Counter(event["conc"] for event in looked_up)
    rows = []
    unmeasured: list[Any] = []
    for event in looked_up:
        point = _event(event).point
        if event["measurement"] is None:
            unmeasured.append(point)
            continue
        text = _measurement_text(event["measurement"])
        if repeats[point.conc] > 1:
            text += f" for {point.id.removeprefix(f'{config}/')}"
        rows.append((f"c{point.conc}", text))
    if unmeasured:
        rows.append((concurrencies(unmeasured), "no result"))
    return rows


def _measurement_text(measurement: Json) -> str:
    figures = []
    if measurement[THROUGHPUT.name]:
        figures.append(f"{figure(measurement[THROUGHPUT.name])} {THROUGHPUT.unit} per device")
    if measurement[INTERACTIVITY.name]:
        unit = f"{INTERACTIVITY.unit} {measurement['statistic']}"
        figures.append(f"{figure(measurement[INTERACTIVITY.name])} {unit}")
    runs = count(measurement["runs"], "run")
    if measurement["hardware"]:
        runs += f" on {measurement['hardware']}"
    if measurement["origin"] != "measured":
        runs += f", {measurement['origin']}, unverified"
    return f"result: {', '.join(figures) or 'no throughput'} ({runs})"


def stat_lines(figures: dict[str, int], steps: Sequence[CommitStep]) -> Iterator[str]:
    span = ""
    if steps:
        span = f", from {commit_text(steps[0])} to {commit_text(steps[-1])}"
    asked = sum(figures[f"asked_{kind}"] for kind in ("affected", "unchanged", "unknown"))

    def share(name: str, text: str) -> str:
        return f"  {figures[name]:>7,}  {figures[name] / (asked or 1):>4.0%}  {text}"

    yield count(figures["commits"], "commit") + span
    kinds = (f"{figures[f'points_{kind}']:,} {kind}" for kind in ("added", "changed", "removed"))
    yield f"Points: {', '.join(kinds)}"
    entries = count(figures["entries_appended"], "new entry", "new entries")
    yield f"\n{entries} asked to run {count(asked, 'point')}"
    yield share("asked_affected", "added or changed by the same commit")
    yield share("asked_unchanged", "unchanged: `govern resweep --affected` leaves these out")
    yield share("asked_unknown", "unknown: a shared input changed, or an input is not in the repository")
    yield (
        f"\nAdded or changed with no entry: {count(figures['unlogged_points'], 'point')}"
        f" in {count(figures['unlogged_commits'], 'commit')}"
    )
    if figures["unjudged_points"]:
        points = count(figures["unjudged_points"], "point")
        yield f"Added or changed while the changelog was absent or unreadable: {points}"
    yield (
        "Entries rewritten: {entries_rewritten:,} ({entries_relinked:,} only in their link), "
        "removed: {entries_removed:,}, in {}".format(count(figures["rewriting_commits"], "commit"), **figures)
    )
    yield f"Commits that made a file unreadable: {figures['unreadable_commits']:,}"


def _event(data: Json) -> _Event:
    point = _Point(data["point"], data["config"], data["conc"])
    return _Event(data["type"], point, [Difference(**change) for change in data["changes"]], data["entry"])


def _texts(entry: Any, field: str) -> list[str]:
    value = mapping(entry).get(field) or []
    if not isinstance(value, list):
        value = [value]
    return [str(item).strip() for item in value]


def _entry_text(entry: Any) -> str:
    keys = _texts(entry, "config-keys")
    remarks = [*_texts(entry, "pr-link"), *(name for name, value in mapping(entry).items() if value is True)]
    return f"{some(keys, _KEYS_SHOWN)} ({', '.join(remarks) or 'no link'})"


def _other_text(event: Json) -> str:
    if event["type"] == "file-unreadable":
        reason = event["reason"]
        if event["config"]:
            reason = f"{event['config']}: {reason}"
        return f"unreadable: {event['path']}:{event['line']}: {reason}"
    changes = "".join(f"; {difference_text(Difference(**change))}" for change in event["changes"])
    return f"{event['type'].replace('-', ' ')}: {_entry_text(event['entry'])}{changes}"
