"""Rules on whether a config's launch can be worked out, and whether it is what its labels say."""

from collections.abc import Iterator

from govern.check.fit import fit_faults
from govern.check.labels import label_faults
from govern.check.requests import request_faults
from govern.check.review import Review, Scope
from govern.check.rules import rule
from govern.model.faults import Fault, point_fault
from govern.model.points import Point, Problem


@rule("recipe-unresolved", "error")
def recipe_unresolved(review: Review) -> Iterator[Fault]:
    """A recipe, selector or launch script is missing, or a point binds to no variant or to several.

    A single-node point binds to the one variant that agrees with its row on `CONC`, offload labels,
    parallelism and speculation. So if you change a row's `dcp-size`, you must change its recipe too. A
    multi-node row must select exactly one variant.

    A new `CONFIG_FILE` or setup script that is not in the repository only warns, because the launcher may get
    it from elsewhere. Deleting one that a row still names is an error. A `model.path` alias warns if it
    differs from the launcher's only in punctuation or letter case, as `kimik3` does from `kimi-k3`.

    If base already had the fault, it is only a warning, and it is shown only when the change touches the
    point.

    If the policy lists `fabric-names`, each `@fabric.` value must use one of those names. Every cluster that
    the runner reaches must also set that name.
    """
    introduced = list(review.introduced(_unresolved))
    yield from introduced
    yield from review.of_format("recipe-unresolved")
    yield from _still_unread(review, {fault.point for fault in introduced})


def _unresolved(scope: Scope) -> Iterator[Fault]:
    elsewhere = set()
    for point in scope.points:
        for problem in point.problems:
            if problem.certain or _was_in_repository(scope, point, problem):
                yield point_fault(point, (), problem.message, "correct the row, or the file that it needs")
            elif (point.config, problem.message) not in elsewhere:
                elsewhere.add((point.config, problem.message))
                hint = "commit it, so that edits to it are seen; until then only its name counts"
                yield point_fault(point, (), problem.message, hint, soft=True, per_point=False)


def _was_in_repository(scope: Scope, point: Point, problem: Problem) -> bool:
    """Whether the config found this recipe or script in base."""
    for old in scope.review.change.base.points_of(point.config):
        if old.origins.documents and str(old.reference).partition(":")[0] == problem.name:
            return True
        if any(file.path.endswith(f"/{problem.name}") for file in old.launch.files):
            return True
    return False


def _still_unread(review: Review, reported: set[Point | None]) -> Iterator[Fault]:
    """A changed point whose files are there, and give no launch, must not pass in silence."""
    for point in review.change.affected():
        if point in reported or all(file.purpose != "unread" for file in point.launch.files):
            continue
        for problem in point.problems[:1]:
            hint = "base has this too; until it is mended, any edit to the point's files counts as a change"
            yield point_fault(point, (), problem.message, hint, soft=True)


@rule("recipe-mismatch", "error")
def recipe_mismatch(review: Review) -> Iterator[Fault]:
    """A point's labels disagree with its launch, or the launch does not fit its nodes or its load.

    The recipe or the script decides what runs, and the master labels the result. If they disagree, a number
    is published under the wrong name. govern checks the following:

    - Both give the same image, model, precision, concurrency and lengths.
    - Both give each role the same workers, GPUs and parallelism. Data-parallel ranks count as GPUs.
    - An agentic point offloads KV cache exactly when its row says so.
    - Each engine fits the GPUs of its worker, and the workers fit their nodes.
    - The context limit holds the input and the output together.
    - The model is served under the name that a custom client asks for.

    Where govern cannot be sure, it only warns. For example, a KV store may or may not be in host memory.

    `registry#path` and `registry/path` are the same image. A container without a `/` is taken to be an alias,
    which the launcher maps to the master's image.

    ```yaml
    image: vllm/vllm-openai:v0.20.1        # in the master
    container: vllm/vllm-openai:v0.20.2    # in the recipe: fails
    container: dynamo-vllm                 # passes
    ```
    """
    yield from review.of_format("recipe-mismatch")
    yield from review.introduced(_mislabelled)


def _mislabelled(scope: Scope) -> Iterator[Fault]:
    for point in scope.points:
        if not all(role.is_known for role in point.launch.roles.values()):
            continue
        yield from label_faults(point, scope.policy)
        yield from request_faults(point)
        yield from fit_faults(point, scope.policy)
