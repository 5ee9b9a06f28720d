"""ROCm/ATOM's model catalogue: each variant of a model is a config, with a point for each scenario's cell."""

import re
from collections.abc import Iterator
from typing import Any

from govern.formats import load_values, standalone
from govern.formats.command_line import flags_in, served_by
from govern.formats.configs import Malformed, WrittenConfig
from govern.formats.cutting import Cut, json_master
from govern.formats.fields import Field
from govern.formats.files import InputFiles
from govern.formats.masters import Master
from govern.formats.sources import Sources
from govern.formats.standalone import Places, StandaloneReader
from govern.git.trees import Tree
from govern.model.launch import Hardware, Launch, gpu_family
from govern.model.load import Load, lengths_name
from govern.model.points import Point
from govern.support.cache import Cache
from govern.yaml.document import without

_USUAL_CONC_MAX = 256
_USUAL_RATIO = 0.8
_GPU = re.compile(r"\bmi[0-9]{3}")
_GPU_COUNT = re.compile(r"\b([0-9]{1,2})gpu")
_SCENARIO_KEYS = {"conc": "concurrency", "isl": "isl", "osl": "osl", "range_ratio": "random_range_ratio"}


class AtomCatalogue(StandaloneReader):
    def read_master(self, cache: Cache, tree: Tree, path: str) -> Master:
        return json_master(cache, tree, path, _variants)

    def each_point(self, sources: Sources, config: WrittenConfig) -> Iterator[Point]:
        entry = Field(config.entry)
        variant = entry["variant"]
        places = Places(config)
        launch, refusal = self._launch(sources, entry["model"], variant, places)
        labels = standalone.lone_labels(launch)
        if variant["bench_args"].is_set:
            places.add_field(("load", "chat_template"), variant["bench_args"])
            places.add_field(("load", "options"), variant["bench_args"])

        lowest = variant["conc_min"].count(0, least=0)
        highest = variant["conc_max"].count(_USUAL_CONC_MAX, least=0)
        scenarios = variant["scenarios"].items() or entry["model"]["scenarios"].items()
        for scenario in scenarios or entry["default_scenarios"].items():
            scenario_places = places.copy()
            for field, name in _SCENARIO_KEYS.items():
                scenario_places.add_field(("load", field), scenario[name])
            if not scenario["concurrency"].is_set:
                raise scenario["concurrency"].malformed("is missing")
            for item in scenario["concurrency"].items():
                if lowest <= item.concurrency() <= highest:
                    load = _load(scenario, item.concurrency(), variant["bench_args"].text(""))
                    yield standalone.named_point("", launch, load, labels, scenario_places, refusal)

    def _launch(
        self, sources: Sources, model: Field, variant: Field, places: Places
    ) -> tuple[Launch, str | None]:
        given, engine = self.settings.given, sources.engine("atom")
        path = model["path"]
        if variant["path"].is_set:
            path = variant["path"]
        image = given.image()
        checkpoint = given.model(path.text())
        hardware = given.hardware(model["runner"].text())
        places.add_choice("image", image)
        places.add_choice("model", checkpoint, places.origin_of(path))
        places.add_choice("hardware", hardware, places.origin_of(model["runner"]))

        words = []
        for field, own_words in _arguments(model["config"], variant):
            words += own_words
            for flag in served_by(engine, own_words, {}).role.args:
                places.add_field(("roles", "agg", "args", flag), field)
        env = {}
        for field in (model["env_vars"], variant["env_vars"]):
            for name, value in _variables(field):
                env[name] = value
                places.add_field(("roles", "agg", "env", name), field)
        role, refusal = served_by(engine, words, env)
        files = InputFiles(sources)
        files.add_of_role(role)
        missing = standalone.not_given(image, hardware)
        launch = Launch(
            image=image.value,
            model=checkpoint.value,
            hardware=_hardware(hardware.value),
            roles={"agg": role},
            files=files.files,
            unseen=missing,
        )
        return launch, refusal or standalone.request_for(missing)


def _variants(catalogue: Any) -> Iterator[Cut]:
    if not isinstance(catalogue, dict) or "models" not in catalogue:
        raise Malformed((), "the catalogue must be an object with `models`")
    top = Field(catalogue)
    defaults = top["default_scenarios"]
    for model in top["models"].items():
        # A sibling's edit must not make this variant's entry differ.
        common = without(model.mapping(), ("variants",))
        for variant in model["variants"].items() or [Field({}, model.keys)]:
            parts = {
                "variant": (variant.keys, variant.value),
                "model": (model.keys, common),
                "default_scenarios": (defaults.keys, defaults.value),
            }
            yield Cut(model["prefix"].text() + variant["suffix"].text(""), parts)


def _arguments(config: Field, variant: Field) -> Iterator[tuple[Field, list[str]]]:
    """The server's words in the runner's order, each run of them with the field that gives it."""
    yield config["kv_cache_dtype"], ["--kv_cache_dtype", config["kv_cache_dtype"].text("fp8")]
    if config["tp"].is_set:
        yield config["tp"], ["-tp", str(config["tp"].count())]
    if config["trust_remote_code"].value:
        yield config["trust_remote_code"], ["--trust-remote-code"]
    for field in (config["extra_args"], variant["extra_args"]):
        yield field, standalone.shell_words(field, field.text(""))


def _variables(field: Field) -> Iterator[tuple[str, str]]:
    for line in field.text("").splitlines():
        name, equals, value = line.strip().partition("=")
        if not name or name.startswith("#"):
            continue
        if not equals:
            raise field.malformed(f"must have KEY=value on each line, and has {name}")
        yield name, value


def _hardware(label: str) -> Hardware:
    """A runner's label has its GPU and their number somewhere in it: `atom-mi355-8gpu.predownload`."""
    family = gpu_family(label).lower()
    gpu = _GPU.search(label.lower())
    if gpu:
        family = f"{gpu[0]}x"
    count = _GPU_COUNT.search(label)
    if count:
        return Hardware(label, family, int(count[1]))
    return Hardware(label, family)


def _load(scenario: Field, conc: int, bench_args: str) -> Load:
    isl, osl = scenario["isl"].count(), scenario["osl"].count()
    ratio = _USUAL_RATIO
    if scenario["random_range_ratio"].is_set:
        ratio = scenario["random_range_ratio"].read(load_values.ratio)
    options = flags_in(bench_args.split())
    chat_template = options.pop("--use-chat-template", None) is not None
    return Load(
        lengths_name(isl, osl),
        conc,
        isl=isl,
        osl=osl,
        range_ratio=ratio,
        chat_template=chat_template,
        options=options,
        unsupported=tuple(f"bench_args has {flag}, which govern's client lacks" for flag in options),
    )


READER = AtomCatalogue
