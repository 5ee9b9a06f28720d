import pytest

from tests.report.lab import CONCS, MASTER, RECIPE, entry, figures, recipe

NOISY = (0.99, 1.0, 1.01)


def sources(report):
    return {conc: point["source"] for conc, point in report["by_conc"].items()}


@pytest.mark.slow
def test_the_published_figures_of_a_real_pull_request(corpus, corpus_change):
    repo, folder = corpus_change("4887"), corpus / "changes" / "4887"
    repo.commit()
    for name, rev in (("base", "main"), ("head", "HEAD")):
        assert repo.govern("results", "import", folder / f"results-{name}.json", "--rev", rev).returncode == 0
    points = {point["conc"]: point for point in repo.json("report", "--threshold", "5")["points"]}
    changes = {conc: round(p["metrics"]["tput_per_gpu"]["delta_pct"], 1) for conc, p in points.items()}
    assert changes == {1: 2.6, 4: -0.4, 10: -8.3, 16: 3.0, 24: 3.2, 32: 7.6, 48: 0}
    assert [conc for conc, point in points.items() if point["source"] != "measured"] == [48]
    assert points[48]["source"] == "carried"
    assert points[48]["notes"] == ["its 3 runs differ by 11.1% in throughput"]
    assert [conc for conc, point in points.items() if point["regression"]] == [10]
    assert points[10]["metrics"]["tput_per_gpu"]["verdict"] == "inconclusive"
    assert points[10]["metrics"]["ttft"]["head"] is None
    assert all(point["unverified"] for point in points.values())
    assert repo.govern("report").returncode == 0
    assert repo.govern("report", "--fail-on-regression").returncode == 1
    assert repo.govern("report", "--fail-on-regression", "--threshold", "20%").returncode == 0


def test_a_narrow_sweep_keeps_the_whole_curve_across_configs(lab):
    lab.start(entry("low", [1, 2, 4]) + entry("high", [8, 16, 32]) + entry("other", [64], runner="h200"))
    lab.measure(1, 2, 4, 8, 16, rev="main")
    lab.retune(2, 4)
    lab.measure(4)
    report = lab.report()
    expected = {1: "carried", 2: "missing", 4: "measured", 8: "carried", 16: "carried", 32: "missing"}
    assert sources(report) == expected
    assert report["by_conc"][8]["results"]["head"]["commits"] == [lab.git("rev-parse", "main")]
    assert report["by_conc"][2]["metrics"]["tput_per_gpu"]["head"] is None
    assert "the curve is not whole: no result for c2, c32" in report["curves"][0]["warnings"]
    gate = lab.govern("report", "--fail-on-regression")
    assert (gate.returncode, "were not judged: 1" in gate.stderr) == (0, True)


def test_repeated_runs_give_each_verdict(lab):
    lab.start().measure(rev="main", scales=NOISY * 4)
    lab.retune(1, 2, 4, 8)
    for conc, level in ((1, 1.1), (2, 0.9), (4, 1.0)):
        lab.measure(conc, scales=[level * scale for scale in NOISY * 4])
    lab.measure(8, scales=[0.7, 1.0, 1.4])
    points = lab.report()["by_conc"]
    for conc, verdict in {1: "better", 2: "worse", 4: "same", 8: "inconclusive"}.items():
        assert {metric["verdict"] for metric in points[conc]["metrics"].values()} == {verdict}
    low, high = points[1]["metrics"]["tput_per_gpu"]["interval_pct"]
    assert 8 < low < 10 < high < 12
    assert [conc for conc, point in points.items() if point["regression"]] == [2]


def test_mixed_images_hardware_and_digests_are_named(lab):
    lab.start(entry("a", [1, 2, 4]) + entry("b", [8], image="vllm/vllm-openai:v2"))
    lab.measure(1, 2, image_digest="sha256:aa")
    lab.measure(4, image_digest="sha256:bb")
    lab.measure(8, hardware="H100 PCIe")
    assert lab.report("a")["curves"][0]["warnings"][:3] == [
        "the curve mixes images: vllm/vllm-openai:v1 for a; vllm/vllm-openai:v2 for b",
        "the curve mixes hardware: H100 for a; H100 PCIe for b",
        "the curve mixes digests of vllm/vllm-openai:v1: sha256:aa for c1, c2; sha256:bb for c4",
    ]


