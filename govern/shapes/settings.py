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
    """These rules say which launch script a row runs. The first rule that applies to the row decides."""

    paths: list[Inside]
    """The files to try, in order, such as `benchmarks/{model-prefix}_{gpu}.sh`. Braces may hold any field of
    the row, or `gpu`, `launcher`, `scenario` or `folder`. `{framework=trt?_trt}` gives `_trt` if the
    framework is `trt`, and otherwise nothing."""
    launchers: list[Text] | None = None
    """The rule applies only to launchers that fit one of these patterns. By default, it applies to all."""
    frameworks: list[Text] | None = None
    """The rule applies only to frameworks that fit one of these patterns. By default, it applies to all."""
    multinode: bool | None = None
    """If true, the rule applies only to multi-node rows. If false, it applies only to single-node rows."""
    with_recipe: bool | None = None
    """If true, the rule also applies to rows that name a recipe in `CONFIG_FILE`."""


class LayoutShape(Shape):
    """This table says where the files are, relative to `root`. In a pattern, `*` matches within one folder,
    and `**` matches across folders."""

    reader: Text | None = None
    """The format of the masters. It is one of govern's own, which a preset sets, or one that another package
    adds."""
    root: Inside | None = None
    """The project's folder in the repository, such as `inferencex-e2e`."""
    masters: Annotated[list[Inside], Field(min_length=1)] | None = None
    """Patterns for the master files."""
    marker: str | None = None
    """This is for presets. govern recognises the preset only if one master has all of these fields, which are
    separated by spaces."""
    archives: list[Inside] | None = None
    """Patterns for the files that you may move a retired config to."""
    runners: Inside | None = None
    """The file that lists the runners. If it does not exist, any runner label is accepted."""
    changelog: Inside | None = None
    """The changelog."""
    waivers: Inside | None = None
    """The folder of waivers."""
    results: Inside | None = None
    """The folder of results."""
    recipes: Inside | None = None
    """The folder of recipes. A config's `srt-recipe-dir` is a folder inside it."""
    multinode_recipes: Inside | None = None
    """The folder of recipes for multi-node configs. By default, it is the same as `recipes`."""
    shared_blocks: Inside | None = None
    """The folder of shared blocks. Every recipe of a scenario is laid over that scenario's block."""
    setup_scripts: list[Inside] | None = None
    """The folders in which govern looks for a recipe's `setup_script`."""
    video_specs: Inside | list[Inside] | None = None
    """The folders of video specs. govern looks for each under `root`, and then at the top of the
    repository."""
    golden: Inside | None = None
    """The folder of golden acceptance curves."""
    golden_curves: dict[str, dict[str, Any]] | None = None
    """For a golden curve whose file is not called `<prefix>_<method>.yaml`, this says which points use it, as
    in `my_curve = { model_prefixes = ["dsv4"], method = "dspark" }`. It is ignored if the folder has an
    identities.yaml."""
    eagle_methods: dict[str, Text] | None = None
    """A recipe's `eagle` or `nextn` uses the golden curve for `mtp`. This names another method for a model
    prefix, as in `minimaxm3 = "eagle3"`."""
    exact_golden: bool | None = None
    """If true, a golden curve fits only an engine that has every choice which the curve's selector names. It
    is then an error if several curves fit."""
    worker_memory: bool | None = None
    """If true, each worker gets a share of the node's memory in proportion to its GPUs, and jobs have no
    `total-cpu-dram-gb`."""
    installers: dict[str, dict[Literal["router", "kv-offload-backend"], Text]] | None = None
    """This says which setup scripts install a component, and so are told its version. An example is
    `"vllm-router.sh" = { router = "vllm-router" }`."""
    shared: list[Inside] | None = None
    """Patterns for the shared inputs, which are not part of any fingerprint. A pattern that starts with `!`
    excludes files."""
    helpers: list[Inside] | None = None
    """Patterns for shared inputs that reach only the points whose scripts call them."""
    launcher: Inside | None = None
    """The path of a runner's launcher. `{launcher}` stands for the runner's name up to its first `_`, which
    is `h100-east` for `h100-east_0`."""
    scripts: list[ScriptRule] | None = None
    """The `[[layout.scripts]]` rules."""
    script_folders: list[Inside] | None = None
    """The folders that `{folder}` stands for in a script rule. They are tried in order."""
    script_suffixes: list[str] | None = None
    """The endings to try before a launch script's `.sh`. With `["", "_slurm"]`, govern tries `a.sh` and then
    `a_slurm.sh`."""
    config_files: dict[str, Inside] | None = None
    """This turns the value of `CONFIG_FILE=` into a path, by replacing its start. With `"recipes/" =
    "perf/serving/"`, `recipes/a.yaml` means `perf/serving/a.yaml`."""
    model_tables: list[Inside] | None = None
    """Patterns for YAML files in which scripts look up a model. In such a file, only the keys that start with
    a point's model name count for that point."""
    mounts: list[Text] | None = None
    """The paths at which containers see the project. If a recipe names a file under one of them, that file is
    part of the fingerprint."""
    agentic_client: str | None = None
    """If agentic variants have a client of their own, this is how their `benchmark.command` ends, such as
    `srt_agentic.sh`."""
    extra_fields: list[Text] | None = None
    """Your own fields in configs and changelog entries, such as `owner`. govern does not warn about them."""
    own_schema: Inside | None = Field(None, alias="schema")
    """A JSON Schema that masters are checked against, in place of govern's."""


