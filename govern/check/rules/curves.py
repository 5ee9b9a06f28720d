"""Rules on what goes onto a published curve."""

from collections import Counter
from collections.abc import Hashable, Iterator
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

    On established GPUs, InferenceX's preset allows `vllm/*` for the framework `vllm`, and `lmsysorg/*` for
    `sglang`. A `pypi:` pin is not an image, so it always passes.

    ```toml
    [[policy.image-sources]]
    frameworks = ["vllm"]
    allow = ["vllm/*", "registry.example.com/serving/*"]
    ```

    If `policy.registry-images` is set, as it is in InferenceX's preset, an image may not be a file path.
    Nobody else could pull such an image.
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
        _, path, keys = point.origins.origin(("image",))
        if scope.policy["registry-images"] and is_image_file(image):
            message = f"{config.key}: {point.image} is a file, which nobody else can pull"
            yield Fault(path, keys, message, "push it to a public registry, or add a waiver", config.key)
            continue
        facts = {"frameworks": point.labels.framework, "gpus": point.launch.hardware.family}
        for source in scope.policy["image-sources"]:
            applies = all(value in source.get(name, [value]) for name, value in facts.items())
            if applies and not any(fnmatchcase(image, pattern) for pattern in source["allow"]):
                message = f"{config.key}: {point.image} is not from {' or '.join(source['allow'])}"
                yield Fault(path, keys, message, "use an upstream image, or add a waiver", config.key)


@rule("curve-points", "warning")
def curve_points(review: Review) -> Iterator[Fault]:
    """A change leaves a curve with fewer points than `policy.min-curve-points`.

    A curve holds the points that share a model, workload, GPU family, framework and precision. At fixed
    lengths they also share a speculation mode. One curve can span several configs. Video points are on no
    such curve.

    InferenceX wants five points on the Pareto frontier, and that takes at least five configured points. This
    rule counts the configured points, and `govern report` counts those on the frontier.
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

    govern measures the point once, but another launcher may spend the GPU hours twice. Rows that use
    different recipes give different points. To measure a point several times on purpose, use `govern resweep
    --repeat`.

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
            listing: Hashable = point.id
            if point.named:
                # The repeats of a named point have numbers in their ids.
                listing = (point.identity, point.fingerprint)
            if listing in seen:
                yield point_fault(point, (), "a point is listed twice", "remove one")
            seen.add(listing)
