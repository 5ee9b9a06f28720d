"""Whatever the files hold, govern judges or refuses. It never crashes, hangs or fills the memory."""

import json
import os
import random
import resource
from contextlib import suppress

import pytest
import yaml

from govern.changes.project import Project
from govern.check.review import Review
from govern.check.run import notes, run_rules
from govern.output.events import diff_lines
from govern.support.errors import GovernError
from tests.governed import CHANGELOG, FILES, MASTER, RECIPE

ODD = yaml.safe_load(r"""[
  null, true, 0, -1, 1.5, .inf, 1000000000000000000000000000000, "", " ", "8", "a: b", "*", ../.., "{", "{}",
  '{"a": [1]}', "\0", "é\n", [], [null], [[]], [{}], [x], [1, x], {}, {a: null}, {a: {}}, {name: []}, {tp: 1}
]""")
FIELDS = """
tp ep pp gpus worker prefill decode router hardware num-nodes power conc conc-list dwdp-size offloading
srt-recipe eval-srt-recipe srt-recipe-dir kv-offloading kv-offload-backend gpus-per-worker spec set isl name
engine roles args env environment benchmark model identity container services backend resources telemetry
setup_script command concurrencies base override_x zip_override_x speculative-config append-only retired
"""
ROUNDS = int(os.environ.get("GOVERN_TEST_ROUNDS", "150"))


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def mangle(text, chance):
    document = yaml.safe_load(text)
    for _ in range(chance.choice([1, 1, 2])):
        holder, key = chance.choice(list(slots(document)) or [([0], 0)])
        action = chance.random()
        if action < 0.15:
            del holder[key]
            continue
        if action < 0.55 and isinstance(holder, dict):
            key = chance.choice(FIELDS.split())
        holder[key] = json.loads(json.dumps(chance.choice(ODD)))
    return yaml.safe_dump(document, sort_keys=False)


@pytest.mark.slow
def test_any_value_anywhere_is_judged_or_refused(governed):
    governed.entry("m-*", text="Bump to vllm/vllm-openai:v1.2.3.", extra="  append-only: false\n")
    clean = {name: governed.read(name) for name in FILES if name.endswith(".yaml")}
    chance = random.Random(ROUNDS)
    verdicts = set()
    for _ in range(ROUNDS):
        name = chance.choice([MASTER, MASTER, RECIPE, *clean])
        governed.write(name, mangle(clean[name], chance))
        with Project(governed.path) as project, suppress(GovernError):
            review = Review(project.change(), audit=chance.random() < 0.3)
            verdicts |= {finding.rule for finding in run_rules(review)}
            events = [event.to_json() for event in review.change.events]
            json.dumps([events, *notes(review), *diff_lines(review.change)], allow_nan=False)
            project.at().points()
        governed.write(name, clean[name])
    assert verdicts >= {"schema", "recipe-unresolved"}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
ROWS = "      - { tp: 8, conc-start: 1, conc-end: 1000000 }\n" * 300


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        (MASTER, BOMB, "aliases expand past the limit"),
        (RECIPE, BOMB, "aliases expand past the limit"),
        (CHANGELOG, "- " + "[" * 50_000 + "\n", "nesting is past the limit"),
        (RECIPE, "a: &a {b: *a}\n", "no complete anchor"),
        (MASTER, "#" * 17 * 2**20, "over the limit of 16 MiB"),
        (CHANGELOG, "#" * 17 * 2**20, "over the limit of 16 MiB"),
        (
            MASTER,
            FILES[MASTER].replace("conc-end: 64", f"conc-end: {'9' * 900}"),
            "concurrency past the limit",
        ),
        (
            MASTER,
            FILES[MASTER].replace("search-space:\n", f"search-space:\n{ROWS}", 1),
            "more points than the limit",
        ),
    ],
    ids=lambda value: value[:12],
)
def test_input_past_a_limit_is_refused_quickly_in_little_memory(governed, path, content, cause):
    governed.write(path, content)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = governed.govern("check", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode == 1
    assert cause in done.stdout
    assert after.ru_utime - before.ru_utime < 2


def test_an_empty_master_removes_its_points_and_says_so(governed):
    governed.write(MASTER, "")
    assert governed.verdicts() == ["warning[changelog-missing]"] * 3


def test_symlinks_that_loop_lead_nowhere(governed):
    recipe = governed.path / RECIPE
    recipe.unlink()
    recipe.symlink_to(recipe.name)
    governed.entry("m-*")
    assert governed.verdicts() == ["error[recipe-unresolved]"]
