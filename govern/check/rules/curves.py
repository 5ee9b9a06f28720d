"""Rules on what goes onto a published curve."""

from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase

from govern.changes.snapshot import Snapshot
from govern.check.review import Review, Scope
from govern.check.rules import rule
from govern.model.curves import CurveKey, curve_of
from govern.model.faults import Fault, point_fault
from govern.model.points import distinct
from govern.model.reference import is_image_file
from govern.settings.scenarios import VIDEO
from govern.support import placeholders
from govern.support.words import count


@rule("image-source", "warning")
def image_source(review: Review) -> Iterator[Fault]:
    """A config's image is not from a source that `policy.image-sources` allows.

    InferenceX's preset wants `vllm/*` for the framework `vllm` and `lmsysorg/*` for `sglang`, on established
    GPUs. A `pypi:` pin is not an image, and always passes. With `policy.registry-images`, which that preset
    sets, an image may not be a file path, since nobody else could pull it.

    ```toml
    [[policy.image-sources]]
    frameworks = ["vllm"]
    allow = ["vllm/*", "registry.example.com/serving/*"]
    ```
    """
    return review.introduced(_foreign_images)


def _foreign_images(scope: Scope) -> Iterator[Fault]:
    for config in scope.configs:
        if not config.points:
            continue
        point = config.points[0]
        image = point.image.replace("#", "/", 1).removeprefix("docker.io/")
        if image.startswith("pypi:") or placeholders.in_value(image):
            continue
        if scope.policy["registry-images"] and is_image_file(image):
            message = f"{config.key}: {point.image} is a file, which nobody else can pull"
            _, path, keys = point.origins.origin(("image",))
            yield Fault(path, keys, message, "push it to a public registry, or add a waiver", config.key)
            continue
        facts = {"frameworks": point.labels.framework, "gpus": point.launch.hardware.family}
        for source in scope.policy["image-sources"]:
            applies = all(value in source.get(name, [value]) for name, value in facts.items())
            if applies and not any(fnmatchcase(image, pattern) for pattern in source["allow"]):
                message = f"{config.key}: {point.image} is not from {' or '.join(source['allow'])}"
                _, path, keys = point.origins.origin(("image",))
                yield Fault(path, keys, message, "use an upstream image, or add a waiver", config.key)


@rule("curve-points", "warning")
def curve_points(review: Review) -> Iterator[Fault]:
    """A change leaves a curve with fewer points than `policy.min-curve-points`.

    A curve is one model, workload, GPU family, framework and precision, and for fixed lengths one speculation
    mode. It spans config keys. InferenceX wants five points on the Pareto frontier, which fewer than five
    configured points cannot give; `govern report` counts the frontier itself. Video has no such curve.
    """
    least = review.policy["min-curve-points"]
    change = review.change
    if change.unreadable:
        return
    sizes = Counter(map(curve_of, review.head.points))
    resized = review.head.points
    if not review.audit:
        resized = [event.point for event in change.point_events if event.point]
    by_curve = {curve_of(point): point for point in resized if point.scenario != VIDEO}
    for curve, point in by_curve.items():
        if sizes[curve] >= least:
            continue
        members = _members(change.head, curve)
        size = members.total()
        if 0 < size < least and (review.audit or size != _members(change.base, curve).total()):
            key = point.config if point.config in members else next(iter(members))
            message = f"the curve {curve} has {count(size, 'point')}, and the policy asks for {least}"
            yield Fault(change.head.pieces[key].path, (key,), message, "add concurrencies", key)


def _members(snapshot: Snapshot, curve: CurveKey) -> Counter[str]:
    """How many points each config puts on a curve. Only those whose text has its words are resolved."""
    members: Counter[str] = Counter()
    words = [word.encode() for word in (curve.model, curve.gpu, curve.framework, curve.precision)]
    for key, piece in snapshot.pieces.items():
        if piece.places or all(word in piece.text for word in words):
            members.update(key for point in distinct(snapshot.points_of(key)) if curve_of(point) == curve)
    return members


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
            # The repeats of a named point have numbers in their ids.
            listing = (point.identity, point.fingerprint) if point.named else point.id
            if listing in seen:
                yield point_fault(point, (), "a point is listed twice", "remove one")
            seen.add(listing)
