"""Give a recipe the values that its row binds: the model, the image, sizes, memory and component versions."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from govern.formats.inferencex.choosing import LABELS
from govern.formats.inferencex.nodes import packed_nodes, worker_memory_mib
from govern.formats.inferencex.rows import Row
from govern.formats.inferencex.runners import Runner
from govern.formats.inferencex.workers import stated_gpus, worker_gpus
from govern.formats.srt_slurm.deployment import Deployment
from govern.model.launch import Role
from govern.settings.layout import Layout
from govern.settings.scenarios import FIXED
from govern.yaml.document import Keys, dig, leaves, mapping, underlay, without

RANDOM_RANGE_RATIO = "0.8"
_VERSION_VARIABLES = {"router": "ROUTER_VERSION", "kv-offload-backend": "KV_OFFLOAD_BACKEND_VERSION"}
_MEMORY_OPTIONS = [("srun_options", name) for name in ("mem", "mem-per-cpu", "mem-per-gpu")]


class Installation(NamedTuple):
    """A known installer that a recipe runs, and the component that it needs the row to declare."""

    script: str
    field: str
    component: str
    service: int | None
    """The place of the service that runs it. None for the setup script."""

    def variable(self, fields: dict[str, Any]) -> dict[str, str]:
        """The variable that tells it the version. Empty where the row does not declare its component."""
        declared = mapping(fields, self.field)
        if declared.get("name") != self.component or declared.get("version") is None:
            return {}
        return {_VERSION_VARIABLES[self.field]: str(declared["version"])}

    def told_version(self, recipe: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
        """The recipe with that variable set for the installer."""
        variable = self.variable(fields)
        if not variable:
            return recipe
        if self.service is None:
            return underlay(recipe, {"environment": variable})
        services = list(recipe["services"])
        services[self.service] = underlay(services[self.service], {"env": variable})
        return recipe | {"services": services}


def identity_values(fields: dict[str, Any], identity: dict[str, Any]) -> dict[str, Any]:
    """The model and the image in a recipe's shape. Of `identity`, only declared parts are bound."""
    model = {"path": f"hf:{fields['model']}", "container": fields["image"], "precision": fields["precision"]}
    parts = {"model": {"repo": fields["model"]}, "container": {"image": fields["image"].replace("#", "/", 1)}}
    declared = {name: part for name, part in parts.items() if name in identity}
    if not declared:
        return {"model": model}
    return {"model": model, "identity": declared}


def client_variables(row: Row, conc: int, *, speculates: bool) -> dict[str, str]:
    """The variables that the client is given from its row."""
    env = {}
    if row.scenario == FIXED:
        env["ISL"] = str(row.fields["isl"])
        env["OSL"] = str(row.fields["osl"])
    if not row.multinode:
        env["MODEL"] = row.fields["model"]
        env["CONC"] = str(conc)
    if row.scenario == FIXED and not row.multinode:
        env["RANDOM_RANGE_RATIO"] = RANDOM_RANGE_RATIO
        env["USE_CHAT_TEMPLATE"] = str(speculates).lower()
    return env


def own_client(client: dict[str, Any], bound: dict[str, str], job: dict[str, Any]) -> dict[str, Any]:
    """A recipe's `benchmark`, less what only repeats the `bound` variables and the job's fields."""
    repeats: dict[str, Any] = {"env": bound | {name: job.get(field) for name, field in LABELS.items()}}
    repeats |= {"isl": job.get("isl"), "osl": job.get("osl")}
    return without(client, ("env", "CONC_LIST"), *repeated_keys(client, repeats))


def bind(deployment: Deployment, row: Row, runner: Runner, layout: Layout) -> Deployment:
    """The deployment with the row's values wherever it states none of its own."""
    fields = row.fields
    extras = deployment.extras
    extras = without(extras, *repeated_keys(extras, identity_values(fields, mapping(extras, "identity"))))
    # A part that is declared and empty only asks to be bound.
    blank = [("identity", part) for part, value in mapping(extras, "identity").items() if not value]
    extras = without(extras, *blank)
    extras = underlay(identity_values(fields, mapping(extras, "identity")), extras)
    roles = _sized_roles(deployment, row, runner, layout)
    return _with_versions(deployment._replace(roles=roles, extras=extras), fields, layout)


def installations(deployment: Deployment, layout: Layout) -> Iterator[Installation]:
    services = deployment.extras.get("services")
    preambles = []
    if isinstance(services, list):
        preambles = [str(dig(service, "preamble") or "") for service in services]
    for script, needs in layout.installers.items():
        for field, component in needs.items():
            if deployment.setup_script == script:
                yield Installation(script, field, component, None)
            for number, preamble in enumerate(preambles):
                if f"/configs/{script}" in preamble:
                    yield Installation(script, field, component, number)


def _with_versions(deployment: Deployment, fields: dict[str, Any], layout: Layout) -> Deployment:
    roles, extras = deployment.roles, deployment.extras
    for installation in installations(deployment, layout):
        extras = installation.told_version(extras, fields)
        if installation.service is None:
            variable = installation.variable(fields)
            roles = {name: role._replace(env={**role.env, **variable}) for name, role in roles.items()}
    return deployment._replace(roles=roles, extras=extras)


def repeated_keys(stated: dict[str, Any], bound: dict[str, Any]) -> list[Keys]:
    """The way to each bound value that is stated too, and alike."""
    return [keys for keys, value in leaves(bound) if _spelled(dig(stated, *keys)) == _spelled(value)]


def _spelled(value: Any) -> str:
    """`registry#path` is enroot's way to write `registry/path`."""
    return str(value).replace("#", "/", 1)


def _sized_roles(deployment: Deployment, row: Row, runner: Runner, layout: Layout) -> dict[str, Role]:
    roles = dict(deployment.roles)
    if not row.multinode and "agg" in roles:
        roles["agg"] = roles["agg"]._replace(workers=1, nodes=1, gpus=worker_gpus(row.fields))
    packed = packed_nodes(roles, deployment.extras, runner)
    for name, worker in row.workers.items():
        gpus = stated_gpus(worker)
        if not gpus or name not in roles:
            continue
        role = roles[name]
        if role.nodes is None:
            role = role._replace(nodes=packed.get(name))
        memory = worker_memory_mib(gpus, runner)
        if layout.worker_memory and memory:
            role = role._replace(memory_mib=memory, options=without(dict(role.options), *_MEMORY_OPTIONS))
        roles[name] = role
    return roles
