"""The exact command for each engine and container runtime."""

import shlex
from pathlib import Path

import pytest

from govern.engines import engine_named
from govern_runner import commands, environment, gpus, logs, redaction, slurm
from govern_runner.gpus import Gpu
from govern_runner.job import Container, Devices, LaunchScript
from tests.runner.bench import Bench, engine_start

NVIDIA = [Gpu("nvidia", "2", "GPU-c"), Gpu("nvidia", "3", "GPU-d")]
AMD = [Gpu("amd", "4", "card4")]
SERVE = "serve org/m --host 127.0.0.1 --port 9 --served-model-name org/m"


@pytest.fixture(autouse=True)
def _plain_host(monkeypatch):
    monkeypatch.setattr(environment, "DEFAULT_ENV", {})
    monkeypatch.setattr("os.environ", {"HF_HUB_CACHE": "/hub", "HF_TOKEN": "hf_private"})


def build(launch, devices=NVIDIA):
    return commands.build(launch, commands.LaunchSite("job", "9", devices, Path("/copy")))


def contained(runtime, image, **fields):
    container = Container(runtime=runtime, image=image, mounts=("/data:/data",), args=("--extra",))
    return engine_start(engine="vllm", model="org/m", env={"A": "1,2"}, container=container, **fields)


def test_flags_are_rendered_as_srt_slurm_renders_them():
    args = {
        "z_size": 0,
        "on": True,
        "off": False,
        "unset": None,
        "sizes": [1, 2],
        "json": '{"a": 1}',
        "map": {"b": True},
    }
    vllm = engine_named("vllm")
    assert (
        shlex.join(vllm.flag_words(vllm.role("agg", args)))
        == """--json '{"a":1}' --map '{"b":true}' --on --sizes 1 2 --z-size 0"""
    )


@pytest.mark.parametrize(
    ("engine", "command"),
    [
        ("vllm", f"vllm {SERVE}"),
        ("sglang", f"python3 -m sglang.launch_server --model-path {SERVE.removeprefix('serve ')}"),
        ("transformers", "transformers serve org/m --host 127.0.0.1 --port 9"),
    ],
)
def test_a_recipe_cannot_move_an_engine_off_its_loopback_port(engine, command):
    launch = engine_start(engine=engine, model="org/m", args={"host": "0.0.0.0", "port": 80})
    assert (
        shlex.join(build(launch).shown())
        == f"env CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=2,3 {command}"
    )


@pytest.mark.parametrize(
    ("devices", "selection", "variable"),
    [
        (NVIDIA, """--gpus '"device=GPU-c,GPU-d"'""", ""),
        (AMD, "--device /dev/kfd --device /dev/dri --group-add video", "--env HIP_VISIBLE_DEVICES=4 "),
    ],
)
def test_docker_gets_its_gpus_and_the_token_only_by_name(devices, selection, variable):
    command = build(contained("docker", "vllm/vllm-openai:v1"), devices)
    assert shlex.join(command.argv) == (
        f"docker run --rm --init --name job --network host --ipc host {selection} "
        f"--volume /hub:/hub --volume /data:/data --env A=1,2 --env HF_HUB_CACHE=/hub "
        f"{variable}--env HF_TOKEN "
        f"--extra --entrypoint vllm vllm/vllm-openai:v1 {SERVE}"
    )
    assert command.cleanup == ["docker", "rm", "--force", "job"]


def test_apptainer_gets_a_clean_environment_and_a_masked_token():
    assert shlex.join(build(contained("apptainer", "docker://img:v1")).shown()) == (
        "env 'APPTAINERENV_HF_TOKEN=***' apptainer exec --cleanenv --no-eval --home /copy/.govern-home "
        "--writable-tmpfs --nv --bind /hub:/hub --bind /data:/data --extra docker://img:v1 "
        f"env A=1,2 HF_HUB_CACHE=/hub CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=2,3 vllm {SERVE}"
    )


def test_pyxis_runs_the_setup_script_before_the_engine():
    assert shlex.join(build(contained("pyxis", "nvcr.io#a/b:1", setup="configs/up.sh")).shown()) == (
        "srun --nodes=1 --ntasks=1 --overlap --export=ALL '--container-image=nvcr.io#a/b:1' "
        "--container-mounts=/copy/configs:/configs,/hub:/hub,/data:/data,"
        "/copy/.govern-home:/copy/.govern-home "
        "--no-container-mount-home --no-container-entrypoint --container-writable "
        "--extra env A=1,2 HF_HUB_CACHE=/hub HOME=/copy/.govern-home "
        f"""bash -c 'bash "$0" && exec "$@"' /configs/up.sh vllm {SERVE}"""
    )


