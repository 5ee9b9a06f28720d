import pytest
from hypothesis import given
from hypothesis import strategies as st

from govern.report.frontier import covered, frontier


def test_a_plateau_counts_and_a_duplicate_does_not():
    places = {"a": (1, 10), "twin": (1, 10), "under": (1, 9), "flat": (2, 10), "dip": (3, 8), "top": (4, 20)}
    assert frontier(places, higher_x_is_better=False) == ["a", "flat", "top"]


def test_interactivity_runs_from_the_fastest_point():
    places = {"c1": (200, 10), "c4": (100, 30), "slow": (90, 20), "c8": (50, 40)}
    assert frontier(places, higher_x_is_better=True) == ["c1", "c4", "c8"]


@pytest.mark.parametrize(
    ("place", "expected"),
    [((40, 40), True), ((75, 30), True), ((75, 31), False), ((101, 1), False), ((10, 41), False)],
)
def test_a_place_is_covered_when_dominated_or_under_the_line(place, expected):
    assert covered(place, [(100, 20), (50, 40)]) is expected


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6)), max_size=12))
def test_the_frontier_is_every_distinct_place_that_nothing_as_fast_outproduces(places):
    named = {str(index): place for index, place in enumerate(places)}
    expected = sorted({(x, y) for x, y in places if not any(a <= x and b > y for a, b in places)})
    assert [named[name] for name in frontier(named, higher_x_is_better=False)] == expected
