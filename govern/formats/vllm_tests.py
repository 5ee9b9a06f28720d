"""vLLM's serving tests: each test is one launch, with a point for each request rate and concurrency."""

import json
import posixpath
from collections.abc import Iterator
from functools import partial
from typing import Any

from govern.formats import bench_serve, load_values, standalone
from govern.formats.command_line import served_by
from govern.formats.configs import Malformed, WrittenConfig
from govern.formats.cutting import Cut, json_master
from govern.formats.fields import Field
from govern.formats.files import InputFiles
from govern.formats.masters import Master
from govern.formats.reader import Inspection
from govern.formats.sources import Sources
from govern.formats.standalone import Places, StandaloneReader
from govern.git.trees import Tree
from govern.model import values
from govern.model.faults import Fault
from govern.model.launch import Hardware, Launch, gpu_family
from govern.model.load import Load, lengths_name
from govern.model.points import Point
from govern.support.cache import Cache

_OLDER_FOLDER = "nightly-benchmarks"
_CLIENTS_FOLDER = "benchmarks"
"""Where the suite's script runs the client."""
_LOAD_FLAGS = {
    "conc": "max-concurrency",
    "isl": "random-input-len",
    "osl": "random-output-len",
    "requests": "num-prompts",
    "warmups": "num-warmups",
    "chat_endpoint": "backend",
    "ignore_eos": "ignore-eos",
    "prompt_file": "dataset-path",
    "burstiness": "burstiness",
    "seed": "seed",
}


class ServingTest:
    """One test over its suite's defaults."""

    def __init__(self, entry: Any) -> None:
        self._layers = [Field(entry)["defaults"], Field(entry)["test"]]
        self.name = self._layers[-1]["test_name"]
        self.server = self._flags("server_parameters")
        self.client = self._flags("client_parameters")
        self.env = self._merged("server_environment_variables")

    @property
    def is_skipped(self) -> bool:
        """The suite's script passes over a test whose client and server name different models."""
        return "model" not in self.client or self.client["model"].value != self.model.value

    @property
    def model(self) -> Field:
        return self.server.get("model", Field(None, ("test", "server_parameters", "model")))

    def list_of(self, name: str) -> Field:
        """The test's own list replaces the default one."""
        defaults, test = self._layers
        if test[name].is_set or not defaults[name].is_set:
            return test[name]
        return defaults[name]

    def _merged(self, group: str) -> dict[str, Field]:
        merged = {}
        for layer in self._layers:
            for name in layer[group].mapping():
                merged[name] = layer[group][name]
        return merged

    def _flags(self, group: str) -> dict[str, Field]:
        flags = {}
        for name, field in self._merged(group).items():
            flag, dot, inner = name.partition(".")
            flags[flag.replace("_", "-") + dot + inner] = field
        return flags


