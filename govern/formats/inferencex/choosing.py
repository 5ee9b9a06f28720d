"""Find a row's recipe, and choose the one variant that serves each of its points.

A multi-node or video row must select exactly one variant. On a single node, the candidates are the variants
that state the point's concurrency or none, and exactly one of them must agree with the row's labels.
"""

from typing import Any

from govern.engines import BUILT_IN
from govern.formats.inferencex.fabric import with_fabric
from govern.formats.inferencex.rows import Row
from govern.formats.inferencex.runners import Runner
from govern.formats.inferencex.workers import exported, stated_gpus, topology
from govern.formats.sources import Sources
from govern.formats.srt_slurm.deployment import Deployment, read_deployment
from govern.formats.srt_slurm.recipes import Recipe
from govern.formats.srt_slurm.variants import RecipeError, Variant, select
from govern.model.points import Problem
from govern.settings.scenarios import AGENTIC, VIDEO
from govern.yaml.document import dig, mapping, underlay

LABELS = {"CONC": "conc", "KV_OFFLOADING": "kv-offloading", "TOTAL_CPU_DRAM_GB": "total-cpu-dram-gb"}
"""The client variables by which a variant says which points it serves, and the job field of each."""


def framework_engine(framework: str) -> str:
    """`dynamo-trt` runs trtllm, and `sglang-disagg` runs sglang."""
    for word in framework.split("-"):
        if word == "trt":
            return "trtllm"
        if word in BUILT_IN:
            return word
    return framework


