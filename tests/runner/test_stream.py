"""The event-stream parser, on bytes that no sound server sends."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.runner.fuzz_stream import SEEDS, SOUND, check, read


@given(st.sampled_from(SEEDS), st.integers(0, len(SOUND)), st.integers(0, 9), st.binary(max_size=9))
def test_a_damaged_stream_gives_usable_counts_or_one_printable_line(seed, start, removed, added):
    check(seed[:start] + added + seed[start + removed :])


def test_a_stream_is_sound_only_once_its_end_marker_is_whole():
    sound = [length for length in range(len(SOUND) + 1) if read(SOUND[:length])[0] is None]
    assert sound == list(range(len(SOUND.rstrip()), len(SOUND) + 1))


def test_a_servers_control_characters_do_not_reach_the_terminal():
    assert read(b"data: \x00\x1b[2J\n")[0] == "a malformed event in the stream: data: ??[2J"
    assert read(b'data: {"error": "\\u001b[2J"}\n')[0] == "an error event in the stream: ?[2J"


@pytest.mark.parametrize("count", [b"-2", b"2.5", b"1e308", b"true", b'"2"', b"null"])
def test_usage_must_hold_whole_numbers(count):
    fault, sample = read(SOUND.replace(b":2}", b":%s}" % count))
    assert fault.startswith("the stream's usage holds no token counts")
    assert sample.output_tokens == 0


def test_a_line_without_an_end_is_refused_before_it_fills_the_memory():
    assert read(b"data: " + b"a" * (2 << 20))[0] == "a line of the stream runs past 1 MiB"
