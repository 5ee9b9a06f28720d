"""govern.toml. Every field is optional: the preset gives its default."""

from typing import Annotated, Any, Literal

from pydantic import Field

from govern.check.rules import all_rules
from govern.images.settings import ImageSettings
from govern.report.settings import ReportSettings
from govern.settings.shapes import Count, Scenario, Shape, Text
from govern.sweep.settings import SweepSettings

_INSIDE = {
    "pattern": r"^(?![/~])(?!(.*/)?\.(\.|git)(/|$))[^\\\x00]*$",
    "errorMessage": "must be a path inside the repository, with / between folders",
}
Inside = Annotated[str, Field(json_schema_extra=dict(_INSIDE))]
_SEVERITIES: dict[str, Any] = {
    "properties": {name: {"enum": ["error", "warning", "off"]} for name in all_rules()},
    "additionalProperties": False,
}


_Preset = Literal[
    "none",
    "inferencex",
    "inferencex-a",
    "inferencex-b",
    "inferencex-d",
    "inferencex-e",
    "srt-slurm",
    "perf-eval",
    "atom",
    "vllm",
]


class ScriptRule(Shape):
    """Which launch script a row runs. The first rule that applies decides."""

    paths: list[Inside]
    """The files to try, in order. `{field}` is a row's field, `{gpu}`, `{launcher}`, `{scenario}` or
    `{folder}`, and `{field=value?text}` is the text if the field has that value."""
    launchers: list[Text] | None = None
    """Patterns for the launchers that it applies to."""
    frameworks: list[Text] | None = None
    """Patterns for the frameworks that it applies to."""
    multinode: bool | None = None
    """Apply only to multi-node rows, or only to single-node ones."""
    with_recipe: bool | None = None
    """Apply also to rows that name a `CONFIG_FILE`."""


class Layout(Shape):
    """Where the files are, relative to `root`. In patterns, `*` stays in a folder and `**` does not."""

    reader: Text | None = None
    """The format of the masters: one of govern's, which a preset sets, or another package's."""
    root: Inside | None = None
    """The project's folder in the repository."""
    masters: Annotated[list[Inside], Field(min_length=1)] | None = None
    """Patterns for the master files."""
    marker: str | None = None
    """In a preset, the fields that some master must have for the preset to be recognised."""
    archives: list[Inside] | None = None
    """Patterns for files that retired configs may be moved to."""
    runners: Inside | None = None
    """The runner list. Without that file, any label is accepted."""
    changelog: Inside | None = None
    """The changelog."""
    waivers: Inside | None = None
    """The folder of waivers."""
    results: Inside | None = None
    """The folder of results."""
    recipes: Inside | None = None
    """The folder that `srt-recipe-dir` is under."""
    multinode_recipes: Inside | None = None
    """The same for multi-node configs, if it differs."""
    shared_blocks: Inside | None = None
    """The folder of blocks that go underneath every recipe of a scenario."""
    setup_scripts: list[Inside] | None = None
    """The folders in which a recipe's `setup_script` is looked for."""
    video_specs: Inside | list[Inside] | None = None
    """The folders of video specs. Each is looked for under `root`, and then at the top of the repository."""
    golden: Inside | None = None
    """The folder of golden acceptance curves."""
    golden_curves: dict[str, dict[str, Any]] | None = None
    """Selectors by file stem, for curves not called `<prefix>_<method>`, if there is no identities.yaml."""
    eagle_methods: dict[str, Text] | None = None
    """For a model prefix, the golden method that `eagle` and `nextn` mean, if not `mtp`."""
    exact_golden: bool | None = None
    """A curve's selector fits only engines that have each choice it names, and just one may fit."""
    worker_memory: bool | None = None
    """Each worker gets its GPUs' share of the node's memory, and jobs have no `total-cpu-dram-gb`."""
    installers: dict[str, dict[Literal["router", "kv-offload-backend"], Text]] | None = None
    """For a setup script, the component whose version it is told, such as `{ router = "vllm-router" }`."""
    shared: list[Inside] | None = None
    """Patterns for shared inputs, which stay outside fingerprints. A leading `!` excludes."""
    helpers: list[Inside] | None = None
    """Patterns for shared inputs that reach only the points whose scripts call them."""
    launcher: Inside | None = None
    """A runner's launcher, with `{launcher}` for the runner's name up to its first `_`."""
    scripts: list[ScriptRule] | None = None
    """The `[[layout.scripts]]` rules."""
    script_folders: list[Inside] | None = None
    """What `{folder}` stands for in a script rule, tried in order."""
    script_suffixes: list[str] | None = None
    """Endings to try before a launch script's `.sh`."""
    config_files: dict[str, Inside] | None = None
    """For each way that a `CONFIG_FILE=` may start, the text that replaces it to give a path."""
    model_tables: list[Inside] | None = None
    """Patterns for YAML files that scripts look a model up in. Only keys that start with its name count."""
    mounts: list[Text] | None = None
    """Where containers see the project, so that a file which a recipe names there counts."""
    agentic_client: str | None = None
    """How the `benchmark.command` of agentic variants ends, if they have a client of their own."""
    extra_fields: list[Text] | None = None
    """Fields of your own in configs and changelog entries, which should not warn."""
    own_schema: Inside | None = Field(None, alias="schema")
    """A JSON Schema for masters, in place of govern's."""


