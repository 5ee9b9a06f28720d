"""Seeded simulations of `--ab` measuring pair by pair, through the report's own code.

A run's log value is the sum of its engine start's luck, which all points of the start share, and its own.
"""

import math
import random
from itertools import count
from typing import NamedTuple

import pytest

from govern.changes.project import Project
from govern.report.assemble import Subject, assemble
from govern.report.settings import ReportSettings
from govern.report.stopping import MOST_PAIRS, is_settled, share_of_look
from govern.results.records import Pairing, ResultNeed, Run
from govern.results.store import Stored
from tests.report.lab import Lab, figures

SETTINGS = ReportSettings()
RUN = Run(
    fingerprint="f",
    fingerprint_scheme=2,
    point="p",
    config="c",
    conc=1,
    origin="measured",
    validity="valid",
    hardware="H100",
)


class Outcome(NamedTuple):
    claims: list[str]
    """The verdicts of all metrics of the changed points."""
    found: bool
    starts: int


class Simulation:
    def __init__(self, points, rng, between, within):
        self.points, self.rng, self.between, self.within = points, rng, between, within
        self.stored = Stored()
        self.numbers = count()
        self.starts = 0

    def start(self, side, indices, *, scale=1.0, repeats=1, pair=None, noisier=1):
        """One engine start that serves these points."""
        self.starts += 1
        luck = {name: self.rng.gauss(0, self.between) for name in figures(1)}
        for index in [*indices] * repeats:
            metrics = figures(self.points[index].conc, scale)
            for name in metrics:
                metrics[name] *= math.exp(noisier * (luck[name] + self.rng.gauss(0, self.within)))
            pairing = pair and Pairing(id=f"{pair}-{index}", side=side, sequential=True)
            facts = {"id": str(next(self.numbers)), "metrics": metrics, "pairing": pairing}
            run = RUN.model_copy(update=facts | {"engine_start": str(self.starts)})
            self.stored.runs.setdefault(f"{side}{index}", []).append(run)

    def rows(self, changed):
        subjects = []
        for index, point in enumerate(self.points):
            if index < changed:
                subjects.append(
                    Subject(point, "changed", ResultNeed(f"base{index}"), ResultNeed(f"head{index}"))
                )
            else:
                subjects.append(Subject(point, "unchanged", None, ResultNeed(f"base{index}")))
        (curve,) = assemble(subjects, self.stored, SETTINGS)
        return curve.rows[:changed]


def sweep(points, rng, *, changed=1, gain=0.0, between=0.007, within=0.007, stored=0, noisier=None):
    """The first `changed` points share their starts. Each has `stored` earlier runs, a start for each.

    Given `noisier`, the changed points have no earlier runs, and are that many times as noisy as the others.
    """
    simulation = Simulation(points, rng, between, within)
    for index in range(changed if noisier else 0, len(points)):
        for _ in range(stored):
            simulation.start("base", [index])
    before = simulation.starts
    going = range(changed)
    pairs = [0] * changed
    for number in count(1):
        simulation.start("base", going, pair=number, noisier=noisier or 1)
        simulation.start("head", going, pair=number, noisier=noisier or 1, scale=1 + gain)
        for index in going:
            pairs[index] += 1
        rows = simulation.rows(changed)
        going = [i for i, row in enumerate(rows) if pairs[i] < MOST_PAIRS and not is_settled(row.metrics)]
        if not going:
            break
    claims = [comparison.verdict for row in rows for comparison in row.metrics.values()]
    right = "better" if gain > 0 else "worse"
    found = all(
        right in (r.metrics["tput_per_gpu"].verdict, r.metrics["interactivity"].verdict) for r in rows
    )
    return Outcome(claims, found, simulation.starts - before)


@pytest.fixture(scope="module")
def points(tmp_path_factory):
    with Project(Lab.create(tmp_path_factory.mktemp("curve") / "repo").start().path) as project:
        return project.at().points()


def test_the_looks_share_one_chance_of_a_false_claim():
    assert sum(map(share_of_look, range(1, 10_000))) == pytest.approx(1, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    [
        {"between": 0.02, "within": 0.02},
        {"between": 0.02, "within": 0.02, "stored": 3},
        {"between": 0.05, "within": 0.005, "changed": 6},
    ],
    ids=["alone", "known noise", "shared starts"],
)
def test_at_most_one_report_in_twenty_claims_a_change_that_is_not_there(points, case):
    rng = random.Random(1)
    outcomes = [sweep(points, rng, **case) for _ in range(100)]
    assert sum(bool({"better", "worse"} & set(outcome.claims)) for outcome in outcomes) <= 5


@pytest.mark.parametrize(("stored", "most_starts"), [(0, 6.3), (3, 4)])
def test_ten_percent_is_found_at_one_percent_noise_in_few_starts(points, stored, most_starts):
    rng = random.Random(2)
    outcomes = [sweep(points, rng, gain=gain, stored=stored) for gain in (0.1, -0.1) * 100]
    assert sum(outcome.found for outcome in outcomes) >= 190
    assert sum(outcome.starts for outcome in outcomes) / 200 <= most_starts


def test_repeats_within_one_start_are_one_sample(points):
    simulation = Simulation(points, random.Random(3), between=0.05, within=0.001)
    simulation.start("base", [0], repeats=3)
    simulation.start("head", [0], repeats=3)
    (row,) = simulation.rows(1)
    assert {comparison.verdict for comparison in row.metrics.values()} == {"inconclusive"}
    assert "head's 3 runs share 1 engine start, and each start counts as one sample" in row.notes


def test_one_run_a_side_gets_a_verdict_from_its_neighbours_repeats_on_the_same_hardware(tmp_path):
    lab = Lab.create(tmp_path / "repo").start()
    lab.measure(1, 2, 8, scales=(0.99, 1, 1.01), hardware="H200")
    lab.measure(4)
    lab.retune(4)
    lab.measure(4, scales=(1.5,))
    assert lab.report()["by_conc"][4]["metrics"]["tput_per_gpu"]["verdict"] == "inconclusive"
    lab.measure(1, 2, 8, scales=(0.99, 1, 1.01))
    point = lab.report()["by_conc"][4]
    assert point["metrics"]["tput_per_gpu"]["verdict"] == "better"
    assert "its intervals use the noise of stored repeats on this curve and hardware" in point["notes"]
