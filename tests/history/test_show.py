from govern.results.records import Result
from govern.results.store import Store
from tests.governed import AGENTIC, DISAGG, FILES, FIXED, MASTER, RECIPE, SCRIPT

C16 = f"{AGENTIC}/agentic/tp4-mtp/c16"
SEQS = "recipe.roles.agg.args.max-num-seqs"


def shown(repo, *args):
    return {setting["name"]: setting for setting in repo.json("show", *args)["settings"]}


def source(repo, setting):
    """The layer, and the text of the line."""
    return setting["layer"], repo.read(setting["path"]).splitlines()[setting["line"] - 1].strip()


def test_each_value_has_its_layer_and_line(governed):
    governed.write("configs/srt-recipes/agentic.yaml", "slurm:\n  time_limit: 4h\n")
    governed.replace(RECIPE, "tensor-parallel-size", "tensor_parallel_size")
    governed.replace("golden_al_distribution/m_mtp.yaml", "M:", "source_run: 1\nM:")
    settings = shown(governed, C16)
    expected = {
        "image": ("config", "image: vllm/vllm-openai:v0.20.1"),
        SEQS: ("override_c16", "max-num-seqs: 8"),
        "recipe.roles.agg.args.tensor-parallel-size": ("base", "tensor_parallel_size: 4"),
        "recipe.engine.type": ("base", "engine: vllm"),
        "recipe.slurm.time_limit": ("shared block", "time_limit: 4h"),
        "golden-acceptance": ("golden curve", "thinking_on: {1: 1.8, 3: 2.9, 5: 3.4}"),
    }
    assert {name: source(governed, settings[name]) for name in expected} == expected
    assert [settings[name]["layer"] for name in ("tp", "conc", "pp", "total-cpu-dram-gb")] == [
        "row",
        "row",
        "default",
        "derived",
    ]
    drafts = settings["recipe.roles.agg.args.speculative-config.num_speculative_tokens"]
    assert (drafts["value"], source(governed, drafts)[1][:18]) == (3, "speculative-config")


def test_a_zip_group_and_a_worker_lead_to_their_own_lines(governed):
    zipped = "zip_override_low:\n  roles:\n    agg:\n      args:\n        max-num-seqs:\n"
    governed.replace(
        RECIPE, "zip_override_low:\n", zipped + "".join(f"        - {n}\n" for n in (1, 2, 3, 5))
    )
    governed.replace(
        MASTER,
        '["CONFIG_FILE=recipes/m/1p2d.yaml"]',
        "\n          - CONFIG_FILE=recipes/m/1p2d.yaml\n          - A=1",
    )
    assert source(governed, shown(governed, f"{AGENTIC}/*/c4")[SEQS]) == ("zip_override_low[2]", "- 3")
    settings = shown(governed, f"{DISAGG}/*/c8")
    assert source(governed, settings["prefill.additional-settings.A"]) == ("row", "- A=1")
    assert source(governed, settings["isl"]) == ("block", "- isl: 8192")
    assert settings["prefill.pp"]["layer"] == "default"


def test_each_value_has_the_commit_that_last_changed_it(governed):
    start = governed.git("rev-parse", "HEAD")
    governed.replace(RECIPE, "max-num-seqs: 8", "max-num-seqs: 7")
    retuned = governed.commit("Retune (#7)")
    governed.replace(RECIPE, "max-num-seqs: 7", "max-num-seqs:   7  # Enough.")
    governed.replace(MASTER, f"{AGENTIC}:", "renamed:")
    governed.commit("Tidy up")
    governed.replace(MASTER, "v0.20.1", "v0.21.0")
    settings = shown(governed, "renamed/*/c16")
    assert [settings[name]["commit"] for name in (SEQS, "model", "image")] == [retuned, start, None]
    assert settings[SEQS]["pr"] == 7
    earlier = shown(governed, C16, "--rev", start)[SEQS]
    assert (earlier["value"], earlier["commit"]) == (8, start)


def test_a_script_that_moves_keeps_the_commit_of_its_last_edit(governed):
    governed.write(SCRIPT, "serve --mem 0.9\n")
    edited = governed.commit()
    moved = SCRIPT.replace(".sh", "_sglang.sh")
    governed.git("mv", SCRIPT, moved)
    governed.commit()
    assert shown(governed, f"{FIXED}/*/c4")[f"script:{moved}"]["commit"] == edited
    assert f"{moved} builds it" in governed.govern("show", f"{FIXED}/*/c4").stdout


def test_the_command_and_the_results_for_the_fingerprint_follow(governed):
    (point,) = governed.points(C16)
    facts = {"fingerprint_scheme": 1, "point": C16, "config": AGENTIC, "conc": 16, "validity": "valid"}
    Store(governed.path / "perf-results").add(
        Result(fingerprint=point.fingerprint, origin="measured", metrics={"tput_per_gpu": 1234.5}, **facts),
        Result(fingerprint=point.fingerprint, origin="imported", **facts),
        Result(fingerprint="0" * 64, origin="measured", **facts),
    )
    document = governed.json("show", C16)
    assert "vllm serve lab/M" in " ".join(document["command"])
    assert [result["objection"] for result in document["results"]] == [None, "unverified (imported)"]
    text = governed.govern("show", C16).stdout
    assert "--max-num-seqs 8" in text
    assert "1,234.5" in text


def test_a_point_that_is_not_committed_says_so(repo):
    for name, text in FILES.items():
        repo.write(name, text)
    assert {setting["commit"] for setting in shown(repo, C16).values()} == {None}
    assert "added: not committed" in repo.govern("show", C16).stdout


def test_a_name_for_several_points_is_refused_with_one_of_them(governed):
    done = governed.govern("show", FIXED)
    assert done.returncode == 2
    assert f"has 5 points; name one, such as {FIXED}/1k1k/tp8/c4" in done.stderr
