import gzip
import json

from tests.sweep.lab import MASTER

ENTRY = "- config-keys: [tiny]\n  description: [More.]\n  pr-link: XXX\n"


def jobs(repo, *args):
    done = repo.govern("resweep", *args, "--format", "matrix")
    assert done.returncode == 0, done.stderr
    matrix = json.loads(done.stdout)
    return [
        job for nodes in ("single_node", "multi_node") for listed in matrix[nodes].values() for job in listed
    ]


def concurrencies(repo, *args):
    return [job["conc"] for job in jobs(repo, "--affected", *args)]


def test_all_gives_upstreams_jobs_at_the_corpus_tip(corpus, history):
    by_key = json.loads(gzip.decompress((corpus / "jobs.json.gz").read_bytes()))
    ours = jobs(history, "--all")
    assert all(len(job.pop("recipe-fingerprint")) == 64 for job in ours)
    expected = [job for listed in by_key.values() for job in listed]
    texts = [sorted(json.dumps(job, sort_keys=True) for job in side) for side in (ours, expected)]
    assert texts[0] == texts[1]


def test_the_document_has_the_workflows_keys_and_no_other(corpus_change):
    repo = corpus_change("4887")
    done = repo.govern("resweep", "--affected", "--format", "matrix")
    matrix = json.loads(done.stdout)
    assert done.stdout.count("\n") == 1
    assert list(matrix) == [
        *(
            "single_node",
            "multi_node",
            "evals",
            "agentic_evals",
            "multinode_evals",
            "multinode_agentic_evals",
        ),
        "changelog_metadata",
    ]
    assert (list(matrix["single_node"]), matrix["multi_node"]) == (["agentic"], {})
    assert matrix["changelog_metadata"]["base_ref"] == repo.git("rev-parse", "main")
    (entry,) = matrix["changelog_metadata"]["entries"]
    assert entry["config-keys"] == ["kimik3.1-fp4-mi355x-vllm-agentic-dspark"]


def test_a_touched_config_comes_whole_unless_partial_is_given(corpus_change):
    repo = corpus_change("4887")
    assert concurrencies(repo) == [1, 4, 10, 16, 24, 32, 48]
    assert concurrencies(repo, "--partial") == [1, 4, 10, 16, 24, 32]


def test_an_append_only_change_gives_only_its_new_points(lab):
    lab.repo.replace(MASTER, "[1, 2, 4]", "[1, 2]")
    lab.settle()
    lab.repo.replace(MASTER, "[1, 2]", "[1, 2, 4]")
    lab.repo.write("perf-changelog.yaml", ENTRY)
    assert concurrencies(lab.repo) == [1, 2, 4]
    lab.repo.append("perf-changelog.yaml", "  append-only: true\n")
    assert concurrencies(lab.repo) == [4]


def test_a_false_claim_of_append_only_still_gives_the_whole_curve(lab):
    lab.retune()
    lab.repo.write("perf-changelog.yaml", ENTRY + "  append-only: true\n")
    assert concurrencies(lab.repo) == [1, 2, 4]


def test_upstreams_fingerprint_follows_the_variant_and_not_the_concurrency(lab):
    one, two, four = (job["recipe-fingerprint"] for job in jobs(lab.repo, "--all"))
    assert one == two != four


def test_a_config_that_an_entry_names_for_a_plain_rerun_comes_whole(lab):
    lab.repo.write("perf-changelog.yaml", ENTRY)
    assert concurrencies(lab.repo) == [1, 2, 4]
    assert concurrencies(lab.repo, "--partial") == [1, 2, 4]
    assert "a new entry names tiny" in lab.run("--affected", "--dry-run").stderr
