"""vllm-project/perf-eval's workloads: one vLLM launch a file, and a point for each of its bench runs."""

from collections.abc import Iterator
from typing import Any

from govern.formats import bench_serve, standalone
from govern.formats.command_line import served_by
from govern.formats.configs import Config, WrittenConfig
from govern.formats.cutting import whole_file
from govern.formats.fields import Field
from govern.formats.files import InputFiles
from govern.formats.masters import Master
from govern.formats.reader import Inspection
from govern.formats.sources import Sources
from govern.formats.standalone import Places, StandaloneReader
from govern.git.trees import Tree
from govern.model.faults import Fault, point_fault
from govern.model.launch import Hardware, Launch, gpu_family
from govern.model.load import Load, lengths_name
from govern.model.origins import Origin
from govern.model.points import Point
from govern.settings.given import Choice
from govern.support.cache import Cache
from govern.yaml.document import Keys, mapping
from govern.yaml.validation import near_miss

_USUAL_IMAGES = "vllm/vllm-openai"
_FLAGS = {
    "backend": "backend",
    "dataset": "dataset-name",
    "input_len": "input-len",
    "output_len": "output-len",
}
"""The flag of `vllm bench serve` that each field of a bench config stands for."""
_SPEED_BENCH_FIELDS = ("speed_bench_dataset_subset", "speed_bench_category")
_RUN_FIELDS = {*_FLAGS, *_SPEED_BENCH_FIELDS, "name", "num_prompts", "max_concurrency", "repetitions", "args"}
_READ_FIELDS: dict[Keys, tuple[str, ...]] = {
    (): ("gpu", "num_gpus", "vllm", "vllm_bench"),
    ("vllm",): ("model", "image", "serve_args", "env"),
    ("vllm_bench",): ("configs",),
}
"""The fields that decide points, in the mappings where the runner ignores a field that it does not know."""
_RUNNERS_FLAGS = {
    *_FLAGS.values(),
    "num-prompts",
    "max-concurrency",
    "random-input-len",
    "random-output-len",
    "dataset-path",
    "ignore-eos",
}
_LOAD_KEYS: dict[str, Keys] = {
    "conc": ("max_concurrency",),
    "isl": ("input_len",),
    "osl": ("output_len",),
    "requests": ("num_prompts",),
    "repetitions": ("repetitions",),
    "chat_endpoint": ("backend",),
    "warmups": ("args", "num_warmups"),
    "rate": ("args", "request_rate"),
    "burstiness": ("args", "burstiness"),
    "options": ("args",),
    "sampling": ("args",),
}


