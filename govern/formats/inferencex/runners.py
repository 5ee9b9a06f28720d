"""What `runners.yaml` says about a runner label."""

from typing import Any, NamedTuple

from govern.formats.sources import Sources
from govern.support.hashing import hash_value
from govern.yaml.document import dig, mapping

_CLUSTER = "cluster:"
_SRT_SLURM = ("slurm", "srt-slurm")


class Runner(NamedTuple):
    """Plain data throughout, since it is cached."""

    listed: bool
    """False where the file exists and lacks the label."""
    launchers: tuple[str, ...]
    gpus_per_node: int | None
    dram_mib: int | None
    has_power_exporter: bool
    fabrics: dict[str, dict[str, Any]]
    """The fabric of each cluster that the label reaches."""
    site: str
    """A hash of what else those clusters give a job at launch. Empty where they give nothing."""
    host_setups: tuple[str, ...]
    """The scripts that prepare their nodes."""


def runner_of(sources: Sources, label: str) -> Runner:
    facts = sources.runner_facts(label)
    if facts is None:
        return read_runner(None, label)
    return Runner(*facts)


def read_runner(runners: Any, label: str) -> Runner:
    labels = mapping(runners, "labels") or mapping(runners)
    cluster = label.removeprefix(_CLUSTER)
    launchers = sorted({name.partition("_")[0] for name in _runner_names(labels, label)})
    own = mapping(runners, "hardware", label) or mapping(runners, "clusters", cluster)
    clusters = _clusters_reached(mapping(runners, "clusters"), labels, label)
    nodes = list(clusters.values())
    if own:
        nodes = [own]
    setups = [dig(facts, *_SRT_SLURM, "host-setup", "script") for facts in clusters.values()]
    return Runner(
        listed=runners is None or bool(launchers),
        launchers=tuple(launchers or [cluster]),
        gpus_per_node=_unanimous(nodes, "gpus-per-node"),
        dram_mib=_unanimous(nodes, "available-cpu-dram-mib"),
        has_power_exporter=dig(own, *_SRT_SLURM, "power-exporter-port") is not None,
        fabrics={name: mapping(facts, *_SRT_SLURM, "fabric") for name, facts in clusters.items()},
        site=_sites_hash(clusters),
        host_setups=tuple(script for script in setups if isinstance(script, str)),
    )


def _runner_names(labels: dict[str, Any], label: str) -> set[str]:
    names = labels.get(label)
    if not isinstance(names, list):
        return set()
    return set(map(str, names))


def _clusters_reached(clusters: dict[str, Any], labels: dict[str, Any], label: str) -> dict[str, Any]:
    """A label reaches each cluster whose own label shares a runner with it."""
    own = label.removeprefix(_CLUSTER)
    if own in clusters:
        return {own: mapping(clusters, own)}
    names = _runner_names(labels, label)
    reached = [name for name in clusters if names & _runner_names(labels, _CLUSTER + name)]
    return {name: mapping(clusters, name) for name in reached}


def _unanimous(nodes: list[dict[str, Any]], name: str) -> int | None:
    stated = [node.get(name) for node in nodes]
    if not stated or any(value != stated[0] for value in stated):
        return None
    if type(stated[0]) is not int or stated[0] <= 0:
        return None
    return stated[0]


def _sites_hash(clusters: dict[str, Any]) -> str:
    sites = {}
    for name, facts in clusters.items():
        site = _site(facts)
        if site:
            sites[name] = site
    if not sites:
        return ""
    return hash_value(sites)


def _site(cluster: dict[str, Any]) -> dict[str, Any]:
    """The variables, checkpoints, mounts and exporters that every job on a cluster gets."""
    site = {"env": cluster.get("env"), "models": cluster.get("models"), **mapping(cluster, *_SRT_SLURM)}
    fabric = site.pop("fabric", None)
    if "@fabric." in str(site):
        site["fabric"] = fabric
    return {name: value for name, value in site.items() if value}
