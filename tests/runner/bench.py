"""A test bench: a private host with a fake engine on its PATH, and jobs to run on it."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import WhitespaceSplit

from govern.engines import engine_named
from govern.sweep.launches import serving
from govern_runner.folder import JobFolder
from govern_runner.job import Devices, FixedLoad, GpuCounts, Job, Measurement, PackagePin, Start
from govern_runner.local import worker_command
from tests.support import free_port

FAKE_ENGINE = Path(__file__).with_name("fake_engine.py")
MODEL = "example/tiny"
ONE_GPU = GpuCounts(gpus=1, input_gpus=1, output_gpus=1)
CPU = Devices(family="cpu", gpus=0)
PIN = PackagePin(package="vllm", version="0.31.0", program="vllm")


class Bench:
    def __init__(self, path):
        self.path = path
        self.bin = path / "venv/bin"
        self.journal = path / "journal.jsonl"
        (path / "tmp").mkdir(parents=True)
        self.env = {
            "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}",
            "FAKE_JOURNAL": str(self.journal),
            "HF_HUB_OFFLINE": "1",
            "HF_HUB_CACHE": str(path / "hub"),
            "TMPDIR": str(path / "tmp"),
        }
        self.program("vllm", f'exec {sys.executable} -S {FAKE_ENGINE} "$@"')
        self.gpus()
        self.install("0.31.0")

    def program(self, name, script):
        self.bin.mkdir(parents=True, exist_ok=True)
        (self.bin / name).write_text(f"#!/bin/bash\n{script}\n")
        (self.bin / name).chmod(0o755)

    def install(self, version):
        metadata = self.path / "venv/lib/python3.11/site-packages/vllm-0.dist-info/METADATA"
        metadata.parent.mkdir(parents=True, exist_ok=True)
        metadata.write_text(f"Metadata-Version: 2.1\nName: vllm\nVersion: {version}\n")

    def gpus(self, *names, used=None):
        """`used` is the MiB that each holds."""
        cards = enumerate(zip(names, used or [4] * len(names), strict=True))
        rows = "".join(f"{index}, GPU-{index}{index}, {name}, {mib}, 81920\n" for index, (name, mib) in cards)
        self.program("nvidia-smi", f"printf '{rows}'")

    def tokenizer(self):
        """Put a tokenizer of one token a word into the model's cache, and give its folder."""
        tokenizer = Tokenizer(WordLevel({f"w{number}": number for number in range(2000)}, "w0"))
        tokenizer.pre_tokenizer = WhitespaceSplit()
        model = self.path / "hub/models--example--tiny"
        folder = model / "snapshots" / ("a" * 40)
        folder.mkdir(parents=True)
        (model / "refs").mkdir()
        (model / "refs/main").write_text(folder.name)
        tokenizer.save(str(folder / "tokenizer.json"))
        return folder

    def events(self, kind):
        lines = self.journal.read_text().splitlines(keepends=True) if self.journal.exists() else []
        return [e for line in lines if line.endswith("\n") and (e := json.loads(line))["event"] == kind]

    def engine_pids(self):
        return [pid for start in self.events("start") for pid in (start["pid"], *start["children"])]

    def run(self, launch, *measurements, timeout=30, env=None, files=None, **job):
        folder = JobFolder.create(self.path / "jobs")
        for name, text in (files or {}).items():
            (folder.path / name).write_text(text)
        start = Start(launch=launch, measurements=measurements or (measurement(),), timeout=timeout)
        folder.write_job(Job(starts=(start,), **{"hardware": CPU, **job}))
        subprocess.run(worker_command(folder), env={**os.environ, **self.env, **(env or {})}, check=True)
        return [folder.outcome(each.id) for each in folder.job.measurements]

    @contextlib.contextmanager
    def server(self, model, *args):
        """A fake engine that govern did not start."""
        port = free_port()
        command = [
            self.bin / "vllm",
            "serve",
            model,
            "--port",
            str(port),
            "--served-model-name",
            model,
            *args,
        ]
        with subprocess.Popen(command, env={**os.environ, **self.env}, stdout=subprocess.DEVNULL) as process:
            try:
                wait_for(lambda: listens(port))
                yield f"http://127.0.0.1:{port}"
            finally:
                process.kill()


def engine_start(engine="vllm", model=MODEL, args=None, env=None, **around):
    role = engine_named(engine).role("agg", args or {}, env or {})
    return serving(role, model).model_copy(update=around)


def serve(**args):
    return engine_start(args=args, pin=PIN)


def measurement(conc=2, *, seed=None, topology=ONE_GPU, **load):
    load = FixedLoad(**{"isl": 32, "osl": 8, "requests": 3 * conc, "warmups": conc, **load})
    seed = conc if seed is None else seed
    return Measurement(
        id=f"c{conc}s{seed}", label=f"c{conc}", conc=conc, seed=seed, topology=topology, load=load
    )


def conversation(prompt_tokens, answer_tokens):
    return {"conversations": [{"value": "w1 " * prompt_tokens}, {"value": "w2 " * answer_tokens}]}


def alive(pids):
    def running(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

    return [pid for pid in pids if running(pid)]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found
