"""What a container or srt-slurm is handed, where a real cluster would refuse anything else."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from govern.settings.load import settings_for
from govern.sweep.execution import Execution
from govern.sweep.settings import SweepSettings
from govern.sweep.software import software
from govern.sweep.srt_recipe import _with_enroot_images
from govern_runner import amd, commands
from govern_runner.gpus import Gpu
from govern_runner.job import Container, LaunchScript
from tests.runner.bench import PIN
from tests.sweep.lab import C1, MASTER, RECIPE

DIGEST = "sha256:" + "a" * 64
SECOND_FOUR = [Gpu("amd", str(index), f"card{index}") for index in (4, 5, 6, 7)]


def test_a_setup_script_sees_the_repository_and_the_recipes_mounts_are_made(lab):
    lab.repo.replace(MASTER, "pypi:vllm==0.31.0", "vllm/vllm-openai:v1")
    lab.repo.append(
        "govern.toml", 'mounts = ["/infmax-workspace"]\n[sweep]\ncontainer = "pyxis"\nremap-root = true\n'
    )
    mounts = ["/data/models:/models", "$INFMAX_WORKSPACE/kernels:/kernels"]
    recipe = {"engine": "vllm", "roles": {"agg": {}}, "setup_script": "up.sh", "extra_mount": mounts}
    lab.repo.write(RECIPE, json.dumps(recipe))
    lab.repo.write("recipes/setup/up.sh", "source /infmax-workspace/benchmarks/check_env.sh\n")
    point = lab.points(C1, "--dry-run")[C1]
    (mounted,) = (word for word in point["command"] if word.startswith("--container-mounts="))
    places = {mount.rpartition(":")[2] for mount in mounted.split(",")}
    assert {"/infmax-workspace", "/configs", "/models", "/kernels"} <= places
    assert "WORKSPACE/kernels:/kernels" in mounted
    assert {"--container-writable", "--container-remap-root"} <= set(point["command"])
    assert not any("extra_mount" in name for name in point["unapplied"])


def test_a_script_that_copies_rocrs_list_keeps_its_gpus(tmp_path):
    (tmp_path / "a.sh").write_text(
        'if [ -n "$ROCR_VISIBLE_DEVICES" ]; then export HIP_VISIBLE_DEVICES=$ROCR_VISIBLE_DEVICES; fi\n'
        'echo "${ROCR_VISIBLE_DEVICES-all} $HIP_VISIBLE_DEVICES"\n'
    )
    command = commands.build(
        LaunchScript(path="a.sh", pin=PIN), commands.LaunchSite("job", "9", SECOND_FOUR, tmp_path)
    )
    env = os.environ | {"ROCR_VISIBLE_DEVICES": "4,5,6,7"} | command.env
    assert subprocess.check_output(command.argv, cwd=tmp_path, env=env, text=True) == "all 4,5,6,7\n"


@pytest.mark.parametrize("runtime", ["docker", "apptainer"])
def test_a_script_in_a_container_gets_only_hips_list(runtime):
    launch = LaunchScript(path="a.sh", container=Container(runtime=runtime, image="img"))
    argv = commands.build(launch, commands.LaunchSite("job", "9", SECOND_FOUR, Path("/copy"))).argv
    assert [word for word in argv if "VISIBLE_DEVICES" in word] == ["HIP_VISIBLE_DEVICES=4,5,6,7"]


@pytest.mark.parametrize(
    ("tag", "place"), [(f"deepseek-v4-hopper@{DIGEST}", "/ix"), ("v0.5.1", "/workspace")]
)
def test_the_checkout_is_not_mounted_over_an_images_engine(tag, place):
    settings = settings_for(None, {"sweep": {"container": "docker"}}).table("sweep", SweepSettings)
    launch = LaunchScript(
        path="a.sh", **software(f"lmsysorg/sglang:{tag}", Execution(settings), may_stand_in=False)
    )
    words = " ".join(commands.build(launch, commands.LaunchSite("job", "9", [], Path("/copy"))).argv)
    assert f"--volume /copy:{place} " in words
    assert f"--workdir {place} " in words


def test_srt_slurm_gets_digests_as_enroot_spells_them_and_aliases_as_they_are():
    recipe = {
        "model": {"container": f"nvcr.io/nvidia/vllm:1@{DIGEST}"},
        "frontend": {"container_image": f"rocm/atom-dev@{DIGEST}"},
        "benchmark": {"container_image": "nemo-skills"},
    }
    assert _with_enroot_images(recipe) == {
        "model": {"container": f"nvcr.io#nvidia/vllm:{DIGEST}"},
        "frontend": {"container_image": f"rocm/atom-dev:{DIGEST}"},
        "benchmark": {"container_image": "nemo-skills"},
    }


def test_amd_smi_is_read_in_the_shapes_of_rocm_6_and_7():
    static = [{"gpu": index, "asic": {"market_name": "AMD Instinct MI355X"}} for index in (0, 1)]
    usage = {"used_vram": {"value": 283, "unit": "MB"}, "total_vram": 294896}
    metric = [{"gpu": 0, "mem_usage": usage}, {"gpu": 1, "mem_usage": "N/A"}]
    expected = [("0", "AMD Instinct MI355X", 283, 294896), ("1", "AMD Instinct MI355X", 0, None)]
    assert amd.from_amd_smi(json.dumps(static, indent=4), json.dumps(metric)) == expected
    wrapped = [
        f"[WARNING] no access\n{json.dumps({'gpu_data': one}, indent=4)}\n" for one in (static, metric)
    ]
    assert amd.from_amd_smi(*wrapped) == expected


def test_a_host_with_only_amd_smi_has_gpus(lab):
    lab.repo.replace(MASTER, "runner: cpu", "runner: mi355x")
    cards = [{"gpu": 0, "asic": {"market_name": "AMD Instinct MI355X"}}]
    lab.bench.program("amd-smi", f"echo '{json.dumps({'gpu_data': cards})}'")
    assert lab.points(C1, "--dry-run")[C1]["obstacle"] is None