class ChangelogSettings(Shape):
    """How entries are written."""

    link: (
        Annotated[str, Field(pattern=r"\{pr\}", json_schema_extra={"errorMessage": "must hold {pr}"})] | None
    ) = None
    """The canonical link, with `{pr}` for the number. By default, the form of recent entries."""


class Defaults(Shape):
    """What a benchmark runs on where its files do not say. Not for InferenceX's format."""

    image: Text | None = None
    """An image, or `pypi:NAME==VERSION` for the engine on the host. `--image` wins."""
    hardware: Text | None = None
    """A GPU family such as `h200`, or `cpu`. `--hardware` wins."""


class Aliases(Shape):
    """What the short names in benchmark files stand for. Not for InferenceX's format."""

    images: dict[str, Text] | None = None
    """The image for each name."""
    models: dict[str, Text] | None = None
    """The model for each name: a hub id or a path."""


class ImageSource(Shape):
    """Where some configs' images must come from."""

    allow: list[Text]
    """Patterns for the whole image reference."""
    frameworks: list[Text] | None = None
    """The frameworks that it applies to. By default, all."""
    gpus: list[Text] | None = None
    """The GPU families that it applies to. By default, all."""


class Ban(Shape):
    """A forbidden setting. Bans add to the preset's."""

    names: Annotated[list[Text], Field(min_length=1)]
    """Flags without their dashes, or variables. `-` and `_` are alike."""
    allow: list[str | int | bool] | None = None
    """The values that pass. By default, those that mean off."""
    above: float | None = None
    """Ban only numbers above this."""
    scenarios: list[Scenario] | None = None
    """The scenarios that it applies to. By default, all."""
    reason: Text | None = None
    """Why, for the finding."""
    engines: list[Text] | None = None
    """The engines that it applies to. By default, all."""
    gpus: list[Text] | None = None
    """Patterns for the GPU families that it applies to. By default, all."""
    except_models: list[Text] | None = None
    """Patterns for the model prefixes that are exempt."""
    required: bool | None = None
    """Every role must set the variable, to a value that `allow` lists."""
    absolute: bool | None = None
    """Judge every added or changed point, even if base has the same setting. No waiver excuses it."""
    warn: bool | None = None
    """Only warn."""
    warn_unless: list[Text] | None = None
    """Only warn, unless the model prefix fits one of these patterns."""


class BoundValues(Shape):
    """Values that the launcher binds from the master, and that no block of a recipe may set."""

    fields: list[Text] | None = None
    """Dotted paths in a variant."""
    client: list[Text] | None = None
    """Variables in `benchmark.env`."""
    anywhere: list[Text] | None = None
    """Variables in any `env` or `environment`."""
    scenarios: list[Scenario] | None = None
    """The scenarios that it applies to. By default, all."""
    multinode: bool | None = None
    """Apply only to multi-node rows, or only to single-node ones."""
    overrides_may: bool | None = None
    """An override or a zip group may set them."""
    warn: bool | None = None
    """Only warn."""


class DraftChain(Shape):
    """Agentic points whose drafts must be one chain, since their golden lengths were measured so."""

    engine: Text
    """The engine."""
    models: list[Text] | None = None
    """The model prefixes that it applies to. By default, all."""