class Candidates:
    """What a row's recipe reference leads to."""

    def __init__(self, sources: Sources, row: Row, fields: dict[str, Any], runner: Runner) -> None:
        self._sources = sources
        self.row = row
        self._fields = fields
        self.runner = runner
        self._recipes: dict[str, Recipe] = {}
        self._variants: list[Variant] = []
        self._problem: Problem | None = None
        self.reference: str | None = fields.get("srt-recipe") or exported(fields).get("CONFIG_FILE") or None
        self.path: str | None = None
        self.document: Any = None
        self.shared_blocks: dict[str, Any] = {}
        if self.reference:
            self._read(self.reference)

    def choose(self, conc: int) -> tuple[Recipe | None, Problem | None]:
        """The recipe of the row's point at this concurrency, or why it has none."""
        if not self._variants:
            return None, self._problem
        try:
            return self._only_fit(conc), None
        except RecipeError as error:
            return None, Problem(f"{self.path}: {error}", certain=True)

    def _read(self, reference: str) -> None:
        sources = self._sources
        name, _, selector = reference.partition(":")
        must_be_here = "srt-recipe" in self._fields
        places = sources.layout.config_file_paths(name)
        if must_be_here:
            places = [sources.layout.path(name)]
        self.path = next(filter(None, map(sources.resolve, places)), None)
        if self.path is None:
            self._problem = Problem(f"the recipe {name} is not in the repository", must_be_here, name)
            return
        underneath: dict[str, Any] = {}
        if must_be_here:
            for path in self._shared_block_paths():
                self.shared_blocks[path] = sources.yaml(path).value
                underneath = underlay(underneath, mapping(self.shared_blocks[path]))
        document = sources.yaml(self.path)
        if document.fault:
            return
        self.document = document.value
        try:
            self._variants = select(document.value, selector, underneath)
        except RecipeError as error:
            self._problem = Problem(f"{self.path}: {error}", certain=True)

    def _shared_block_paths(self) -> list[str]:
        row = self.row
        if row.scenario == VIDEO:
            return list(filter(None, [self._shared_block("video")]))
        if row.scenario == AGENTIC:
            client = "agentic"
        elif row.multinode:
            client = "fixed-sequence-multi"
        else:
            client = "fixed-sequence-single"
        telemetry = None
        if not (row.multinode and self.runner.has_power_exporter):
            telemetry = self._shared_block("telemetry-native")
        if row.multinode and row.fields.get("power") and not telemetry:
            telemetry = self._shared_block("telemetry-dcgm")
        return list(filter(None, [self._shared_block(client), telemetry]))

    def _shared_block(self, name: str) -> str | None:
        return self._sources.resolve(f"{self._sources.layout.shared_blocks}/{name}.yaml")

    def _only_fit(self, conc: int) -> Recipe:
        if self.row.multinode or self.row.scenario == VIDEO:
            if len(self._variants) != 1:
                raise RecipeError(f"it gives {len(self._variants)} variants, and the row must select one")
            return self._recipe(self._variants[0])
        serving = [self._recipe(variant) for variant in self._variants if _serves(variant, conc)]
        if not serving:
            raise RecipeError(f"no variant serves concurrency {conc}")
        tested = [(recipe, self._misfits(recipe.deployment)) for recipe in serving]
        fitting = [recipe for recipe, misfits in tested if not misfits]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            selectors = ", ".join(recipe.variant.selector for recipe in fitting)
            raise RecipeError(f"several variants fit: {selectors}")
        nearest, misfits = min(tested, key=lambda pair: len(pair[1]))
        name = nearest.variant.selector or "the recipe"
        raise RecipeError(f"no variant fits; {name} has {', '.join(misfits)}")

    def _recipe(self, variant: Variant) -> Recipe:
        assert self.path is not None
        if variant.selector not in self._recipes:
            body = with_fabric(self._with_shared_services(variant.body), self.runner)
            engine = framework_engine(self._fields["framework"])
            deployment = self._with_row_sizes(read_deployment(body, engine, self._sources.engine))
            recipe = Recipe(self.path, self.document, self.shared_blocks, variant, deployment)
            self._recipes[variant.selector] = recipe
        return self._recipes[variant.selector]

    def _with_shared_services(self, body: dict[str, Any]) -> dict[str, Any]:
        """A video recipe's services merge by name over those of its shared block."""
        own = body.get("services")
        if self.row.scenario != VIDEO or not isinstance(own, list):
            return body
        by_name: dict[str, dict[str, Any]] = {}
        shared = [dig(block, "services") for block in self.shared_blocks.values()]
        for services in (*shared, own):
            if not isinstance(services, list):
                continue
            for service in map(mapping, services):
                name = str(service.get("name"))
                by_name[name] = underlay(by_name.get(name, {}), service)
        return body | {"services": list(by_name.values())}

    def _with_row_sizes(self, deployment: Deployment) -> Deployment:
        """A row that states `gpus-per-worker` overwrites what its recipe says of workers and GPUs."""
        roles = dict(deployment.roles)
        for name, worker in self.row.workers.items():
            gpus = stated_gpus(worker)
            if gpus and name in roles:
                roles[name] = roles[name]._replace(workers=worker.get("num-worker", 1), gpus=gpus)
        return deployment._replace(roles=roles)

    def _misfits(self, deployment: Deployment) -> list[str]:
        """Why a variant cannot serve a single-node point."""
        if list(deployment.roles) != ["agg"]:
            return [f"the roles [{', '.join(deployment.roles)}] instead of agg alone"]
        fields = self._fields
        role = deployment.roles["agg"]
        engine = self._sources.engine(role.engine)
        labelled = topology(fields, multinode=False)
        env = mapping(deployment.client, "env")
        compared = [
            ("engine", role.engine, framework_engine(fields["framework"])),
            ("nodes", role.nodes, 1),
            ("workers", role.workers, 1),
            ("gpus", role.gpus, labelled.gpus),
        ]
        for name, field in LABELS.items():
            compared.append((name, env.get(name), fields.get(field)))
        for flag, size in engine.single_node_sizes(labelled).items():
            compared.append((flag, role.size(flag), size))
        misfits = []
        for name, stated, wanted in compared:
            if stated is not None and wanted is not None and str(stated) != str(wanted):
                misfits.append(f"{name} {stated} (the point has {wanted})")
        misfits += engine.disagreements(role._replace(gpus=role.gpus or labelled.gpus), labelled)

        label = fields["spec-decoding"]
        speculates = engine.speculation(role) is not None
        if speculates != (label != "none") and env.get("SPEC_DECODING") != label:
            if speculates:
                misfits.append(f"speculation (the row says {label})")
            else:
                misfits.append(f"no speculation (the row says {label})")
        return misfits + self._client_misfits(deployment.client)

    def _client_misfits(self, client: dict[str, Any]) -> list[str]:
        agentic_client = self._sources.layout.agentic_client
        if not agentic_client:
            return []
        if client.get("type") not in (None, "custom"):
            return [f"benchmark.type {client['type']}"]
        command = str(client.get("command") or "").rstrip()
        if command and command.endswith(agentic_client) != (self.row.scenario == AGENTIC):
            return ["the client of another scenario"]
        return []


def _serves(variant: Variant, conc: int) -> bool:
    stated = mapping(variant.body, "benchmark", "env").get("CONC", conc)
    return str(stated) == str(conc)