class ChangelogSettings(Shape):
    """This table says how entries are written."""

    link: (
        Annotated[str, Field(pattern=r"\{pr\}", json_schema_extra={"errorMessage": "must hold {pr}"})] | None
    ) = None
    """The form of a link to a pull request, with `{pr}` for its number. By default, govern follows the recent
    entries."""


class Defaults(Shape):
    """This table says what a benchmark runs on if its own files do not. It does not apply to InferenceX's
    format."""

    image: Text | None = None
    """An image, or `pypi:NAME==VERSION` for the engine on the host. `--image` overrides it."""
    hardware: Text | None = None
    """A GPU family such as `h200`, or `cpu`. `--hardware` overrides it."""


class Aliases(Shape):
    """This table says what the short names in benchmark files stand for. It does not apply to InferenceX's
    format."""

    images: dict[str, Text] | None = None
    """The image that each name stands for."""
    models: dict[str, Text] | None = None
    """The model that each name stands for, as a hub id or a path."""


class ImageSource(Shape):
    """Each of these tables says where the images of some configs must come from."""

    allow: list[Text]
    """An image must fit one of these patterns from start to end, such as `vllm/vllm-openai:*`."""
    frameworks: list[Text] | None = None
    """The frameworks that it applies to. By default, all."""
    gpus: list[Text] | None = None
    """The GPU families that it applies to. By default, all."""


class Ban(Shape):
    """Each of these tables forbids a setting. They add to the bans of the preset."""

    names: Annotated[list[Text], Field(min_length=1)]
    """The flags or variables to forbid. Write a flag without its dashes, as in `enforce-eager`. `-` and `_`
    count as the same."""
    allow: list[str | int | bool] | None = None
    """The values that are allowed. By default, only values that mean off are."""
    above: float | None = None
    """With this, only numbers above it are forbidden."""
    scenarios: list[Scenario] | None = None
    """The scenarios that it applies to. By default, all."""
    reason: Text | None = None
    """The reason for the ban, which the finding shows."""
    engines: list[Text] | None = None
    """The engines that it applies to. By default, all."""
    gpus: list[Text] | None = None
    """Patterns for the GPU families that it applies to. By default, all."""
    except_models: list[Text] | None = None
    """Patterns for the model prefixes that are exempt."""
    required: bool | None = None
    """If true, every role must set the variable to one of the values in `allow`."""
    absolute: bool | None = None
    """If true, every added or changed point is judged, even if it had the same setting in base. No waiver can
    excuse it."""
    warn: bool | None = None
    """If true, the finding is only a warning."""
    warn_unless: list[Text] | None = None
    """The finding is only a warning, except for model prefixes that fit one of these patterns."""


class BoundValues(Shape):
    """Each of these tables lists values that the launcher fills in from the master. No block of a recipe may
    set them."""

    fields: list[Text] | None = None
    """Fields of a variant, as dotted paths such as `model.container`."""
    client: list[Text] | None = None
    """Variables in `benchmark.env`."""
    anywhere: list[Text] | None = None
    """Variables in any `env` or `environment`."""
    scenarios: list[Scenario] | None = None
    """The scenarios that it applies to. By default, all."""
    multinode: bool | None = None
    """If true, it applies only to multi-node rows. If false, it applies only to single-node rows."""
    overrides_may: bool | None = None
    """If true, an override or a zip group may set these values."""
    warn: bool | None = None
    """If true, the finding is only a warning."""


class DraftChain(Shape):
    """Each of these tables names agentic points that must draft their tokens as one chain, because their
    golden acceptance lengths were measured that way."""

    engine: Text
    """The engine that it applies to."""
    models: list[Text] | None = None
    """The model prefixes that it applies to. By default, all."""