class PerfEval(StandaloneReader):
    def read_master(self, cache: Cache, tree: Tree, path: str) -> Master:
        return whole_file(cache, tree, path, self.layout.path("workloads"))

    def part(self, document: Any, subject: str) -> Any:
        """A GPU's profile, if there is one, less what only schedules its jobs."""
        if subject not in mapping(document):
            return {}
        profile = mapping(document, subject)
        return {
            "env": mapping(profile, "env"),
            "hf_home": profile.get("hf_home"),
            "image_repo": str(profile.get("image_repo") or "").strip(),
        }

    def faults(self, rule: str, inspection: Inspection) -> Iterator[Fault]:
        yield from super().faults(rule, inspection)
        if rule == "schema":
            for config in inspection.configs:
                yield from _misspelt_fields(config)

    def mismatches(self, inspection: Inspection) -> Iterator[Fault]:
        for point in inspection.points:
            reserved = point.launch.extras["num_gpus"]
            if point.launch.hardware.family != "cpu" and point.labels.gpus > reserved:
                message = f"serve_args use {point.labels.gpus} GPUs, and num_gpus reserves {reserved}"
                yield point_fault(point, ("extras", "num_gpus"), message, "change both together")

    def each_point(self, sources: Sources, config: WrittenConfig) -> Iterator[Point]:
        workload = Field(config.entry)
        runs = workload["vllm_bench"]["configs"].items()
        if not runs:
            return
        places = Places(config)
        launch, refusal = self._launch(sources, workload, places)
        labels = standalone.lone_labels(launch)
        names = set()
        for run in runs:
            run_places = _with_run(places, run)
            for load in _loads(run):
                written = run["name"].text()
                if (written, load.conc) in names:
                    raise run["name"].malformed(f"{written} is used twice at concurrency {load.conc}")
                names.add((written, load.conc))
                # The runner appends this ending, which earlier workloads wrote out.
                name = written.removesuffix(f"-conc-{load.conc}")
                yield standalone.named_point(name, launch, load, labels, run_places, refusal)

    def _launch(self, sources: Sources, workload: Field, places: Places) -> tuple[Launch, str | None]:
        given, server = self.settings.given, workload["vllm"]
        hardware = given.hardware(workload["gpu"].text())
        profile = sources.runner_facts(hardware.value)
        if profile == {} and not hardware.layer:
            raise workload["gpu"].malformed(f"{hardware.value} is not in {self.layout.runners}")
        profile = profile or {}
        image = self._image(server, profile.get("image_repo"))
        model = given.model(server["model"].text())
        env = self._environment(server, profile, hardware.value, places)
        # The runner splits at white space alone, so the quotes in JSON stay.
        role, refusal = served_by(sources.engine("vllm"), server["serve_args"].text("").split(), env)
        files = InputFiles(sources)
        files.add_of_role(role)

        places.add_choice("image", image, _origin(places, server["image"].keys))
        places.add_choice("model", model, _origin(places, server["model"].keys))
        places.add_choice("hardware", hardware, _origin(places, ("gpu",)))
        places.add_origin(("roles", "agg", "args"), _origin(places, server["serve_args"].keys))
        places.add_origin(("extras",), _origin(places, ("num_gpus",)))
        launch = Launch(
            image=image.value,
            model=model.value,
            hardware=Hardware(hardware.value, gpu_family(hardware.value).lower()),
            roles={"agg": role},
            files=files.files,
            extras={"num_gpus": workload["num_gpus"].count(1)},
        )
        return launch, refusal

    def _image(self, server: Field, own_images: str | None) -> Choice:
        given = self.settings.given
        option = given.options.get("image", "")
        # As in perf-eval's own jobs, a GPU with images of its own takes only a ROCm image from outside.
        if own_images and "rocm" not in option.lower() and not option.startswith("pypi:"):
            given = given.without_options()
        return given.image(server["image"].text(""), f"{own_images or _USUAL_IMAGES}:nightly")

    def _environment(
        self, server: Field, profile: dict[str, Any], gpu: str, places: Places
    ) -> dict[str, str]:
        env = {}
        written = []
        if profile.get("hf_home"):
            origin = Origin("GPU profile", self.layout.runners, (gpu, "hf_home"))
            written.append(("HF_HOME", profile["hf_home"], origin))
        for name, value in profile.get("env", {}).items():
            written.append((name, value, Origin("GPU profile", self.layout.runners, (gpu, "env", name))))
        for name, value in server["env"].mapping().items():
            written.append((name, value, _origin(places, ("vllm", "env", name))))
        for name, value, origin in written:
            env[name] = str(value)
            places.add_origin(("roles", "agg", "env", name), origin)
        return env


def _misspelt_fields(config: Config) -> Iterator[Fault]:
    for keys, known in _READ_FIELDS.items():
        for name in mapping(config.entry, *keys):
            meant = near_miss(name, known)
            if meant and meant != name:
                at = (config.key, *keys, name)
                message = f"{config.key}: {name} is not a known field"
                yield Fault(config.path, at, message, f"did you mean {meant}?", config.key)


def _origin(places: Places, keys: Keys) -> Origin:
    return Origin("workload", places.master, keys)


def _with_run(places: Places, run: Field) -> Places:
    places = places.copy()
    places.add_origin((), _origin(places, run.keys))
    for field, keys in _LOAD_KEYS.items():
        if run[str(keys[0])].is_set:
            places.add_origin(("load", field), _origin(places, (*run.keys, *keys)))
    return places


def _loads(run: Field) -> Iterator[Load]:
    for name in run.mapping():
        if name not in _RUN_FIELDS:
            raise run[name].malformed("is not a field of a bench config")
    repetitions = run["repetitions"].count(1)
    if repetitions % 2 == 0:
        raise run["repetitions"].malformed("must be odd")
    name = lengths_name(run["input_len"].count(), run["output_len"].count())
    flags = _client_flags(run)
    concurrencies = run["max_concurrency"].one_or_more()
    counts = run["num_prompts"].one_or_more()
    if not isinstance(run["num_prompts"].value, list):
        counts *= len(concurrencies)
    if len(counts) != len(concurrencies):
        raise run["num_prompts"].malformed("must be one number, or one for each of max_concurrency")
    for conc, count in zip(concurrencies, counts, strict=True):
        sizes = {"max-concurrency": conc.concurrency(), "num-prompts": count.count()}
        yield bench_serve.read_load(name, flags | sizes)._replace(repetitions=repetitions)


def _client_flags(run: Field) -> dict[str, Any]:
    flags = {flag: run[name].value for name, flag in _FLAGS.items() if run[name].value not in (None, "")}
    if run["dataset"].text("random") == "speed_bench":
        flags |= {name: run[name].value for name in _SPEED_BENCH_FIELDS}
    for name, value in run["args"].mapping().items():
        flag = name.lstrip("-").replace("_", "-")
        if flag in _RUNNERS_FLAGS:
            raise run["args"][name].malformed("is set by the runner, from the bench config's own fields")
        flags[flag] = value
    return flags


READER = PerfEval
