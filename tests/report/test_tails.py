"""Comparing a tail statistic, and a threshold for each metric."""

from tests.report.lab import figures


def with_tail(conc, scale):
    """Only the tail of TTFT moves."""
    return figures(conc) | {"p99_ttft": scale}


def retuned(lab, settings=""):
    lab.start(settings=settings).measure(4, metrics=with_tail)
    lab.retune(4)
    lab.measure(4, scales=[1.1], metrics=with_tail)


def fails(lab, *args):
    return lab.govern("report", "--fail-on-regression", *args).returncode


def test_a_tail_shows_what_the_median_hides_and_a_missing_one_is_named(lab):
    retuned(lab)
    assert (fails(lab), fails(lab, "--statistic", "p99")) == (0, 1)
    point = lab.report("--statistic", "p99")["by_conc"][4]
    assert round(point["metrics"]["ttft"]["delta_pct"]) == 10
    assert "a result has no p99 of interactivity, E2E latency" in point["notes"]


def test_a_metrics_own_threshold_wins_and_the_command_line_wins_over_settings(lab):
    retuned(lab, '[report]\nstatistic = "p99"\nthresholds = { ttft = 15 }\n')
    assert "over 5% worse (TTFT 15%)" in lab.govern("report").stdout
    assert fails(lab) == 0
    assert fails(lab, "--threshold", "8") == 1
    assert fails(lab, "--threshold", "ttft=12", "--threshold", "8") == 0
    assert fails(lab, "--threshold", "tftt=12") == 2
