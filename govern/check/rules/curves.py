"""Rules on what goes onto a published curve."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from govern.changes.snapshot import Snapshot
from govern.check.findings import Fault
from govern.check.review import Review, Scope
from govern.check.rules import rule
from govern.model.curves import CurveKey, published_curve
from govern.model.rows import Malformed, Row, expand, gpu_family
from govern.support import placeholders
from govern.support.words import count


@rule("image-source", "warning")
def image_source(review: Review) -> Iterator[Fault]:
    """A config's image is not from a source that `policy.image-sources` allows.

    InferenceX's preset wants `vllm/*` for the framework `vllm` and `lmsysorg/*` for `sglang`, on established
    GPUs. A `pypi:` pin is not an image, and always passes.

    ```toml
    [[policy.image-sources]]
    frameworks = ["vllm"]
    allow = ["vllm/*", "registry.example.com/serving/*"]
    ```
    """
    return review.introduced(_foreign_images)


def _foreign_images(scope: Scope) -> Iterator[Fault]:
    for config in (config for config in scope.configs if config.points):
        job = config.points[0].job
        image = job["image"].replace("#", "/", 1).removeprefix("docker.io/")
        if image.startswith("pypi:") or placeholders.in_value(image):
            continue
        for source in scope.review.policy["image-sources"]:
            facts = {"frameworks": job["framework"], "gpus": gpu_family(job["runner"])}
            applies = all(value in source.get(name, [value]) for name, value in facts.items())
            if applies and not any(fnmatchcase(image, pattern) for pattern in source["allow"]):
                message = f"{config.key}: {job['image']} is not from {' or '.join(source['allow'])}"
                yield Fault(
                    config.path,
                    (config.key, "image"),
                    message,
                    "use an upstream image, or add a waiver",
                    config.key,
                )


@rule("curve-points", "warning")
def curve_points(review: Review) -> Iterator[Fault]:
    """A change leaves a curve with fewer points than `policy.min-curve-points`.

    A curve is one model, workload, GPU family, framework and precision, and for fixed lengths one speculation
    mode. It spans config keys. InferenceX wants five points on the Pareto frontier, which fewer than five
    configured points cannot give; `govern report` counts the frontier itself.
    """
    least = review.policy["min-curve-points"]
    change = review.change
    sizes = Counter(published_curve(point.scenario, point.job) for point in review.head.points)
    resized = (
        review.head.points if review.audit else [event.point for event in change.point_events if event.point]
    )
    for curve, point in {published_curve(point.scenario, point.job): point for point in resized}.items():
        if sizes[curve] >= least or change.unreadable:
            continue
        members = _members(change.head, curve)
        size = sum(members.values())
        if 0 < size < least and (review.audit or size != sum(_members(change.base, curve).values())):
            key = point.config if point.config in members else next(iter(members))
            message = f"the curve {curve} has {count(size, 'point')}, and the policy asks for {least}"
            yield Fault(change.head.pieces[key].path, (key,), message, "add concurrencies", key)


def _members(snapshot: Snapshot, curve: CurveKey) -> Counter[str]:
    """How many points each config puts on a curve. Only likely entries are parsed, and none is resolved."""
    members: Counter[str] = Counter()
    words = [word.encode() for word in (curve.model, curve.gpu, curve.framework, curve.precision)]
    for key, piece in snapshot.pieces.items():
        if all(word in piece.text for word in words):
            for row in _rows(piece.entry(snapshot.cache)):
                if published_curve(row.scenario, row.fields) == curve:
                    members[key] += len(set(row.concurrencies))
    return members


def _rows(entry: object) -> Iterable[Row]:
    with suppress(Malformed):
        return expand(entry)
    return ()


@rule("duplicate-point", "warning")
def duplicate_point(review: Review) -> Iterator[Fault]:
    """A config lists the same point twice.

    govern measures it once, but another launcher may spend the GPU hours twice. Rows with different recipes
    are different points. For replicates, use `govern resweep --repeat`.

    ```yaml
    - { tp: 8, conc-start: 4, conc-end: 64 }
    - { tp: 8, conc-start: 64, conc-end: 256 }    # warns: 64 is in both
    ```
    """
    return review.introduced(_repeated_points)


def _repeated_points(scope: Scope) -> Iterator[Fault]:
    for config in scope.configs:
        seen = set()
        for point in config.points:
            if point.id in seen:
                yield Fault(*scope.place(point), "a point is listed twice", "remove one", config.key, point)
            seen.add(point.id)
