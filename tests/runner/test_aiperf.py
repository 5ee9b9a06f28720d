"""The real aiperf, against the fake engine, for what it asks of a tokenizer."""

import json
import tempfile

import pytest

from tests.support import needs
from tests.sweep.lab import MASTER, RECIPE

pytestmark = pytest.mark.engine

CODE = """\
from transformers import PreTrainedTokenizerFast


class Own(PreTrainedTokenizerFast):
    pass
"""


def test_aiperf_runs_offline_on_a_tokenizer_with_code_that_the_launch_trusts(lab):
    folder = lab.bench.tokenizer()
    (folder / "own.py").write_text(CODE)
    config = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": [None, "own.Own"]}, "eos_token": "w1"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    lab.repo.replace(
        MASTER, "fixed-seq-len:\n    - isl: 32\n      osl: 8", "agentic-coding:\n    - duration: 2"
    )
    lab.repo.replace(MASTER, "conc-list: [1, 2, 4]", "conc-list: [1], kv-offloading: none")
    lab.repo.append("govern.toml", f'[sweep.agentic]\naiperf = "{needs("aiperf")}"\n')
    role = {"args": {"trust-remote-code": True, "tpot": 0.02}}
    client = {"env": {"TRACE_FILE": "data/traces.jsonl"}}
    lab.repo.write(RECIPE, json.dumps({"engine": "vllm", "roles": {"agg": role}, "benchmark": client}))
    lab.repo.write("data/traces.jsonl", '{"text_input": "w5 w6 w7 w8 w9", "output_length": 6}\n' * 40)
    env = lab.bench.env | {"HF_MODULES_CACHE": str(lab.bench.path / "modules")}
    # Its sockets are made in the temporary folder, and a socket's path must be short.
    with tempfile.TemporaryDirectory() as short:
        done = lab.repo.govern("resweep", "--all", env=env | {"TMPDIR": short}, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert lab.results[0]["client_version"].startswith("aiperf")
