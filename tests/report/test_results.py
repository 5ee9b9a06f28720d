import json

import pytest
from jsonschema import validate

from govern.yaml.validation import shipped_schema
from tests.report.lab import CONCS, MASTER, RECIPE, entry, figures, recipe, upstream_row
from tests.results.test_store import SAMPLES


def statuses(done):
    return [row["status"] for row in json.loads(done.stdout)["rows"]]


def test_importing_twice_adds_nothing_and_equal_rows_are_repeats(lab):
    rows = [upstream_row(1), upstream_row(1), upstream_row(2)]
    assert lab.start().import_rows(rows).stdout.startswith("imported 3 results of 2 points")
    again = lab.import_rows(rows[::-1], "--format", "json")
    assert (again.returncode, statuses(again)) == (0, ["present"] * 3)
    assert [(run.origin, run.verified) for run in lab.stored()] == [("imported", False)] * 3


def test_rows_that_fit_no_point_or_several_are_reported_and_the_rest_is_stored(lab):
    lab.write("recipes/m/other.yaml", recipe({2: {"max-num-seqs": 8}}))
    lab.start(entry() + entry("twin", [2], row={"srt-recipe": "other.yaml"}))
    done = lab.import_rows([upstream_row(1), upstream_row(2), upstream_row(3), upstream_row(4, tp=2), 7])
    assert done.returncode == 1
    assert [line.partition(": ")[2] for line in done.stdout.splitlines()[:4]] == [
        "row 2: ambiguous: it fits m-h100/1k1k/tp1/c2, twin/1k1k/tp1/c2; choose with --only",
        "row 3: unmatched: no point has concurrency 3",
        "row 4: unmatched: the nearest point, m-h100/1k1k/tp1/c4, has tp 1, not 2",
        "row 5: unusable: a row needs `conc`, and `model` or `infmax_model_prefix`",
    ]
    assert lab.import_rows([upstream_row(2)], "--only", "twin").returncode == 0
    assert sorted(run.point for run in lab.stored()) == ["m-h100/1k1k/tp1/c1", "twin/1k1k/tp1/c2"]


def test_absent_metrics_stay_absent(lab):
    row = upstream_row(1, median_ttft=None, median_e2el=float("nan"), p90_e2el="n/a", mean_ttft=True)
    lab.start().import_rows([row])
    assert lab.stored()[0].metrics.keys() == {"tput_per_gpu", "median_intvty"}


def test_a_row_with_no_throughput_is_stored_as_invalid(lab):
    assert "stored as invalid" in lab.start().import_rows([upstream_row(1, tput_per_gpu=0)]).stdout
    assert lab.report("--all")["by_conc"][1]["source"] == "missing"


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([upstream_row(4)], indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps([upstream_row(4)]).encode("utf-16"),
        json.dumps(upstream_row(4)).encode(),
        json.dumps([upstream_row(4, tp="1", dp_attention=False, hw="cluster:h100") | {"conc": "4"}]).encode(),
        json.dumps([upstream_row(4, note="\ud800")]).encode(),
    ],
    ids=["notepad", "powershell", "one object", "other spellings", "half a character"],
)
def test_a_file_as_people_save_it_gives_the_same_result(lab, content):
    assert lab.start().import_rows(content).returncode == 0
    assert [(run.conc, run.metrics) for run in lab.stored()] == [(4, figures(4))]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not JSON"),
        (b"conc,tp\n1,1\n", "not JSON"),
        (b"[]", "no result row"),
        (b"[" * 10**5, "not JSON"),
    ],
    ids=["empty", "csv", "no rows", "deep"],
)
def test_a_file_of_something_else_is_refused_in_one_line(lab, content, cause):
    done = lab.start().import_rows(content)
    assert (done.returncode, done.stderr.count("\n"), lab.stored()) == (2, 1, [])
    assert cause in done.stderr


def test_a_dry_run_writes_nothing(lab):
    assert lab.start().import_rows([upstream_row(1)], "--dry-run").stdout.startswith("would import 1 result")
    assert lab.stored() == []


def test_the_two_ways_to_name_the_wrong_revision_are_pointed_out(lab):
    lab.start().retune(4)
    assert "commit it first" in lab.import_rows([upstream_row(4)], rev="HEAD").stderr
    lab.commit()
    assert "one of the two is wrong" in lab.import_rows([upstream_row(4)], rev="HEAD").stdout
    assert "counts for both base and head of c4" in lab.govern("report").stdout