class Retirement(Shape):
    """What may get no new points. A point must fit each list that is given."""

    workloads: list[Text] | None = None
    """Patterns for workloads as ids spell them, such as `1k1k` or `agentic`. By default, all."""
    models: list[Text] | None = None
    """Patterns for model prefixes. By default, all."""
    precisions: list[Text] | None = None
    """Patterns for precisions. By default, all."""
    reason: Text | None = None
    """Why, for the finding."""


class Policy(Shape):
    """What the team requires of its benchmarks."""

    min_curve_points: Annotated[int, Field(ge=0)] | None = None
    """The fewest points that a curve should have."""
    cluster_runners: bool | None = None
    """Agentic and video configs must name a `cluster:` runner."""
    fragments: bool | None = None
    """Warn when a recipe states the image, model or concurrencies that the master binds."""
    gpus_per_worker: bool | None = None
    """Each worker must state `gpus-per-worker` and fit its nodes. No block may have `dram-utilization`."""
    speculation_labels: bool | None = None
    """A multi-node point's decoding role must speculate exactly when its `spec-decoding` is not `none`."""
    ep_counts_gpus: list[Scenario] | None = None
    """The scenarios in which a `tp: 1` row that counts data-parallel ranks only in `ep` just warns."""
    registry_images: bool | None = None
    """An image must be in a registry, and may not be a file path."""
    retired: list[Retirement] | None = None
    """The workloads and models that may get no new points."""
    fabric_names: list[Text] | None = None
    """The names that may follow `@fabric.`. With any listed, each use must be set in the runner list."""
    video_frameworks: list[Text] | None = None
    """The frameworks that may generate video. With any listed, video specs and recipes are checked."""
    nightly_wheels: list[Text] | None = None
    """Engines whose recipes install their own nightly wheels. Without a waiver, that only warns."""
    bound: list[BoundValues] | None = None
    """The `[[policy.bound]]` tables."""
    draft_chains: list[DraftChain] | None = None
    """The `[[policy.draft-chains]]` tables."""
    image_sources: list[ImageSource] | None = None
    """The `[[policy.image-sources]]` tables."""
    forbidden: list[Ban] | None = None
    """The `[[policy.forbidden]]` tables."""


class EvalSuite(Shape):
    """An eval of its own that every agentic job gets whose model prefix is NAME."""

    framework: Text
    """The job's `eval-framework`."""
    suite: Text
    """The job's `eval-suite`."""


class Evals(Shape):
    """How the sweep matrix chooses accuracy evals."""

    lengths: list[Annotated[list[Count], Field(min_length=2, max_length=2)]] | None = None
    """The pairs of input and output length at which fixed-length jobs are evaluated."""
    min_conc: Count | None = None
    """The lowest concurrency that the default choice takes from fixed-length and multi-node jobs."""
    by_environment: bool | None = None
    """Agentic jobs whose engines get other variables are evaluated separately. On a single node, so are
    those with another image, speculation or `dp-attn`."""
    drop_duplicates: bool | None = None
    """Evaluate a model once for each parallelism and concurrency, whatever the image and the recipe."""
    framework: str | None = None
    """The `eval-framework` of the usual evals. Where it is empty, they have no such field."""
    suites: dict[str, EvalSuite] | None = None
    """The `[evals.suites.NAME]` tables."""


class Settings(Shape):
    """govern.toml, at the top of the repository."""

    format: Literal[1] = 1
    """The version of this file's format."""
    preset: _Preset | None = None
    """The defaults to start from. `inferencex` recognises the era of each commit. With no preset and no
    `layout.masters`, the format of each commit is recognised."""
    target_branch: Text | None = None
    """The branch that changes merge into, such as `develop` or `origin/main`. By default, the remote's
    default, else `main` or `master`."""
    layout: Layout | None = None
    defaults: Defaults | None = None
    aliases: Aliases | None = None
    changelog: ChangelogSettings | None = None
    severity: Annotated[dict[str, Any], Field(json_schema_extra=_SEVERITIES)] | None = None
    """`error`, `warning` or `off` for a rule's id."""
    policy: Policy | None = None
    evals: Evals | None = None
    images: ImageSettings | None = None
    sweep: SweepSettings | None = None
    report: ReportSettings | None = None
