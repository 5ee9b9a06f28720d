import pytest
from hypothesis import given
from hypothesis import strategies as st

from govern.formats.inferencex.rows import doubling
from govern.formats.srt_slurm.variants import RecipeError, select

BUNDLE = {
    "schema": 2,
    "base": {"name": "r", "args": {"a": 1, "b": [1, 2], "c": None}},
    "override_z": {"args": {"a": None, "b": [3]}},
    "override_a": {"args": {"a": 2}},
    "zip_override_g": {"args": {"a": [5, None], "b": [[7, 8]], "d": "same"}},
}


def bodies(selector, recipe=BUNDLE, shared=None):
    return [
        (variant.body["name"], variant.body["args"]) for variant in select(recipe, selector, shared or {})
    ]


def test_no_selector_gives_overrides_then_zip_groups_and_never_base():
    assert bodies(None) == [
        ("r_a", {"a": 2, "b": [1, 2], "c": None}),
        ("r_z", {"b": [3], "c": None}),
        ("r_g_0", {"a": 5, "b": [7, 8], "d": "same"}),
        ("r_g_1", {"b": [7, 8], "d": "same"}),
    ]


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        ("base", ["r"]),
        ("zip_override_g[1]", ["r_g_1"]),
        ("zip_override_g", ["r_g_0", "r_g_1"]),
        ("override_?", ["r_a", "r_z"]),
    ],
)
def test_selectors(selector, names):
    assert [name for name, _ in bodies(selector)] == names


def test_under_a_shared_block_null_is_an_ordinary_value():
    assert bodies("base", shared={"args": {"c": 9, "e": 9}}) == [
        ("r", {"a": 1, "b": [1, 2], "c": None, "e": 9})
    ]


@pytest.mark.parametrize(
    ("recipe", "selector", "reason"),
    [
        (BUNDLE, "zip_override_g[2]", "has 2 variants"),
        (BUNDLE, "override_q", "no variant"),
        ({"base": {}}, None, "only `base`"),
        ({"name": "plain"}, "base", "takes no selector"),
        ({"base": {}, "zip_override_x": {"a": [1, 2], "b": [1, 2, 3]}}, None, "a has 2 items but b has 3"),
        ({"base": {}, "zip_override_x": {"a": []}}, None, "empty list"),
        ({"base": {}, "zip_override_x": {"a": 1}}, None, "no list"),
        ({"base": {}, "zip_override_x": {"a": list(range(3000))}}, None, "limit"),
        (None, None, "empty"),
    ],
)
def test_a_bad_bundle_says_why(recipe, selector, reason):
    with pytest.raises(RecipeError, match=reason):
        select(recipe, selector, {})


@given(st.text("overid_zp[]*?g0129!-^\\:", max_size=20))
def test_any_selector_picks_variants_or_is_refused(selector):
    try:
        picked = bodies(selector)
    except RecipeError:
        return
    assert picked
    assert all(variant in bodies(None) for variant in picked)


def test_a_range_doubles_and_ends_at_its_end():
    assert [doubling(4, 48), doubling(3, 20), doubling(4, 4)] == [[4, 8, 16, 32, 48], [3, 6, 12, 20], [4]]
