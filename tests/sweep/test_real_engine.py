import json
import os

import numpy as np
import pytest

from tests.support import needs

pytestmark = pytest.mark.engine


def test_one_changed_point_of_three_is_measured_on_real_vllm(corpus_change):
    vllm = needs("vllm")
    repo = corpus_change("smol")
    env = {"PATH": f"{vllm.parent}{os.pathsep}{os.environ['PATH']}"}

    first = repo.json("resweep", "--affected", env=env, timeout=1800)
    (point,) = first["points"]
    assert (point["conc"], point["status"], first["engine_starts"]) == (4, "measured", 1), point["reason"]
    (path,) = point["results"]
    result = json.loads(repo.read(path))
    counts = result["counts"]
    assert (counts["planned_requests"], counts["completed_requests"], counts["failed_requests"]) == (
        40,
        40,
        0,
    )
    # What the server counted is what the result's seed draws, from 80% to 100% of 32 and 8 tokens.
    rng = np.random.default_rng([result["seed"], False])
    drawn = [int(rng.integers(low, high + 1, size=40).sum()) for low, high in ((25, 32), (6, 8))]
    assert [counts["input_tokens"], counts["output_tokens"]] == drawn
    assert (result["validity"], result["origin"], result["engine_version"]) == ("valid", "measured", "0.31.0")
    assert result["command"][result["command"].index("--max-num-seqs") + 1] == "4"
    assert result["metrics"]["tput_per_gpu"] > result["metrics"]["output_tput_per_gpu"] > 0
    assert len(result["model_revision"]) == 40

    second = repo.json("resweep", "--affected", env=env)
    assert ([point["status"] for point in second["points"]], second["engine_starts"]) == (["reused"], 0)