def test_a_metric_that_is_no_number_is_named(lab):
    assert (
        "tput_per_gpu '1,234.5'" in lab.start().import_rows([upstream_row(1, tput_per_gpu="1,234.5")]).stdout
    )


def test_an_export_that_fails_leaves_its_file_alone(lab):
    lab.start().write("agg.json", "[1]")
    assert lab.govern("results", "export", "-o", "agg.json").returncode == 1
    lab.measure(1)
    assert (lab.govern("results", "export", "-o", "agg.json").returncode, lab.read("agg.json")) == (1, "[1]")


def test_stored_files_meet_the_published_schemas_and_hold_no_token(lab):
    lab.start().write(RECIPE, recipe({1: {"api-key": "hunter2hunter2"}}))
    lab.import_rows([upstream_row(1)], rev=lab.commit())
    lab.govern("results", "revoke", lab.stored()[0].id, "--reason", "a test")
    files = [*(lab.path / "perf-results").rglob("*.json"), *SAMPLES.rglob("*.json")]
    assert len(files) == 4
    for file in files:
        validate(
            json.loads(file.read_text()), shipped_schema("revocation" if "revoked" in file.name else "result")
        )
        assert "hunter2" not in file.read_text()


def test_a_revoked_result_stops_counting_and_an_import_does_not_bring_it_back(lab):
    rows = [upstream_row(1), upstream_row(1, tput_per_gpu=5)]
    lab.start().import_rows(rows)
    bad = next(run for run in lab.json("results", "list")["results"] if run["metrics"]["tput_per_gpu"] == 5)
    assert lab.govern("results", "revoke", bad["id"][:8], "--reason", "throttled").returncode == 0
    assert "stays revoked: throttled" in lab.import_rows(rows).stdout
    assert "already revoked" in lab.govern("results", "revoke", bad["id"], "--reason", "again").stdout
    assert lab.report("--all")["by_conc"][1]["metrics"]["tput_per_gpu"]["head"] == figures(1)["tput_per_gpu"]
    states = {(run["state"], run["reason"]) for run in lab.json("results", "list", "m-h100")["results"]}
    assert states == {("valid", None), ("revoked", "throttled")}


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["a1", "zz", "--reason", "x"], "no result has"),
        (["a", "--reason", "x"], "2 results have"),
        (["a1", "--reason", " "], "the reason is empty"),
    ],
)
def test_a_doubtful_revocation_revokes_nothing(lab, args, cause):
    lab.start().measure(1, id="a1")
    lab.measure(1, id="a2")
    done = lab.govern("results", "revoke", *args)
    assert (done.returncode, cause in done.stderr) == (2, True)
    assert not list(lab.path.rglob("*.revoked.json"))


def test_the_list_marks_results_of_settings_that_are_gone(lab):
    lab.start().measure(1, 2)
    lab.retune(2)
    assert [run["state"] for run in lab.json("results", "list")["results"]] == ["valid", "outdated"]


def test_an_export_has_upstreams_shape_and_imports_as_nothing_new(lab):
    lab.start().measure()
    done = lab.govern("results", "export")
    rows = json.loads(done.stdout)
    assert done.returncode == 0
    assert all(upstream_row(conc).items() <= row.items() for conc, row in zip(CONCS, rows, strict=True))
    assert statuses(lab.import_rows(rows, "--format", "json")) == ["present"] * len(CONCS)


def test_an_exported_row_is_not_joined_to_a_retuned_point(lab):
    lab.start().measure()
    rows = json.loads(lab.govern("results", "export").stdout)
    lab.retune(1)
    assert statuses(lab.import_rows(rows[:1], "--format", "json", rev=lab.commit())) == ["unmatched"]


def test_an_export_with_gaps_fails_unless_they_are_accepted(lab):
    lab.start().measure()
    lab.write(MASTER, entry() + entry("more", [64]))
    done = lab.govern("results", "export", "m-h100")
    assert (done.returncode, "no result for more/1k1k/tp1/c64" in done.stderr) == (1, True)
    assert lab.govern("results", "export", "--partial").returncode == 0
    assert lab.govern("results", "export", "--rev", "main").returncode == 0


def test_imported_rows_are_exported_as_they_came(corpus, corpus_change):
    repo, file = corpus_change("4887"), corpus / "changes" / "4887" / "results-base.json"
    repo.govern("results", "import", file, "--rev", "main")
    rows = json.loads(repo.govern("results", "export", "--rev", "main").stdout)
    upstream = [{name: value for name, value in row.items() if "govern" not in name} for row in rows]
    assert upstream == json.loads(file.read_text())