def test_a_launch_script_sees_the_repository_at_workspace():
    launch = LaunchScript(
        path="bench/a.sh", env={"CONC": "4"}, container=Container(runtime="docker", image="img")
    )
    assert shlex.join(build(launch, []).argv).partition("--ipc host ")[2] == (
        "--volume /copy:/workspace --volume /hub:/hub --env CONC=4 --env GITHUB_WORKSPACE=/workspace "
        "--env HF_HUB_CACHE=/hub --env PORT=9 --env RESULT_DIR=/workspace/results "
        "--env RUNNER_NAME=job --env HF_TOKEN "
        "--workdir /workspace --entrypoint bash img bench/a.sh"
    )


def test_sbatch_asks_for_the_points_gpus_and_the_whole_node_unless_settings_do():
    hardware = Devices(family="h100", gpus=4)
    usual, stated = ["--partition=p"], ["--gres=gpu:4", "--cpus-per-gpu=8"]
    whole_node = ["--gpus-per-node=4", *usual, "--exclusive", "--mem=0"]
    assert slurm.sbatch_command("job", hardware, usual)[5:] == whole_node
    assert slurm.sbatch_command("job", hardware, stated)[5:] == stated


@pytest.mark.parametrize(
    ("options", "added"),
    [
        ("--gres-flags=enforce-binding --mem-bind=local", "--gpus-per-node=4 --exclusive --mem=0"),
        ("-G 4 --mem 500G", "--exclusive"),
        ("--gres gpu:4 --mem-per-gpu=100G", "--exclusive"),
        ("-s", "--gpus-per-node=4"),
    ],
)
def test_only_an_option_for_the_same_resource_replaces_one_of_governs(options, added):
    command = slurm.sbatch_command("job", Devices(family="h100", gpus=4), options.split())
    assert [word for word in command[5:] if word not in options.split()] == added.split()


def test_a_pyxis_step_asks_again_for_the_cores_of_its_job(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "16")
    assert "--cpus-per-task=16" in build(contained("pyxis", "img")).argv


@pytest.mark.parametrize(
    ("family", "name", "fits"),
    [
        ("h100", "NVIDIA H100 80GB HBM3", True),
        ("a100", "NVIDIA A100-SXM4-80GB", True),
        ("mi355x", "AMD Instinct MI355X", True),
        ("rtx6000pro", "NVIDIA RTX PRO 6000 Blackwell Server Edition", True),
        ("h200", "NVIDIA GH200 480GB", False),
        ("b200", "NVIDIA GB200", False),
        ("gb200", "NVIDIA B200", False),
        ("l4", "NVIDIA L40S", False),
    ],
)
def test_a_gpu_family_matches_whole_words_of_the_devices_name(family, name, fits):
    assert gpus.fits(Gpu("nvidia", "0", "GPU-0", name), Devices(family=family, gpus=1)) is fits


def test_only_the_gpus_that_the_environment_allows_are_used(tmp_path, monkeypatch):
    monkeypatch.undo()
    bench = Bench(tmp_path)
    bench.gpus(*["NVIDIA H100"] * 4)
    monkeypatch.setenv("PATH", bench.env["PATH"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, GPU-11")
    assert [gpu.index for gpu in gpus.visible()] == ["3", "1"]
    bench.gpus()
    card = '{"card0": {"Card Series": "AMD Instinct MI300X", "VRAM Total Used Memory (B)": "2097152"}}'
    bench.program("rocm-smi", f"echo 'WARNING: low power'; echo '{card}'")
    assert gpus.visible() == [Gpu("amd", "0", "card0", "AMD Instinct MI300X", 2)]


def test_the_next_engine_waits_for_the_last_ones_memory(monkeypatch):
    readings = [70_000, 30_000, 10]
    monkeypatch.setattr(gpus, "visible", lambda: [Gpu("nvidia", "0", "GPU-0", used_mib=readings.pop(0))])
    gpus.wait_until_drained([Gpu("nvidia", "0", "GPU-0", used_mib=4)])
    assert readings == []


def test_only_names_of_secrets_are_masked():
    secret = ["HF_TOKEN", "api-key", "api_key", "MODAL_TOKEN_SECRET", "AWS_SECRET_ACCESS_KEY", "hf-token"]
    plain = ["max-num-batched-tokens", "SGLANG_SIMULATE_ACC_TOKEN_MODE", "tokenizer", "BYTES_PER_TOKEN"]
    assert [name for name in secret + plain if redaction.is_secret(name)] == secret


@pytest.mark.parametrize(
    ("log", "error"),
    [
        (
            "usage: vllm\nvllm: error: unrecognized arguments: --x\n",
            "vllm: error: unrecognized arguments: --x",
        ),
        ("WARNING bad Error: no\nloading\nKilled\n", "Killed"),
        ("ERROR out of memory\nstopping\nRuntimeError: init failed\n", "ERROR out of memory"),
        (
            'Traceback (most recent call last):\n  File "a"\n    raise X\nKeyError: 1\nOSError: 2\n',
            "KeyError: 1",
        ),
        ("", "it printed nothing"),
    ],
)
def test_the_first_error_of_a_log_is_the_one_reported(tmp_path, log, error):
    (tmp_path / "log").write_text(log)
    assert logs.first_error(tmp_path / "log") == error
