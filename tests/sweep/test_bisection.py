"""The search of `govern bisect`, on simulated builds."""

import math
import random
from statistics import fmean

import pytest

from govern.report.settings import ReportSettings
from govern.sweep.bisection import Halt, MetricSearch, StartSearch, UnmeasurableEnd

TRIALS = 300


def search(levels, noise=0.01, seed=0):
    """A level of None is a build that gives no result."""
    rng = random.Random(seed)

    def measure(build, run):
        return levels[build] and levels[build] * rng.gauss(1, noise)

    searching = MetricSearch(len(levels), measure, ReportSettings())
    return searching.run(), searching


def simulate(builds, step, noise=0.01, trials=TRIALS):
    """The shares of right culprits, wrong ones and ranges that miss, then the mean builds and runs."""
    right, wrong, missed, measured, runs = [], [], [], [], []
    for seed in range(trials):
        first_bad = random.Random(-seed).randrange(1, builds)
        bracket, searching = search([100] * first_bad + [100 - step] * (builds - first_bad), noise, seed)
        is_right = bool(step) and bracket.bad == first_bad
        right.append(bracket.status == "found" and is_right)
        wrong.append(bracket.status == "found" and not is_right)
        missed.append(not bracket.good < first_bad <= bracket.bad)
        measured.append(len(searching.values))
        runs.append(sum(map(len, searching.values.values())))
    return tuple(map(fmean, (right, wrong, missed, measured, runs)))


@pytest.mark.parametrize("builds", [14, 100])
def test_a_tenth_is_located_at_one_percent_of_noise(builds):
    right, _, _, measured, _ = simulate(builds, 10)
    assert right >= 0.95
    assert measured <= math.log2(builds) + 3


@pytest.mark.parametrize("noise", [0.01, 0.05])
@pytest.mark.parametrize("builds", [14, 100])
def test_without_a_step_a_culprit_is_seldom_named(builds, noise):
    assert simulate(builds, 0, noise)[1] <= 0.05


@pytest.mark.slow
def test_near_the_noise_it_measures_again_and_seldom_misleads():
    _, wrong, missed, _, runs = simulate(14, 3)
    assert max(wrong, missed) <= 0.05
    assert runs > simulate(14, 10, trials=30)[4]


@pytest.mark.parametrize(
    ("levels", "answer"),
    [
        ([100, 100, 100, None, 100, 80, 80, 80], ("found", 4, 5)),
        ([100, 100, 100, None, None, 80, 80, 80], ("range", 2, 5)),
        ([100, 100, 90, 90, 90, 90, 80, 80], ("range", 1, 6)),
        ([100, 100, 100, 130], ("found", 2, 3)),
        ([100, 80], ("found", 0, 1)),
        ([100, 80, 100], ("no-difference", 0, 2)),
    ],
)
def test_skipped_builds_and_two_steps_widen_the_answer(levels, answer):
    bracket, _ = search(levels, noise=0.002)
    assert (bracket.status, bracket.good, bracket.bad) == answer


def test_a_slow_drift_has_no_culprit():
    assert search([100 - build / 5 for build in range(100)])[0].status == "range"


def test_one_stray_run_names_no_culprit():
    def measure(build, run):
        return 80 if build >= 6 or (build, run) == (3, 0) else 100

    bracket = MetricSearch(8, measure, ReportSettings()).run()
    assert (bracket.status, bracket.bad) == ("found", 6)


def test_a_halt_leaves_the_range_that_is_known():
    def measure(build, run):
        if build not in (0, 3, 7):
            raise Halt
        return 80 if build > 5 else 100

    bracket = MetricSearch(8, measure, ReportSettings()).run()
    assert (bracket.status, bracket.good, bracket.bad, bracket.is_halted) == ("range", 3, 7, True)


def test_an_end_without_results_cannot_be_compared():
    with pytest.raises(UnmeasurableEnd):
        search([100, 100, None])


@pytest.mark.parametrize(("flaky", "broken", "answer"), [(3, 6, ("found", 6)), (7, 8, ("no-difference", 7))])
def test_a_failure_to_start_must_repeat(flaky, broken, answer):
    bracket = StartSearch(8, lambda build, run: float(build < broken and (build, run) != (flaky, 0))).run()
    assert (bracket.status, bracket.bad) == answer
