"""`govern status`, its page, and the measurements in `govern log`."""

import json
import re

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from govern.cli import govern
from govern.history import timeline
from tests.report.lab import MASTER, RECIPE, Lab, entry, figures, recipe
from tests.results.test_first_scheme import old  # noqa: F401
from tests.support import git

CONCS = (1, 2, 4)


class Fleet(Lab):
    def commit_on(self, day, message="Change"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("GIT_COMMITTER_DATE", f"{day}T12:00:00+00:00")
            return self.commit(message)

    def status(self, *args):
        """In this process, since the tests ask often."""
        words = ["-C", str(self.path), "status", "--format", "json", *args]
        document = json.loads(CliRunner().invoke(govern, words, catch_exceptions=False).stdout)
        return {config["config"]: config for config in document["configs"]}

    def counts(self, key="m-h100"):
        config = self.status()[key]
        return config["measured"], config["stale"], config["missing"]


def start(path):
    fleet = Fleet.create(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", "2020-01-01T12:00:00+00:00")
        return fleet.start(entry(concs=CONCS))


@pytest.fixture
def fleet(tmp_path):
    return start(tmp_path / "fleet")


def test_a_point_goes_from_missing_to_measured_to_stale(fleet):
    assert fleet.counts() == (0, 0, 3)
    fleet.measure(1, 2)
    assert fleet.counts() == (2, 0, 1)
    fleet.retune(2, 4)
    assert fleet.counts() == (1, 1, 1)
    fleet.commit()
    assert fleet.status()["m-h100"]["stale_points"] == ["m-h100/1k1k/tp1/c2"]
    fleet.retune()
    assert fleet.counts() == (2, 0, 1)


def test_a_version_that_was_measured_and_never_committed_makes_its_point_stale(fleet):
    fleet.retune(4, seqs=8)
    fleet.measure(4)
    fleet.retune(4, seqs=16)
    assert fleet.counts() == (0, 1, 2)


def test_results_that_never_counted_leave_a_point_missing(fleet):
    fleet.measure(1, validity="invalid")
    fleet.measure(2, origin="substitute")
    (revoked,) = fleet.measure(4)
    assert fleet.govern("results", "revoke", revoked.id, "--reason", "A noisy host.").returncode == 0
    assert fleet.counts() == (0, 0, 3)
    fleet.retune(*CONCS)
    assert fleet.counts() == (0, 0, 3)


def test_an_imported_result_counts_and_is_marked(fleet):
    fleet.measure(1, origin="imported")
    assert (fleet.counts(), fleet.status()["m-h100"]["unverified"]) == ((1, 0, 2), 1)
    assert re.search(r"m-h100 +3 +\*1 +0 +2 ", fleet.govern("status").stdout)


def test_a_point_is_followed_through_a_new_topology_and_a_new_key(fleet):
    fleet.measure(1)
    fleet.write(MASTER, entry(concs=CONCS, row={"ep": 2}))
    fleet.commit_on("2020-02-01")
    fleet.write(MASTER, entry("renamed", concs=CONCS, row={"ep": 2}))
    for _ in ("in the working tree", "committed"):
        assert (fleet.counts("renamed"), fleet.status()["renamed"]["image_since"]) == (
            (0, 1, 2),
            "2020-01-01",
        )
        fleet.commit_on("2020-03-01")


def test_a_replay_for_one_config_follows_it_through_new_keys(fleet, monkeypatch):
    fleet.measure()
    others = entry("a-h200", concs=(8,), runner="h200") + entry("b-h200", concs=(4,), runner="h200")
    fleet.write(MASTER, entry("second") + others)
    fleet.commit_on("2020-02-01")
    fleet.retune(4)
    fleet.commit_on("2020-03-01")
    fleet.write(MASTER, entry("third") + others)

    monkeypatch.setattr(timeline, "_SHORT", 0)
    arguments = ["-C", str(fleet.path), "--no-cache", "status", "third", "--format", "json"]
    (config,) = json.loads(CliRunner().invoke(govern, arguments).stdout)["configs"]
    assert (config["measured"], config["stale"], config["image_since"]) == (2, 1, "2020-01-01")
    assert config == fleet.status()["third"]


def test_the_image_dates_from_the_commit_that_last_brought_it(fleet, tmp_path):
    fleet.replace(MASTER, ":v1", ":v2")
    assert fleet.status()["m-h100"]["image_since"] is None and "uncommitted" in fleet.govern("status").stdout
    fleet.commit_on("2020-02-01")
    fleet.replace(MASTER, ":v2", ":v1")
    back = fleet.commit_on("2020-03-01", "Go back (#7)")
    fleet.write(MASTER, entry(concs=(8, 16)))
    fleet.commit_on("2020-04-01")
    config = fleet.status()["m-h100"]
    found = [config[name] for name in ("image", "image_since", "image_commit", "image_pr")]
    assert found == ["vllm/vllm-openai:v1", "2020-03-01", back, 7]

    git(tmp_path, "clone", "-q", "--depth=1", fleet.path.as_uri(), "shallow")
    assert Fleet(tmp_path / "shallow").status()["m-h100"]["image_since"] is None


def test_the_cost_is_that_of_the_stale_and_missing_points(fleet):
    assert [fleet.status()["m-h100"][name] for name in ("gpu_hours", "unpriced")] == [0, 3]
    assert re.search(r" unknown +2020-01-01", fleet.govern("status").stdout)
    fleet.measure(run_seconds=1800, startup_seconds=900)
    fleet.retune(4)
    document = fleet.json("status")
    assert (document["gpu_hours"], document["configs"][0]["gpu_hours"], document["unpriced"]) == (
        0.75,
        0.75,
        0,
    )


@pytest.mark.slow
def test_it_sorts_and_filters(fleet):
    fleet.measure()
    fleet.append(MASTER, entry("a-h200", concs=(8,), runner="h200", image="lab/engine:v3"))
    fleet.append(MASTER, entry("z-h200", concs=(16, 32), runner="h200"))
    fleet.retune(1)
    for args, keys in [
        ([], "amz"),
        (["--sort", "missing"], "zam"),
        (["--sort", "age"], "maz"),
        (["--having", "stale"], "m"),
        (["--runner", "h2*", "--with-image", "vllm/*"], "z"),
        (["--older-than", "30"], "m"),
        (["*-h200"], "az"),
    ]:
        assert "".join(key[0] for key in fleet.status(*args)) == keys, args
    assert "leave out every config" in fleet.govern("status", "--runner", "tpu").stdout
    assert "did you mean m-h100?" in fleet.govern("status", "m-h10").stderr


def test_a_config_that_cannot_be_read_is_named_and_hides_no_other(fleet):
    fleet.append(MASTER, entry("broken", row={"tp": "many"}))
    done = fleet.govern("status")
    assert "broken cannot be read" in done.stderr and "Not counted: 1 " in done.stdout
    document = fleet.json("status")
    assert (document["points"], [fault["config"] for fault in document["unreadable"]]) == (3, ["broken"])


def test_it_reads_another_format(repo):
    recipe = {"name": "one", "model": {"path": "m", "container": "lab/sglang:v1", "precision": "fp8"}}
    recipe["resources"] = {"gpu_type": "h100", "agg_nodes": 1, "agg_workers": 1, "gpus_per_node": 8}
    recipe["benchmark"] = {"type": "sa-bench", "isl": 1024, "osl": 1024, "concurrencies": [4, 8]}
    fleet = Fleet(repo.path)
    fleet.write("govern.toml", 'preset = "srt-slurm"\n')
    fleet.write("recipes/h100/one.yaml", json.dumps(recipe))
    fleet.commit_on("2020-01-01")
    fleet.measure(4)
    fleet.replace("recipes/h100/one.yaml", ":v1", ":v2")
    fleet.commit_on("2020-02-01")
    (config,) = fleet.status().values()
    found = [config[name] for name in ("stale", "missing", "image", "image_since")]
    assert found == [1, 1, "lab/sglang:v2", "2020-02-01"]


def test_it_works_before_the_first_commit(fleet):
    fleet.git("checkout", "-q", "--orphan", "fresh")
    assert (fleet.counts(), fleet.status()["m-h100"]["image_since"]) == ((0, 0, 3), None)


def test_results_of_the_first_scheme_count_for_present_and_earlier_versions(old):  # noqa: F811
    (config,) = old.json("status", "recipe")["configs"]
    assert config["measured"] == config["points"]
    events = [event for event in old.json("log", "recipe")["events"] if event["point"]]
    assert {event["type"] for event in events} == {"point-added", "point-changed"}
    assert all(event["measurement"] for event in events)


def test_the_page_draws_each_version_and_marks_the_image(fleet):
    hostile = "lab/<script>alert(1)</script>:v2"
    fleet.measure(1, 2)
    fleet.replace(MASTER, "vllm/vllm-openai:v1", hostile)
    fleet.commit_on("2020-02-01", "Bump (#5)")
    fleet.measure(1, scales=(1.5,))
    assert fleet.govern("status", "-o", "out/page.html").returncode == 0
    page = fleet.read("out/page.html")
    tips = re.findall(r"<circle[^>]*><title>(c\d), \w+ (\S+?)(?: #5)?: (\S+) tokens/s<", page)
    assert tips == [
        ("c1", "2020-01-01", "355.6"),
        ("c1", "2020-02-01", "533.3"),
        ("c2", "2020-01-01", "640.0"),
    ]
    assert page.count('class="mark"') == 2 and "#5: new image lab/&lt;script&gt;" in page
    assert "<script" not in page
    assert fleet.govern("status", "-o", "page.json").returncode == 2


def test_log_shows_each_versions_measurement(fleet):
    point = "m-h100/1k1k/tp1/c4"
    assert "result" not in fleet.govern("log", point).stdout
    fleet.measure(4, scales=(1.0, 2.0))
    for seqs in (8, 16):
        fleet.retune(4, seqs=seqs)
        fleet.commit()
    fleet.measure(4, origin="imported")
    first, second, third = (event["measurement"] for event in fleet.json("log", point)["events"])
    assert (first["tput_per_gpu"], first["runs"]) == (pytest.approx(figures(4, 1.5)["tput_per_gpu"]), 2)
    assert (second, third["interactivity"]) == (None, figures(4)["median_intvty"])
    assert re.findall(r"c4  (.*result.*)", fleet.govern("log", point).stdout) == [
        "result: 1,067 tokens/s per device, 133.3 tokens/s/user median (1 run on H100, imported, unverified)",
        "no result",
        "result: 1,600 tokens/s per device, 200.0 tokens/s/user median (2 runs on H100)",
    ]


STEPS = st.tuples(
    st.sampled_from(["retune", "measure", "commit"]), st.sampled_from(CONCS), st.sampled_from([8, 16])
)


@pytest.mark.slow
@settings(max_examples=6)
@given(st.lists(STEPS, min_size=4, max_size=10))
def test_the_counts_follow_any_order_of_edits_runs_and_commits(tmp_path_factory, steps):
    fleet = start(tmp_path_factory.mktemp("orders") / "fleet")
    tuned, measured = {}, {conc: set() for conc in CONCS}
    for action, conc, seqs in steps:
        if action == "retune":
            tuned[conc] = seqs
            fleet.write(RECIPE, recipe({conc: {"max-num-seqs": seqs} for conc, seqs in tuned.items()}))
        elif action == "measure":
            fleet.measure(conc)
            measured[conc].add(tuned.get(conc))
        else:
            fleet.commit()
        fleet.status()  # Whatever it leaves in the cache must not outlast the next step.
    fresh = sum(tuned.get(conc) in measured[conc] for conc in CONCS)
    missing = sum(not measured[conc] for conc in CONCS)
    assert fleet.counts() == (fresh, 3 - fresh - missing, missing)
