"""With labels equal, two points share a fingerprint exactly when the runner is handed the same job."""

import json
from collections import Counter
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from govern.changes.change import Change
from govern.changes.project import Project
from govern.results.store import Store
from govern.sweep.execution import Execution
from govern.sweep.plan import Plan
from govern.sweep.quota import Quota
from govern.sweep.selection import SelectedPoint
from govern.sweep.settings import SweepSettings
from tests.sweep.lab import MASTER, RECIPE

ABSENT = object()
# Each list holds several spellings of the same value, and others that only look alike.
FLAG_VALUES = [
    *(ABSENT, None, False, True, [], "true", "True", "None", ""),
    *(1, "1", [1], ["1"], 1.0, "1.0", "01", [1, 2], ["1", "2"], [2, 1], "[1, 2]", "[1,2]", "1 2"),
    *({"a": 1, "b": 2}, '{"b": 2, "a": 1}', '{"a":1,"b":"2"}', "t/chat.jinja"),
]
VARIABLE_VALUES = [ABSENT, None, "None", True, "True", "true", 1, "1", 1.0, "", '{"a": 1}', '{"a":1}']
FILES = {"t/chat.jinja": [b"a", b"b"], "recipes/setup/up.sh": [b"echo 1\n", b"# Up.\necho  1\n", b"echo 2\n"]}


def choices(role):
    """What may be written at each place of a recipe."""
    return {
        ("roles", role, "args", "max-size"): FLAG_VALUES,
        ("roles", role, "args", "max_size"): FLAG_VALUES,
        ("roles", role, "args", "port"): [ABSENT, 1, 2],
        ("roles", role, "args", "served-model-name"): [ABSENT, "example/tiny", "other"],
        ("roles", role, "env", "A"): VARIABLE_VALUES,
        ("roles", role, "workers"): [ABSENT, 1, "1"],
        ("roles", role, "srun_options"): [ABSENT, {}, {"mem": "0"}],
        ("environment",): [ABSENT, None, {}, {"A": 1}, {"A": "1"}, {"A": None}, {"B": 1}],
        ("schema",): [ABSENT, 2, "2"],
        ("name",): [ABSENT, "a", "b"],
        ("setup_script",): [ABSENT, "up.sh"],
        ("frontend",): [ABSENT, {}, {"type": "dynamo"}, {"type": "dynamo", "args": {"x": 1}}],
        ("health_check", "max_attempts"): [ABSENT, 3, "3", 4],
        ("model", "precision"): [ABSENT, "fp32", "fp8"],
        ("benchmark", "type"): [ABSENT, "custom", "sa-bench"],
        ("benchmark", "req_rate"): [ABSENT, "inf", 2, "2", 2.0, 0.5],
        ("benchmark", "num_prompts_mult"): [ABSENT, 10, 3, "3"],
        ("benchmark", "random_range_ratio"): [ABSENT, 0.8, 1, 1.0],
        ("benchmark", "use_chat_template"): [ABSENT, True, "true", False],
        ("benchmark", "isl"): [ABSENT, 32],
        ("benchmark", "concurrencies"): [ABSENT, [1], "1x2"],
        ("benchmark", "env", "CONC"): [ABSENT, 1, "1"],
        ("benchmark", "env", "OTHER"): [ABSENT, 1, "1", 2],
    }


@st.composite
def version_and_edit(draw, role):
    options = choices(role) | FILES
    places = list(options)
    before = {place: options[place][0] for place in places}
    for place in draw(st.lists(st.sampled_from(places), max_size=8)):
        before[place] = draw(st.sampled_from(options[place]))
    after = dict(before)
    for place in draw(st.lists(st.sampled_from(places[:2] * 3 + places), min_size=1, max_size=2)):
        after[place] = draw(st.sampled_from(options[place]))
    return before, after


def files_of(version, skeleton):
    recipe = deepcopy(skeleton)
    for keys, value in version.items():
        if keys in FILES or value is ABSENT:
            continue
        holder = recipe
        for key in keys[:-1]:
            holder = holder.setdefault(key, {})
        holder[keys[-1]] = value
    return {RECIPE: json.dumps(recipe).encode()} | {path: version[path] for path in FILES}


def fingerprint_and_job(project, tree, store):
    snapshot = project.snapshot(tree)
    point = snapshot.points()[0]
    execution = Execution(SweepSettings(container="docker"), slurm=True)
    (planned,) = Plan([SelectedPoint(point)], Change(snapshot, snapshot), store, execution, Quota()).jobs
    # A measurement's id and record say where its result goes. RECIPE_FINGERPRINT is a label to publish.
    job = planned.job.model_dump(exclude={"starts": {0: {"measurements": {0: {"id", "record"}}}}})
    job["starts"][0]["launch"]["env"].pop("RECIPE_FINGERPRINT", None)
    return point.labels.digest, point.fingerprint, json.dumps(job, sort_keys=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "multinode"),
    [("vllm", False), ("transformers", False), ("atom", False), ("vllm", True), ("trtllm", True)],
)
def test_fingerprints_agree_exactly_when_jobs_do(lab, tmp_path, engine, multinode):
    lab.repo.replace(MASTER, "framework: vllm", f"framework: {engine}")
    lab.repo.replace(MASTER, "[1, 2, 4]", "[1]")
    if multinode:
        lab.repo.replace(MASTER, "multinode: false", "multinode: true")
        lab.repo.replace(MASTER, "tp: 1,", "worker: {tp: 1}, num-nodes: 2,")
    skeleton = {"engine": engine, "roles": {"agg": {}}}
    store = Store(tmp_path / "no results")
    seen = Counter()

    with Project(lab.repo.path) as project:
        tree = project.at().tree

        @settings(max_examples=200)
        @given(version_and_edit("agg"))
        def holds(versions):
            trees = [tree.holding(files_of(version, skeleton)) for version in versions]
            (labels, fingerprint, job), after = (fingerprint_and_job(project, one, store) for one in trees)
            assert labels == after[0]
            assert (fingerprint == after[1]) == (job == after[2]), (job, after[2])
            seen[versions[0] != versions[1], job == after[2]] += 1

        holds()
    assert seen[True, True] > 15 and seen[True, False] > 15