def test_removed_points_say_whether_they_were_on_the_frontier(lab):
    lab.start()
    lab.measure(1, 2, 16, 32, rev="main")
    lab.measure(4, rev="main", scales=[0.2])
    lab.write(MASTER, entry(concs=[1, 2, 16]))
    report = lab.report()
    removed = {point["conc"]: (point["on_frontier"], point["covered"]) for point in report["removed"]}
    assert removed == {4: (False, True), 8: (None, None), 32: (True, False)}
    assert "head's curve does not reach the removed c32" in report["curves"][0]["warnings"]
    assert "c32: removed; it was on the frontier" in lab.govern("report").stdout


def test_a_point_that_moves_to_other_hardware_leaves_its_curve_and_gets_no_verdict(lab):
    lab.start(entry(concs=[1])).measure(rev="main", scales=NOISY)
    lab.write(MASTER, entry(concs=[1], runner="h200"))
    lab.measure(scales=[2 * scale for scale in NOISY], hardware="H200")
    report = lab.report()
    assert [point["curve"] for point in report["removed"]] == ["m 1k1k h100 vllm fp8"]
    assert report["by_conc"][1]["metrics"]["tput_per_gpu"]["verdict"] == "inconclusive"
    assert "no verdict, since the hardware differs: base H100, head H200" in report["by_conc"][1]["notes"]


@pytest.mark.parametrize(("slow", "counted"), [((4,), 5), ((4, 8), 4)])
def test_a_frontier_under_five_points_warns(lab, slow, counted):
    lab.start(settings="[report]\nfrontier-points = 5\n").measure(*set(CONCS) - set(slow))
    lab.measure(*slow, scales=[0.2])
    [curve] = lab.report("--all")["curves"]
    assert curve["frontier_points"] == counted
    assert curve["warnings"] == ["fewer than 5 points on the frontier: 4 of the 6 with results"] * (
        counted < 5
    )


def test_a_figure_of_zero_is_set_aside_and_said_to_be(lab):
    lab.start().measure(1, 2, 4, 8, 16)
    lab.measure(32, metrics=lambda conc, _: figures(conc) | {"median_e2el": 0})
    report = lab.report("--all")
    assert report["by_conc"][32]["metrics"]["e2el"]["head"] is None
    assert report["curves"][0]["warnings"][0].startswith("the frontier leaves out c32")


def test_a_shared_edit_expires_results_only_on_request(lab):
    lab.start().measure(rev="main")
    lab.write("lib.sh", "warm_up 2\n")
    lab.measure(1, scales=[1.5])
    plain = lab.report()
    assert (plain["points"], "--include-shared" in plain["warnings"][0]) == ([], True)
    report = lab.report("--include-shared")
    assert sources(report) == dict.fromkeys(CONCS, "missing") | {1: "measured"}
    assert report["by_conc"][1]["metrics"]["tput_per_gpu"]["delta_pct"] == pytest.approx(50)


def test_a_branch_that_is_not_checked_out_brings_its_results(lab):
    lab.start().retune(4)
    lab.measure(4)
    lab.commit()
    lab.git("switch", "-q", "main")
    lab.measure()
    assert sources(lab.report("--head", "change")) == dict.fromkeys(CONCS, "carried") | {4: "measured"}


def test_a_damaged_file_is_named_and_the_rest_is_reported(lab):
    lab.start().measure()
    lab.write("perf-results/cut.json", '{"format": 1, "id"')
    report = lab.report("--all")
    assert report["summary"]["carried"] == len(CONCS)
    assert report["warnings"][0].startswith("perf-results/cut.json: skipped, Invalid JSON")


def test_a_token_in_a_recipe_reaches_no_report(lab):
    lab.start().write(RECIPE, recipe({4: {"api-key": "hunter2hunter2"}}))
    assert [change["new"] for change in lab.report()["by_conc"][4]["changes"]] == ["***"]


def test_the_threshold_in_settings_is_bases(lab):
    lab.start(settings="[report]\nregression-threshold = 2\n").measure(rev="main")
    lab.replace("govern.toml", "= 2", "= 50")
    lab.retune(4)
    lab.measure(4, scales=[0.97])
    assert lab.govern("report", "--fail-on-regression").returncode == 1


def test_a_change_that_touches_no_curve_says_how_to_see_results(lab):
    done = lab.start().govern("report")
    assert (done.returncode, "pass --all" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["m-h10"], "did you mean m-h100?"),
        (["--threshold", "nan"], "not a percentage"),
        (["--all", "m-h100"], "cannot go together"),
        (["--plot-format", "svg"], "needs --plots"),
    ],
)
def test_a_mistake_gets_one_line(lab, args, cause):
    done = lab.start().govern("report", *args)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_a_recipe_that_does_not_parse_is_not_reported_as_unchanged(lab):
    lab.start().write(RECIPE, "base: [")
    done = lab.govern("report")
    assert (done.returncode, RECIPE in done.stderr) == (2, True)
