"""The four lists of eval jobs in the sweep matrix."""

import json

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from govern.cli import govern
from govern.formats.inferencex.evals import LISTS, JobBatch, MatrixJob, eval_lists
from govern.settings.load import settings_for
from tests.formats.test_todays_layout import MASTER as LATER_MASTER
from tests.formats.test_todays_layout import ROOT, today  # noqa: F401

MASTER, CHANGELOG = "configs/lab-master.yaml", "perf-changelog.yaml"
LATER_CHANGELOG = f"{ROOT}/{CHANGELOG}"


def config(rows, *, agentic=(), isl=8192, **fields):
    labels = {"image": "lab/engine:v1", "model": "lab/M", "model-prefix": "m", "runner": "h100"}
    labels |= {"precision": "fp8", "framework": "vllm", "multinode": "prefill" in rows[0]}
    scenarios = {"fixed-seq-len": [{"isl": isl, "osl": 1024, "search-space": rows}]}
    if agentic:
        scenarios["agentic-coding"] = [{"search-space": agentic}]
    return labels | fields | {"scenarios": scenarios}


def single(*concs, tp=1):
    return {"tp": tp, "conc-list": concs}


def multi(*concs, ep=1):
    worker = {"num-worker": 1, "tp": 8, "ep": ep, "dp-attn": False}
    return {"prefill": worker, "decode": worker, "conc-list": concs}


def entry(*keys, **fields):
    named = {name.replace("_", "-"): value for name, value in fields.items()}
    return f"- {json.dumps({'config-keys': keys, 'description': ['Again.'], 'pr-link': 'XXX'} | named)}\n"


@pytest.fixture
def fleet(repo):
    configs = {
        "a": config([single(4, 16, 32), single(32, tp=2)], agentic=[single(2, 8)]),
        "b": config([single(64, 128, tp=4)]),
        "short": config([single(64)], isl=1024),
        "wide": config(
            [multi(8, 64), multi(32, 128), multi(32, ep=8), multi(4, ep=4)], agentic=[multi(8, 16)]
        ),
    }
    repo.write("govern.toml", 'preset = "none"\n')
    repo.write(MASTER, "".join(f"{key}: {json.dumps(value)}\n" for key, value in configs.items()))
    repo.commit("Base")
    return repo


def plan(repo, *args):
    """In this process, since there are many cases."""
    words = ["-C", str(repo.path), "resweep", "--affected", "--format", "matrix", *args]
    return json.loads(CliRunner().invoke(govern, words, catch_exceptions=False).stdout)


def evaluated(matrix):
    return {
        name: [job.get("eval-conc", job["conc"]) for job in matrix[name]]
        for name in LISTS.values()
        if matrix[name]
    }


def throughput(matrix):
    by_workload = matrix["single_node"] | matrix["multi_node"]
    return {workload: [job["conc"] for job in jobs] for workload, jobs in by_workload.items()}


@pytest.mark.slow
def test_the_lists_are_upstreams_on_real_commits(corpus, history):
    expected = json.loads((corpus / "evals.json").read_text())
    listed = history.git("log", "--format=%(trailers:key=Upstream-Commit,valueonly,separator=) %H")
    commits = dict(line.split() for line in listed.splitlines())
    names = ("exp-name", "runner", "image", "conc", "eval-conc", "tp", "isl", "osl")
    for upstream, lists in expected.items():
        matrix = plan(history, "--base", f"{commits[upstream]}^", "--head", commits[upstream])
        for name, jobs in lists.items():
            assert [{key: job[key] for key in names if key in job} for job in matrix[name]] == jobs, upstream


A_WHOLE = {"8k1k": [4, 16, 32, 32], "agentic": [2, 8]}


@pytest.mark.parametrize(
    ("entries", "options", "runs", "evals"),
    [
        ([entry("a")], [], A_WHOLE, {"evals": [32, 32], "agentic_evals": [8]}),
        ([entry("a", no_evals=True)], [], A_WHOLE, {}),
        ([entry("a", evals_only=True)], [], {}, {"evals": [32, 32], "agentic_evals": [8]}),
        ([entry("a")], ["--evals-only"], {}, {"evals": [32, 32], "agentic_evals": [8]}),
        ([entry("a", all_evals=True)], [], {}, {"evals": [4, 16, 32, 32], "agentic_evals": [2, 8]}),
        ([entry("a")], ["--all-evals"], A_WHOLE, {"evals": [4, 16, 32, 32], "agentic_evals": [2, 8]}),
        ([entry("a", scenario_type=["agentic-coding"])], [], {"agentic": [2, 8]}, {"agentic_evals": [8]}),
        ([entry("a", append_only=True)], [], {}, {}),
        ([entry("short")], [], {"1k1k": [64]}, {}),
        # One entry pools its configs, and two entries do not.
        ([entry("a", "b")], ["--evals-only"], {}, {"evals": [64, 128], "agentic_evals": [8]}),
        ([entry("b"), entry("a", "b")], ["--evals-only"], {}, {"evals": [128, 32, 32], "agentic_evals": [8]}),
        ([entry("b"), entry("b", all_evals=True)], [], {"8k1k": [64, 128]}, {"evals": [64, 128]}),
        ([entry("b", no_evals=True), entry("b")], [], {"8k1k": [64, 128]}, {"evals": [128]}),
        (
            [entry("w*", evals_only=True)],
            [],
            {},
            {"multinode_evals": [128, 32], "multinode_agentic_evals": [16]},
        ),
        ([entry("wide", evals_only=True, eval_min_prefill_ep=4)], [], {}, {"multinode_evals": [32]}),
        (
            [entry("wide", all_evals=True)],
            [],
            {},
            {"multinode_evals": [[8, 32, 64, 128], [32], [4]], "multinode_agentic_evals": [16]},
        ),
    ],
)
def test_entries_decide_what_runs(fleet, entries, options, runs, evals):
    fleet.write(CHANGELOG, "".join(entries))
    matrix = plan(fleet, *options)
    assert (throughput(matrix), evaluated(matrix)) == (runs, evals)


