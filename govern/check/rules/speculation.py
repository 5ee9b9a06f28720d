"""Rules on speculative decoding."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from govern.changes.origins import recipe_place
from govern.check.findings import Fault
from govern.check.review import Review, Scope
from govern.check.rules import rule
from govern.model import engines, golden
from govern.model.points import Point, Recipe
from govern.model.rows import exported
from govern.model.sources import Sources
from govern.settings.scenarios import AGENTIC
from govern.yaml.document import Keys

# What each variable must be raised by to give the acceptance length.
_ACCEPTANCE_VARIABLES = {
    "SGLANG_SIMULATE_ACC_LEN": 0,
    "TILERT_SIMULATE_ACC_LEN": 0,
    "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS": 1,
}
_ROUNDING = 0.005


@rule("golden-acceptance", "error")
def golden_acceptance(review: Review) -> Iterator[Fault]:
    """An agentic point's draft length has no golden acceptance length, or its recipe states another one.

    Agentic points simulate the acceptance length that was measured for their model, method and number of
    draft tokens. Nothing is interpolated. A repository with no `layout.golden` folder is not checked, and
    neither is a value that only a launch script states. Removing the folder warns.
    """
    yield from review.introduced(_acceptance_faults)
    base, head = review.change.base, review.change.head
    if base.tree.under(base.layout.golden) and not head.tree.under(head.layout.golden):
        for event in review.change.point_events:
            if (point := event.after) and event.before and event.before.golden:
                message = f"{head.layout.golden} is gone, so no acceptance length is injected"
                hint = "restore it, or set layout.golden to where it went"
                yield Fault(*review.head.place(point), message, hint, point.config, point, soft=True)


def _acceptance_faults(scope: Scope) -> Iterator[Fault]:
    for point in scope.points:
        recipe = point.recipe
        speculation = recipe and point.scenario == AGENTIC and engines.speculation(recipe.engine, recipe.body)
        if not (recipe and speculation):
            continue
        curve = golden.look_up(Sources(scope.snapshot.answers), point.job["model-prefix"], speculation)
        stated = list(_stated_lengths(scope, point, recipe))
        if curve and curve.length is None:
            # Where the launcher injects nothing and the recipe states nothing, the real draft model runs.
            certain = curve.certain and bool(point.golden or stated)
            hint = "use a draft length that the curve has, or measure this one"
            yield Fault(*scope.place(point), curve.missing, hint, point.config, point, soft=not certain)
        elif curve and curve.length:
            for place, length in stated:
                if abs(length - curve.length) > _ROUNDING:
                    message = f"acceptance length {length:g} is stated, and {curve.path} gives "
                    message += f"{curve.length:g} for {curve.drafts} draft tokens"
                    hint = (
                        "remove it; the launcher injects the golden one"
                        if point.golden
                        else "state the golden one"
                    )
                    yield Fault(*place, message, hint, point.config, point)


def _stated_lengths(scope: Scope, point: Point, recipe: Recipe) -> Iterator[tuple[tuple[str, Keys], float]]:
    roles = engines.roles(recipe.body)
    role = roles.get("decode") or roles["agg"]
    found: list[tuple[Keys, Any, int]] = [
        (
            (*role.args_keys, "speculative-config"),
            role.structured("speculative-config").get("synthetic_acceptance_length"),
            0,
        ),
        *(
            ((*role.args_keys, name), role.arg(name), 0)
            for name in ("spec-decode-acceptance-length", "synthetic-acceptance-length")
        ),
        *(
            ((*role.env_keys, name), role.env.get(name), offset)
            for name, offset in _ACCEPTANCE_VARIABLES.items()
        ),
    ]
    for keys, value, offset in found:
        with suppress(TypeError, ValueError, OverflowError):
            length = float(value) + offset
            yield recipe_place(scope.snapshot, recipe, keys), length
    with suppress(KeyError, ValueError):
        yield scope.place(point), float(exported(point.job)["SYNTHETIC_ACCEPTANCE_LENGTH"])


@rule("graph-coverage", "warning")
def graph_coverage(review: Review) -> Iterator[Fault]:
    """vLLM's largest captured graph is smaller than max-num-seqs x (1 + draft tokens).

    A decode batch above the largest graph runs eagerly, which can be several times slower. Only recipes that
    state both numbers are judged.

    ```yaml
    max-num-seqs: 6
    speculative-config: '{"method": "mtp", "num_speculative_tokens": 6}'
    compilation-config: '{"cudagraph_capture_sizes": [7, 14, 28, 40]}'    # warns: 42 is needed
    ```
    """
    return review.introduced(_uncovered_batches)


def _uncovered_batches(scope: Scope) -> Iterator[Fault]:
    for point in scope.points:
        recipe = point.recipe
        for role in engines.roles(recipe.body).values() if recipe and recipe.engine == "vllm" else ():
            speculation = engines.role_speculation("vllm", role)
            drafts = speculation.drafts if speculation else 0
            sequences, largest = role.size("max-num-seqs", default=None), _largest_graph(role)
            if recipe and sequences and largest and drafts is not None and largest < sequences * (1 + drafts):
                needed = sequences * (1 + drafts)
                message = f"the largest captured graph is {largest}, "
                message += f"under max-num-seqs {sequences} x (1 + {drafts}) = {needed}"
                place = recipe_place(scope.snapshot, recipe, (*role.args_keys, "max-num-seqs"))
                yield Fault(
                    *place, message, f"capture size {needed} too, or lower max-num-seqs", point.config, point
                )


def _largest_graph(role: engines.Role) -> int | None:
    """None where no decode graph is captured, or the sizes are left to the engine."""
    config = role.structured("compilation-config")
    if role.name == "prefill" or role.arg("enforce-eager") or config.get("cudagraph_mode") == "NONE":
        return None
    sizes = config.get("cudagraph_capture_sizes") or role.arg("cudagraph-capture-sizes")
    if isinstance(sizes, list) and sizes:
        return max(engines.whole_number(size) or 0 for size in sizes)
    return engines.whole_number(
        config.get("max_cudagraph_capture_size") or role.arg("max-cudagraph-capture-size")
    )
