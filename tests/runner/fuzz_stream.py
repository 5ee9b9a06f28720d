"""What must hold for any bytes that a server sends. To fuzz it, `pip install atheris` and run:

python -m tests.runner.fuzz_stream -max_total_time=600
"""

import sys
import tempfile
from pathlib import Path

from govern_runner import fixed
from govern_runner.job import Figures, GpuCounts
from govern_runner.stream import EventStream, Sample, _count, _message

TOKEN = b'data: {"choices":[{"text":"a","finish_reason":null}],"usage":null}\n\n'
USAGE = b'data: {"choices":[],"usage":{"prompt_tokens":4,"completion_tokens":2}}\n\n'
DONE = b"data: [DONE]\n\n"
SOUND = TOKEN * 2 + USAGE + DONE
SEEDS = [
    SOUND,
    SOUND.replace(b":2}", b':2,"prompt_tokens_details":{"cached_tokens":16}}'),
    TOKEN + b'data: {"error":{"message":"died"}}\r\n\r\n: ping\n' + DONE,
]


def read(data, size=1 << 16):
    sample = Sample(4, 2, sent=0)
    stream = EventStream(sample)
    for start in range(0, len(data), size):
        if fault := stream.feed(data[start : start + size], 1 + start):
            return fault, sample
    return stream.end(1 + len(data), sends_done=True), sample


def check(data):
    fault, sample = read(data)
    assert read(data, 1 + len(data) % 7)[0] == fault, "the verdict depends on how the bytes were cut up"
    if fault:
        assert fault.isprintable() and len(fault) < 400
        return
    counts = {"input": sample.input_tokens, "output": sample.output_tokens, "cached": sample.cached_tokens}
    assert b"[DONE]" in data and min(counts.values()) >= 0
    metrics = fixed.summary([sample], 0.001, GpuCounts(gpus=1, input_gpus=1, output_gpus=1))
    Figures(metrics=metrics, counts=counts).model_dump_json()


if __name__ == "__main__":
    import atheris

    for function in (EventStream.feed, EventStream.end, _count, _message, check):
        atheris.instrument_func(function)
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus], check)
        atheris.Fuzz()
