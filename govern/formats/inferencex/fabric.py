"""`@fabric.NAME`: a value in a recipe that the cluster fills in."""

from typing import Any

from govern.formats.inferencex.runners import Runner
from govern.model.fabric import fill_references
from govern.model.launch import FABRIC
from govern.yaml.document import leaves


def with_fabric(body: dict[str, Any], runner: Runner) -> dict[str, Any]:
    """The recipe with each reference filled in that has one value wherever the point may run."""
    if not runner.fabrics or FABRIC not in str(body):
        return body
    filled: dict[str, Any] = _filled(body, runner)
    # A label that reaches several clusters leaves the choice to the scheduler. All of their values count.
    undecided = {name: _by_cluster(name, runner) for name in _references(filled)}
    stated = {name: values for name, values in undecided.items() if any(values.values())}
    if stated:
        filled["fabric"] = stated
    return filled


def fabric_slip(text: str, runner: Runner, names: list[str]) -> str | None:
    """Why a value that mentions the fabric cannot be filled in. `names` are those that there are."""
    name = text.removeprefix(FABRIC)
    if not text.startswith(FABRIC) or not name.replace("-", "").replace("_", "").isalnum():
        return f"{text:.80} holds a fabric reference, which must be the whole value"
    if name not in names:
        return f"{text:.80} is not one of {', '.join(FABRIC + known for known in names)}"
    lacking = [cluster for cluster, value in _by_cluster(name, runner).items() if value is None]
    if lacking:
        return f"{text} is not set for the cluster {', '.join(lacking)}"
    return None


def _filled(value: Any, runner: Runner) -> Any:
    def value_of(name: str) -> Any:
        options = set(_by_cluster(name, runner).values())
        if len(options) > 1 or None in options:
            return FABRIC + name
        return options.pop()

    return fill_references(value, value_of)


def _references(body: dict[str, Any]) -> list[str]:
    texts = [value for _, value in leaves(body) if isinstance(value, str)]
    return [text.removeprefix(FABRIC) for text in texts if text.startswith(FABRIC)]


def _by_cluster(name: str, runner: Runner) -> dict[str, str | None]:
    return {cluster: _text(fabric.get(name)) for cluster, fabric in runner.fabrics.items()}


def _text(value: Any) -> str | None:
    if value is None or value == []:
        return None
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value)
