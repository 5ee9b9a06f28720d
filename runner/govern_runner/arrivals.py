"""When the requests of a load with a rate are due, and what rate a run achieved."""

from collections.abc import Sequence

import numpy as np

from govern_runner.stream import Sample


def due_times(count: int, rate: float, burstiness: float | None, seed: int) -> list[float]:
    """Gamma gaps, scaled as `vllm bench serve` scales them: the last request is due at count / rate seconds.

    With no burstiness, the gaps are even.
    """
    gaps = np.ones(count)
    if burstiness is not None:
        # A very small shape can draw nothing but zeros.
        gaps = np.random.default_rng(seed).gamma(burstiness, size=count) + 1e-300
    times = np.cumsum(gaps)
    scaled: list[float] = (times / times[-1] * count / rate).tolist()
    return scaled


def achieved_rate(samples: Sequence[Sample], began: float) -> float:
    """The requests a second that the server took up.

    Time runs to the last first token, so a queue counts whether it is in the client or in the server, and
    the length of the last answers does not. The quickest first token is taken as the time without a queue.
    """
    unqueued = min(sample.arrivals[0] - sample.sent for sample in samples)
    last_start = max(sample.arrivals[0] for sample in samples)
    return len(samples) / (last_start - unqueued - began)
