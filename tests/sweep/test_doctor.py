"""`govern doctor`, and GPUs that another program is using."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.sweep.lab import C1, MASTER

pytestmark = pytest.mark.slow

H100 = "NVIDIA H100 80GB HBM3"


def doctor(lab, *args, code, env=None):
    done = lab.repo.govern("doctor", *args, "--format", "json", env=lab.bench.env | (env or {}))
    assert done.returncode == code, done.stdout + done.stderr
    checks = json.loads(done.stdout)["checks"]
    assert all(check["remedy"] for check in checks if check["status"] != "ok")
    return [f"{check['status']} {check['subject']}: {check['detail']}" for check in checks]


def test_a_host_that_has_everything_passes_and_nothing_is_started(lab):
    (lab.bench.tokenizer() / "model.safetensors").touch()
    assert doctor(lab, code=0)[:3] == [
        "ok points: 3 points can be planned",
        "ok engine: vllm 0.31.0",
        "ok model: example/tiny has weights on this host",
    ]
    assert not lab.bench.events("start")


def test_each_thing_that_is_lacking_is_named(lab):
    master = lab.repo.read(MASTER)
    other = master.replace("tiny:", "boxed:", 1).replace("pypi:vllm==0.31.0", "vllm/vllm-openai:v1")
    large = master.replace("tiny:", "large:", 1).replace("runner: cpu", "runner: b200")
    lab.repo.append(MASTER, other + large)
    lab.bench.install("0.30.0")
    lab.bench.gpus(H100, used=[20480])
    lab.repo.append("govern.toml", '[sweep]\ncontainer = "docker"\n')
    assert [line for line in doctor(lab, code=1) if line.startswith("lacking")] == [
        f"lacking gpus: GPU 0, {H100}, 60.0 of 80.0 GiB free: another program is using it",
        f"lacking gpus: 3 points: needs 1 x b200, and this host has 1 x {H100}",
        "lacking runtime: the docker daemon does not answer",
        "lacking engine: needs vllm==0.31.0, and this host has 0.30.0",
        "lacking model: example/tiny is not in the cache, and the hub is switched off",
    ]


@pytest.mark.parametrize(
    ("status", "error", "said"),
    [
        (200, "", "ok model: example/tiny can be downloaded"),
        (401, "GatedRepo", "lacking model: example/tiny is gated"),
        (404, "RepoNotFound", "lacking model: the hub shows no model example/tiny"),
    ],
)
def test_the_hub_is_asked_about_a_model_that_is_not_here(lab, status, error, said):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(status)
            self.send_header("X-Error-Code", error)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_TOKEN": "hf_test", "no_proxy": "127.0.0.1"}
        try:
            assert said in doctor(lab, code=int(status != 200), env=env)
        finally:
            hub.shutdown()


def test_a_clusters_partition_and_shared_folder_are_looked_at(lab):
    for program in ("sbatch", "squeue"):
        lab.bench.program(program, "exit 1")
    lab.bench.program("sinfo", "printf 'main*|up|node[1-4]\\nold|down|node9\\n'")
    said = doctor(lab, "--executor", "slurm", code=1)
    assert "ok slurm: the partition main is up" in said
    assert sum(" shared: " in line for line in said) == 2
    lab.repo.append("govern.toml", '[sweep.slurm]\npartition = "gpu"\n')
    assert "lacking slurm: the cluster has no partition gpu" in doctor(lab, "--executor", "slurm", code=1)


def test_a_gpu_in_use_is_refused_unless_it_may_be_shared_and_the_result_then_says_so(lab):
    lab.repo.replace(MASTER, "runner: cpu", "runner: h100")
    lab.bench.gpus(H100, used=[30000])
    point = lab.points(C1, code=1)[C1]
    assert point["status"] == "skipped"
    assert point["reason"] == "another program holds 30,000 MiB of GPU 0 (--share-gpus runs it anyway)"
    assert (lab.starts, lab.results) == ([], [])
    assert lab.statuses(C1, "--share-gpus") == {C1: "measured"}
    assert "another program holds 30,000 MiB of GPU 0" in lab.results[0]["remarks"]


def test_jobs_take_turns_on_the_idle_gpu_and_leave_the_other_alone(lab):
    lab.repo.replace(MASTER, "runner: cpu", "runner: h100")
    lab.bench.gpus(H100, H100, used=[30000, 4])
    assert set(lab.statuses("--all").values()) == {"measured"}
    assert [start["env"]["CUDA_VISIBLE_DEVICES"] for start in lab.bench.events("start")] == ["1", "1"]
