"""Rules on speculative decoding."""

from collections.abc import Iterator

from govern.check.review import Review, Scope
from govern.check.rules import rule
from govern.engines import engine_named
from govern.model import values
from govern.model.faults import Fault, point_fault
from govern.model.launch import ANY_FLAG, Role
from govern.model.load import NO_LIMIT
from govern.model.points import Golden, Point
from govern.settings.scenarios import AGENTIC, FIXED
from govern.yaml.document import Keys

# `--dsv4` is the client's own formatting for a model that ships no template.
_FORMATTED = ("use-chat-template", "dsv4", ANY_FLAG)
_ROUNDING = 0.005
_ASKED_LENGTH = "SYNTHETIC_ACCEPTANCE_LENGTH"


@rule("golden-acceptance", "error")
def golden_acceptance(review: Review) -> Iterator[Fault]:
    """An agentic point's draft length has no golden acceptance length, or its launch states another one.

    Agentic points simulate an acceptance length. It must be the one that was measured for their model, method
    and number of draft tokens, and govern does not interpolate between measurements. An engine in
    `policy.draft-chains` must also verify one token more than it has steps, because the lengths were measured
    that way.

    A multi-node recipe that states the length itself gets a warning, because an eval job would simulate
    acceptance too and score wrong answers. There is no warning if the row has a separate eval recipe, or if
    the launcher names the variable and so may remove it.

    govern does not check a repository that has no `layout.golden` folder, or a value that a launch script
    leaves to the host. Removing the folder gets a warning.
    """
    yield from review.introduced(_acceptance_faults)
    yield from review.of_format("golden-acceptance")
    base, head = review.change.base, review.change.head
    if not base.tree.under(base.layout.golden) or head.tree.under(head.layout.golden):
        return
    for event in review.change.point_events:
        if event.after and event.before and event.before.golden:
            message = f"{head.layout.golden} is gone, so no acceptance length is injected"
            hint = "restore it, or set layout.golden to where it went"
            yield point_fault(event.after, (), message, hint, soft=True)


def _acceptance_faults(scope: Scope) -> Iterator[Fault]:
    for point in scope.points:
        role = point.launch.decoding_role
        if point.golden and point.golden.written_role:
            role = point.golden.written_role
        if role is None or point.scenario != AGENTIC or not role.is_known:
            continue
        yield from _chain_faults(scope, point, role)
        speculation = engine_named(role.engine).speculation(role)
        golden = speculation and scope.snapshot.reader.golden_length(scope.sources, point, speculation)
        if golden:
            yield from _length_faults(point, role, golden)


def _chain_faults(scope: Scope, point: Point, role: Role) -> Iterator[Fault]:
    model = point.labels.model
    for chain in scope.policy["draft-chains"]:
        if chain["engine"] == role.engine and model in chain.get("models", [model]):
            for field, message in engine_named(role.engine).chain_faults(role):
                yield point_fault(point, field, message, "golden lengths hold only for one chain of drafts")


def _length_faults(point: Point, role: Role, golden: Golden) -> Iterator[Fault]:
    stated = _stated_lengths(point, role)
    if golden.length is None:
        # Where the launcher injects nothing and the recipe states nothing, the real draft model runs.
        certain = golden.certain and bool(point.golden or stated)
        hint = "use a draft length that the curve has, or measure this one"
        yield point_fault(point, (), golden.missing, hint, soft=not certain)
        return
    hint = "state the golden one"
    if point.golden:
        hint = "remove it; the launcher injects the golden one"
    for field, length in stated:
        if abs(length - golden.length) > _ROUNDING:
            message = f"acceptance length {length:g} is stated, and {golden.path} gives "
            message += f"{golden.length:g} for {golden.drafts} draft tokens"
            yield point_fault(point, field, message, hint)


def _stated_lengths(point: Point, role: Role) -> list[tuple[Keys, float]]:
    stated: list[tuple[Keys, float]] = []
    of_role = engine_named(role.engine).stated_acceptance(role)
    # Without a golden length, a launch simulates the one that its row asks for, which is listed below.
    is_injected = point.launch.acceptance is not None and point.golden is None
    if of_role and not is_injected:
        stated.append(of_role)
    asked = values.real_number(point.launch.env.get(_ASKED_LENGTH))
    if asked is not None:
        stated.append(((), asked))
    return stated


@rule("graph-coverage", "warning")
def graph_coverage(review: Review) -> Iterator[Fault]:
    """vLLM's largest captured graph is smaller than max-num-seqs x (1 + draft tokens).

    A decode batch that is larger than the largest graph runs eagerly, which can be several times slower.
    govern checks only launches that state both numbers. A fixed-length point passes if its concurrency is too
    low to make such a batch.

    ```yaml
    max-num-seqs: 6
    speculative-config: '{"method": "mtp", "num_speculative_tokens": 6}'
    compilation-config: '{"cudagraph_capture_sizes": [7, 14, 28, 40]}'    # warns: 42 is needed
    ```
    """
    return review.introduced(_uncovered_batches)


def _uncovered_batches(scope: Scope) -> Iterator[Fault]:
    for point in scope.points:
        for role in point.launch.roles.values():
            engine = engine_named(role.engine)
            limits = engine.graph_limits(role)
            speculation = engine.speculation(role)
            drafts = speculation.drafts if speculation else 0
            if limits is None or drafts is None or not role.is_known:
                continue
            flag, sequences, largest = limits
            needed = sequences * (1 + drafts)
            if largest < needed and _may_outgrow(point, largest // (1 + drafts)):
                message = f"the largest captured graph is {largest}, "
                message += f"under {flag} {sequences} x (1 + {drafts}) = {needed}"
                hint = f"capture size {needed} too, or lower {flag}"
                yield point_fault(point, role.field_of(flag) or (), message, hint)


def _may_outgrow(point: Point, sequences: int) -> bool:
    """Whether the load can have more requests in flight than this. One agentic session sends several."""
    if point.scenario != FIXED or point.conc == NO_LIMIT:
        return True
    return point.conc > sequences


@rule("chat-template", "error")
def chat_template(review: Review) -> Iterator[Fault]:
    """A launch script speculates, and its fixed-length client sends prompts without the chat template.

    Draft models are trained on chat-formatted text. Raw prompts therefore give an acceptance rate that no
    user would see.

    ```sh
    run_benchmark_serving --num-prompts 80                        # fails
    run_benchmark_serving --num-prompts 80 --use-chat-template    # passes
    ```
    """
    return review.introduced(_raw_prompts)


def _raw_prompts(scope: Scope) -> Iterator[Fault]:
    for point in scope.points:
        role, client = point.launch.decoding_role, point.launch.client
        if role is None or point.scenario != FIXED or not client or not client.keys().isdisjoint(_FORMATTED):
            continue
        if engine_named(role.engine).speculation(role) and point.labels.speculation != "none":
            message = "the engine speculates, and the client's prompts skip the chat template"
            yield point_fault(point, ("client",), message, "pass --use-chat-template to the client")
