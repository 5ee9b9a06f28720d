"""Which GPUs a job gets, where the vendors' tools and runtimes do not simply count from 0."""

import json
import os
import subprocess

import pytest

from govern_runner import commands, gpus
from govern_runner.gpus import Gpu
from govern_runner.job import Container, Devices
from tests.runner.bench import Bench, engine_start
from tests.sweep.lab import C1, MASTER

SELECTORS = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
NODES = (5, 3, 2, 4)
"""The driver's node of each of four AMD cards, in the order of the bus."""
MIG_HOST = """\
if [ "$1" = --list-gpus ]; then
  echo 'GPU 0: NVIDIA H100 (UUID: GPU-a)'
  echo 'GPU 1: NVIDIA H100 (UUID: GPU-b)'
  echo '  MIG 3g.40gb     Device  0: (UUID: MIG-c)'
  echo '  MIG 1g.10gb     Device  1: (UUID: MIG-d)'
else
  echo '0, GPU-a, NVIDIA H100, 4, 81559'
  echo '1, GPU-b, NVIDIA H100, [Insufficient Permissions], [Insufficient Permissions]'
fi"""


@pytest.fixture
def host(tmp_path, monkeypatch):
    bench = Bench(tmp_path)
    monkeypatch.setenv("PATH", bench.env["PATH"])
    for name in SELECTORS:
        monkeypatch.delenv(name, raising=False)
    return bench


def rocm_smi(bench, busy=()):
    cards = {}
    for number, node in enumerate(NODES):
        used = 2**35 if number in busy else 0
        facts = {"Card Series": "AMD Instinct MI355X", "Node ID": node, "VRAM Total Used Memory (B)": used}
        cards[f"card{number}"] = {name: str(value) for name, value in facts.items()}
    bench.program("rocm-smi", f"echo '{json.dumps(cards)}'")


def amd_smi(bench):
    static = [{"gpu": number, "asic": {"market_name": "AMD Instinct MI355X"}} for number in range(4)]
    listed = [{"gpu": number, "node_id": node} for number, node in enumerate(NODES)]
    answers = f"static) echo '{json.dumps(static)}';; list) echo '{json.dumps(listed)}';;"
    bench.program("amd-smi", f"case $1 in {answers} esac")


@pytest.mark.parametrize("tool", [rocm_smi, amd_smi])
def test_amd_gpus_are_numbered_as_the_runtime_numbers_them(host, tool):
    tool(host)
    assert {gpu.index: gpu.uuid for gpu in gpus.visible()} == {
        "0": "card2",
        "1": "card1",
        "2": "card3",
        "3": "card0",
    }


@pytest.mark.parametrize(
    ("rocr", "hip", "indexes"),
    [("2,3", None, ["2", "3"]), (None, "1,3", ["1", "3"]), ("2,3", "1", ["3"]), ("2,3", "2,3", ["2", "3"])],
)
def test_both_of_rocms_lists_limit_the_gpus(host, monkeypatch, rocr, hip, indexes):
    rocm_smi(host)
    for name, value in (("ROCR_VISIBLE_DEVICES", rocr), ("HIP_VISIBLE_DEVICES", hip)):
        if value:
            monkeypatch.setenv(name, value)
    assert [gpu.index for gpu in gpus.visible()] == indexes


@pytest.mark.slow
def test_an_engine_on_amd_gets_the_idle_card_in_hips_list_alone(lab):
    lab.repo.replace(MASTER, "runner: cpu", "runner: mi355x")
    rocm_smi(lab.bench, busy=[3])
    assert lab.statuses(C1, env=dict.fromkeys(SELECTORS, "2,3")) == {C1: "measured"}
    (start,) = lab.bench.events("start")
    assert {name: start["env"][name] for name in SELECTORS if name in start["env"]} == {
        "HIP_VISIBLE_DEVICES": "3"
    }


@pytest.mark.parametrize("container", [None, Container(runtime="pyxis", image="img")])
def test_the_lists_that_slurm_sets_do_not_hide_amd_gpus(tmp_path, container):
    launch = engine_start(container=container).model_copy(update={"argv": ("printenv",)})
    command = commands.build(launch, commands.LaunchSite("job", "9", [Gpu("amd", "4", "card4")], tmp_path))
    inside = command.argv[command.argv.index("env") :]
    env = os.environ | dict.fromkeys(SELECTORS, "4,5") | command.env
    lines = subprocess.check_output(inside, env=env, text=True).splitlines()
    assert [line for line in lines if line.startswith(SELECTORS)] == ["HIP_VISIBLE_DEVICES=4"]


def test_a_mig_instance_is_no_whole_gpu_unless_settings_name_it(host):
    host.program("nvidia-smi", MIG_HOST)

    def fitting(name):
        hardware = Devices(family="h100", gpus=1, device_name=name)
        return [gpu.uuid for gpu in gpus.visible() if gpus.fits(gpu, hardware)]

    assert fitting(None) == fitting("H100") == ["GPU-a"]
    assert fitting("H100 MIG 3g.40gb") == ["MIG-c"]


@pytest.mark.slow
def test_a_job_that_was_given_a_mig_instance_runs_on_it_only_as_a_substitute(lab):
    lab.repo.replace(MASTER, "runner: cpu", "runner: h100")
    lab.bench.program("nvidia-smi", MIG_HOST)
    given = {"CUDA_VISIBLE_DEVICES": "MIG-d"}
    point = lab.points(C1, code=1, env=given)[C1]
    assert point["reason"].startswith("needs 1 x h100, and this host has 1 x NVIDIA H100 MIG 1g.10gb")
    assert lab.statuses(C1, "--substitute", code=1, env=given) == {C1: "measured"}
    assert lab.bench.events("start")[0]["env"]["CUDA_VISIBLE_DEVICES"] == "MIG-d"
    assert [result["hardware"] for result in lab.results] == ["NVIDIA H100 MIG 1g.10gb"]
