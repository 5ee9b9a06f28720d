"""Tell when an engine held tokens back and then sent them together.

The gaps between such chunks are those of a flush, and would pass for a speed that no user gets. Sending
every few tokens as one chunk is different: the chunks still come at the pace of decoding.
"""

from collections.abc import Sequence

from govern_runner.stream import Sample

UNREAL = ("_tpot", "_itl", "_intvty")
"""The endings of the metrics that such a run cannot give."""

_FLUSH_SECONDS_A_TOKEN = 0.001
_LEAST_WAIT_SECONDS = 0.05
_LEAST_WAIT_TO_FLUSH = 10
_FEWEST_TOKENS = 4


def held_back(samples: Sequence[Sample]) -> str | None:
    """A remark, if most answers came so."""
    judged = [sample for sample in samples if sample.output_tokens >= _FEWEST_TOKENS]
    held = sum(map(_is_held_back, judged))
    if held * 2 <= len(judged):
        return None
    return (
        f"{held} of {len(judged)} answers came in a burst after a wait, so the latencies between tokens "
        "are unreal; TPOT, ITL and interactivity are left out"
    )


def _is_held_back(sample: Sample) -> bool:
    """Whether the first half of the answer came faster than decoding goes, after a far longer silence."""
    first = sample.arrivals[0]
    flush = sample.arrivals[len(sample.arrivals) // 2] - first
    wait = first - sample.sent
    is_too_fast = flush < _FLUSH_SECONDS_A_TOKEN * sample.output_tokens / 2
    return is_too_fast and wait > max(_LEAST_WAIT_SECONDS, _LEAST_WAIT_TO_FLUSH * flush)
