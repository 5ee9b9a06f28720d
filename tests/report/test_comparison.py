import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from govern.report.comparison import Samples, compare, t_critical
from govern.report.settings import ReportSettings

SETTINGS = ReportSettings()


def one(base, head, *, higher=True, **options):
    return compare([Samples("m", higher, base, head, **options)], SETTINGS)[0]


def simulate(rng, noises, change=0.0):
    """A report of four metrics a point and three runs a side. Only the first point's first metric changes."""

    def runs(noise, level):
        return [level * math.exp(rng.gauss(0, noise)) for _ in range(3)]

    family = [
        Samples(metric, True, runs(noise, 1), runs(noise, 1 + (change if (index, metric) == (0, "a") else 0)))
        for index, noise in enumerate(noises)
        for metric in "abcd"
    ]
    return compare(family, SETTINGS)


@pytest.mark.parametrize(
    ("alpha", "freedom", "tabled"),
    [(0.05, 1, 12.706), (0.05, 2, 4.303), (0.01, 5, 4.032), (0.001, 12, 4.318), (0.05, 120, 1.980)],
)
def test_t_matches_the_printed_tables(alpha, freedom, tabled):
    assert t_critical(alpha, freedom) == pytest.approx(tabled, abs=5e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "noises",
    [[0.01], [0.1], [0.01] * 7, [0.1] * 7, [0.1, 0.002, 0.002, 0.01, 0.01, 0.03, 0.05], [0.05] * 35],
    ids=["one quiet", "one noisy", "quiet", "noisy", "uneven", "many"],
)
def test_at_most_one_report_in_twenty_finds_a_change_that_is_not_there(noises):
    rng, reports = random.Random(1), 200 if len(noises) > 7 else 500
    alarms = sum(any(c.verdict in ("better", "worse") for c in simulate(rng, noises)) for _ in range(reports))
    assert alarms / reports <= 0.05


@pytest.mark.parametrize(
    ("base_runs", "head_runs", "paired"), [(2, 2, False), (2, 6, False), (2, 2, True), (3, 3, True)]
)
def test_false_alarms_stay_rare_with_few_uneven_or_interleaved_runs(base_runs, head_runs, paired):
    rng = random.Random(3)

    def point(noise):
        drift = [rng.gauss(0, 0.05) * paired for _ in range(head_runs)]
        sides = ([math.exp(rng.gauss(level, noise)) for level in drift[:n]] for n in (base_runs, head_runs))
        return Samples("m", True, *sides, paired=paired)

    reports = (compare([point(noise) for noise in (0.01, 0.02, 0.03, 0.08)], SETTINGS) for _ in range(1000))
    assert sum(any(c.verdict in ("better", "worse") for c in report) for report in reports) <= 50


@pytest.mark.parametrize("points", [1, 2, 7, 35])
@pytest.mark.parametrize(("change", "verdict"), [(0.1, "better"), (-0.1, "worse")])
def test_a_ten_percent_change_is_found_under_one_percent_noise(points, change, verdict):
    rng, reports = random.Random(2), 100 if points > 7 else 300
    found = sum(simulate(rng, [0.01] * points, change)[0].verdict == verdict for _ in range(reports))
    assert found / reports >= 0.95


@pytest.mark.slow
def test_it_is_still_found_among_the_comparisons_of_two_thousand_points():
    rng = random.Random(4)
    sides = (
        [[level * math.exp(rng.gauss(0, 0.01)) for _ in range(3)] for level in (1, 1.1)] for _ in range(8000)
    )
    found = [c.verdict == "better" for c in compare([Samples("m", True, *runs) for runs in sides], SETTINGS)]
    assert sum(found) / len(found) >= 0.95


@pytest.mark.parametrize("head", [[50.0], [50.0, 50.1]])
def test_one_run_on_a_side_shows_the_difference_and_claims_nothing(head):
    result = one([100.0], head)
    assert result.delta_pct == pytest.approx(-50, abs=0.1)
    assert (result.verdict, result.interval_pct, result.regression) == ("inconclusive", None, True)


def test_the_interval_is_students_on_log_ratios_with_n_minus_one():
    step = math.exp(0.05)
    base = [100 / step, 100, 100 * step]
    result = one(base, [value * 1.5 for value in base])
    half = 3.495 * 0.05 * math.sqrt(2 / 3)  # t for 2.5% in two tails, 4 degrees of freedom
    expected = [(1.5 * math.exp(sign * half) - 1) * 100 for sign in (-1, 1)]
    assert result.interval_pct == pytest.approx(expected, abs=0.02)


def test_identical_runs_are_the_same_and_keep_an_interval_of_the_noise_floor():
    result = one([100.0] * 3, [100.0] * 3)
    assert result.verdict == "same"
    assert result.interval_pct == pytest.approx((-0.91, 0.92), abs=0.01)


def test_a_certain_change_under_the_minimum_effect_is_the_same():
    assert one([100.0] * 9, [101.0] * 9).verdict == "same"


def test_a_large_uncertain_change_stays_visible():
    result = one([100, 140, 80], [60, 110, 85])
    assert (result.verdict, result.regression) == ("inconclusive", True)


def test_lower_latency_is_better():
    assert one([2.0, 2.01, 1.99], [1.0, 1.01, 0.99], higher=False).verdict == "better"
    slower = one([1.0, 1.01, 0.99], [2.0, 2.01, 1.99], higher=False)
    assert (slower.verdict, slower.regression) == ("worse", True)


def test_pairing_sees_through_drift_that_both_sides_share():
    base, head = [100, 120, 85], [105.1, 125.9, 89.2]
    assert one(base, head).verdict == "inconclusive"
    assert one(base, head, paired=True).verdict == "better"


def test_sides_that_are_not_comparable_get_no_verdict():
    assert one([100.0] * 3, [200.0] * 3, comparable=False).verdict == "inconclusive"


def test_an_absent_side_has_no_difference():
    result = one([], [1.0, 3.0])
    assert (result.base, result.head, result.delta_pct, result.verdict) == (None, 2.0, None, None)


runs = st.lists(st.floats(1e-3, 1e6), min_size=2, max_size=6)


@given(runs, runs)
def test_the_interval_holds_the_difference_and_swapping_sides_never_agrees(base, head):
    forward, backward = one(base, head), one(head, base)
    assert forward.interval_pct[0] <= forward.delta_pct <= forward.interval_pct[1]
    assert {forward.verdict, backward.verdict} not in ({"better"}, {"worse"})