def test_an_eval_is_its_throughput_job_without_the_fingerprint(fleet):
    fleet.write(CHANGELOG, entry("b"))
    matrix = plan(fleet)
    job = matrix["single_node"]["8k1k"][-1]
    assert job.pop("recipe-fingerprint") and (job["run-eval"], job["eval-only"]) == (False, False)
    assert matrix["evals"] == [job | {"run-eval": True, "eval-only": True}]


def test_changed_points_run_whatever_the_entry_says_and_a_stray_key_is_pointed_out(fleet):
    fleet.replace(MASTER, "[64, 128]", "[64, 256]")
    fleet.write(CHANGELOG, entry("b", "typo", evals_only=True))
    done = fleet.govern("resweep", "--affected", "--format", "matrix")
    matrix = json.loads(done.stdout)
    assert (throughput(matrix), evaluated(matrix)) == ({"8k1k": [64, 256]}, {"evals": [256]})
    assert "names typo, which is no config's key" in done.stderr


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            entry("a", no_evals=True),
            ["--all-evals"],
            "no-evals has no evals, so it cannot go with --all-evals",
        ),
        (entry("a", append_only=True), ["--evals-only"], "cannot go with --evals-only"),
        (entry("a", no_evals=True, evals_only=True), [], "cannot go with evals-only"),
        (entry("a", evals_only="true"), [], "evals-only must be true or false"),
        (entry("a", eval_min_prefill_ep="8"), [], "must be a whole number"),
        (entry("a", scenario_type=["agentic"]), [], "'agentic' is not one of"),
    ],
)
def test_an_unclear_entry_is_refused(fleet, text, options, message):
    fleet.write(CHANGELOG, text)
    done = fleet.govern("resweep", "--affected", "--format", "matrix", *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"{CHANGELOG}:1: " in done.stderr and message in done.stderr


def test_the_later_layout_evaluates_each_engine_environment(corpus_change):
    """That pull request's own sweep evaluated these two."""
    assert evaluated(plan(corpus_change("4887"))) == {"agentic_evals": [1, 48]}


def test_a_vendors_suite_is_run_on_every_agentic_job_and_before_the_usual_one(today):  # noqa: F811
    today.write("govern.toml", '[evals.suites]\nm = { framework = "vendor", suite = "tools" }\n')
    today.replace(LATER_MASTER, "kv-offloading: none,", "kv-offloading: none, require-power: true,")
    today.append(LATER_CHANGELOG, entry("one", "two"))
    matrix = plan(today)
    found = [(job["conc"], job["eval-framework"], job["eval-suite"]) for job in matrix["agentic_evals"]]
    assert found == [*((conc, "vendor", "tools") for conc in (1, 2, 4, 8, 16)), (16, "lm-eval", "")]
    assert not any(job.get("require-power") for job in matrix["agentic_evals"])
    assert [(job["eval-conc"], job["eval-framework"]) for job in matrix["multinode_evals"]] == [
        (128, "lm-eval")
    ]


def job(conc, *, scenario="agentic-coding", environment="", **fields):
    labels = {"model-prefix": "m", "isl": 8192, "osl": 1024, "tp": 1, "conc": conc}
    if isinstance(conc, list):
        labels |= {role: multi()[role] for role in ("prefill", "decode")}
    return MatrixJob(
        labels | {name.replace("_", "-"): value for name, value in fields.items()}, scenario, environment
    )


def later_evals(*batches, every=False):
    rules = settings_for(None, {"preset": "inferencex-e"}).values["evals"]
    lists = eval_lists([JobBatch(jobs, every, 1) for jobs in batches], rules)
    return [fields for listed in lists.values() for fields in listed]


def test_of_duplicates_the_job_without_offload_stays_and_then_the_first():
    offloading, first, second = job(8, image="a", kv_offloading="dram"), job(8, image="b"), job(8, image="c")
    assert [fields["image"] for fields in later_evals([offloading, first], [second])] == ["b"]


def test_a_job_for_all_concurrencies_loses_only_the_contested_ones():
    jobs = [
        job([16, 32], scenario="fixed-seq-len", srt_recipe="a"),
        job([32, 64], scenario="fixed-seq-len", srt_recipe="b"),
    ]
    assert [fields["conc"] for fields in later_evals(jobs, every=True)] == [[16, 32], [64]]


def test_each_multinode_environment_gets_an_eval_however_low_its_concurrency():
    jobs = [job([32], srt_recipe="a"), job([2], srt_recipe="b")]
    jobs += [job([4], srt_recipe="c", environment="other"), job([8], srt_recipe="d", environment="other")]
    assert [fields["eval-conc"] for fields in later_evals(jobs)] == [32, 8]


JOBS = st.builds(
    job,
    st.sampled_from([1, 16, 32, 64, [8], [16, 32], [32, 64]]),
    scenario=st.just("fixed-seq-len"),
    image=st.sampled_from("ab"),
)


@pytest.mark.slow
@given(st.lists(JOBS, max_size=8), st.booleans())
def test_asking_twice_adds_no_eval_and_none_is_made_up(jobs, every):
    once = later_evals(jobs, every=every)
    assert later_evals(jobs, jobs, every=every) == once
    offered = {conc for one in jobs for conc in one.concurrencies}
    assert {conc for fields in once for conc in MatrixJob(fields, "", "").concurrencies} <= offered