class Retirement(Shape):
    """Each of these tables names benchmarks that may get no new points. It applies to a point that fits every
    list in the table."""

    workloads: list[Text] | None = None
    """Patterns for workloads as ids spell them, such as `1k1k` or `agentic`. By default, all."""
    models: list[Text] | None = None
    """Patterns for model prefixes. By default, all."""
    precisions: list[Text] | None = None
    """Patterns for precisions. By default, all."""
    reason: Text | None = None
    """The reason for retiring them, which the finding shows."""


class Policy(Shape):
    """This table says what the team requires of its benchmarks."""

    min_curve_points: Annotated[int, Field(ge=0)] | None = None
    """The fewest points that a curve should have."""
    cluster_runners: bool | None = None
    """If true, agentic and video configs must name a runner that starts with `cluster:`."""
    fragments: bool | None = None
    """If true, govern warns when a recipe states an image, model or concurrencies that the master fills
    in."""
    gpus_per_worker: bool | None = None
    """If true, each worker must state `gpus-per-worker` and fit on its nodes, and no block may have
    `dram-utilization`."""
    speculation_labels: bool | None = None
    """If true, the decoding role of a multi-node point must speculate if its `spec-decoding` says so, and
    must not if that is `none`."""
    ep_counts_gpus: list[Scenario] | None = None
    """In these scenarios, a row may count its data-parallel ranks in `ep` alone, as in `tp: 1, ep: 8`. That
    then gives a warning instead of an error."""
    registry_images: bool | None = None
    """If true, an image must be in a registry, and may not be the path of a file."""
    retired: list[Retirement] | None = None
    """The workloads and models that may get no new points."""
    fabric_names: list[Text] | None = None
    """The names that may follow `@fabric.` in a recipe. If you list any, the runner list must give a value
    for each one that a recipe uses."""
    video_frameworks: list[Text] | None = None
    """The frameworks that may generate video. If you list any, govern checks video specs and recipes."""
    nightly_wheels: list[Text] | None = None
    """The engines whose recipes may install their own nightly wheels. Doing so without a waiver gives only a
    warning."""
    bound: list[BoundValues] | None = None
    """The `[[policy.bound]]` tables."""
    draft_chains: list[DraftChain] | None = None
    """The `[[policy.draft-chains]]` tables."""
    image_sources: list[ImageSource] | None = None
    """The `[[policy.image-sources]]` tables."""
    forbidden: list[Ban] | None = None
    """The `[[policy.forbidden]]` tables."""


class EvalSuite(Shape):
    """Each of these tables gives one more eval to every agentic job whose model prefix is NAME."""

    framework: Text
    """The job's `eval-framework`."""
    suite: Text
    """The job's `eval-suite`."""


class Evals(Shape):
    """This table says how the sweep matrix chooses accuracy evals."""

    lengths: list[Annotated[list[Count], Field(min_length=2, max_length=2)]] | None = None
    """The pairs of input and output length at which fixed-length jobs are evaluated."""
    min_conc: Count | None = None
    """The default choice takes no fixed-length or multi-node job with a lower concurrency than this."""
    by_environment: bool | None = None
    """If true, agentic jobs are evaluated separately when their engines get different variables. Single-node
    jobs are also evaluated separately when they differ in image, speculation or `dp-attn`."""
    drop_duplicates: bool | None = None
    """If true, a model is evaluated only once for each parallelism and concurrency, whatever the image and
    the recipe."""
    framework: str | None = None
    """The `eval-framework` of the usual evals. If it is empty, they do not get that field."""
    suites: dict[str, EvalSuite] | None = None
    """The `[evals.suites.NAME]` tables."""


class SettingsShape(Shape):
    """These fields stand at the start of govern.toml, before any table."""

    format: Literal[1] = 1
    """The version of this file's format."""
    preset: _Preset | None = None
    """The defaults to start from. The preset `inferencex` recognises which of InferenceX's layouts each
    commit has. If you give neither a preset nor `layout.masters`, govern recognises the format of each
    commit."""
    target_branch: Text | None = None
    """The branch that changes merge into, such as `develop` or `origin/main`. By default, it is the remote's
    default branch, or else `main` or `master`."""
    layout: LayoutShape | None = None
    defaults: Defaults | None = None
    aliases: Aliases | None = None
    changelog: ChangelogSettings | None = None
    severity: Annotated[dict[str, Any], Field(json_schema_extra=_SEVERITIES)] | None = None
    """This table sets a rule to `error`, `warning` or `off`, as in `results-missing = "error"`."""
    policy: Policy | None = None
    evals: Evals | None = None
    images: ImageSettings | None = None
    sweep: SweepSettings | None = None
    report: ReportSettings | None = None
