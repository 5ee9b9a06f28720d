"""The quick check never passes what jsonschema refuses, and passes the files that people really write."""

import copy

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from govern.yaml.conformance import surely_fits
from govern.yaml.validation import shipped_schema
from tests.governed import CHANGELOG, DISAGG_RECIPE, FILES, MASTER

SAMPLES = {"master": MASTER, "recipe": DISAGG_RECIPE, "changelog": CHANGELOG}
VALUES = [
    None,
    True,
    False,
    0,
    -1,
    8,
    8.0,
    1.5,
    float("nan"),
    "",
    " ",
    "x",
    "XXX",
    [],
    [""],
    [0],
    ["x"],
    {},
    {"a": 1},
]
REMOVE, ADD = "remove", "add"


def places(value):
    """Each mapping or list inside a value, with one of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sound_file_needs_no_validator(name):
    assert surely_fits(shipped_schema(name), yaml.safe_load(FILES[SAMPLES[name]]))


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=200)
@given(data=st.data())
def test_what_surely_fits_is_valid(name, data):
    document = yaml.safe_load(FILES[SAMPLES[name]])
    holder, key = data.draw(st.sampled_from(list(places(document))))
    edit = data.draw(st.sampled_from([REMOVE, ADD, *VALUES]))
    if edit == REMOVE:
        del holder[key]
    elif edit == ADD and isinstance(holder, dict):
        holder["unheard-of"] = 1
    else:
        holder[key] = copy.deepcopy(edit)
    schema = shipped_schema(name)
    assert Draft202012Validator(schema).is_valid(document) or not surely_fits(schema, document)


@pytest.mark.parametrize(
    "rules", [{"maxLength": 1}, {"type": ["string"]}, {"$ref": "#/$defs/absent"}, {"$ref": "#/$defs/loop"}]
)
def test_a_schema_that_says_more_is_left_to_the_validator(rules):
    dialect = {"$schema": shipped_schema("master")["$schema"], "$defs": {"loop": {"$ref": "#/$defs/loop"}}}
    assert surely_fits(dialect, "text")
    assert not surely_fits(dialect | rules, "text")
