"""An entry is spared validation only where validation would find nothing."""

from hypothesis import given, settings
from hypothesis import strategies as st

from govern.check.rules.schema import entry_violations
from govern.support.cache import Cache
from govern.yaml.validation import shipped_schema, validate

TEXT = st.text(min_size=1, max_size=3) | st.sampled_from(["a-key", "XXX", "text", "agentic-coding"])
ODD = st.sampled_from(["", " ", "\u3000", "\x1c", None, True, 0, 1, 1.0, [], {}, {"a": "b"}, ["a"]])
LINES = st.lists(TEXT, min_size=1, max_size=3)
FIELDS = [
    "config-keys",
    "description",
    "pr-link",
    "scenario-type",
    "append-only",
    "eval-min-prefill-ep",
    "other",
]
ENTRIES = st.builds(
    lambda plain, slips: plain | slips,
    st.fixed_dictionaries({"config-keys": LINES, "description": LINES, "pr-link": TEXT}),
    st.dictionaries(st.sampled_from(FIELDS), ODD | TEXT | st.lists(ODD | TEXT, max_size=3), max_size=1),
)


@settings(max_examples=200)
@given(st.lists(ENTRIES | ODD, max_size=6))
def test_the_verdict_is_the_schemas_whatever_came_before(entries):
    cache = Cache(None)
    for entry in entries:
        expected = [
            violation.message for violation in validate(shipped_schema("changelog"), [entry], brief=True)
        ]
        assert [message for _, message, _, _ in entry_violations(cache, entry)] == expected
