"""Turn a config's rows into points.

Each concurrency of a row is matched with a variant of the row's recipe. The points of one variant share a
`PointMaker`: its launch and labels are made once, and only the load differs between them. A single-node
script is evaluated for each concurrency, so each of its points has a maker of its own.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from govern.formats import scripted
from govern.formats.configs import WrittenConfig
from govern.formats.inferencex import binding, golden, names, unread
from govern.formats.inferencex.choosing import Candidates
from govern.formats.inferencex.inputs import RowInputs
from govern.formats.inferencex.labels import REFERENCES, job_fields, labels_of
from govern.formats.inferencex.nodes import node_count
from govern.formats.inferencex.origins import RowOrigins, origins_of
from govern.formats.inferencex.rows import Row, expand
from govern.formats.inferencex.runners import Runner, runner_of
from govern.formats.inferencex.variables import script_variables
from govern.formats.inferencex.workers import exported
from govern.formats.sources import Sources
from govern.formats.srt_slurm.client import read_load
from govern.formats.srt_slurm.deployment import Deployment
from govern.formats.srt_slurm.recipes import Recipe
from govern.model import values
from govern.model.labels import Labels
from govern.model.launch import Hardware, Launch, Role, gpu_family
from govern.model.load import Load
from govern.model.points import Point, Problem
from govern.settings.load import Settings
from govern.settings.scenarios import AGENTIC, FIXED, VIDEO
from govern.support.hashing import hash_value

_TIE_BREAKING_LABELS = ("prefill", "decode", "kv-offload-backend", "total-cpu-dram-gb", "duration")


def config_points(sources: Sources, settings: Settings, config: WrittenConfig) -> list[Point]:
    points = []
    for row in expand(config.entry):
        runner = runner_of(sources, row.fields["runner"])
        fields = job_fields(row, runner, sources.layout)
        candidates = Candidates(sources, row, fields, runner)
        by_variant: dict[str | None, PointMaker] = {}
        for conc in row.concurrencies:
            recipe, problem = candidates.choose(conc)
            selector = None
            if recipe:
                selector = recipe.variant.selector
            sibling = by_variant.get(selector)
            if sibling is None or sibling.serves_one_point:
                origins = RowOrigins(config, row, dict(fields), runner, recipe)
                by_variant[selector] = PointMaker(sources, settings, origins, candidates, conc, sibling)
            points.append(by_variant[selector].point(conc, problem))
    _break_ties(points)
    return points


class PointMaker:
    """Makes the points of a row that one variant serves, or that none does."""

    def __init__(
        self,
        sources: Sources,
        settings: Settings,
        origins: RowOrigins,
        candidates: Candidates,
        conc: int,
        sibling: "PointMaker | None",
    ) -> None:
        """`sibling` serves another concurrency of the same row and variant, and so has the same labels."""
        self._sources = sources
        self._settings = settings
        self._origins = origins
        self._row: Row = origins.row
        self._runner: Runner = origins.runner
        self._recipe: Recipe | None = origins.recipe
        self._reference = candidates.reference
        self._refusal: str | None = None
        self._acceptance: float | None = None
        origins.runner_list = sources.layout.runners
        origins.stated_in_settings = settings.stated_replay_settings

        deployment = None
        if self._recipe:
            deployment = binding.bind(self._recipe.deployment, self._row, self._runner, sources.layout)
            origins.installations = list(binding.installations(deployment, sources.layout))
            role = deployment.roles.get("agg")
            if role and not self._row.multinode:
                origins.speculates = sources.engine(role.engine).speculation(role) is not None
            deployment = self._with_acceptance(deployment)
        self._count_nodes(deployment)
        gather = partial(_inputs_of, sources, candidates, self._recipe, deployment, origins.job(conc))
        self._inputs = gather(evaluates=True)
        self.serves_one_point = bool(self._inputs.launch_scripts) and not self._row.multinode
        origins.files_as_text = lambda: gather(evaluates=False).files.files
        self._launch = self._make_launch(deployment)
        self._labels: Labels
        if sibling:
            self._labels = sibling._labels
        else:
            self._labels = labels_of(self._row, origins.fields, has_recipe=self._reference is not None)
        self._shared_parts = self._site()
        self._workload = names.workload_name(self._row.scenario, origins.fields)
        self._id = f"{origins.config}/{self._workload}/{names.shape_name(origins.fields)}"

    def point(self, conc: int, problem: Problem | None) -> Point:
        problems = tuple(self._inputs.problems)
        if problem:
            problems = (problem, *problems)
        return Point(
            id=f"{self._id}/c{conc}",
            config=self._origins.config,
            launch=self._launch,
            load=self._load(conc),
            labels=self._labels,
            origins=self._origins,
            reference=self._reference,
            golden=self._origins.golden,
            problems=problems,
            refusal=self._refusal,
            shared=self._inputs.files.shared,
            shared_parts=self._shared_parts,
        )

    def _with_acceptance(self, deployment: Deployment) -> Deployment:
        """The decoding role simulates the golden length, or else the one that its row asks for."""
        role = deployment.roles.get("decode") or deployment.roles.get("agg")
        if role is None:
            return deployment
        self._acceptance = self._simulated_length(role)
        if self._acceptance is None:
            return deployment
        simulating = self._sources.engine(role.engine).with_acceptance(role, self._acceptance)
        written = dict(values.flattened({"args": dict(role.args), "env": dict(role.env)}))
        for keys, value in values.flattened({"args": dict(simulating.args), "env": dict(simulating.env)}):
            if written.get(keys) != value:
                self._origins.injected.add(("roles", role.name, *keys))
        return deployment._replace(roles=deployment.roles | {role.name: simulating})

    def _simulated_length(self, role: Role) -> float | None:
        speculation = self._sources.engine(role.engine).speculation(role)
        if speculation is None:
            return None
        fields = self._row.fields
        if self._row.scenario == AGENTIC and "srt-recipe" in fields:
            found = golden.look_up(self._sources, fields["model-prefix"], speculation)
            if found:
                self._origins.golden = found._replace(written_role=role)
                if found.length is None:
                    self._refusal = f"its golden acceptance length is unknown: {found.missing}"
                return found.length
        settings = exported(fields)
        if settings.get("SYNTHETIC_ACCEPTANCE") != "true":
            return None
        length = values.real_number(settings.get("SYNTHETIC_ACCEPTANCE_LENGTH"))
        if length is None:
            self._refusal = "SYNTHETIC_ACCEPTANCE needs a number in SYNTHETIC_ACCEPTANCE_LENGTH"
        return length

    def _count_nodes(self, deployment: Deployment | None) -> None:
        fields = self._origins.fields
        if not (self._row.multinode and "srt-recipe" in fields and "prefill" in fields):
            return
        nodes = node_count(self._row, deployment, self._runner)
        if nodes:
            fields["node-count"] = nodes
            fields.pop("num-nodes", None)

    def _make_launch(self, deployment: Deployment | None) -> Launch:
        fields, inputs = self._row.fields, self._inputs
        label = fields["runner"]
        unseen = inputs.unseen
        if self._reference and not deployment:
            unseen = [self._reference, *unseen]
        parts: dict[str, Any] = {}
        if deployment:
            deployment = self._standing_alone(deployment)
            parts = {
                "roles": deployment.roles,
                "extras": deployment.extras,
                "companion": deployment.companion,
                "start_timeout": deployment.start_timeout,
            }
        elif inputs.run:
            self._origins.run = inputs.run
            parts = scripted.launch_parts(inputs.run)
        return Launch(
            image=fields["image"],
            model=fields["model"],
            hardware=Hardware(label, gpu_family(label), self._runner.gpus_per_node),
            multinode=self._row.multinode,
            scripts=inputs.launch_scripts,
            gaps=tuple(inputs.files.gaps),
            script_faults=tuple(inputs.files.faults),
            setup=inputs.setup,
            files=inputs.files.files,
            env={name: value for name, value in exported(fields).items() if name not in REFERENCES},
            acceptance=self._acceptance,
            unseen=tuple(unseen),
            **parts,
        )

    def _standing_alone(self, deployment: Deployment) -> Deployment:
        """govern gives a lone engine its address and its name, and nothing else gets the variables."""
        if self._row.multinode or deployment.companion or list(deployment.roles) != ["agg"]:
            return deployment
        role = deployment.roles["agg"]
        engine = self._sources.engine(role.engine)
        if not engine.program:
            return deployment
        extras = {name: value for name, value in deployment.extras.items() if name != "environment"}
        return deployment._replace(
            roles={"agg": engine.standing_alone(role, self._row.fields["model"])}, extras=extras
        )

    def _site(self) -> dict[str, str]:
        """What the cluster adds at launch reaches all of its points, so it is a shared input."""
        sources, runner = self._sources, self._runner
        parts = {}
        if runner.site:
            parts[sources.layout.runners] = runner.site
        for name in runner.host_setups:
            path = sources.resolve(sources.layout.path(name))
            if path and not sources.is_shared(path):
                parts[path] = sources.digest(path)
        return parts

    def _load(self, conc: int) -> Load:
        row, fields = self._row, self._origins.fields
        load = Load(self._workload, conc, row.scenario)
        speculates = self._origins.speculates
        if row.scenario == FIXED:
            load = load._replace(isl=fields["isl"], osl=fields["osl"], chat_template=speculates)
        if row.scenario == AGENTIC:
            load = load._replace(duration=fields["duration"])
        if self._recipe is None:
            return load
        bound = binding.client_variables(row, conc, speculates=speculates)
        client = binding.own_client(self._recipe.deployment.client, bound, fields | {"conc": conc})
        load = read_load(client, load)
        if row.scenario == AGENTIC:
            return self._with_traces(load)
        return load

    def _with_traces(self, load: Load) -> Load:
        load = load._replace(trace_format=load.env.get("TRACE_FORMAT", load.trace_format))
        if self._launch.is_one_engine:
            load = load._replace(client_args=tuple(self._settings.replay["args"]))
        written = load.env.get("TRACE_FILE")
        if written is not None:
            return self._with_trace_file(load, written)
        usual = None
        if self._launch.is_one_engine:
            usual = self._settings.trace_dataset(self._labels.model)
        return load._replace(dataset=load.env.get("WEKA_LOADER_OVERRIDE", usual))

    def _with_trace_file(self, load: Load, written: str) -> Load:
        """Only traces that the fingerprint covers may be replayed, or an edit of them would go unnoticed."""
        layout = self._sources.layout
        hashed = {file.path for file in self._launch.files}
        for name in (written, *(written.removeprefix(f"{mount}/") for mount in layout.mounts)):
            if layout.path(name) in hashed:
                return load._replace(trace_file=layout.path(name))
        reason = f"TRACE_FILE {written} is not the path of a file that git tracks or would add"
        return load._replace(unsupported=(*load.unsupported, reason))


def _inputs_of(
    sources: Sources,
    candidates: Candidates,
    recipe: Recipe | None,
    deployment: Deployment | None,
    job: dict[str, Any],
    *,
    evaluates: bool,
) -> RowInputs:
    row = candidates.row
    inputs = RowInputs(sources, row, candidates.runner, evaluates=evaluates)
    if "srt-recipe" not in row.fields:
        variables = script_variables(job, row.scenario)
        inputs.add_launch_scripts(variables, has_recipe=candidates.reference is not None)
    setup_script = None
    if deployment:
        setup_script = deployment.setup_script
    inputs.add_setup_scripts(setup_script)
    if row.scenario == VIDEO:
        inputs.add_video_spec()
    if recipe and deployment:
        inputs.add_mentions(recipe.variant.body)
        roles = [deployment.roles[name] for name in sorted(deployment.roles)]
        for role in roles:
            inputs.files.add_of_role(role)
        options = [dict(role.options) for role in roles]
        inputs.files.add_named([*options, deployment.client, deployment.extras])
    elif candidates.path:
        paths = [candidates.path, *candidates.shared_blocks]
        unread.add_recipes(sources, inputs.files, paths, row.fields["runner"])
    return inputs


def _break_ties(points: list[Point]) -> None:
    """Tell apart points of one config that share an identity: by recipe, and failing that by their rows."""
    tie_breakers: tuple[Callable[[Point], str], ...] = (
        lambda point: names.recipe_name(point.reference),
        _row_hash,
        lambda point: hash_value(point.reference)[:6],
    )
    for tie_breaker in tie_breakers:
        tied = defaultdict(list)
        for point in points:
            tied[point.id].append(point)
        for group in tied.values():
            if len(group) > 1:
                _add_endings(group, [tie_breaker(point) for point in group])


def _add_endings(points: list[Point], endings: list[str]) -> None:
    if len(set(endings)) == 1:
        return
    for point, ending in zip(points, endings, strict=True):
        if ending:
            point.id += f"@{ending}"


def _row_hash(point: Point) -> str:
    """Only the row's own fields, so that the id outlives an image bump."""
    own = (*_TIE_BREAKING_LABELS, *origins_of(point).row.own_fields)
    return hash_value({name: value for name, value in point.labels.stated.items() if name in own})[:6]