class VllmTests(StandaloneReader):
    def read_master(self, cache: Cache, tree: Tree, path: str) -> Master:
        return json_master(cache, tree, path, partial(_tests, _suite(path)))

    def mismatches(self, inspection: Inspection) -> Iterator[Fault]:
        for config in inspection.configs:
            if config.usable and ServingTest(config.entry).is_skipped:
                message = f"{config.key}: its client and server name different models, so it never runs"
                at = (config.key, "test", "client_parameters", "model")
                yield Fault(config.path, at, message, "change both together", config.key)

    def each_point(self, sources: Sources, config: WrittenConfig) -> Iterator[Point]:
        test = ServingTest(config.entry)
        if not test.name.text().startswith("serving_"):
            raise test.name.malformed("must start with serving_")
        test.model.text()
        if test.is_skipped:
            return
        places = Places(config)
        launch, refusal = self._launch(sources, config, test, places)
        labels = standalone.lone_labels(launch)
        places.add_field(("load", "rate"), test.list_of("qps_list"))
        places.add_field(("load", "conc"), test.list_of("max_concurrency_list"))
        for field, flag in _LOAD_FLAGS.items():
            if flag in test.client:
                places.add_field(("load", field), test.client[flag])
        prompts = _prompt_file(sources, test)
        for load in _loads(test, is_older=_OLDER_FOLDER in config.path.split("/")):
            if load.prompt_file and prompts:
                load = load._replace(prompt_file=prompts.removeprefix(f"{self.layout.root}/"))
            name = f"qps{load.rate or 'inf'}"
            yield standalone.named_point(name, launch, load, labels, places, refusal)

    def _launch(
        self, sources: Sources, config: WrittenConfig, test: ServingTest, places: Places
    ) -> tuple[Launch, str | None]:
        given = self.settings.given
        image = given.image()
        model = given.model(test.model.text())
        platform = None
        if "cpu" in _suite(config.path).split("-"):
            platform = "cpu"
        hardware = given.hardware(platform)
        places.add_choice("image", image)
        places.add_choice("model", model, places.origin_of(test.model))
        places.add_choice("hardware", hardware)

        words = []
        for flag, field in test.server.items():
            if flag != "model":
                words += [f"--{flag}", *_words(field)]
                places.add_field(("roles", "agg", "args", flag), field)
        env = {}
        for name, field in test.env.items():
            env[name] = _text(field.value)
            places.add_field(("roles", "agg", "env", name), field)
        role, refusal = served_by(sources.engine("vllm"), words, env)

        files = InputFiles(sources)
        files.add_of_role(role)
        missing = standalone.not_given(image, hardware)
        unseen = missing
        prompts = _prompt_file(sources, test)
        if prompts:
            files.add(prompts)
        elif _written_prompt_file(test):
            unseen += (_written_prompt_file(test),)
        launch = Launch(
            image=image.value,
            model=model.value,
            hardware=Hardware(hardware.value, gpu_family(hardware.value).lower()),
            roles={"agg": role},
            files=files.files,
            unseen=unseen,
        )
        return launch, refusal or standalone.request_for(missing)


def _suite(path: str) -> str:
    return posixpath.basename(path).removesuffix(".json")


def _tests(suite: str, document: Any) -> Iterator[Cut]:
    tests = Field(document)
    defaults = Field(None)
    if isinstance(document, dict):
        defaults = tests["defaults"]
        tests = tests["tests"]
    if not isinstance(tests.value, list):
        raise Malformed((), "a suite must be a list of tests, or an object with `tests`")
    for test in tests.items():
        parts = {"test": (test.keys, test.value), "defaults": (defaults.keys, defaults.value)}
        yield Cut(f"{suite}/{test['test_name'].text()}", parts)


def _text(value: Any) -> str:
    """As jq writes a value into the command."""
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"))


def _words(field: Field) -> list[str]:
    """A shell splits the command, so text may be several words. JSON stays one."""
    text = _text(field.value)
    if values.decode(text) != text:
        return [text]
    return standalone.shell_words(field, text)


def _written_prompt_file(test: ServingTest) -> str:
    """Empty where the prompts are random."""
    dataset = test.client.get("dataset-name", Field(None)).text("random")
    if dataset == "random":
        return ""
    return test.client.get("dataset-path", Field(None)).text("")


def _prompt_file(sources: Sources, test: ServingTest) -> str | None:
    """The file of prompts, where the repository has it."""
    written = _written_prompt_file(test)
    if not written or written.startswith("/"):
        return None
    beside_client = sources.resolve(sources.layout.path(f"{_CLIENTS_FOLDER}/{written}"))
    return beside_client or sources.resolve(sources.layout.path(written))


def _loads(test: ServingTest, *, is_older: bool) -> Iterator[Load]:
    rates = test.list_of("qps_list")
    if not rates.is_set:
        raise rates.malformed("is missing")
    stated = {flag: field.value for flag, field in test.client.items()}
    concurrencies: list[Any] = [item.concurrency() for item in test.list_of("max_concurrency_list").items()]
    if not concurrencies:
        # Today's script always passes a limit. The older one leaves that to the client's parameters.
        if is_older:
            concurrencies = [None]
        else:
            concurrencies = [stated.get("num-prompts")]
    for item in rates.items():
        rate = item.read(load_values.rate)
        for conc in concurrencies:
            # The client's own parameters come later on its command line, so they win.
            load = bench_serve.read_load("", {"request-rate": rate, "max-concurrency": conc} | stated)
            yield load._replace(name=_workload(load, str(stated.get("dataset-name", "random"))))


def _workload(load: Load, dataset: str) -> str:
    if dataset == "random" and load.isl and load.osl:
        return lengths_name(load.isl, load.osl)
    return dataset


READER = VllmTests
